"""`severity` against the packet loss of a real demodulator. Needs GNU Radio.

Each trial adds one jammer with random parameters to a packet link, and gives the same samples to
the link's receiver and to the detector. A jammer that raises no event counts as not `denied`.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import jamdetect
from benchmarks._packet_link import (
    BITS_PER_SYMBOL,
    OFFSET_HZ,
    RATE_HZ,
    SYMBOL_RATE_HZ,
    make_traffic,
    measure_packet_loss,
)
from benchmarks._table import print_header, print_row
from jamdetect.geometry import Geometry
from jamdetect.profile import Profile
from jamdetect.simulate import ALL_JAMMER_KINDS, Jammer
from jamdetect.simulate.jammer_generator import JammerGenerator
from jamdetect.simulate.jammers import JammerKind
from jamdetect.simulate.kernels import derive_key
from jamdetect.simulate.propagation import Aperture

TRAIN_SECONDS, START_SECONDS, JAMMER_SECONDS, TRIAL_SECONDS = 3.0, 0.2, 0.8, 1.1
APERTURE = Aperture(Geometry(((0.0, 0.0),)), 868e6, RATE_HZ)
# The range of a jammer's power over the link's.
MIN_JSR_DB, MAX_JSR_DB = -20.0, 20.0
HIGH_LOSS, LOW_LOSS = 0.5, 0.1
# A look-alike needs a simulated emitter, and a creeping jammer has no single packet loss.
KINDS = [kind for kind in ALL_JAMMER_KINDS if kind not in ("lookalike", "creeping")]


@dataclass(frozen=True)
class Link:
    """A packet link. `snr_db` is Es/N0."""

    modulation: str
    snr_db: float
    payload_bytes: int

    @property
    def noise_power(self) -> float:
        """The noise power over the whole band, relative to a packet's."""
        return 10 ** (-self.snr_db / 10) * RATE_HZ / SYMBOL_RATE_HZ


@dataclass(frozen=True)
class Trial:
    jammer: Jammer
    packet_loss: float
    is_denied: bool


def draw_jammer(kind: JammerKind, link: Link, rng: np.random.Generator) -> Jammer:
    """Return a jammer of random level, band, period and duty cycle."""
    jnr_db = rng.uniform(MIN_JSR_DB, MAX_JSR_DB) - 10 * np.log10(link.noise_power)
    offset_hz, bandwidth_hz = None, None
    if kind == "repeater":
        offset_hz = 0.0
    elif kind == "tone" or rng.random() < 0.4:
        offset_hz = OFFSET_HZ + rng.choice([0, 0, -3]) * SYMBOL_RATE_HZ + rng.uniform(-10e3, 10e3)
        bandwidth_hz = rng.uniform(0.5, 3) * SYMBOL_RATE_HZ
    is_sweep = kind in ("chirp", "triangle", "free-running")
    return Jammer(
        kind,
        jnr_db,
        START_SECONDS,
        JAMMER_SECONDS,
        offset_hz=offset_hz,
        bandwidth_hz=bandwidth_hz,
        period_seconds=10 ** (rng.uniform(-4, -1.5) if is_sweep else rng.uniform(-3, -1)),
        duty=10 ** rng.uniform(-1.3, -0.2),
        delay_seconds=10 ** rng.uniform(-4, -3),
    )


def render_trial(
    link: Link, jammer: Jammer | None, seconds: float, key: int
) -> tuple[np.ndarray, list[bytes]]:
    """Return the received samples, and the messages that start while `jammer` is active."""
    rng, sample_count = np.random.default_rng(key), round(seconds * RATE_HZ)
    traffic = make_traffic(link.modulation, link.payload_bytes, sample_count, rng)
    buffer = rng.normal(0, 0.5**0.5, (1, 2 * sample_count)).astype(np.float32).view(np.complex64)
    span = range(sample_count)
    if jammer is not None:
        generator = JammerGenerator(jammer, APERTURE, key, traffic, ())
        generator.add_signal(buffer, 0)
        span = range(generator.start, generator.stop)
    samples = buffer[0] * link.noise_power**0.5 + traffic.samples
    return samples, [message for start, message in traffic.messages.items() if start in span]


def is_link_denied(samples: np.ndarray, profile: Profile) -> bool:
    """Return whether the longest event of `samples` ends as `denied`."""
    ends = jamdetect.detect(samples, rate_hz=RATE_HZ, profile=profile).ends
    longest = max(ends, key=lambda end: end.sample - end.start_sample, default=None)
    return longest is not None and longest.severity == "denied"


def run_trials(link: Link, options: argparse.Namespace) -> Iterator[Trial]:
    link_key = derive_key(options.seed, repr(link))
    samples, messages = render_trial(link, None, TRAIN_SECONDS, link_key)
    if (clean_loss := measure_packet_loss(link.modulation, samples, messages)) >= LOW_LOSS:
        raise SystemExit(f"{link} loses {clean_loss:.0%} without a jammer: raise --snrs")
    profile = jamdetect.learn(samples, rate_hz=RATE_HZ)
    for kind, trial_index in itertools.product(options.kinds, range(options.trials)):
        key = derive_key(link_key, kind, trial_index)
        jammer = draw_jammer(kind, link, np.random.default_rng(derive_key(key, "jammer")))
        samples, messages = render_trial(link, jammer, TRIAL_SECONDS, key)
        packet_loss = measure_packet_loss(link.modulation, samples, messages)
        yield Trial(jammer, packet_loss, is_link_denied(samples, profile))


def format_cells(trials: Sequence[Trial]) -> list[str]:
    """Return the share that is `denied` of the trials with a high loss, and with a low loss."""
    high = [trial.is_denied for trial in trials if trial.packet_loss > HIGH_LOSS]
    low = [trial.is_denied for trial in trials if trial.packet_loss < LOW_LOSS]
    return [f"{np.mean(each):.0%} of {len(each)}" if each else "" for each in (high, low)]


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("./run bench harm", description=__doc__)
    modulations = list(BITS_PER_SYMBOL)
    parser.add_argument("--modulations", nargs="+", choices=modulations, default=modulations)
    parser.add_argument("--snrs", nargs="+", type=float, metavar="DB", default=[20, 26, 32])
    parser.add_argument("--payload-bytes", type=int, default=24)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--trials", type=int, default=2, help="for each link and kind")
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    columns = f"Denied, loss over {HIGH_LOSS:.0%}", f"Denied, loss under {LOW_LOSS:.0%}"
    trials_by_kind = defaultdict(list)
    print_header("Link", "Es/N0", *columns)
    for modulation, snr_db in itertools.product(options.modulations, options.snrs):
        trials = list(run_trials(Link(modulation, snr_db, options.payload_bytes), options))
        print_row([modulation, f"{snr_db:g} dB", *format_cells(trials)])
        for trial in trials:
            trials_by_kind[trial.jammer.kind].append(trial)
    print_row(["all", "", *format_cells([*itertools.chain(*trials_by_kind.values())])])
    print_header("Jammer", *columns)
    for kind, trials in trials_by_kind.items():
        print_row([kind, *format_cells(trials)])
    return 0
