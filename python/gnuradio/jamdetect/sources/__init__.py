"""Opening and running the SOURCE of a command."""

import importlib

from gnuradio.jamdetect.sources.base import Source
from gnuradio.jamdetect.sources.runner import run_source
from gnuradio.jamdetect.sources.scanner import BandScanner
from jamdetect.errors import SourceError
from jamdetect.live.source_config import SourceConfig

__all__ = ["BandScanner", "Source", "open_source", "run_source"]

# Loaded on demand: a GNU Radio can be built without UHD or SoapySDR.
MODULE_BY_KIND = {
    "uhd": "usrp",
    "soapy": "soapy_sdr",
    "rtl_tcp": "tcp_radios",
    "kraken": "tcp_radios",
    "zmq": "network",
    "file": "replay",
    "loopback": "loopback",
}


def open_source(config: SourceConfig) -> Source:
    """Open and tune the source. Raise SourceError, with a one-line message, on a driver error."""
    try:
        module = importlib.import_module(f"{__name__}.{MODULE_BY_KIND[config.kind]}")
        return module.open_source(config)
    # The bindings turn C++ exceptions into these.
    except (ImportError, RuntimeError, ValueError, IndexError) as error:
        message = " ".join(str(error).split())
        if "No devices found" in message or "no match" in message:
            message = "no such device was found; check its cable, its driver and your permissions"
        raise SourceError(f"cannot open {config.source!r}: {message}") from error
