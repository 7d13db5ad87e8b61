from dataclasses import replace

import numpy as np
import pytest

from jamdetect.decision.jamming import WIDE_REASONS, Evidence, decide_jamming
from jamdetect.site_model.harm import Harm
from jamdetect.site_model.sources import Pattern, RiseCause, Source

HOG_SHARE = 0.5
DENIAL = Harm("denied", (), is_shared_channel_denied=True)
WIDE_PATTERNS = [pattern for pattern in Pattern if pattern is not Pattern.CHANNEL]


def make_source(pattern, **changes):
    source = Source(
        source_index=1,
        pattern=pattern,
        step_pattern=pattern,
        onset_frame=0,
        stop_frame=96,
        on_mask=np.ones(16, bool),
        active_steps=6,
        spectrum=np.full(128, 10.0),
        duty=np.ones(128),
        is_familiar=False,
        is_within_traffic=False,
        has_persisted=pattern is not Pattern.CHANNEL,
        has_ended=False,
    )
    return replace(source, **changes)


def make_rise(rise_db, **changes):
    return make_source(Pattern.FLOOR, **{"rise_db": rise_db, "can_test_gain": True, **changes})


def make_evidence(source=None, **changes):
    evidence = Evidence(source=source, jnr_db=10, seconds=0.1, has_ended=False, history_seconds=1)
    return replace(evidence, **changes)


CHANNEL = make_source(Pattern.CHANNEL, spectrum=10.0 * (np.arange(128) < 4))
PULSES, MOVING = make_source(Pattern.PULSES), make_source(Pattern.MOVING)
JAMMING_CASES = {
    "noise alarm": make_evidence(kind="noise", is_significant=True),
    "wide message": make_evidence(make_source(Pattern.WIDE), kind="transmitter"),
    "lasting pulses, short history": make_evidence(PULSES, history_seconds=0.05, seconds=0.5),
    "large rise": make_evidence(make_rise(10)),
    "small rise, traffic lost SNR": make_evidence(make_rise(3, rise_cause=RiseCause.NOISE)),
    "small rise, no traffic": make_evidence(make_rise(3, can_test_gain=False)),
    "small rise, one direction": make_evidence(make_rise(3), is_directional=True),
    "small rise, timed out": make_evidence(make_rise(3), seconds=3),
    "small rise, ended": make_evidence(make_rise(3), has_ended=True),
    "initial rise, timed out": make_evidence(make_rise(7), is_initial=True, seconds=3),
    "lasting denial": make_evidence(CHANNEL, kind="transmitter", harm=DENIAL, seconds=2),
    "over hog_share": make_evidence(CHANNEL, kind="transmitter", channel_duty=0.6),
    "lasting carrier": make_evidence(CHANNEL, kind="tone", seconds=1.5),
    "carrier that ended unmodulated": make_evidence(CHANNEL, kind="tone", has_ended=True),
    "fast sweep among LoRa": make_evidence(
        MOVING, kind="chirp", period_seconds=1e-3, has_lora_traffic=True
    ),
    "lasting slow sweep among LoRa": make_evidence(
        MOVING, kind="chirp", period_seconds=0.02, has_lora_traffic=True, seconds=4
    ),
    "denying carrier": make_evidence(CHANNEL, kind="tone", harm=DENIAL, seconds=0.2),
}
HARMLESS_CASES = {
    "unclassified alarm": make_evidence(is_significant=True),
    "insignificant alarm": make_evidence(kind="noise"),
    "clipped traffic": make_evidence(kind="pulsed", is_significant=True, is_clipped_traffic=True),
    "wide packet": make_evidence(make_source(Pattern.WIDE, has_persisted=False)),
    "LoRa packet": make_evidence(
        make_source(Pattern.MOVING), kind="transmitter", is_known_modulation=True
    ),
    "overlapping LoRa packets": make_evidence(
        MOVING, kind="chirp", period_seconds=0.02, has_lora_traffic=True
    ),
    "pause of a call that was tracked late": make_evidence(
        CHANNEL, kind="tone", seconds=2, analyzed_seconds=0.05
    ),
    "one window of a packet": make_evidence(CHANNEL, kind="multitone", has_ended=True),
    "brief pulses, short history": make_evidence(PULSES, history_seconds=0.05),
    "large rise, traffic kept SNR": make_evidence(make_rise(20, rise_cause=RiseCause.GAIN)),
    "small rise, undecided": make_evidence(make_rise(3)),
    "initial rise, undecided": make_evidence(make_rise(7), is_initial=True),
    "continuous traffic fading up": make_evidence(
        replace(CHANNEL, is_within_traffic=True), kind="noise", is_significant=True, seconds=5
    ),
    "long call on free channel": make_evidence(CHANNEL, kind="transmitter", seconds=50),
    "brief denial": make_evidence(CHANNEL, kind="transmitter", harm=DENIAL, seconds=0.5),
    "under hog_share": make_evidence(CHANNEL, kind="transmitter", channel_duty=0.4),
    "start of call": make_evidence(CHANNEL, kind="tone", seconds=0.5, is_significant=True),
    "preamble": make_evidence(CHANNEL, kind="tone", harm=DENIAL, seconds=0.05),
    "spur": make_evidence(CHANNEL, kind="tone", jnr_db=-10, seconds=5),
    "known carrier": make_evidence(replace(CHANNEL, is_familiar=True), kind="tone", seconds=5),
}


@pytest.mark.parametrize("name", JAMMING_CASES)
def test_evidence_is_jamming(name):
    assert decide_jamming(JAMMING_CASES[name], HOG_SHARE).is_jamming


@pytest.mark.parametrize("name", HARMLESS_CASES)
def test_evidence_is_not_jamming(name):
    assert not decide_jamming(HARMLESS_CASES[name], HOG_SHARE).is_jamming


def test_reason_for_brief_denial_does_not_contradict_its_severity():
    decision = decide_jamming(HARMLESS_CASES["brief denial"], HOG_SHARE)
    assert decision.reason.endswith("has not held a shared channel")


@pytest.mark.parametrize("pattern", WIDE_PATTERNS)
def test_persistent_wide_source_is_jamming_without_classification(pattern):
    decision = decide_jamming(make_evidence(make_source(pattern)), HOG_SHARE)
    assert decision == (True, WIDE_REASONS[pattern])
