"""Every name that the user documentation of release 0.1.0 shows still exists.

Names may be added to these tables, but never changed or removed.
"""

import dataclasses
import inspect
import pkgutil

import numpy as np
import pytest

import jamdetect
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.simulate import Crowd
from jamdetect.detectors.direction import DirectionTracker
from jamdetect.evaluation import score_events
from jamdetect.factor_analysis import factor_analysis
from jamdetect.monitor import Monitor
from jamdetect.nulling import Canceller
from jamdetect.recordings import open_recording
from jamdetect.simulate import Jammer, site

DESCRIPTION_FIELDS = (
    "id start_sample sample kind jamming jnr_db low_hz high_hz peak_sample peak_jnr_db fault "
    "bearing_deg bearing_error_deg bearing_aliases_deg second_bearing_deg second_bearing_error_deg "
    "second_bearing_aliases_deg bearing_note"
)
SETTINGS = (
    "detector detector_options train_seconds false_alarms_per_hour min_duration_seconds strict "
    "hog_share array calibrated"
)
INPUT_OPTIONS = "format rate_hz channels frequency_hz"

# The attributes of each module or class.
ATTRIBUTES = {
    "jamdetect": "detect learn Result",
    "jamdetect:Result": "verdict summary jamming ends health events name receiver notes",
    "jamdetect.batch:Failure": "message",
    "jamdetect.cli.main": "main",
    "jamdetect.crowd.simulate:Crowd": "__iter__ score",
    "jamdetect.detectors": "DETECTORS",
    "jamdetect.detectors.base:Detector": "features learn score state restore adapt threshold",
    "jamdetect.detectors.baselines": "DirectSvd SecondOrder SubspaceDimension",
    "jamdetect.detectors.direction:DirectionTracker": "track",
    "jamdetect.errors": "InputError",
    "jamdetect.evaluation.curves": "draw_curves",
    "jamdetect.events": "Event",
    "jamdetect.events:Description": DESCRIPTION_FIELDS,
    "jamdetect.events:End": f"event {DESCRIPTION_FIELDS}",
    "jamdetect.events:Health": "event problem sample detail over channel",
    "jamdetect.events:Start": "event id sample alarm_sample",
    "jamdetect.events:Status": "event sample state floor_dbfs score gaps dropped_samples",
    "jamdetect.events:Summary": "event verdict reference detector samples trained_samples "
    "judged_samples jamming_events unfamiliar_events peak_score",
    "jamdetect.events:Update": f"event {DESCRIPTION_FIELDS}",
    "jamdetect.geometry:Geometry": "linear",
    "jamdetect.monitor:Monitor": "feed finish",
    "jamdetect.nulling:Canceller": "take",
    "jamdetect.profile": "Profile",
    "jamdetect.recordings:Recording": "name receiver samples read chunks breaks annotations "
    "metadata",
    "jamdetect.recordings:SigmfWriter": "__enter__ __exit__ write",
    "jamdetect.report": "ScoreCollector",
    "jamdetect.report:StreamCollector": "add_samples add_event",
    "jamdetect.simulate": "preset site ladder as_recording write_scene inject render",
    "jamdetect.simulate:Renderer": "set_jammers",
    "jamdetect.simulate:Scene": "chunks episodes",
    "jamdetect.simulate.one_ring": "OneRing",
    "jamdetect.simulate.presets": "PRESETS",
    "jamdetect.simulate.uplink": "Uplink",
}

# The parameters of each callable. Those before "*" also keep their positions.
PARAMETERS = {
    "jamdetect:detect": f"source * profile {INPUT_OPTIONS}",
    "jamdetect:learn": f"* update {INPUT_OPTIONS}",
    "jamdetect.api:find_events": "recording settings * on_trace",
    "jamdetect.batch:detect_many": "paths * jobs scheduler",
    "jamdetect.crowd.fuser:Fuser.fuse": "self number reports *",
    "jamdetect.detectors.direction:DirectionTracker": "* antennas step",
    "jamdetect.evaluation:Trials": "kinds levels_db *",
    "jamdetect.evaluation:evaluate": "recording settings * trials",
    "jamdetect.evaluation:score_events": "episodes events rate_hz *",
    "jamdetect.factor_analysis:factor_analysis": "snapshots * rank",
    "jamdetect.monitor:Monitor": "receiver settings *",
    "jamdetect.profile:save_profile": "profile path *",
    "jamdetect.recordings:Recording.read": "self start count *",
    "jamdetect.recordings:SigmfWriter": "path receiver * format",
    "jamdetect.recordings:open_recording": f"source * {INPUT_OPTIONS}",
    "jamdetect.report:write_report": "path source events scores *",
    "jamdetect.settings:Settings": f"* {SETTINGS}",
    "jamdetect.simulate:Emitter": "modulation snr_db bandwidth_hz offset_hz place burst_seconds "
    "pause_seconds spread_db start_seconds spreading_factor *",
    "jamdetect.simulate:FrontEnd": "noise_dbfs roll_off_db calibrated mismatch_db drift_db dc_db "
    "spurs bits *",
    "jamdetect.simulate:Jammer": "kind jnr_db start_seconds seconds place offset_hz bandwidth_hz "
    "period_seconds duty levels_db fading_hz *",
    "jamdetect.simulate:Place": "bearing_deg echo_db echo_bearing_deg echo_delay_samples "
    "turn_deg_per_second scatter *",
    "jamdetect.simulate:Scene": "geometry * rate_hz seconds emitters jammers front_end",
}

