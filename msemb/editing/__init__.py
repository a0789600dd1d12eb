"""Edits of some words' senses, which give a new checkpoint."""
