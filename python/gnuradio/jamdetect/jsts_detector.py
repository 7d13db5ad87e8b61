"""Detector block based on joint space-time sparsity (JSTS)."""

from pathlib import Path
from typing import Any

from gnuradio.jamdetect._runtime.detector_block import FrameDetectorBlock


class jsts_detector(FrameDetectorBlock):
    """Raise an alarm when frames do not fit the factor model of the clean traffic.

    `jamdetect.detectors.jsts.JstsDetector` describes `method`, `chips`, `slots` and `codebook`. A
    value of None, 0 or "" selects the profile's value, or the default. `frame_length` is that of
    the `frame_collector`; the detector reframes its input.
    """

    def __init__(
        self,
        antennas: int = 4,
        sample_rate: float = 1e6,
        train_seconds: float | None = None,
        *,
        method: str | None = None,
        chips: int | None = None,
        slots: int | None = None,
        codebook: str | Path | None = None,
        **options: Any,
    ) -> None:
        parameters = {"method": method, "chips": chips, "slots": slots, "codebook": codebook}
        overrides = {name: value for name, value in parameters.items() if value}
        options["detector_options"] = overrides | dict(options.get("detector_options") or {})
        super().__init__("jsts_detector", "jsts", antennas, sample_rate, train_seconds, **options)
