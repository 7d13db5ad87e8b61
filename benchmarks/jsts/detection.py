"""Detection in one placement: the paper's uplink, and OFDM links on an antenna array."""

from dataclasses import replace

import numpy as np

from benchmarks.jsts import methods
from jamdetect.detectors.jsts import JstsDetector
from jamdetect.detectors.jsts.single_frame import RELATIVE_CHANGE_THRESHOLD, SingleFrameSupport
from jamdetect.factor_analysis import factor_analysis
from jamdetect.geometry import Geometry
from jamdetect.simulate import Emitter, FrontEnd, Jammer, Scene, render
from jamdetect.simulate.uplink import Uplink

ROC_FALSE_ALARM_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
ARRAY_LEVELS_DB = np.array([-15, -12, -9, -7, -5, -2, 5, 12, 18, 21, 24, 27])
# Antennas many wavelengths apart give each source uncorrelated phases, as rich scattering does.
# On a small circle, a jammer near a link's bearing is indistinguishable from that link.
SPARSE_ARRAY = Geometry(((0, 0), (3.1, 0.4), (-1.3, 4.7), (-2.9, -2.2)))
HALF_WAVELENGTH_ARRAY = Geometry.with_half_wavelength_spacing(4, 868e6)
JAMMED_FRAME_COUNT = 100
CLEAN_FRAME_COUNT = 400

Curves = dict[str, list[float]]


class Placement:
    """Trained methods, and held-out frames to test them on."""

    def __init__(self, uplink: Uplink) -> None:
        self.uplink, self.rng = uplink, np.random.default_rng(uplink.seed)
        self.training_frames = uplink.generate_traffic(self.rng, methods.TRAINING_FRAME_COUNT)
        self.methods = methods.train_methods(uplink, self.training_frames)
        self.clean_frames = uplink.generate_traffic(self.rng, CLEAN_FRAME_COUNT)

    def measure_alarm_rates(self, *frame_sets: np.ndarray) -> Curves:
        """Return each method's alarm rate on each set of frames."""
        return {
            name: [method.measure_alarm_rate(frames) for frames in frame_sets]
            for name, method in self.methods.items()
        }

    def measure_roc(self) -> Curves:
        """Return the detection rate of the paper's jammers, for each designed false-alarm rate."""
        frames = self.clean_frames + self.uplink.generate_jamming(self.rng, len(self.clean_frames))
        scores = {name: method.score_frames(frames) for name, method in self.methods.items()}
        return {
            name: [method.compute_alarm_rate(scores[name], rate) for rate in ROC_FALSE_ALARM_RATES]
            for name, method in self.methods.items()
        }

    def measure_detection_by_power(
        self, levels_dbm: np.ndarray, **uplink_changes: object
    ) -> Curves:
        jamming = self._simulate_jamming(**uplink_changes)
        gains = np.float32(10 ** ((levels_dbm - self.uplink.jammer_dbm) / 20))
        return self.measure_alarm_rates(
            *(self.clean_frames[:JAMMED_FRAME_COUNT] + gain * jamming for gain in gains)
        )

    def measure_detection_by_parameter(self, name: str, values: list[object]) -> Curves:
        jamming_signals = [self._simulate_jamming(**{name: value}) for value in values]
        return self.measure_alarm_rates(
            *(self.clean_frames[:JAMMED_FRAME_COUNT] + jamming for jamming in jamming_signals)
        )

    def measure_detection_by_slot_count(self, slot_counts: tuple[int, ...]) -> Curves:
        jamming, slot_indices = self._simulate_jamming(), np.arange(self.uplink.slots)[:, None]
        return self.measure_alarm_rates(
            *(
                self.clean_frames[:JAMMED_FRAME_COUNT] + jamming * (slot_indices < slot_count)
                for slot_count in slot_counts
            )
        )

    def measure_false_alarms_by_load(self, active_fractions: tuple[float, ...]) -> Curves:
        uplinks = [replace(self.uplink, active_share=fraction) for fraction in active_fractions]
        return self.measure_alarm_rates(
            *(uplink.generate_traffic(self.rng, JAMMED_FRAME_COUNT) for uplink in uplinks)
        )

    def measure_sequential_rule(self) -> tuple[float, float]:
        """Return the false-alarm and detection rates of the paper's Algorithm 1 with its δ."""
        model = SingleFrameSupport(1, factor_analysis)
        model.fit(self.training_frames)
        false_alarm_rate = np.mean(
            model.score_frames(self.clean_frames, RELATIVE_CHANGE_THRESHOLD)
            > RELATIVE_CHANGE_THRESHOLD
        )
        frames = self.clean_frames[: 2 * JAMMED_FRAME_COUNT].copy()
        frames[1::2] += self._simulate_jamming()
        return false_alarm_rate, np.mean(
            model.score_frames(frames, RELATIVE_CHANGE_THRESHOLD)[1::2] > RELATIVE_CHANGE_THRESHOLD
        )

    def _simulate_jamming(self, **uplink_changes: object) -> np.ndarray:
        return replace(self.uplink, **uplink_changes).generate_jamming(self.rng, JAMMED_FRAME_COUNT)


def measure_array_detection(seed: int, geometry: Geometry, drift_db: float = 0.0) -> Curves:
    """Return the false-alarm rate, then the detection rate of noise from new bearings by level.

    Four antennas receive two OFDM links at 20 dB, each on for half of the time.
    """
    link = Emitter("ofdm", 20, 800e3, pause_seconds=0.003, spread_db=0)
    scene = Scene(geometry, emitters=(link, link), front_end=FrontEnd(drift_db=drift_db), seed=seed)
    detector = JstsDetector(scene.receiver)
    training_frame_count = clean_frame_count = 1000
    frames_per_burst, bursts_per_level = 2, 25
    first_jammed_index = training_frame_count + clean_frame_count
    frame_seconds = detector.frame_length / scene.rate_hz
    jammers = tuple(
        Jammer(
            "noise",
            level_db,
            (first_jammed_index + index * frames_per_burst) * frame_seconds,
            frames_per_burst * frame_seconds,
        )
        for index, level_db in enumerate(np.repeat(ARRAY_LEVELS_DB, bursts_per_level).tolist())
    )
    frame_count = first_jammed_index + frames_per_burst * len(jammers)
    samples, _ = render(replace(scene, jammers=jammers, seconds=frame_count * frame_seconds))
    training, held_out, jammed = np.split(
        samples.T.reshape(frame_count, detector.frame_length, -1),
        [training_frame_count, first_jammed_index],
    )
    frame_sets = [held_out, *np.split(jammed, len(ARRAY_LEVELS_DB))]
    trained_methods = {
        "repaired": methods.train_detector(detector, training),
        "energy": methods.train_energy_detector(training),
    }
    return {
        name: [method.measure_alarm_rate(frames) for frames in frame_sets]
        for name, method in trained_methods.items()
    }
