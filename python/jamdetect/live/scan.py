"""The plan of a scan: which frequencies one radio visits, and for how long."""

from dataclasses import dataclass

from jamdetect.errors import InputError

# Long enough to call a narrow signal jamming within one visit, which takes up to 1.5 s.
DEFAULT_DWELL_SECONDS = 2.0
# A shorter visit would end before an array's channels are aligned and a jammer is classified.
MIN_DWELL_SECONDS = 0.1


@dataclass(frozen=True)
class ScanPlan:
    """The center frequencies in order. Each visit lasts `dwell_seconds`, once it has settled."""

    frequencies_hz: tuple[float, ...]
    dwell_seconds: float = DEFAULT_DWELL_SECONDS

    def __post_init__(self) -> None:
        if not self.dwell_seconds >= MIN_DWELL_SECONDS:
            raise InputError(
                f"dwell_seconds (--dwell) must be at least {MIN_DWELL_SECONDS:g}, "
                f"got {self.dwell_seconds:g}"
            )
