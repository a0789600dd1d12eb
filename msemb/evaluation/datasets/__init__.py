"""Downloading and parsing benchmark files, independently of any model."""
