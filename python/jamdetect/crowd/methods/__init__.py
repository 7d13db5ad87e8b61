"""Fusion methods and sensor trust."""
