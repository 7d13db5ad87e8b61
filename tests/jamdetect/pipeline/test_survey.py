from dataclasses import replace

import numpy as np
import pytest
from numpy import s_

from jamdetect import detect, learn
from jamdetect.errors import InputError, ProfileError
from jamdetect.events import Update
from support.survey_files import LOW_HZ, STEP_HZ, format_rows, make_powers_db, write_survey

SWEEP_COUNT, TRAINING_SWEEPS, JAMMED_SWEEPS = 60, 30, s_[40:50]
CARRIER = (s_[:], s_[10:14], 25)


@pytest.fixture
def run_survey(tmp_path):
    def detect_in_powers(powers_db, interval_seconds=10, program="rtl_power", **settings):
        path = write_survey(
            tmp_path / "a.csv", powers_db, interval_seconds=interval_seconds, program=program
        )
        if "profile" not in settings:
            settings.setdefault("train_seconds", TRAINING_SWEEPS * interval_seconds)
        return detect(path, **settings)

    return detect_in_powers


def make_sweeps(*signals, bin_count=256, **options):
    return make_powers_db(SWEEP_COUNT, bin_count, signals, **options)


def get_bin_range(end):
    return [(end.frequency_hz + hz - LOW_HZ) / STEP_HZ for hz in (end.low_hz, end.high_hz)]


@pytest.mark.parametrize(
    "bins",
    [s_[20:40], s_[122:134], s_[110:400], s_[0:512]],
    ids=["in_one_tile", "across_two_tiles", "across_four_tiles", "everywhere"],
)
def test_jammer_is_one_event_within_five_sweeps(run_survey, bins):
    result = run_survey(make_sweeps((JAMMED_SWEEPS, bins, 15), bin_count=512))
    [end] = result.ends
    assert (end.kind, end.jamming, end.start_sample, end.sample) == ("noise", True, 40, 50)
    assert get_bin_range(end) == [bins.start, bins.stop]
    assert end.jnr_db == pytest.approx(15, abs=0.5)
    first_update = next(event for event in result.events if isinstance(event, Update))
    assert first_update.jamming
    assert first_update.decision_sample <= 45
    assert (result.verdict, result.summary.trained_samples) == ("jammed", TRAINING_SWEEPS)


def test_jammers_in_separate_bands_are_separate_events(run_survey):
    signals = [(JAMMED_SWEEPS, bins, 15) for bins in (s_[20:60], s_[200:240])]
    result = run_survey(make_sweeps(*signals))
    assert [get_bin_range(end) for end in result.jamming] == [[20, 60], [200, 240]]


@pytest.mark.parametrize("average_count", [1, 8, 200])
def test_threshold_follows_the_amount_of_averaging(run_survey, average_count):
    for seed in range(3):
        signal = (JAMMED_SWEEPS, s_[60:100], 20)
        powers_db = make_sweeps(signal, bin_count=128, average_count=average_count, seed=seed)
        [end] = run_survey(powers_db).ends
        assert end.jamming
        assert end.start_sample == pytest.approx(40, abs=1)
        assert end.jnr_db == pytest.approx(20, abs=3)


def test_fast_sweeps_are_averaged(run_survey):
    powers_db = make_powers_db(300, 128, [(s_[200:280], s_[20:60], 8)], average_count=1)
    [end] = run_survey(powers_db, 0.025, "hackrf_sweep", train_seconds=4).ends
    assert (end.jamming, end.start_sample, end.sample) == (True, 200, 280)


@pytest.mark.parametrize("snr_db", [3, 25])
def test_traffic_from_the_training_raises_no_event(run_survey, snr_db):
    is_on = np.random.default_rng(1).random(300) < 0.3
    powers_db = make_powers_db(300, 128, [(is_on, s_[50:58], snr_db), CARRIER])
    assert run_survey(powers_db, train_seconds=1000).verdict == "clean"


