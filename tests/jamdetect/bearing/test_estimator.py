import numpy as np
import pytest

from jamdetect import detect
from jamdetect.bearing.estimator import (
    NOTE_NO_FREQUENCY,
    NOTE_NO_PLANE_WAVE,
    NOTE_PHASES_CHANGED,
    NOTE_UNCALIBRATED,
)
from jamdetect.bearing.manifold import ArrayManifold
from jamdetect.errors import InputError
from jamdetect.geometry import SPEED_OF_LIGHT_M_PER_S, Geometry
from jamdetect.report.polar import draw_bearings
from jamdetect.simulate import as_recording
from support.array_scenes import (
    FREQUENCY_HZ,
    LINEAR_ARRAY,
    RATE_HZ,
    TUNING,
    get_profile,
    make_jammer,
    make_samples,
    make_scene,
)

CIRCLE = Geometry.with_half_wavelength_spacing(5, FREQUENCY_HZ)


def detect_end_event(*jammers, geometry=LINEAR_ARRAY, **settings):
    settings = {"array": geometry, "calibrated": True, **settings}
    profile = get_profile() if geometry is LINEAR_ARRAY else get_profile(geometry=geometry)
    [end] = detect(
        make_samples(*jammers, geometry=geometry), profile=profile, **TUNING, **settings
    ).jamming
    return end


@pytest.mark.parametrize("kind", ["noise", "chirp", "tone"])
@pytest.mark.parametrize(
    ("geometry", "expected_deg"), [(LINEAR_ARRAY, 40), (LINEAR_ARRAY, 320), (CIRCLE, 200)]
)
def test_jammer_at_the_noise_floor_is_located_among_stronger_traffic(kind, geometry, expected_deg):
    end = detect_end_event(make_jammer(kind, 0, expected_deg), geometry=geometry)
    assert abs(end.bearing_deg - expected_deg) <= min(2, end.bearing_error_deg)
    assert end.second_bearing_deg is None


def test_linear_array_reports_mirror_alias_and_circular_array_has_none():
    assert detect_end_event(make_jammer()).bearing_aliases_deg == pytest.approx([140], abs=0.5)
    assert detect_end_event(make_jammer(), geometry=CIRCLE).bearing_aliases_deg is None


def test_wide_spacing_reports_each_grating_lobe():
    geometry = Geometry.linear(4, SPEED_OF_LIGHT_M_PER_S / FREQUENCY_HZ)
    wave, manifold = (
        geometry.compute_steering_vectors(40, FREQUENCY_HZ),
        ArrayManifold(geometry, FREQUENCY_HZ),
    )
    bearing = manifold.estimate_bearing(
        manifold.fit_plane_waves(np.outer(wave, wave.conj()), 1), 0, 0
    )
    lobe = np.degrees(np.arcsin(np.sin(np.radians(40)) - 1))
    expected = sorted([40, 140, 360 + lobe, 180 - lobe])
    assert sorted([bearing.deg, *bearing.aliases_deg]) == pytest.approx(expected, abs=0.2)


def test_two_jammers_have_two_bearings_but_an_echo_has_none():
    both = detect_end_event(make_jammer(jnr_db=15), make_jammer("chirp", 10, 325))
    assert [each.deg for each in both.bearings] == pytest.approx([40, 325], abs=2)
    echoed = detect_end_event(make_jammer(jnr_db=15, echo_db=-6))
    assert [each.deg for each in echoed.bearings] == pytest.approx([40], abs=2)


def test_missing_calibration_or_frequency_gives_a_note_and_no_bearing():
    end = detect_end_event(make_jammer(), calibrated=False)
    assert (end.bearing_deg, end.bearing_note) == (None, NOTE_UNCALIBRATED)
    options = {
        "rate_hz": RATE_HZ,
        "array": LINEAR_ARRAY,
        "calibrated": True,
        "profile": get_profile(),
    }
    [end] = detect(make_samples(make_jammer()), **options).jamming
    assert (end.bearing_deg, end.bearing_note) == (None, NOTE_NO_FREQUENCY)


def test_false_claim_of_calibration_fits_no_direction():
    inverted = make_samples(make_jammer()) * np.float32([[1], [-1], [1], [1]])
    [end] = detect(
        inverted, train_seconds=0.14, array=LINEAR_ARRAY, calibrated=True, **TUNING
    ).jamming
    assert (end.bearing_deg, end.bearing_note) == (None, NOTE_NO_PLANE_WAVE)


def test_no_bearing_after_the_phases_changed():
    phase_shifted = (
        make_samples(make_jammer()) * np.exp(1j * np.arange(4, dtype=np.float32))[:, None]
    )
    [end] = detect(
        phase_shifted, profile=get_profile(), array=LINEAR_ARRAY, calibrated=True, **TUNING
    ).jamming
    assert (end.bearing_deg, end.bearing_note) == (None, NOTE_PHASES_CHANGED)


def test_array_geometry_is_read_from_recording_metadata():
    [end] = detect(as_recording(make_scene(make_jammer())), profile=get_profile()).jamming
    assert end.bearing_deg == pytest.approx(40, abs=1)


def test_missing_or_mismatched_array_is_rejected():
    with pytest.raises(InputError, match="5 antennas: expected 4"):
        detect_end_event(make_jammer(), array=CIRCLE)
    with pytest.raises(InputError, match="give --array"):
        detect_end_event(make_jammer(), array=None)


def test_polar_plot_runs_clockwise_from_the_top():
    end = detect_end_event(make_jammer())
    [axes] = draw_bearings([end]).axes
    ray = axes.lines[0].get_xydata()
    right, up = np.diff(axes.transData.transform(ray), axis=0)[0]
    assert np.degrees(np.arctan2(right, up)) == pytest.approx(40, abs=1)
