"""Flowgraphs that run in real time: the detector's CPU load and latency."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, gr, jamdetect

from benchmarks._table import Comparison
from benchmarks.blocks import cost
from benchmarks.blocks.peers import Chains, build_spectrum_graph
from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.detector_block import DetectorBlock
from gnuradio.jamdetect._runtime.messages import from_pmt
from gnuradio.jamdetect._runtime.source_block import SamplesOrTags, SourceBlock
from jamdetect.measurement.frames import compute_default_frame_length
from jamdetect.receiver import Receiver
from jamdetect.simulate import Jammer, render, site

ANTENNA_COUNT = 4
# Each loop of the traffic contains one jamming burst, which begins early in it.
# A loop of up to 2^18 samples would be a `repeated_buffer`.
LOOP_SECONDS, BURST_SECONDS = 0.3, 0.02
BURST_COUNT = 100
# Training time, and the clean loops in which the detector trains and clears its backlog.
TRAIN_SECONDS, CLEAN_LOOP_COUNT = 0.4, 15
# The stream of an RTL-SDR, in the packets of a network driver.
PACKET_RECEIVER, PACKET_SAMPLES = Receiver(1, 2.4e6), 2048
# The duration of its looped traffic, and the number of one-second intervals that are timed.
PACKET_LOOP_SECONDS, LOAD_INTERVAL_COUNT = 2.0, 5
BUDGETS_MS = {"median": (50, 5.0), "99th percentile": (99, 20.0)}


def compare_cpu_load() -> Iterator[Comparison]:
    scene = site(1, antennas=1, rate_hz=PACKET_RECEIVER.rate_hz, seconds=PACKET_LOOP_SECONDS)
    samples = render(replace(scene, jammers=()))[0]
    with cost.write_temporary_files(samples) as [path], cost.pin_to_one_core():
        peer_load, load = (
            measure_cpu_load(path, build_graph)
            for build_graph in (build_spectrum_graph, _build_detector_graph)
        )
    yield Comparison(
        f"`jamming_detector` in real time, 1 × 2.4 MS/s in packets of {PACKET_SAMPLES:,}",
        100 * load,
        "C++ 256-bin spectrum",
        100 * peer_load,
        "% CPU",
        1,
    )


def measure_cpu_load(path: Path, build_graph: cost.GraphBuilder) -> float:
    """Return the CPU time per second of a whole flowgraph that gets `path` in packets."""
    top_block = gr.top_block()
    throttle = blocks.throttle(gr.sizeof_gr_complex, PACKET_RECEIVER.rate_hz)
    throttle.set_max_noutput_items(PACKET_SAMPLES)
    top_block.connect(blocks.file_source(gr.sizeof_gr_complex, str(path), True), throttle)
    [chain] = build_graph([throttle], compute_default_frame_length(PACKET_RECEIVER))
    top_block.connect(*chain)
    top_block.start()
    try:
        if isinstance(chain[-1], DetectorBlock):
            cost.wait_until_detecting(chain[-1])
        cpu_times = [time.process_time()]
        for _ in range(LOAD_INTERVAL_COUNT):
            time.sleep(1)
            cpu_times.append(time.process_time())
        return float(np.median(np.diff(cpu_times)))
    finally:
        top_block.stop()
        top_block.wait()


def _build_detector_graph(sources: Sequence[gr.basic_block], frame_length: int) -> Chains:
    return [[sources[0], jamdetect.jamming_detector(1, PACKET_RECEIVER.rate_hz, 1.0)]]


def compare_latency() -> Iterator[Comparison]:
    for rate_hz in 1e6, 25e6:
        latencies_ms = measure_latencies_ms(rate_hz)
        for name, (percentile, budget_ms) in BUDGETS_MS.items():
            latency_ms = float(np.percentile(latencies_ms, percentile, method="inverted_cdf"))
            workload = f"`start` in real time, {ANTENNA_COUNT} × {rate_hz / 1e6:g} MS/s, {name}"
            yield Comparison(workload, latency_ms, "Budget", budget_ms, "ms", 1)


def measure_latencies_ms(rate_hz: float) -> list[float]:
    """Return the latency of each burst. It is infinite if the burst raised no separate alarm."""
    source = BurstJammerSource(Receiver(ANTENNA_COUNT, rate_hz), BURST_COUNT, CLEAN_LOOP_COUNT)
    starts = _run_flowgraph(source)
    latencies_ms = []
    for onset in source.onsets:
        arrival_times = [
            arrival_time
            for sample, arrival_time in starts
            if 0 < sample - onset <= source.burst_length
        ]
        latencies_ms.append(
            1e3 * (min(arrival_times, default=math.inf) - source.start_time - onset / rate_hz)
        )
    return latencies_ms


def _run_flowgraph(source: "BurstJammerSource") -> list[tuple[int, float]]:
    top_block, recorder, receiver = gr.top_block(), StartRecorder(), source.receiver
    detector = jamdetect.jamming_detector(receiver.antennas, receiver.rate_hz, TRAIN_SECONDS)
    for port in range(receiver.antennas):
        top_block.connect((source, port), (detector, port))
    top_block.msg_connect(detector, "events", recorder, "events")
    top_block.run()
    return recorder.starts


class BurstJammerSource(SourceBlock):
    """Emits clean samples, then jamming bursts, paced in real time like a radio."""

    def __init__(self, receiver: Receiver, burst_count: int, clean_loop_count: int) -> None:
        super().__init__("radio", receiver, None, real_time=True)
        self._clean_loop_count, rate_hz = clean_loop_count, receiver.rate_hz
        scene = site(1, antennas=receiver.antennas, rate_hz=rate_hz, seconds=LOOP_SECONDS)
        self._clean = render(replace(scene, jammers=()))[0]
        self._jammed = render(replace(scene, jammers=(Jammer("noise", 30.0),)))[0]
        self._loop_length, self.burst_length = self._clean.shape[1], round(BURST_SECONDS * rate_hz)
        offsets = np.random.default_rng(1).integers(1, self.burst_length, burst_count)
        self.onsets = self._loop_length * (clean_loop_count + np.arange(burst_count)) + offsets

    def iter_samples_and_tags(self) -> Iterator[SamplesOrTags]:
        yield from itertools.repeat(self._clean, self._clean_loop_count)
        for start in self.onsets % self._loop_length:
            stop = start + self.burst_length
            yield from (self._clean[:, :start], self._jammed[:, start:stop], self._clean[:, stop:])


class StartRecorder(Block):
    """Records the `alarm_sample` and the arrival time of each `start` message."""

    def __init__(self) -> None:
        super().__init__("start_recorder")
        self.starts: list[tuple[int, float]] = []
        self.add_message_handler("events", self._record_start)

    def _record_start(self, message: Any) -> None:
        now, event = time.monotonic(), from_pmt(message)
        if event["event"] == "start":
            self.starts.append((event["alarm_sample"], now))
