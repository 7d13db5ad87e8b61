"""Imports GNU Radio for the commands that need it."""

import importlib
import os
import sys

from jamdetect.errors import SourceError


def require_gnuradio() -> None:
    """Import GNU Radio, and redirect its output and that of drivers to standard error."""
    os.environ.setdefault("UHD_LOG_CONSOLE_LEVEL", "warning")
    os.environ.setdefault("SOAPY_SDR_LOG_LEVEL", "WARNING")
    # GNU Radio's SoapySDR source logs a warning continuously after a device is disconnected.
    os.environ.setdefault("GR_CONF_LOG_LOG_LEVEL", "error")
    try:
        importlib.import_module("gnuradio.gr")
    except ImportError as error:
        raise SourceError(
            f"this command needs GNU Radio 3.10 in the same Python ({error}); `detect` does not"
        ) from error
    if sys.stdout is None:
        sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115
    is_redirected = sys.stdout is not sys.__stdout__
    if not is_redirected:
        sys.stdout.flush()
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
        os.dup2(2, 1)
