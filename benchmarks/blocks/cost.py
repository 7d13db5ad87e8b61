"""The CPU cost of flowgraphs on bursty traffic, on one core, minus that of their sources."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from gnuradio import blocks, gr, jamdetect

from benchmarks._table import Comparison
from benchmarks.blocks.peers import Chains, build_covariance_graph, build_spectrum_graph
from gnuradio.jamdetect._runtime.detector_block import DetectorBlock, FrameDetectorBlock
from jamdetect.measurement.frames import compute_default_frame_length
from jamdetect.monitor import Monitor
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from jamdetect.simulate import render, site

RATE_HZ = 25e6
FRAME_LENGTH = compute_default_frame_length(Receiver(1, RATE_HZ))
# Period of the looped traffic, in frames: 39 MB for each antenna, which exceeds the cache. The
# detectors train on one period.
LOOP_FRAME_COUNT = 192
LOOP_SAMPLES = LOOP_FRAME_COUNT * FRAME_LENGTH
LOOP_SECONDS = LOOP_SAMPLES / RATE_HZ
# Buffer sizes in samples. Each graph runs with both, and the lower cost is reported.
LARGE_BUFFERS, DEFAULT_BUFFERS = (1 << 17, 1 << 18), (None, None)
# Number of timed intervals per run, of which the minimum is reported, and the minimum CPU time of
# each. An interval also spans at least one loop.
INTERVAL_COUNT, MIN_INTERVAL_SECONDS = 3, 0.2
UNIT = "ms/MS"

GraphBuilder = Callable[[Sequence[gr.basic_block], int], Chains]
# By antenna count: the peer's name, its builder, and the maximum ratio to its cost.
PEERS = {
    1: ("C++ 256-bin spectrum", build_spectrum_graph, 1),
    2: ("C++ 256-bin spectrum", build_spectrum_graph, 1),
    4: ("C++ 8-band covariance", build_covariance_graph, 1 / 2),
    8: ("C++ 8-band covariance", build_covariance_graph, 1 / 4),
}


def compare_with_stock_blocks() -> Iterator[Comparison]:
    for antenna_count, (peer_name, build_graph, max_ratio) in PEERS.items():
        peer_cost, cost = measure_net_costs(
            antenna_count, (build_graph, LARGE_BUFFERS), (build_detector_graph, DEFAULT_BUFFERS)
        )
        workload = f"`jamming_detector`, {antenna_count} × 25 MS/s"
        yield Comparison(workload, cost, peer_name, peer_cost, UNIT, max_ratio)


def compare_with_library(antenna_count: int = 4) -> Iterator[Comparison]:
    for detector in "energy", "map":
        [cost] = measure_net_costs(
            antenna_count, (make_collector_builder(detector), DEFAULT_BUFFERS)
        )
        workload = f"`frame_collector` and the {detector} detector, {antenna_count} × 25 MS/s"
        yield Comparison(
            workload, cost, "Library", measure_library_cost(detector, antenna_count), UNIT, 2
        )


def measure_block_costs(antenna_count: int = 4) -> Iterator[tuple[str, float]]:
    """Yield the cost of each block that `compare_with_stock_blocks` omits, with default buffers."""
    builders = {
        "`energy_detector`": make_collector_builder("energy"),
        "`jsts_detector`": make_collector_builder("jsts"),
        "`direction_tracker` and `clusterer`": build_direction_graph,
        "`canceller`": build_canceller_graph,
        "`sensor_reporter`": build_reporter_graph,
    }
    costs = measure_net_costs(
        antenna_count, *((build_graph, DEFAULT_BUFFERS) for build_graph in builders.values())
    )
    yield from zip(builders, costs, strict=True)


def build_detector_graph(sources: Sequence[gr.basic_block], frame_length: int) -> Chains:
    return _connect_sources(
        jamdetect.jamming_detector(len(sources), RATE_HZ, LOOP_SECONDS), sources
    )


def make_collector_builder(name: str) -> GraphBuilder:
    def build_graph(sources: Sequence[gr.basic_block], frame_length: int) -> Chains:
        collector = jamdetect.frame_collector(len(sources), RATE_HZ)
        detector = FrameDetectorBlock(name, name, len(sources), RATE_HZ, LOOP_SECONDS)
        return [*_connect_sources(collector, sources), [collector, detector]]

    return build_graph


def build_direction_graph(sources: Sequence[gr.basic_block], frame_length: int) -> Chains:
    collector = jamdetect.frame_collector(len(sources), RATE_HZ)
    tracker = jamdetect.direction_tracker(len(sources), RATE_HZ, LOOP_SECONDS)
    clusterer = jamdetect.clusterer(len(sources), RATE_HZ)
    return [*_connect_sources(collector, sources), [collector, tracker, clusterer]]


def build_canceller_graph(sources: Sequence[gr.basic_block], frame_length: int) -> Chains:
    canceller = jamdetect.canceller(len(sources), RATE_HZ, LOOP_SECONDS)
    sink = blocks.null_sink(gr.sizeof_gr_complex)
    return [[source, (canceller, port), (sink, port)] for port, source in enumerate(sources)]


def build_reporter_graph(sources: Sequence[gr.basic_block], frame_length: int) -> Chains:
    return _connect_sources(
        jamdetect.sensor_reporter("bench", RATE_HZ, antennas=len(sources)), sources
    )


def _connect_sources(block: gr.basic_block, sources: Sequence[gr.basic_block]) -> Chains:
    return [[source, (block, port)] for port, source in enumerate(sources)]


def build_idle_graph(sources: Sequence[gr.basic_block], frame_length: int) -> Chains:
    return [[source, blocks.null_sink(gr.sizeof_gr_complex)] for source in sources]


@lru_cache(1)
def render_traffic(antenna_count: int) -> np.ndarray:
    scene = site(1, antennas=antenna_count, rate_hz=RATE_HZ, seconds=LOOP_SECONDS)
    return render(replace(scene, jammers=()))[0]


def measure_net_costs(
    antenna_count: int, *cases: tuple[GraphBuilder, Sequence[int | None]]
) -> list[float]:
    """Return each graph's minimum cost over its buffer sizes, minus that of the sources alone.

    The runs are interleaved, so that a load spike on the machine does not bias one graph.
    """
    builders, buffer_sizes = zip((build_idle_graph, LARGE_BUFFERS), *cases, strict=True)
    with write_temporary_files(render_traffic(antenna_count)) as paths, pin_to_one_core():
        pass_costs = [
            [
                measure_flowgraph_cost(paths, build_graph, buffer_size)
                for build_graph, buffer_size in zip(builders, pass_sizes, strict=True)
            ]
            for pass_sizes in zip(*buffer_sizes, strict=True)
        ]
    idle_cost, *costs = np.min(pass_costs, axis=0)
    return [float(cost - idle_cost) for cost in costs]


def measure_flowgraph_cost(
    paths: Sequence[Path], build_graph: GraphBuilder, buffer_samples: int | None
) -> float:
    """Return the cost of the whole flowgraph, once its detector has trained."""
    sources = [blocks.file_source(gr.sizeof_gr_complex, str(path), True) for path in paths]
    top_block, chains = gr.top_block(), build_graph(sources, FRAME_LENGTH)
    for chain in chains:
        top_block.connect(*chain)
    graph_blocks = [
        endpoint[0] if isinstance(endpoint, tuple) else endpoint
        for chain in chains
        for endpoint in chain
    ]
    if buffer_samples:
        _enlarge_buffers(graph_blocks, buffer_samples)

    def advance_stream() -> int:
        time.sleep(0.02)
        return sources[0].nitems_written(0)

    top_block.start()
    try:
        for block in graph_blocks:
            if isinstance(block, DetectorBlock):
                wait_until_detecting(block)
        return _measure_steady_state_cost(advance_stream)
    finally:
        top_block.stop()
        top_block.wait()


def wait_until_detecting(block: DetectorBlock) -> None:
    """Wait until a running block has trained, and processed the input that it queued meanwhile."""
    while block.monitor.state == "training" or block.monitor.has_backlog:
        time.sleep(0.02)


def measure_library_cost(detector: str, antenna_count: int) -> float:
    """Return the cost of `Monitor.feed` on an array in memory."""
    settings = Settings(detector=detector, train_seconds=LOOP_SECONDS)
    monitor = Monitor(Receiver(antenna_count, RATE_HZ), settings)

    def advance_stream() -> int:
        monitor.feed(render_traffic(antenna_count))
        return monitor.sample_count

    return _measure_steady_state_cost(advance_stream)


def _measure_steady_state_cost(advance_stream: Callable[[], int]) -> float:
    """Return CPU ms/MS after a warm-up. `advance_stream` returns the cumulative sample count."""
    costs = []
    for _ in range(INTERVAL_COUNT + 1):
        start_count = sample_count = advance_stream()
        start_time = time.process_time()
        while (
            sample_count - start_count < LOOP_SAMPLES
            or time.process_time() - start_time < MIN_INTERVAL_SECONDS
        ):
            sample_count = advance_stream()
        costs.append(1e9 * (time.process_time() - start_time) / (sample_count - start_count))
    return min(costs[1:])


def _enlarge_buffers(graph_blocks: list[gr.basic_block], buffer_samples: int) -> None:
    for block in graph_blocks:
        if (outputs := block.output_signature()).max_streams():
            block.set_log_level("warn")
            size_bytes = buffer_samples * gr.sizeof_gr_complex
            block.set_min_output_buffer(size_bytes // outputs.sizeof_stream_item(0))


@contextmanager
def write_temporary_files(samples: np.ndarray) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{antenna_index}.cf32") for antenna_index in range(len(samples))]
        for stream, path in zip(samples, paths, strict=True):
            stream.tofile(path)
        yield paths


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    """Keep new threads on one core, where none spins or waits for another core's cache."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
