"""The canceller's CPU load as a fraction of one core, in the library and in a flowgraph."""

import time
from dataclasses import replace

import numpy as np
from gnuradio import blocks, gr, jamdetect

from jamdetect.nulling import Canceller
from jamdetect.settings import Settings
from jamdetect.simulate import Jammer, Place, render, site

RATE_HZ = 10e6
LOOP_SECONDS = 0.2
WARMUP_LOOP_COUNT, TIMED_LOOP_COUNT = 2, 10
CHUNK_SAMPLES = 1 << 16


def measure_library_load(canceller: Canceller, samples: np.ndarray) -> float:
    """Return the load after the warm-up, which loads the kernels and characterizes the event."""
    for loop_index in range(-WARMUP_LOOP_COUNT, TIMED_LOOP_COUNT):
        if loop_index == 0:
            start_time = time.process_time()
        for start in range(0, samples.shape[1], CHUNK_SAMPLES):
            canceller.feed(samples[:, start : start + CHUNK_SAMPLES])
            canceller.take()
    return (time.process_time() - start_time) / (TIMED_LOOP_COUNT * LOOP_SECONDS)


def measure_flowgraph_load(clean: np.ndarray, samples: np.ndarray) -> float:
    """Return the load of the process, including GNU Radio's sources, sinks and scheduler."""
    top_block, block = gr.top_block(), jamdetect.canceller(len(clean), RATE_HZ, LOOP_SECONDS)
    sources = [blocks.vector_source_c(stream, repeat=True) for stream in clean]
    sink = blocks.null_sink(gr.sizeof_gr_complex)
    for port, source in enumerate(sources):
        top_block.connect(source, (block, port), (sink, port))

    def wait_for_loops(loop_count: int) -> tuple[float, int]:
        target_sample_count = block.monitor.sample_count + loop_count * clean.shape[1]
        while block.monitor.sample_count < target_sample_count:
            time.sleep(0.05)
        return time.process_time(), block.monitor.sample_count

    top_block.start()
    wait_for_loops(WARMUP_LOOP_COUNT)
    top_block.lock()
    for source, stream in zip(sources, samples, strict=True):
        source.set_data(stream)
    top_block.unlock()
    cpu_seconds, sample_count = -np.subtract(
        wait_for_loops(WARMUP_LOOP_COUNT), wait_for_loops(TIMED_LOOP_COUNT)
    )
    top_block.stop()
    top_block.wait()
    return cpu_seconds / (sample_count / RATE_HZ)


def report_cpu_load() -> None:
    scene = site(rate_hz=RATE_HZ, seconds=LOOP_SECONDS)
    clean, _ = render(scene)
    jammed, _ = render(replace(scene, jammers=(Jammer("noise", 30, place=Place(echo_db=-10)),)))
    canceller = Canceller(scene.receiver, Settings(train_seconds=LOOP_SECONDS))
    canceller.feed(clean)
    print(f"\nCPU load of one core, for {len(clean)} × {RATE_HZ / 1e6:g} MS/s")
    for name, samples in ("clean", clean), ("jammed", jammed):
        library_load, flowgraph_load = (
            measure_library_load(canceller, samples),
            measure_flowgraph_load(clean, samples),
        )
        print(f"{name:6}  library {library_load:4.0%}  flowgraph {flowgraph_load:4.0%}", flush=True)
