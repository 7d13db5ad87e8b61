import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jamdetect.detectors import make_detector
from jamdetect.detectors.jsts.error_support import convert_support_to_score
from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.simulate.uplink import Uplink
from support.snapshot_data import draw_gaussian, extract_features, score_in_batches

SMALL_UPLINK = Uplink(devices=120, chips=16, slots=4, device_range_m=(40, 200))
VARIANTS = ["repaired", "em", "printed", "codebook"]


def make_uplink_detector(uplink, directory, variant="repaired"):
    np.save(directory / "codes.npy", uplink.codebook)
    options = {
        "repaired": {},
        "em": {"fit": "em"},
        "printed": {"method": "printed"},
        "codebook": {"codebook": str(directory / "codes.npy")},
    }[variant]
    layout_options = {"chips": uplink.chips, "slots": uplink.slots}
    return make_detector("jsts", uplink.receiver, layout_options | options)


def measure_alarm_rates(detector, training, *streams):
    """Return the alarm rate on each stream, at a false-alarm rate of 0.05 in training."""
    threshold = np.quantile(detector.learn(extract_features(detector, training)), 0.95)
    return [
        np.mean(detector.score(extract_features(detector, stream), threshold) > threshold)
        for stream in streams
    ]


def test_codebook_and_factor_model_outperform_energy_on_the_papers_uplink(tmp_path):
    uplink, rng = Uplink(), np.random.default_rng(1)
    training, clean = (
        uplink.generate_traffic(rng, frame_count).reshape(1, -1) for frame_count in (1200, 400)
    )
    jamming = uplink.generate_jamming(rng, 400).reshape(1, -1)
    signed_jamming = (
        replace(uplink, signature="signed", jammer_dbm=12).generate_jamming(rng, 400).reshape(1, -1)
    )

    false_alarm_rate, detection_rate = measure_alarm_rates(
        make_uplink_detector(uplink, tmp_path), training, clean, clean + jamming
    )
    codebook_false_alarm_rate, codebook_detection_rate = measure_alarm_rates(
        make_uplink_detector(uplink, tmp_path, "codebook"), training, clean, clean + signed_jamming
    )

    clean_energies, jammed_energies = (
        np.sum(abs(x.reshape(-1, 350)) ** 2, 1) for x in (training, clean + jamming)
    )
    assert detection_rate > max(
        0.92, np.mean(jammed_energies > np.quantile(clean_energies, 0.95)) + 0.05
    )
    assert codebook_detection_rate > 0.9
    assert 0.015 < false_alarm_rate < 0.09
    assert 0.015 < codebook_false_alarm_rate < 0.09


def test_score_counts_errors_above_three_times_their_clean_power():
    rng = np.random.default_rng(2)
    mixing = np.eye(11) + 0.5 * draw_gaussian(rng, 11, 11)
    training, frame = (
        mixing @ draw_gaussian(rng, 11, 20_000),
        mixing @ draw_gaussian(rng, 11, 100) * 1.5,
    )
    detector = make_detector("jsts", Receiver(11, 1e6), {"frame_length": 100, "rank": 10})
    detector.learn(extract_features(detector, training))

    precision = np.linalg.inv(training @ training.conj().T / 20_000)
    support_size = np.sum(abs(precision @ frame) ** 2 / precision.diagonal().real[:, None] > 3)
    score = detector.score(extract_features(detector, frame), np.inf)[0]
    assert score == pytest.approx(convert_support_to_score(support_size, 1100), rel=0.01)


def test_short_pulse_is_scored_by_its_power():
    rng = np.random.default_rng(9)
    detector = make_detector("jsts", Receiver(4, 1e6), {})
    detector.learn(extract_features(detector, draw_gaussian(rng, 4, 1024 * 50)))
    pulse = 100 * draw_gaussian(rng, 4, 1024) * (np.arange(1024) < 100)
    score = detector.score(extract_features(detector, pulse), np.inf)[0]
    assert score == pytest.approx(np.mean(abs(pulse) ** 2) / 3 / 2, rel=0.05)


def test_full_support_scores_far_above_an_extrapolated_threshold():
    assert convert_support_to_score(350, 350) > 500 * convert_support_to_score(100, 350)


def test_four_antennas_detect_noise_25_db_below_two_bursty_links():
    rng = np.random.default_rng(3)
    signatures = 10 * np.exp(7j * rng.random((4, 2)))

    def simulate_traffic(frame_count):
        is_active = np.repeat(rng.random((2, frame_count * 2)) < 0.5, 512, axis=1)
        return (
            signatures @ (draw_gaussian(rng, *is_active.shape) * is_active)
            + draw_gaussian(rng, 4, is_active.shape[1])
            + 1
        )

    clean = simulate_traffic(200)
    jamming = draw_gaussian(rng, 4, 200, 1) * draw_gaussian(rng, 200, 1024)
    jamming /= np.sqrt(np.mean(abs(jamming) ** 2, axis=(0, 2), keepdims=True))
    jammed = clean + 10 ** (-5 / 20) * jamming.reshape(4, -1)
    false_alarm_rate, detection_rate = measure_alarm_rates(
        make_detector("jsts", Receiver(4, 1e6), {}), simulate_traffic(400), clean, jammed
    )
    assert false_alarm_rate < 0.1
    assert detection_rate > 0.9


