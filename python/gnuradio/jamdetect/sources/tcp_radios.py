"""`rtl_tcp:HOST[:PORT]` and `kraken:HOST[:PORT]`: radios behind a TCP server."""

from gnuradio.jamdetect._runtime.tcp_radio_block import TcpRadioBlock
from gnuradio.jamdetect.kraken_source import kraken_source
from gnuradio.jamdetect.rtl_tcp_source import rtl_tcp_source
from gnuradio.jamdetect.sources.base import Source
from jamdetect.live.source_config import SourceConfig


def open_source(config: SourceConfig) -> Source:
    block = _open_kraken(config) if config.kind == "kraken" else _open_rtl_tcp(config)
    return Source(config, block, block.receiver, set_frequency=block.radio.set_frequency)


def _open_rtl_tcp(config: SourceConfig) -> TcpRadioBlock:
    assert config.frequency_hz is not None
    assert config.rate_hz is not None
    return rtl_tcp_source(
        config.address,
        config.frequency_hz,
        config.rate_hz,
        config.gain_db,
        config.agc,
        config.settings,
        config.stall_timeout_seconds,
    )


def _open_kraken(config: SourceConfig) -> TcpRadioBlock:
    return kraken_source(
        config.address,
        config.channels,
        config.frequency_hz,
        config.rate_hz,
        config.gain_db,
        config.stall_timeout_seconds,
    )
