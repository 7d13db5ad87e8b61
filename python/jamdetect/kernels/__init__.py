"""Numba kernels for the computation that runs per sample or per frame."""
