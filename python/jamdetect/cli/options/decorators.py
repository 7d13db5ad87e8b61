"""Composition of click's option decorators."""

from collections.abc import Callable, Sequence
from typing import Any

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def add_options(command: Command, options: Sequence[Decorator]) -> Command:
    """Decorate `command` with `options`, which --help then lists in the given order."""
    for option in reversed(options):
        command = option(command)
    return command
