"""A simulated crowd with malicious sensors, and scoring of verdicts against its ground truth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from jamdetect.crowd.events import Verdict
from jamdetect.crowd.methods.base import Values
from jamdetect.crowd.reports.rounds import Round
from jamdetect.crowd.reports.schema import Report
from jamdetect.errors import InputError

# busy: always reports a rise. idle: never does. flip: reports one exactly when there is no jammer.
# phantom: conceals the jammer, and reports one that the colluders fabricate. wolf: reports both.
Attack = Literal["busy", "idle", "flip", "phantom", "wolf"]

# JNR offsets of the paper's three regions.
REGIONS_DB = (3.0, 0.0, -4.0)
# Complex samples per report, which give it a standard deviation of 0.6 dB.
SAMPLES_PER_REPORT = 50
# Rounds after a jam that count neither as detections nor as false alarms.
GUARD_ROUNDS = 2


class Jam(NamedTuple):
    """Active in rounds [`start`, `stop`). `jnr_db` applies in the middle region, or at 100 m."""

    start: int
    stop: int
    jnr_db: float
    x_m: float = 0.0
    y_m: float = 0.0


@dataclass(frozen=True)
class CrowdScene:
    """A crowd, its faults and its jammers.

    Attributes:
        attacks: Each malicious sensor's attack, from round `attack_start_round` on. They are
            the first sensors.
        best_region_attack: The malicious sensors are in the best region, not in all three.
        side_m: The side of the square deployment area. With 0, reports have no positions.
        jams: The jammers. None draws short ones at each of `jnrs_db` after `clear_round_count`.
        loss_db: The path loss per decade of distance.
        shadow_db: The standard deviation of the shadowing, drawn per sensor and jam.
        burst_probability: The probability that a benign device raises a report.
        loss_probability: The probability that a report is lost.
        churn_fraction: The fraction of sensors that join late. The same fraction leaves early.
        noisy_fraction: The fraction of sensors with three times the noise.
        mobile_fraction: The fraction of sensors that move.
        drift_db: The amplitude of a drift common to all, with a period of 3,000 rounds.
    """

    sensor_count: int = 20
    round_count: int = 1500
    clear_round_count: int = 100
    attacks: tuple[Attack, ...] = ()
    attack_start_round: int = 100
    best_region_attack: bool = False
    side_m: float = 0.0
    jams: tuple[Jam, ...] | None = None
    jnrs_db: tuple[float, ...] = (-10, -7, -4, 0, 5)
    loss_db: float = 36.0
    shadow_db: float = 1.5
    burst_probability: float = 0.005
    loss_probability: float = 0.0
    churn_fraction: float = 0.0
    noisy_fraction: float = 0.0
    mobile_fraction: float = 0.0
    drift_db: float = 0.0


_TOWN = CrowdScene(
    150, attacks=("busy", "idle", "flip", "phantom", "wolf") * 6, side_m=900,
    jnrs_db=(-8, -3, 3, 10, 20), shadow_db=6, loss_probability=0.1, churn_fraction=0.15,
)  # fmt: skip
SCENES = {
    "regions": CrowdScene(20, attacks=("busy", "idle", "flip") * 2),
    "colluders": CrowdScene(40, attacks=("phantom",) * 17),
    "sleepers": CrowdScene(
        30, attacks=("phantom", "wolf") * 5, attack_start_round=600, best_region_attack=True
    ),
    "town": _TOWN,
    "restless": replace(_TOWN, noisy_fraction=0.2, mobile_fraction=0.2, drift_db=1.5),
}


class Score(NamedTuple):
    """Fractions of rounds, fractions of (sensor, round) pairs, and a median. NaN if undefined."""

    detection: float
    false_alarms: float
    malicious_distrusted: float
    honest_distrusted: float
    position_error_m: float


class Crowd:
    """One realization of a scene. Every iteration yields the same rounds."""

    def __init__(self, scene: CrowdScene | str, seed: int = 1) -> None:
        if isinstance(scene, str):
            if scene not in SCENES:
                raise InputError(f"the crowd must be one of {', '.join(SCENES)}, got {scene!r}")
            scene = SCENES[scene]
        self.scene, self._seed = scene, seed
        rng = np.random.default_rng([seed, 0])
        sensor_count = scene.sensor_count
        self.names = [f"s{index:0{len(str(sensor_count - 1))}}" for index in range(sensor_count)]
        self.jams = self._draw_jams(rng) if scene.jams is None else list(scene.jams)
        self._phantom_jams = self._draw_jams(rng)
        self._attacks = np.array([*scene.attacks, *[""] * (sensor_count - len(scene.attacks))])
        self._initial_positions_m = rng.uniform(0, scene.side_m, (sensor_count, 2))
        self._velocities_m = rng.normal(0, 5, (sensor_count, 2)) * (
            rng.random((sensor_count, 1)) < scene.mobile_fraction
        )
        self._regions_db = np.resize(REGIONS_DB, sensor_count)
        if scene.best_region_attack:
            self._regions_db = np.sort(self._regions_db)[::-1]
        self._floors_db = rng.uniform(-100, -90, sensor_count)
        self._noise_scales = np.where(rng.random(sensor_count) < scene.noisy_fraction, 3, 1)
        self._busy_jnr = 10 ** rng.uniform(-0.3, 0.6, sensor_count)
        churn_draws = rng.random(sensor_count)
        churn_rounds = rng.uniform(
            scene.clear_round_count, max(scene.round_count, scene.clear_round_count), sensor_count
        )
        self._join_rounds = np.where(churn_draws < scene.churn_fraction, churn_rounds, 0)
        self._leave_rounds = np.where(churn_draws > 1 - scene.churn_fraction, churn_rounds, np.inf)

    def __len__(self) -> int:
        return self.scene.round_count

    def __iter__(self) -> Iterator[Round]:
        scene, rng = self.scene, np.random.default_rng([self._seed, 1])
        for number in range(scene.round_count):
            positions_m = self._compute_positions_m(number)
            true_jnr = self._compute_jnr(self.jams, number, positions_m, self._regions_db)
            phantom_jnr = self._compute_jnr(
                self._phantom_jams, number, positions_m, np.zeros(scene.sensor_count)
            )
            attacks = np.where(self.get_malicious_mask(number), self._attacks, "")
            reported_jnr = np.select(
                [attacks == attack for attack in ("busy", "idle", "flip", "phantom", "wolf")],
                [
                    self._busy_jnr,
                    0,
                    self._busy_jnr * (true_jnr < 0.02),
                    phantom_jnr,
                    true_jnr + phantom_jnr,
                ],
                true_jnr,
            )
            noise_db = 10 * np.log10(
                rng.gamma(SAMPLES_PER_REPORT, 1 / SAMPLES_PER_REPORT, scene.sensor_count)
            )
            power_db = (
                self._floors_db + 10 * np.log10(1 + reported_jnr) + self._noise_scales * noise_db
            )
            power_db += scene.drift_db * np.sin(2 * np.pi * number / 3000)
            power_db += (rng.random(scene.sensor_count) < scene.burst_probability) * rng.uniform(
                3, 12
            )
            sent = self.get_present_mask(number) & (
                rng.random(scene.sensor_count) >= scene.loss_probability
            )
            powers = power_db.round(1).tolist()
            positions = (
                positions_m.round(1).tolist() if scene.side_m else [(None, None)] * len(powers)
            )
            reports = [
                Report(sensor=name, round=number, power_db=power, x_m=x_m, y_m=y_m)
                for name, power, (x_m, y_m), is_sent in zip(
                    self.names, powers, positions, sent.tolist(), strict=True
                )
                if is_sent
            ]
            yield Round(number, reports)

    def get_present_mask(self, number: int) -> np.ndarray:
        return (self._join_rounds <= number) & (number < self._leave_rounds)

    def get_malicious_mask(self, number: int) -> np.ndarray:
        return (self._attacks != "") & (number >= self._join_rounds + self.scene.attack_start_round)

    def score(self, verdicts: Iterable[Verdict]) -> Score:
        """Score the verdicts after `clear_round_count`. Unknown counts as not jammed."""
        detections, false_alarms, malicious_flags, honest_flags, errors_m = [], [], [], [], []
        for verdict in verdicts:
            if (number := verdict.round) < self.scene.clear_round_count:
                continue
            recent = [jam for jam in self.jams if jam.start <= number < jam.stop + GUARD_ROUNDS]
            if not recent:
                false_alarms.append(bool(verdict.jammed))
            elif active := [jam for jam in recent if number < jam.stop]:
                detections.append(bool(verdict.jammed))
                if position := verdict.position:
                    errors_m.append(
                        min(np.hypot(position.x_m - j.x_m, position.y_m - j.y_m) for j in active)
                    )
            distrusted_names = set(verdict.distrusted)
            distrusted = np.array([name in distrusted_names for name in self.names])
            present, malicious = self.get_present_mask(number), self.get_malicious_mask(number)
            malicious_flags += distrusted[present & malicious].tolist()
            honest_flags += distrusted[present & ~malicious].tolist()
        fractions = [
            sum(flags) / len(flags) if flags else np.nan
            for flags in (detections, false_alarms, malicious_flags, honest_flags)
        ]
        return Score._make([*fractions, float(np.median(errors_m)) if errors_m else np.nan])

    def _draw_jams(self, rng: np.random.Generator) -> list[Jam]:
        scene, jams = self.scene, []
        start = scene.clear_round_count + int(rng.integers(15, 35))
        while (stop := start + int(rng.integers(8, 18))) < scene.round_count:
            x_m, y_m = rng.uniform(0, scene.side_m, 2).tolist()
            jams.append(Jam(start, stop, float(rng.choice(scene.jnrs_db)), x_m, y_m))
            start = stop + int(rng.integers(15, 35))
        return jams

    def _compute_positions_m(self, number: int) -> Values:
        """Return the positions (sensors, 2). Mobile sensors reflect at the area's edges."""
        side_m = self.scene.side_m or 1.0
        return side_m - abs(
            (self._initial_positions_m + number * self._velocities_m) % (2 * side_m) - side_m
        )

    def _compute_jnr(
        self, jams: list[Jam], number: int, positions_m: Values, gains_db: Values
    ) -> Values:
        """Return the linear JNR at each sensor, shaped (sensors,)."""
        total = np.zeros(self.scene.sensor_count)
        for index, jam in enumerate(jams):
            if jam.start <= number < jam.stop:
                if self.scene.side_m:
                    distances_m = np.hypot(*(positions_m - (jam.x_m, jam.y_m)).T).clip(10)
                    gains_db = -self.scene.loss_db * np.log10(distances_m / 100)
                shadowing_rng = np.random.default_rng([self._seed, 2, index, jam.start])
                total += 10 ** (
                    shadowing_rng.normal(jam.jnr_db + gains_db, self.scene.shadow_db) / 10
                )
        return total
