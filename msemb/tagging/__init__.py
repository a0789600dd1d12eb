"""Sense assignment for texts, files and pipes."""
