"""`jamdetect grc`: GNU Radio Companion does not look for blocks in a virtual environment."""

import importlib.util
import os
import sys
from pathlib import Path

import click

from jamdetect.errors import InputError

# Relative to an installation prefix, and to a source checkout.
_BLOCK_DIRECTORIES = ("share/gnuradio/grc/blocks", "grc")


def find_blocks_directory() -> Path:
    """Return the directory of the block definitions installed with this package."""
    for parent in Path(__file__).resolve().parents:
        for directory in _BLOCK_DIRECTORIES:
            if (parent / directory / "jamdetect_jamming_detector.block.yml").is_file():
                return parent / directory
    raise InputError("the block definitions are missing: reinstall the package")


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--blocks-path", is_flag=True, help="Only print the directory for GRC_BLOCKS_PATH.")
@click.argument("arguments", nargs=-1, metavar="[FLOWGRAPH.grc]...")
def grc(blocks_path: bool, arguments: tuple[str, ...]) -> None:
    """Open GNU Radio Companion with the jamdetect blocks."""
    directory = str(find_blocks_directory())
    if blocks_path:
        click.echo(directory)
        return
    if importlib.util.find_spec("gnuradio.grc") is None:
        raise InputError(f"{sys.executable} has no GNU Radio Companion: see docs/install.md")
    search_path = os.environ.get("GRC_BLOCKS_PATH", "").split(os.pathsep)
    os.environ["GRC_BLOCKS_PATH"] = os.pathsep.join(
        filter(None, dict.fromkeys([directory, *search_path]))
    )
    # Use this interpreter, because GRC runs flowgraphs with the interpreter that runs it.
    os.execv(sys.executable, [sys.executable, "-m", "gnuradio.grc", *arguments])
