"""The entry point. Command modules defer NumPy and other slow imports until they run."""

import atexit
import gc
import importlib
import os
from typing import Any

import click

from jamdetect import console
from jamdetect.errors import JamdetectError
from jamdetect.signals import clean_up_on_termination

# Modules of this package; each defines a click command of the same name.
COMMANDS = (
    "detect",
    "learn",
    "monitor",
    "serve",
    "history",
    "simulate",
    "inject",
    "evaluate",
    "calibrate",
    "null",
    "sensor",
    "fuse",
    "keys",
    "grc",
    "doctor",
)


class CommandError(click.ClickException):
    """Invalid input or a failed source."""

    exit_code = 2


class LazyCommandGroup(click.Group):
    """Imports each command on demand, and reports a JamdetectError or OSError in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"jamdetect.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with clean_up_on_termination():
                return super().invoke(ctx)
        except click.UsageError as error:
            raise CommandError(console.escape_control_characters(error.format_message())) from error
        except (JamdetectError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                console.write_text("")
                # Only a command with no other result than standard output raises this.
                if console.is_stdout_closed():
                    ctx.exit(0)
            raise CommandError(console.escape_control_characters(str(error))) from error


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gnuradio-jamdetect")
def main() -> None:
    """Find, describe, locate and cancel radio jammers."""
    # The matrices are small: BLAS threads would only busy-wait and compete with worker processes.
    for library in ("OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    # Numba allocates many permanent objects. Scanning them in garbage collection would take a third
    # of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
