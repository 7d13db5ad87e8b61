from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from jamdetect.errors import InputError
from jamdetect.evaluation import Trials, evaluate
from jamdetect.settings import Settings
from jamdetect.simulate import Jammer, Scene, as_recording

NOISE_SCENE = Scene(rate_hz=250e3, seconds=1.5)
ENERGY_SETTINGS = Settings(detector="energy", train_seconds=0.5)


@pytest.mark.parametrize("seconds", [0.62, 1.5, 600])
def test_trials_are_scheduled_after_training_without_overlap(seconds):
    runs = Trials().plan_runs(as_recording(replace(NOISE_SCENE, seconds=seconds)), 125_000)
    counts = Counter((jammer.kind, jammer.jnr_db) for run in runs for jammer in run)
    assert (len(counts), set(counts.values())) == (35, {4})
    for run in runs:
        assert 0.5 < run[0].start_seconds <= run[-1].start_seconds < seconds - run[-1].seconds
        assert all(
            later.start_seconds - earlier.start_seconds > 0.07 for earlier, later in pairwise(run)
        )


def test_annotated_ground_truth_is_scored():
    jammers = Jammer("noise", 10, 0.7, 0.05), Jammer("noise", -40, 1.0, 0.05)
    result = evaluate(as_recording(replace(NOISE_SCENE, jammers=jammers)), ENERGY_SETTINGS)
    assert [outcome.is_detected for outcome in result.card.outcomes] == [True, False]
    assert result.find_limit_violations(0, 0, from_jnr_db=0) == []
    assert result.find_limit_violations(0, 0) == ["missed 1 of 2 episodes; --max-missed is 0"]
    assert "no episode" in result.find_limit_violations(0, None, from_jnr_db=50)[0]


def test_detection_of_injected_jammers_depends_on_jnr():
    trials = Trials(["noise", "tone"], [-40, 10], repeats=4)
    card = evaluate(as_recording(NOISE_SCENE), ENERGY_SETTINGS, trials=trials).card
    detection_rates = {
        jnr_db: (statistics.episode_count, statistics.share)
        for jnr_db, statistics in card.tally(lambda episode: episode.jnr_db).items()
    }
    assert detection_rates == {-40: (8, 0), 10: (8, 1)}


def test_baseline_alarms_count_once_and_are_not_detections():
    bursts = tuple(Jammer("noise", 20, 0.51 + 0.1 * index, 0.005) for index in range(10))
    recording = replace(as_recording(replace(NOISE_SCENE, jammers=bursts)), annotations=())
    card = evaluate(recording, ENERGY_SETTINGS, trials=Trials(["tone"], [-60], 6, seconds=0.2)).card
    assert (len(card.false_alarms), len(card.get_missed_episodes())) == (10, 6)


def test_invalid_trials_raise_error_naming_the_cause():
    with pytest.raises(InputError, match="cannot inject 'lookalike'"):
        Trials(["lookalike"])
    with pytest.raises(InputError, match="shorten --train"):
        evaluate(as_recording(replace(NOISE_SCENE, seconds=0.55)), ENERGY_SETTINGS, trials=Trials())
    with pytest.raises(InputError, match="holds jamming already"):
        evaluate(
            as_recording(replace(NOISE_SCENE, jammers=(Jammer(),))),
            ENERGY_SETTINGS,
            trials=Trials(),
        )
