"""Colors and PNG encoding that all figures share."""

import base64
import io
import warnings
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from jamdetect.files import atomic_write

# Distinguishable with color vision deficiency. `base.html` uses the same colors.
JAMMING_COLOR, UNFAMILIAR_COLOR, CLEAN_COLOR, HEALTH_COLOR, FOREGROUND_COLOR = (
    "#d1242f",
    "#e69f00",
    "#1a7f64",
    "#8250df",
    "#24292f",
)
POWER_COLORMAP = "viridis"
DOTS_PER_INCH = 150


def create_figure(width_inches: float, height_inches: float) -> Figure:
    """Return a figure that needs no display and does not use pyplot's global state."""
    return Figure((width_inches, height_inches), DOTS_PER_INCH, layout="constrained")


def escape_mathtext(text: str) -> str:
    """Escape `text` so that Matplotlib does not parse it as mathtext."""
    return "".join(char if char.isprintable() else "?" for char in text).replace("$", r"\$")


def save_png(figure: Figure, path: Path) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(_encode_png(_rasterize_figure(figure)))


def render_data_uri(figure: Figure) -> str:
    """Return the figure as a PNG data URI, for the `src` of an image."""
    return _encode_data_uri(_rasterize_figure(figure))


def encode_heat_map_uri(values: np.ndarray, color_count: int) -> str:
    """Return a PNG data URI of `values` (rows, columns) in [0, 1]. Fewer colors compress better."""
    image = Image.fromarray(np.rint(np.clip(values, 0, 1) * (color_count - 1)).astype(np.uint8))
    palette = colormaps[POWER_COLORMAP](np.linspace(0, 1, color_count), bytes=True)
    image.putpalette(palette[:, :3].tobytes())
    return _encode_data_uri(image)


def _rasterize_figure(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        # A file name may contain glyphs that the font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas.draw()
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    return pixels.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)


def _encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "png")
    return buffer.getvalue()


def _encode_data_uri(image: Image.Image) -> str:
    return f"data:image/png;base64,{base64.b64encode(_encode_png(image)).decode()}"