def test_one_antenna_detects_noise_in_unoccupied_bins():
    rng = np.random.default_rng(4)
    sample_count = 1024 * 400
    carrier = 30 * np.exp(0.9j * np.arange(sample_count)) * np.repeat(rng.random(400), 1024)
    training, clean = np.split(draw_gaussian(rng, 1, sample_count) + carrier, [1024 * 300], axis=1)
    jammed = clean + 0.7 * draw_gaussian(rng, *clean.shape)
    false_alarm_rate, detection_rate = measure_alarm_rates(
        make_detector("jsts", Receiver(1, 1e6), {}), training, clean, jammed
    )
    assert false_alarm_rate < 0.15
    assert detection_rate > 0.95


def test_complex_codebook_on_two_antennas_detects_an_unknown_signature(tmp_path):
    rng = np.random.default_rng(5)
    codes = draw_gaussian(rng, 16, 40)
    np.save(tmp_path / "codes.npy", codes)
    symbols = 5 * draw_gaussian(rng, 2, 2000, 40) * (rng.random((2000, 40)) < 0.05)
    samples = (symbols @ codes.T).reshape(2, -1) + draw_gaussian(rng, 2, 32_000)
    training, clean = np.split(samples, [25_600], axis=1)
    jammed = clean + (1.5 * draw_gaussian(rng, 2, 400, 1) * draw_gaussian(rng, 16)).reshape(2, -1)
    options = {"codebook": tmp_path / "codes.npy", "slots": 4}
    false_alarm_rate, detection_rate = measure_alarm_rates(
        make_detector("jsts", Receiver(2, 1e6), options), training, clean, jammed
    )
    assert false_alarm_rate < 0.15
    assert detection_rate > 0.9


@pytest.mark.parametrize("variant", VARIANTS)
def test_scores_are_invariant_to_batching_and_state_restoration(variant, tmp_path):
    detector = make_uplink_detector(SMALL_UPLINK, tmp_path, variant)
    frames = SMALL_UPLINK.generate_traffic(np.random.default_rng(6), 140)
    detector.learn(frames[:100])
    state, expected = detector.state(), detector.score(frames[100:], 1.0)

    @settings(max_examples=8)
    @given(st.lists(st.integers(0, 40), max_size=6))
    def check_scores(split_indices):
        restored = make_uplink_detector(SMALL_UPLINK, tmp_path, variant)
        restored.restore(state)
        scores = score_in_batches(restored, frames[100:], 1.0, split_indices)
        np.testing.assert_array_equal(scores, expected)

    check_scores()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("training_kind", ["traffic", "zero", "constant", "rank one"])
def test_degenerate_frames_have_finite_scores(variant, training_kind, tmp_path):
    rng = np.random.default_rng(7)
    traffic = SMALL_UPLINK.generate_traffic(rng, 30)
    frames_by_kind = {
        "traffic": traffic,
        "zero": 0 * traffic,
        "constant": np.ones_like(traffic),
        "rank one": draw_gaussian(rng, 30, 4, 1) * draw_gaussian(rng, 16),
        "huge": traffic * np.float32(1e15),
    }
    detector = make_uplink_detector(SMALL_UPLINK, tmp_path, variant)
    assert np.isfinite(detector.learn(frames_by_kind[training_kind])).all()
    assert np.isfinite(detector.score(np.stack([x[0] for x in frames_by_kind.values()]), 1.0)).all()


def test_printed_reference_is_the_last_frame_below_threshold(tmp_path, monkeypatch):
    detector = make_uplink_detector(SMALL_UPLINK, tmp_path, "printed")
    detector.restore({"reference": np.array(100)})
    monkeypatch.setattr(detector.model, "count_support", lambda frames: frames)
    threshold = detector.threshold(np.arange(100.0), 0.05)
    scores = detector.score(np.array([95, 96, 92, 50, 50, 90, 100]), threshold)
    assert (scores > threshold).tolist() == [True, False, False, True, True, False, True]


def test_state_from_a_different_codebook_is_rejected(tmp_path):
    detector = make_uplink_detector(SMALL_UPLINK, tmp_path, "codebook")
    detector.learn(SMALL_UPLINK.generate_traffic(np.random.default_rng(8), 40))
    with pytest.raises(InputError, match="codebook has changed"):
        make_uplink_detector(replace(SMALL_UPLINK, seed=2), tmp_path, "codebook").restore(
            detector.state()
        )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "cannot read codebook"),
        (b"", {}, "not a complete numeric .npy file"),
        (b"1,2\n3,4\n", {}, "not a complete numeric .npy file"),
        (np.array([[None]]), {}, "not a complete numeric .npy file"),
        (np.ones(5), {}, "must be a signed numeric array"),
        (np.ones((2000, 50)), {}, "2000 chips"),
        (np.zeros((4, 9)), {}, "got norm 0 in column 0"),
        (np.ones((4, 9)), {"chips": 5}, "row count, 4, got 5"),
        (np.ones((4, 9)), {"method": "printed"}, "replaces the factor model"),
    ],
)
def test_invalid_codebook_is_rejected_with_the_reason(content, options, message, tmp_path):
    path = tmp_path / "codes.npy"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    with pytest.raises(InputError, match=re.escape(message)):
        make_detector("jsts", Receiver(1, 1e6), {"codebook": str(path), **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"chips": 50, "frame_length": 1024},
            "frame_length must equal chips × slots = 50 × 7 = 350, got 1024",
        ),
        ({"chips": 8, "rank": 8}, "rank must be an integer in [0, 7], got 8"),
        ({"frame_length": 10}, "frame_length must be an integer in [64, 4194304], got 10"),
        ({"fit": "ml"}, "fit must be 'dc' or 'em', got 'ml'"),
    ],
)
def test_invalid_option_error_names_option_range_and_value(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_detector("jsts", Receiver(1, 1e6), options)
