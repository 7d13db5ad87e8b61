"""Sample files for the tests, written with plain NumPy and independent of `SigmfWriter`."""

import json

import numpy as np

RATE_HZ = 250_000


def make_noise(channel_count, sample_count, seed=0, sigma=0.05):
    """Return complex64 (channels, time) noise."""
    pairs = np.random.default_rng(seed).normal(0, sigma, (channel_count, sample_count, 2))
    return pairs.astype(np.float32).view(np.complex64)[..., 0]


def make_jammed_samples(channel_count=1, seed=0):
    """Return 2 s of noise at RATE, with a noise jammer 10 dB over it from 1.5 s to 1.6 s."""
    samples = make_noise(channel_count, 2 * RATE_HZ, seed, sigma=0.03)
    phases = np.exp(1j * np.arange(channel_count))[:, None]
    samples[:, 375_000:400_000] += phases * make_noise(1, 25_000, seed + 1000, sigma=0.095)
    return samples


def encode_samples(samples, dtype="<f4"):
    """Return the bytes of (channels, time) samples, interleaved, as components of `dtype`."""
    dtype = np.dtype(dtype)
    values = np.stack([samples.real.T, samples.imag.T], axis=-1).astype(float)
    half_range = 2.0 ** (8 * dtype.itemsize - 1)
    if dtype.kind == "i":
        values = np.rint(values * half_range)
    elif dtype.kind == "u":
        values = np.rint((values + 1) * (half_range - 0.5))
    return values.astype(dtype).tobytes()


def write_sigmf(stem, samples, header=(), captures=None, annotations=(), data=None):
    """Write a cf32 recording, or `data` with its metadata, and return the metadata's path."""
    metadata = {
        "global": {
            "core:version": "1.2.0",
            "core:datatype": "cf32_le",
            "core:sample_rate": RATE_HZ,
            "core:num_channels": len(samples),
            **dict(header),
        },
        "captures": captures or [{"core:sample_start": 0, "core:frequency": 868e6}],
        "annotations": list(annotations),
    }
    dataset = metadata["global"].get("core:dataset", f"{stem.name}.sigmf-data")
    (stem.parent / dataset).write_bytes(encode_samples(samples) if data is None else data)
    meta = stem.parent / f"{stem.name}.sigmf-meta"
    meta.write_text(json.dumps(metadata, indent=2))
    return meta
