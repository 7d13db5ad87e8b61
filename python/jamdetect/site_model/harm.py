"""The channels in use, and what a source does to them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jamdetect.events import AffectedChannel, Severity
from jamdetect.kernels.site_steps import ACTIVE_RATIO
from jamdetect.measurement.frames import FRAME_STEP_SAMPLES
from jamdetect.site_model.model import SiteModel
from jamdetect.site_model.steps import STEP_FRAMES


@dataclass(frozen=True)
class HarmParameters:
    """Tuning constants of the harm estimate."""

    # A channel is the bins within this ratio of a peak of the traffic's mean spectrum.
    channel_edge_ratio: float = 0.2
    # Peaks this far under a stronger one, and as busy, are its sidelobes and harmonics.
    sidelobe_ratio: float = 0.02
    max_channel_count: int = 32
    # Traffic whose bursts last longer on average is calls, and not packets.
    max_packet_seconds: float = 0.25
    # Uncoded QPSK and FSK lose half of their packets at about this SINR.
    required_sinr_db: float = 10.5
    # A constant envelope has no peaks, so without noise they need only about this SIR over it.
    required_constant_sir_db: float = 6.0
    # A smaller loss is within any link's margin.
    min_loss_db: float = 3.0
    # Without traffic, this loss over the band denies a service, as it does GNSS tracking.
    denying_loss_db: float = 15.0


PARAMETERS = HarmParameters()


@dataclass(frozen=True)
class Channel:
    """Adjacent bins that carry traffic, or that the user protects.

    Attributes:
        snr: The usual in-channel power ratio; None if no traffic has been received there.
        burst_frames: The mean length of a burst.
        is_shared: Nobody else may hold it: it carries packets, or a signal that never pauses.
    """

    first_bin: int
    stop_bin: int
    snr: float | None
    burst_frames: float
    is_shared: bool

    @property
    def bins(self) -> slice:
        return slice(self.first_bin, self.stop_bin)


@dataclass(frozen=True)
class Waveform:
    """What a source's harm depends on, besides its spectrum.

    Attributes:
        dwell_frames: The length of one pulse, or of one hop.
        is_moving: All of its power is at one frequency at a time.
        sweep_bins_per_frame: The speed of a sweep, which then determines its dwell time.
        frame_samples: The length of a frame.
        is_reactive: It transmits whenever the traffic does.
    """

    dwell_frames: float = 2.0
    is_moving: bool = False
    sweep_bins_per_frame: float | None = None
    frame_samples: int = FRAME_STEP_SAMPLES
    has_constant_envelope: bool = False
    is_reactive: bool = False


UNKNOWN_WAVEFORM = Waveform()


@dataclass(frozen=True)
class Harm:
    """The effect of a source. `is_shared_channel_denied` is for packet and protected channels."""

    severity: Severity
    affected: tuple[AffectedChannel, ...]
    is_shared_channel_denied: bool = False


def convert_bins_to_hz(
    first_bin: int, stop_bin: int, bin_count: int, rate_hz: float
) -> list[float]:
    """Return the edges of a range of bins as offsets from the center frequency."""
    edges = (np.array([first_bin, stop_bin]) - 0.5) / bin_count - 0.5
    edges[1] = 0.5 if stop_bin == bin_count else edges[1]
    return np.round(edges.clip(-0.5, 0.5) * rate_hz).tolist()


def find_channels(model: SiteModel, protected_mask: np.ndarray) -> list[Channel]:
    """Return the channels that the site's history shows, and those in `protected_mask` (bins,)."""
    statistics = model.statistics
    has_bursts = statistics.level_weight >= 0.5
    snrs = has_bursts * 10 ** (statistics.level_db / 10) * model.noise_ratio
    snrs = np.convolve(np.pad(snrs, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    duties = model.duties
    remaining, channels = snrs.copy(), list[Channel]()
    while len(channels) < PARAMETERS.max_channel_count and remaining.max() > ACTIVE_RATIO:
        peak_bin = int(np.argmax(remaining))
        labels = np.cumsum(remaining < PARAMETERS.channel_edge_ratio * snrs[peak_bin])
        run = np.flatnonzero(labels == labels[peak_bin])
        run = run[remaining[run] >= PARAMETERS.channel_edge_ratio * snrs[peak_bin]]
        first_bin, stop_bin = int(run[0]), int(run[-1]) + 1
        remaining[first_bin:stop_bin] = 0
        neighbors = snrs[max(first_bin - 1, 0) : stop_bin + 1]
        is_sidelobe = (snrs > snrs[peak_bin] / PARAMETERS.sidelobe_ratio) & (
            duties > 0.7 * duties[peak_bin]
        )
        if neighbors.max() > snrs[peak_bin] or is_sidelobe.any():
            continue
        is_carrier = model.carrier_mask[first_bin:stop_bin].mean() > 0.5
        is_shared = (
            model.traffic_mask[peak_bin]
            # A weaker signal that crosses the activity threshold only seems to come in bursts.
            and snrs[peak_bin] > 4 * ACTIVE_RATIO
            and not model.continuous_mask[peak_bin]
            and model.burst_frames[peak_bin] * model.step_seconds / STEP_FRAMES
            < PARAMETERS.max_packet_seconds
        )
        burst_frames = model.burst_frames[peak_bin]
        snr = float(snrs[first_bin:stop_bin].mean())
        channels.append(
            Channel(first_bin, stop_bin, snr, float(burst_frames), bool(is_shared or is_carrier))
        )
    edges = np.flatnonzero(np.diff(protected_mask, prepend=False, append=False)).tolist()
    channels += [Channel(first, stop, None, 1, True) for first, stop in [*pairwise(edges)][::2]]
    return sorted(channels, key=lambda channel: channel.first_bin)


def estimate_harm(
    interference: np.ndarray,
    duty: np.ndarray,
    channels: list[Channel],
    rate_hz: float,
    waveform: Waveform = UNKNOWN_WAVEFORM,
) -> Harm:
    """Return the harm of a source.

    Args:
        interference: (bins,) its mean power over the noise while it transmits.
        duty: (bins,) the fraction of the time for which it does.
    """
    bin_count = len(interference)
    on_duty = float(np.average(duty, weights=interference + 1e-9))
    results: list[tuple[AffectedChannel, bool, bool]] = []
    for channel in channels or [Channel(0, bin_count, None, 1, False)]:
        loss_db = float(10 * np.log10(1 + interference[channel.bins].mean()))
        if loss_db < PARAMETERS.min_loss_db:
            continue
        if channel.snr is None:
            is_denied = loss_db >= PARAMETERS.denying_loss_db and on_duty > 0.5
        else:
            is_denied = _estimate_packet_loss(interference, on_duty, channel, waveform) > 0.5
        low_hz, high_hz = convert_bins_to_hz(
            channel.first_bin, channel.stop_bin, bin_count, rate_hz
        )
        affected = AffectedChannel(low_hz, high_hz, round(loss_db, 1), round(on_duty, 2))
        results.append((affected, is_denied, channel.is_shared))
    if not results:
        return Harm("none", ())
    return Harm(
        "denied" if any(is_denied for _, is_denied, _ in results) else "degraded",
        tuple(affected for affected, _, _ in results),
        any(is_denied and is_shared for _, is_denied, is_shared in results),
    )


def _estimate_packet_loss(
    interference: np.ndarray, on_duty: float, channel: Channel, waveform: Waveform
) -> float:
    """Return the fraction of a channel's packets that meet a hit strong enough for a bit error."""
    assert channel.snr is not None
    powers, dwell_frames = interference[channel.bins], waveform.dwell_frames
    # A moving source is in the channel for the fraction of its power that falls there.
    share = float(powers.sum() / interference.sum()) if waveform.is_moving else 1.0
    if waveform.sweep_bins_per_frame:
        dwell_frames = len(powers) / waveform.sweep_bins_per_frame
    # The channel filter spreads a hit over at least one symbol.
    symbol_frames = len(interference) / len(powers) / waveform.frame_samples
    spreading = max(symbol_frames / dwell_frames, 1)
    fraction = min(on_duty * share * spreading, 1)
    hit_inr = float(powers.mean()) * on_duty / max(fraction, 1e-6)
    if not _causes_errors(channel.snr, hit_inr, waveform.has_constant_envelope):
        return 0.0
    # One hit loses a packet, so a packet is lost if it starts up to its own length before one.
    overlap = fraction * (1 + channel.burst_frames / (dwell_frames * spreading))
    return 1.0 if waveform.is_reactive else min(overlap, 1.0)


def _causes_errors(snr: float, inr: float, has_constant_envelope: bool) -> bool:
    """Return whether a link at `snr` loses its packets under interference at `inr`."""
    required_sinr = 10 ** (PARAMETERS.required_sinr_db / 10)
    if snr >= required_sinr * (1 + inr):
        return False
    # The amplitudes add: the noise's peaks need only cover what the interference leaves.
    required_sir = 10 ** (PARAMETERS.required_constant_sir_db / 10)
    return not has_constant_envelope or (required_sir * inr) ** 0.5 + required_sinr**0.5 > snr**0.5


def find_bins(low_hz: float, high_hz: float, bin_count: int, rate_hz: float) -> np.ndarray:
    """Return the mask of bins that overlap a range of offsets from the center frequency."""
    centers_hz = (np.arange(bin_count) / bin_count - 0.5) * rate_hz
    half_width_hz = rate_hz / bin_count / 2
    return (centers_hz + half_width_hz >= low_hz) & (centers_hz - half_width_hz < high_hz)
