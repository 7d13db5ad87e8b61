"""Close-ups as PNG images."""

import io

import numpy as np
from PIL import Image

from jamdetect.history.records import CloseUp

# Equally spaced RGB colors from the lowest level to the highest, of increasing lightness.
PALETTE = (
    (8, 10, 30), (35, 38, 105), (30, 100, 150), (35, 160, 140), (130, 205, 85), (255, 240, 110),
)  # fmt: skip


def encode_close_up(close_up: CloseUp) -> bytes:
    """Return a PNG with time to the right and frequency upward."""
    levels = np.frombuffer(close_up.levels, np.uint8).reshape(-1, close_up.bin_count)
    image = Image.fromarray(levels.T[::-1].copy())
    stops = np.linspace(0, 255, len(PALETTE))
    colors = [np.interp(np.arange(256), stops, values) for values in np.transpose(PALETTE)]
    image.putpalette(np.transpose(colors).astype(np.uint8).tobytes())
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
