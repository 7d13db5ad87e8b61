"""HTML rendering. Templates extend `base.html`, and all inserted text is escaped."""

from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import jinja2

from jamdetect.files import atomic_write
from jamdetect.units import format_count, format_hz, format_seconds


def write_page(path: Path, template: str, **context: object) -> None:
    """Render `template`, a file name in `report/templates`, with `context` to `path`."""
    page = render_page(template, **context)
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(page)


def render_page(template: str, **context: object) -> bytes:
    """Return the page as UTF-8."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_count=format_count, format_hz=format_hz, format_seconds=format_seconds
    )
    page = environment.get_template(template).render(version=_get_version(), **context)
    # A file name may contain surrogates, which UTF-8 cannot encode.
    return page.encode(errors="backslashreplace")


def _get_version() -> str:
    try:
        return version("gnuradio-jamdetect")
    except PackageNotFoundError:
        # CMake installs the modules without a distribution's metadata.
        return ""
