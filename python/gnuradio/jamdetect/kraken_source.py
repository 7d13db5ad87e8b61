"""Block that receives from a KrakenSDR through its Heimdall server."""

from gnuradio.jamdetect._runtime.tcp_radio_block import TcpRadioBlock
from jamdetect.live.kraken import KrakenRadio


class kraken_source(TcpRadioBlock):
    """Connect to Heimdall at HOST[:PORT], and output its calibrated channels.

    Args:
        antennas: The number of channels to output, from the first; None for all.
        frequency: With `gain_db`, None keeps Heimdall's value.
        sample_rate: The rate to expect; None accepts any.
        timeout_seconds: Time without data, or without a connection, after which the run fails.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:5000",
        antennas: int | None = None,
        frequency: float | None = None,
        sample_rate: float | None = None,
        gain_db: float | None = None,
        timeout_seconds: float = 5.0,
    ) -> None:
        radio = KrakenRadio(
            address, frequency or None, sample_rate or None, gain_db, antennas, timeout_seconds
        )
        super().__init__("kraken_source", radio)
