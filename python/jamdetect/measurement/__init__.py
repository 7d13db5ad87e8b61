"""Framing and per-frame measurements of the input."""
