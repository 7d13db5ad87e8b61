"""The behavior of particular SoapySDR drivers that the SoapySDR API does not describe."""

from collections.abc import Mapping
from itertools import accumulate

from gnuradio import soapy

from gnuradio.jamdetect.sources.base import make_gain_table
from gnuradio.jamdetect.sources.radio import StreamTraits


class SoapyDriver:
    """A driver that behaves as the API specifies. `gain` is a value of --gain.

    Args:
        settings: The user's settings, from --setting and from the device arguments.
    """

    identifying_names: frozenset[str]
    transfer_samples = 1 << 17
    # None selects the midpoint of the range.
    default_gain: float | None = None

    def __init__(self, device: soapy.source, settings: Mapping[str, str]) -> None:
        self.device, self.settings = device, settings

    def get_stream_traits(self) -> StreamTraits:
        return StreamTraits(self.transfer_samples)

    def get_frequency_ranges(self) -> list[tuple[float, float]]:
        return list(map(get_bounds, self.device.get_frequency_range(0)))

    def set_sample_rate(self, channel: int, rate_hz: float) -> None:
        self.device.set_sample_rate(channel, rate_hz)

    def get_gain_range(self) -> tuple[float, float]:
        return get_bounds(self.device.get_gain_range(0))

    def get_gain_table(self) -> dict[int, float]:
        return make_gain_table(*self.get_gain_range())

    def set_gain(self, channel: int, gain: float) -> None:
        self.device.set_gain(channel, gain)

    def set_stage_gain(self, channel: int, stage: str, gain: float) -> None:
        self.device.set_gain(channel, stage, gain)

    def get_gain_db(self) -> float:
        """Return the effective gain, on a scale in dB with an arbitrary origin."""
        return self.device.get_gain(0)


class RtlSdrDriver(SoapyDriver):
    identifying_names = frozenset({"TUNER", "direct_samp"})

    def get_stream_traits(self) -> StreamTraits:
        return StreamTraits(self.transfer_samples, may_count_bytes=True)

    def get_frequency_ranges(self) -> list[tuple[float, float]]:
        """Before 0.3.4 the range omits direct sampling."""
        ranges = super().get_frequency_ranges()
        if self.settings.get("direct_samp", "0") != "0":
            return [(0.0, max_hz) for _, max_hz in ranges]
        return ranges


class HackRfDriver(SoapyDriver):
    """The driver's overall gain enables the RF amplifier from 52 dB, so the stages are set here."""

    identifying_names = frozenset({"LNA", "AMP", "VGA"})
    default_gain = 32.0
    LNA_STEP_DB, MAX_LNA_DB, VGA_STEP_DB, MAX_VGA_DB, AMP_DB = 8, 40, 2, 62, 14
    MIN_OVERALL_GAIN_WITH_AMP_DB = 52

    def set_gain(self, channel: int, gain: float) -> None:
        amp_db = self.AMP_DB if gain > self.MAX_LNA_DB + self.MAX_VGA_DB else 0
        lna_db = min(self.LNA_STEP_DB * round(gain / 2 / self.LNA_STEP_DB), self.MAX_LNA_DB)
        vga_db = self.VGA_STEP_DB * round((gain - amp_db - lna_db) / self.VGA_STEP_DB)
        for stage, gain_db in ("AMP", amp_db), ("LNA", lna_db), ("VGA", vga_db):
            self.set_stage_gain(channel, stage, gain_db)

    def set_stage_gain(self, channel: int, stage: str, gain: float) -> None:
        if stage != "AMP":
            super().set_stage_gain(channel, stage, gain)
            return
        # Before streaming, only the overall gain switches the amplifier. It overwrites the others.
        gains_db = {name: self.device.get_gain(channel, name) for name in ("LNA", "VGA")}
        self.device.set_gain(channel, self.MIN_OVERALL_GAIN_WITH_AMP_DB if gain > 0 else 0)
        for name, gain_db in gains_db.items():
            self.device.set_gain(channel, name, gain_db)


