"""Batched clustering of context vectors, and clustering metrics."""
