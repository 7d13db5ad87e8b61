"""Whether a signal is jamming: the one decision, for every detector.

Whatever harms the traffic is jamming, however it looks, and so is a persistent signal that is no
message, even where it harms nothing.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jamdetect.events import JAMMER_KINDS, Kind
from jamdetect.site_model.harm import Harm
from jamdetect.site_model.sources import (
    Pattern,
    RiseCause,
    Source,
    compute_equivalent_width,
    find_core_bins,
)


@dataclass(frozen=True)
class DecisionParameters:
    """Tuning constants of the decision. Longer times give fewer false calls, and later ones."""

    # Pulses and moving peaks are unusual only against this much history, in seconds and in steps.
    # With less, they must last as long.
    min_history_seconds: float = 0.4
    min_history_steps: int = 10
    # A flat rise of up to this size waits for the traffic to say whether it is gain.
    max_gain_step_db: float = 4.5
    # A floor this close to the reference has only returned there.
    max_return_db: float = 1.5
    # The larger rise that waits at the start of a run with a profile, whose gain may be new.
    max_initial_gain_db: float = 7.5
    gain_timeout_seconds: float = 2.0
    # A source that denies a packet channel for this long is jamming.
    denial_seconds: float = 1.5
    # A narrow signal without modulation may be the first moment of a call for this long.
    unmodulated_seconds: float = 1.0
    # On a channel that it denies, that is no longer than a preamble.
    preamble_seconds: float = 0.15
    # From this fraction of the band, one window of a waveform tells noise from a message.
    max_narrow_width: float = 0.08
    # A keyed carrier's spectral lines span less than this fraction of the band.
    min_comb_span: float = 0.4
    # No packet lasts longer, whatever its modulation.
    max_packet_seconds: float = 10.0
    # An unbroken source has this duty cycle, although it fills its last step only in part.
    min_duty: float = 0.75
    # LoRa packets that overlap resemble a sweep with a longer period than this, for up to so long.
    min_lora_period_seconds: float = 0.006
    max_lora_seconds: float = 3.0
    # Spurs come and go up to this JNR.
    min_narrow_jnr_db: float = -3.0


PARAMETERS = DecisionParameters()


class Decision(NamedTuple):
    is_jamming: bool
    reason: str


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known about one event.

    Attributes:
        kind: Its waveform; None until that has been analyzed.
        is_known_modulation: The waveform has the structure of a known modulation, at some time.
        has_lora_traffic: LoRa packets have been received lately.
        is_clipped_traffic: Known emitters that clip the receiver explain the alarm.
        is_significant: The detector's alarm is more than receivers and known devices cause.
        is_directional: On an array, whether it comes from one direction.
        seconds: Its duration so far.
        analyzed_seconds: For how much of that its waveform has been analyzed.
        source: What the site model tracks of it, if anything; `harm` is that source's.
        channel_duty: The fraction of the last 10 s for which it held a shared channel.
        is_initial: It has been on since a profile was loaded.
        history_seconds: For how long the site model has observed the site.
        step_seconds: The duration of one of its steps.
    """

    kind: Kind | None = None
    jnr_db: float | None = None
    period_seconds: float | None = None
    is_known_modulation: bool = False
    has_lora_traffic: bool = False
    is_clipped_traffic: bool = False
    is_significant: bool = False
    is_directional: bool | None = None
    seconds: float
    analyzed_seconds: float = math.inf
    has_ended: bool
    source: Source | None = None
    harm: Harm | None = None
    channel_duty: float = 0.0
    is_initial: bool = False
    history_seconds: float = 0.0
    step_seconds: float = 0.0


WIDE_REASONS = {
    Pattern.FLOOR: "it raises the whole noise floor, and the traffic does not show that to be gain",
    Pattern.WIDE: "it covers a wide band without a pause",
    Pattern.COMB: "several carriers began together across the band",
    Pattern.PULSES: "it covers the whole band in pulses, more often than the site ever does",
    Pattern.MOVING: "it sweeps or hops over the band without a pause",
    Pattern.OVERLAY: "a second source transmits on top of the traffic",
}


