"""Sense vectors with their vocabulary: lookup, nearest neighbors and similarity measures."""

from msemb.embeddings.sense_vectors import SenseVectors

__all__ = ["SenseVectors"]