@pytest.mark.parametrize(
    ("interval_seconds", "settings", "expected_kind", "expected_verdict"),
    [
        (1, {}, "transmitter", "unfamiliar"),
        (1, {"strict": True}, "transmitter", "jammed"),
        (1, {"protect": [(862.2e6, 862.21e6)]}, "tone", "jammed"),
        (10, {}, "tone", "jammed"),
    ],
)
def test_narrow_signal_is_jamming_only_if_long_or_harmful(
    run_survey, interval_seconds, settings, expected_kind, expected_verdict
):
    result = run_survey(make_sweeps((JAMMED_SWEEPS, 70, 20)), interval_seconds, **settings)
    assert ([end.kind for end in result.ends], result.verdict) == (
        [expected_kind],
        expected_verdict,
    )


@pytest.mark.parametrize(("seconds", "expected_count"), [(99, 1), (101, 0)])
def test_minimum_duration_counts_seconds(run_survey, seconds, expected_count):
    result = run_survey(make_sweeps((JAMMED_SWEEPS, s_[20:60], 15)), min_duration_seconds=seconds)
    assert len(result.ends) == expected_count


def test_carrier_in_one_tile_tells_gain_from_noise_in_all(run_survey):
    powers_db = make_sweeps(CARRIER)
    powers_db[40:] += 6
    result = run_survey(powers_db)
    assert (result.verdict, [each.problem for each in result.health]) == ("clean", ["gain_step"])
    assert run_survey(make_sweeps(CARRIER, (s_[40:], s_[:], 5))).verdict == "jammed"


def test_missing_sweeps_or_values_make_the_verdict_unknown(tmp_path, run_survey):
    powers_db = make_sweeps(bin_count=64)
    lines = format_rows(powers_db)
    (tmp_path / "gap.csv").write_text("".join(lines[:40] + lines[50:]))
    result = detect(tmp_path / "gap.csv", train_seconds=30)
    assert [(each.problem, each.sample) for each in result.health] == [("gap", 50)]
    assert (result.verdict, result.summary.judged_samples) == ("unknown", 20)
    powers_db[40:] = -np.inf
    result = run_survey(powers_db)
    assert (result.verdict, [each.problem for each in result.health]) == ("unknown", ["non_finite"])


def test_self_trained_survey_is_at_best_unchanged(run_survey):
    summary = run_survey(make_sweeps(), train_seconds=None).summary
    assert (summary.verdict, summary.reference) == ("unchanged", "the first 160 s")


def test_profile_finds_jammer_that_is_on_from_the_start(tmp_path, run_survey):
    path = write_survey(tmp_path / "clean.csv", make_sweeps(seed=1), interval_seconds=10)
    profile, jammed = learn(path), make_sweeps((s_[:], s_[100:150], 10))
    assert run_survey(make_sweeps(), profile=profile).verdict == "clean"
    [end] = run_survey(jammed, profile=profile).jamming
    assert (end.start_sample, end.sample) == (0, SWEEP_COUNT)


def test_profile_of_other_input_is_rejected(tmp_path, run_survey):
    profile = learn(write_survey(tmp_path / "clean.csv", make_sweeps(), interval_seconds=10))
    with pytest.raises(ProfileError, match="256 bins from 860 MHz to 868 MHz, and this survey 128"):
        run_survey(make_sweeps(bin_count=128), profile=profile)
    with pytest.raises(ProfileError, match="use the same interval"):
        run_survey(make_sweeps(), 1, profile=profile)
    with pytest.raises(ProfileError, match="damaged"):
        run_survey(make_sweeps(), profile=replace(profile, arrays={}))
    with pytest.raises(ProfileError, match="learned from a power survey"):
        detect(np.zeros(1000, complex), rate_hz=1e6, profile=profile)
    with pytest.raises(ProfileError, match="learned from a power survey"):
        learn(np.zeros(1000, complex), rate_hz=1e6, update=profile)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"train_seconds": 1}, "at least 40 for this survey"),
        ({"train_seconds": 600}, "too short: it lasts 600 s"),
        ({"detector": "energy"}, "detector needs IQ samples"),
    ],
)
def test_unusable_setting_is_named(run_survey, settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        run_survey(make_sweeps(bin_count=64), **settings)
