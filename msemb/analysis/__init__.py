"""Descriptions and diagnostics of a model's senses."""
