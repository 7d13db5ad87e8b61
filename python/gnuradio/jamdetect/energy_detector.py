"""Energy detector block, the baseline for the other detectors."""

from typing import Any

from gnuradio.jamdetect._runtime.detector_block import FrameDetectorBlock


class energy_detector(FrameDetectorBlock):
    """Raise an alarm when the power in the frames is outside the range observed in training."""

    def __init__(
        self,
        antennas: int = 4,
        sample_rate: float = 1e6,
        train_seconds: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            "energy_detector", "energy", antennas, sample_rate, train_seconds, **options
        )