def decide_jamming(evidence: Evidence, hog_share: float) -> Decision:
    """Return whether an event is jamming, as far as the evidence goes, and why."""
    if evidence.seconds > PARAMETERS.max_packet_seconds:
        evidence = replace(evidence, is_known_modulation=False)
    source = evidence.source
    if evidence.is_clipped_traffic:
        return Decision(False, "it is known traffic that clips the receiver")
    if _may_be_lora(evidence):
        return Decision(False, "it may be LoRa packets that overlap")
    if source is not None and source.pattern is Pattern.FLOOR and _may_be_gain(evidence, source):
        return Decision(False, "the whole floor has risen evenly, which may be a change of gain")
    if source is not None and source.pattern is Pattern.CHANNEL and source.is_within_traffic:
        return Decision(False, "it is continuous traffic at about its usual level")
    if source is not None and source.pattern is not Pattern.CHANNEL:
        if _has_persisted(evidence, source):
            return Decision(True, WIDE_REASONS[source.pattern])
    elif evidence.channel_duty > hog_share:
        duty = f"{evidence.channel_duty:.0%}"
        return Decision(True, f"it has held a shared channel for {duty} of the last 10 s")
    is_denying = evidence.harm is not None and evidence.harm.is_shared_channel_denied
    if (
        is_denying
        and not evidence.is_known_modulation
        and evidence.seconds >= PARAMETERS.denial_seconds
    ):
        return Decision(True, "it leaves a packet channel no pause, and is too strong to send over")
    if evidence.kind is None or evidence.kind == "other":
        return Decision(False, "it is too brief or too weak to classify")
    if evidence.kind not in JAMMER_KINDS:
        return Decision(False, "it is modulated like a message, and has not held a shared channel")
    if _may_precede_message(evidence, is_denying):
        return Decision(False, "it carries no message yet, but may be the start of one")
    if evidence.is_significant or _is_new_source(evidence, is_denying):
        return Decision(True, "its waveform carries no message")
    return Decision(False, "it is no stronger than what the receiver produces by itself")


def _may_be_lora(evidence: Evidence) -> bool:
    if not evidence.has_lora_traffic or evidence.seconds >= PARAMETERS.max_lora_seconds:
        return False
    if evidence.kind == "chirp":
        return (evidence.period_seconds or math.inf) > PARAMETERS.min_lora_period_seconds
    is_moving = evidence.source is not None and evidence.source.pattern is Pattern.MOVING
    # Of several packets at once, a strong one dominates and is recognized.
    is_weak = (evidence.jnr_db or 0) < 3
    return is_moving and (is_weak or evidence.kind not in JAMMER_KINDS)


def _may_precede_message(evidence: Evidence, is_denying: bool) -> bool:
    """Return whether a narrow signal may be a packet's preamble, or a call before its speech."""
    if (source := evidence.source) is None:
        is_narrow = evidence.kind == "tone"
    else:
        span = np.ptp(np.flatnonzero(find_core_bins(source.spectrum))) / len(source.spectrum)
        is_resolved = (
            span >= PARAMETERS.min_comb_span
            if evidence.kind == "multitone"
            else evidence.kind in ("noise", "chirp") and not _is_narrow(source)
        )
        is_narrow = source.pattern is Pattern.CHANNEL and not is_resolved
    if not is_narrow or evidence.has_ended:
        return False
    wait_seconds = PARAMETERS.preamble_seconds if is_denying else PARAMETERS.unmodulated_seconds
    return min(evidence.seconds, evidence.analyzed_seconds) < wait_seconds


def _is_new_source(evidence: Evidence, is_denying: bool) -> bool:
    """Return whether the site model alone shows a channel source to be real and unbroken."""
    source = evidence.source
    if source is None or source.pattern is not Pattern.CHANNEL:
        return False
    # In one window, a packet's edges and other packets can make it look like anything but a tone.
    is_brief = evidence.seconds < PARAMETERS.preamble_seconds
    if evidence.kind != "tone" and is_brief and (evidence.has_ended or _is_narrow(source)):
        return False
    is_strong = evidence.jnr_db is not None and evidence.jnr_db >= PARAMETERS.min_narrow_jnr_db
    is_new = source.duty.max() >= PARAMETERS.min_duty and (is_denying or not source.is_familiar)
    return is_strong and (is_new or evidence.kind == "chirp")


def _is_narrow(source: Source) -> bool:
    width = compute_equivalent_width(source.spectrum) / len(source.spectrum)
    return width < PARAMETERS.max_narrow_width


def _has_persisted(evidence: Evidence, source: Source) -> bool:
    if not source.has_persisted or evidence.is_known_modulation:
        return False
    if source.pattern not in (Pattern.PULSES, Pattern.MOVING):
        return True
    min_seconds = max(
        PARAMETERS.min_history_seconds, PARAMETERS.min_history_steps * evidence.step_seconds
    )
    return max(evidence.history_seconds, evidence.seconds) >= min_seconds


def _may_be_gain(evidence: Evidence, source: Source) -> bool:
    if source.rise_cause is not RiseCause.UNKNOWN or evidence.is_directional:
        return source.rise_cause is RiseCause.GAIN
    if source.rise_db is None or not source.can_test_gain:
        return False
    if evidence.is_initial and source.rise_db <= PARAMETERS.max_initial_gain_db:
        return evidence.seconds < PARAMETERS.gain_timeout_seconds
    is_waiting = not evidence.has_ended and evidence.seconds < PARAMETERS.gain_timeout_seconds
    return source.rise_db <= (
        PARAMETERS.max_gain_step_db if is_waiting else PARAMETERS.max_return_db
    )
