"""Context windows, occurrence sampling and context encoders."""
