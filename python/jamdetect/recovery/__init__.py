"""Estimation and correction of channel gains, phases and sample offsets."""
