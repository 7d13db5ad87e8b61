"""Replay a site's recordings in CI. Copy this file, and load your own files in the two fixtures."""

import pytest

import jamdetect
from jamdetect.recordings import open_recording
from jamdetect.simulate import Jammer, as_recording, inject, site


@pytest.fixture(scope="module")
def site_recording():
    """Three seconds of a simulated site with two antennas, as a substitute for a radio."""
    return as_recording(site(seed=1, antennas=2, rate_hz=250e3, seconds=3))


@pytest.fixture(scope="module")
def profile(site_recording):
    """The reference. With your own files: `jamdetect.learn("recordings/clean.sigmf-meta")`."""
    return jamdetect.learn(site_recording.read(0, 500_000), rate_hz=250e3)


@pytest.fixture(scope="module")
def capture(site_recording):
    """The input. With your own files: `open_recording("recordings/today.sigmf-meta")`."""
    return open_recording(site_recording.read(500_000), rate_hz=250e3)


def test_band_is_clean(capture, profile):
    result = jamdetect.detect(capture, profile=profile)
    # As with `--expect clean`, an ordinary transmitter that the profile lacks is not a failure.
    assert result.verdict in ("clean", "unfamiliar"), str(result)


@pytest.mark.parametrize("kind", ["noise", "tone", "chirp", "pulsed"])
def test_injected_jammer_is_detected(capture, profile, kind):
    jammed = inject(capture, [Jammer(kind, jnr_db=10, start_seconds=0.5, seconds=0.2)])
    result = jamdetect.detect(jammed, profile=profile)
    assert result.verdict == "jammed", str(result)
    onset_seconds = result.jamming[0].start_sample / result.receiver.rate_hz
    assert onset_seconds == pytest.approx(0.5, abs=0.02)