DETECTOR_PARAMETERS = (
    "antennas sample_rate train_seconds * profile frequency detector_options array calibrated "
    "false_alarms_per_hour min_duration_seconds strict hog_share status_seconds pass_through "
    "hold_seconds score_output on_event on_trace"
)
BLOCK_PARAMETERS = {
    "canceller": "antennas sample_rate train_seconds * detector profile",
    "clusterer": "antennas sample_rate * false_alarms_per_hour min_duration_seconds",
    "dashboard": "sample_rate seconds *",
    "direction_tracker": "antennas sample_rate train_seconds * frame_length profile method step",
    "energy_detector": f"{DETECTOR_PARAMETERS} frame_length",
    "event_sink": "path sample_rate print_as *",
    "frame_collector": "antennas sample_rate frame_length *",
    "jamming_detector": f"{DETECTOR_PARAMETERS} detector",
    "jsts_detector": f"{DETECTOR_PARAMETERS} frame_length method chips slots codebook",
    "recording_source": "path * antennas sample_rate format frequency repeat real_time",
    "report_fuser": "* train_rounds method min_sensors period_seconds late_rounds state",
    "scene_source": "scene * antennas sample_rate seed seconds jammer jnr_db bearing_deg "
    "quiet_seconds real_time",
    "sensor_reporter": "name sample_rate * period_seconds frequency_hz gain_db position "
    "in_degrees use_clock antennas",
}
DETECTOR_METHODS = (
    "retrain save_profile load_profile set_strict set_hog_share set_min_duration_seconds "
    "set_false_alarms_per_hour"
)
BLOCK_METHODS = {
    "energy_detector": DETECTOR_METHODS,
    "jamming_detector": DETECTOR_METHODS,
    "jsts_detector": DETECTOR_METHODS,
    "scene_source": "set_jammer set_jnr_db set_bearing_deg",
    "sensor_reporter": "set_position set_gain_db",
}


def find_missing_attributes(owner, names):
    """Return the `names` that are neither attributes nor dataclass fields of `owner`."""
    fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
    field_names = {field.name for field in fields}
    return [name for name in names.split() if not (hasattr(owner, name) or name in field_names)]


def list_parameters(function):
    """Return the parameter names, with those that a class forwards to its bases as **options."""
    if not inspect.isclass(function):
        return list(inspect.signature(function).parameters)
    names = []
    for base in function.__mro__:
        if "__init__" in vars(base):
            signature = inspect.getfullargspec(base.__init__)
            names += signature.args[1:] + signature.kwonlyargs
            if signature.varkw is None:
                break
    return names


def assert_has_parameters(function, names):
    positional, keywords = (part.split() for part in names.split("*"))
    parameters = list_parameters(function)
    assert parameters[: len(positional)] == positional
    assert set(keywords) <= set(parameters)


@pytest.fixture
def blocks():
    return pkgutil.resolve_name("gnuradio.jamdetect")


@pytest.mark.parametrize("path", ATTRIBUTES)
def test_attributes_exist(path):
    assert not find_missing_attributes(pkgutil.resolve_name(path), ATTRIBUTES[path])


@pytest.mark.parametrize("path", PARAMETERS)
def test_parameters_exist(path):
    assert_has_parameters(pkgutil.resolve_name(path), PARAMETERS[path])


def test_detect_accepts_every_setting_as_keyword():
    defaults = pkgutil.resolve_name("jamdetect.settings:Settings")(train_seconds=0.1)
    settings = {name: getattr(defaults, name) for name in SETTINGS.split()}
    real, imaginary = np.random.default_rng(0).normal(0, 0.01, (2, 50_000))
    assert jamdetect.detect(real + 1j * imaginary, rate_hz=250e3, **settings).verdict == "clean"


def test_returned_objects_have_documented_attributes():
    snapshots = np.random.default_rng(0).normal(size=(50, 3))
    tracker = DirectionTracker(antennas=3, step=0)
    tracker.track(snapshots)
    recording = open_recording(np.ones(8, complex), rate_hz=1e6)
    [episode] = dataclasses.replace(site(), jammers=(Jammer("tone", 20, 1.0, 0.1),)).episodes()
    scorecard = score_events([episode], [], 1e6) + score_events([episode], [], 1e6)
    for owner, names in [
        (tracker, "direction"),
        (factor_analysis(snapshots, rank=1), "noise"),
        (dataclasses.replace(recording, name="renamed").receiver, "antennas rate_hz"),
        (episode, "start_sample kind jnr_db bearing_deg"),
        (scorecard.tally(lambda episode: episode.kind)["tone"], "share"),
        (Fuser().fuse(*next(iter(Crowd("regions")))), "distrusted"),
    ]:
        assert not find_missing_attributes(owner, names)


def test_canceller_is_monitor():
    assert issubclass(Canceller, Monitor)


@pytest.mark.gnuradio
@pytest.mark.parametrize("name", BLOCK_PARAMETERS)
def test_block_parameters_and_methods_exist(blocks, name):
    if name == "dashboard":
        pytest.importorskip("PyQt5")
    block_class = getattr(blocks, name)
    assert_has_parameters(block_class, BLOCK_PARAMETERS[name])
    assert not find_missing_attributes(block_class, BLOCK_METHODS.get(name, ""))


@pytest.mark.gnuradio
def test_block_attributes_exist(blocks, tmp_path):
    path = tmp_path / "input.cf32"
    np.ones(8, np.complex64).tofile(path)
    assert blocks.recording_source(path, sample_rate=1e6).receiver.rate_hz == 1e6
    assert len(blocks.event_sink().events) == 0