class SdrPlayDriver(SoapyDriver):
    """Its stages are gain reductions: IFGR in dB, and RFGR as the index of an LNA state."""

    identifying_names = frozenset({"IFGR", "RFGR"})
    transfer_samples = 1 << 16

    def set_gain(self, channel: int, gain: float) -> None:
        reduction = round(self.get_gain_range()[1] - gain)
        min_db, max_db = get_bounds(self.device.get_gain_range(channel, "IFGR"))
        if_reduction_db = min(reduction, max_db - min_db)
        self.device.set_gain(channel, "IFGR", min_db + if_reduction_db)
        if "rfgain_sel" not in self.settings:  # That setting is the LNA state too.
            self.device.set_gain(channel, "RFGR", reduction - if_reduction_db)

    def get_gain_db(self) -> float:
        return self.get_gain_range()[1] - self.device.get_gain(0)


class AirspyDriver(SoapyDriver):
    """Its gains are register values of the R820T2 tuner, which the overall gain fills in order."""

    identifying_names = frozenset({"LNA", "MIX", "VGA"})
    transfer_samples = 1 << 16
    # The gain of each register increment in 0.1 dB, as measured for librtlsdr's R820T driver.
    STAGE_INCREMENTS: Mapping[str, tuple[int, ...]] = {
        "LNA": (9, 13, 40, 38, 13, 31, 22, 26, 31, 26, 14, 19, 5, 35, 13),
        "MIX": (5, 10, 10, 19, 9, 10, 25, 17, 10, 8, 16, 13, 6, 3, -8),
        "VGA": (26, 26, 30, 42, 35, 24, 13, 14, 32, 36, 34, 35, 37, 35, 36),
    }

    def get_gain_table(self) -> dict[int, float]:
        increments = [step for steps in self.STAGE_INCREMENTS.values() for step in steps]
        return {gain: total / 10 for gain, total in enumerate(accumulate(increments, initial=0))}

    def get_gain_db(self) -> float:
        stage_totals = (
            sum(increments[: int(self.device.get_gain(0, stage))])
            for stage, increments in self.STAGE_INCREMENTS.items()
        )
        return sum(stage_totals) / 10


class BladeRfDriver(SoapyDriver):
    identifying_names = frozenset({"load_fpga"})
    transfer_samples = 1 << 16

    def set_sample_rate(self, channel: int, rate_hz: float) -> None:
        """The analog filter does not follow the sample rate."""
        super().set_sample_rate(channel, rate_hz)
        ranges = list(map(get_bounds, self.device.get_bandwidth_range(channel)))
        self.device.set_bandwidth(channel, find_nearest_value(ranges, rate_hz))


class LimeDriver(SoapyDriver):
    """It reports no overflow, but its timestamps show each loss."""

    identifying_names = frozenset({"TIA", "LNA", "PGA"})
    transfer_samples = 1 << 16

    def get_stream_traits(self) -> StreamTraits:
        return StreamTraits(self.transfer_samples, request_timestamp=self._request_timestamp)

    def _request_timestamp(self) -> None:
        # gr-soapy ignores 0 Hz for an unknown tuning element, and tags the next sample.
        self.device.set_frequency(0, "", 0.0)


DRIVER_CLASSES: dict[str, type[SoapyDriver]] = {
    "rtlsdr": RtlSdrDriver,
    "hackrf": HackRfDriver,
    "sdrplay": SdrPlayDriver,
    "airspy": AirspyDriver,
    "bladerf": BladeRfDriver,
    "lime": LimeDriver,
}


def make_driver(device: soapy.source, settings: Mapping[str, str]) -> SoapyDriver:
    """Return the SoapyDriver of an open device.

    gr-soapy has no binding for the driver key, and the `driver` argument is optional and may be
    `remote`. So a driver is recognized by the names of its gain stages or settings first.
    """
    names = {*device.list_gains(0), *(info.key for info in device.get_setting_info())}
    for driver_class in DRIVER_CLASSES.values():
        if driver_class.identifying_names <= names:
            return driver_class(device, settings)
    return DRIVER_CLASSES.get(settings.get("driver", ""), SoapyDriver)(device, settings)


def get_bounds(value_range: soapy.range_t) -> tuple[float, float]:
    return value_range.minimum(), value_range.maximum()


def find_nearest_value(ranges: list[tuple[float, float]], value: float) -> float:
    """Return the value in `ranges` that is nearest to `value`, or `value` if there are none."""
    candidates = (min(max(value, low), high) for low, high in ranges)
    return min(candidates, key=lambda candidate: abs(candidate - value), default=value)
