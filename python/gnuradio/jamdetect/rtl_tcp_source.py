"""Block that receives from an RTL-SDR through `rtl_tcp`."""

from collections.abc import Mapping

from gnuradio.jamdetect._runtime.tcp_radio_block import TcpRadioBlock
from jamdetect.live.rtl_tcp import RtlTcpRadio


class rtl_tcp_source(TcpRadioBlock):
    """Connect to an `rtl_tcp` server at HOST[:PORT], tune it, and output its samples.

    Args:
        gain_db: Rounded to the tuner's nearest step. None selects the middle of its range.
        settings: Any of `biastee`, `direct_samp`, `offset_tune` and `ppm`.
        timeout_seconds: Time without data, or without a connection, after which the run fails.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:1234",
        frequency: float = 433.92e6,
        sample_rate: float = 1.024e6,
        gain_db: float | None = None,
        agc: bool = False,
        settings: Mapping[str, object] | None = None,
        timeout_seconds: float = 5.0,
    ) -> None:
        radio = RtlTcpRadio(
            address, frequency, sample_rate, gain_db, agc, settings, timeout_seconds
        )
        super().__init__("rtl_tcp_source", radio)
