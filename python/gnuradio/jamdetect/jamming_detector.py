"""The general-purpose detector block."""

from typing import Any

from gnuradio.jamdetect._runtime.detector_block import DetectorBlock


class jamming_detector(DetectorBlock):
    """Monitor one complex stream per antenna, and send events on the message port `events`.

    `DetectorBlock` describes the options.
    """

    def __init__(
        self,
        antennas: int = 4,
        sample_rate: float = 1e6,
        train_seconds: float | None = None,
        detector: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            "jamming_detector", detector, antennas, sample_rate, train_seconds, **options
        )
