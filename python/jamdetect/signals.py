"""Handling of the signals that end a command: SIGINT, SIGTERM and SIGHUP."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from jamdetect.files import remove_temporary_files

# Time after the first signal beyond which another signal terminates the process immediately.
SHUTDOWN_GRACE_SECONDS = 5.0
# The signals whose default action ends the process without unwinding its stack.
_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def clean_up_on_termination() -> Iterator[None]:
    """Remove the temporary files before SIGTERM or SIGHUP ends the process."""
    with _install_handler(_FATAL_SIGNALS, _terminate_process):
        yield


@contextmanager
def catch_termination_signals() -> Iterator[Callable[[], bool]]:
    """Catch SIGINT, SIGTERM and SIGHUP, and yield a function that returns whether one arrived.

    The block should contain both the main loop and the flushing of the outputs.
    """
    first_signal_time: float | None = None

    def record_signal(signal_number: int, frame: object) -> None:
        nonlocal first_signal_time
        if first_signal_time is None:
            first_signal_time = time.monotonic()
        elif time.monotonic() - first_signal_time > SHUTDOWN_GRACE_SECONDS:
            _terminate_process(signal_number, frame)

    with _install_handler([signal.SIGINT, *_FATAL_SIGNALS], record_signal):
        yield lambda: first_signal_time is not None


def _terminate_process(signal_number: int, frame: object) -> None:
    # An exception would be lost if the signal arrived during a callback of Numba's compiler.
    remove_temporary_files()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    # The first process of a container ignores signals that have no handler.
    os._exit(128 + signal_number)


@contextmanager
def _install_handler(
    signal_numbers: Iterable[int], handler: Callable[[int, Any], None]
) -> Iterator[None]:
    previous_handlers = {
        number: signal.signal(number, handler)
        for number in signal_numbers
        # `nohup` ignores SIGHUP so that the command outlives its terminal.
        if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)
