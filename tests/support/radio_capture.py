"""Runs a source into a block that records its samples, gaps and retunes.

As a script, it runs the cases in its JSON argument concurrently and prints the result of each, so
that SoapySDR drivers can be tested in one process in a network namespace.
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from gnuradio import gr

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.stream_tags import RadioTagTracker, group_tags_by_sample
from gnuradio.jamdetect.sources import open_source
from jamdetect.cli.gnuradio_loader import require_gnuradio
from jamdetect.errors import JamdetectError
from jamdetect.live.source_config import SourceConfig
from jamdetect.recordings import Gap

TIMEOUT_SECONDS = 60


class RecordingSink(Block):
    """Records each index at which the imaginary part changes, and the first real part."""

    def __init__(self, receiver):
        super().__init__("recording_sink", [np.complex64] * receiver.antennas)
        self.configure_batching(receiver.rate_hz)
        self.result = {"gaps": [], "retunes": [], "true_retunes": []}
        self.sample_count = 0
        self.progress = threading.Condition()
        self._tracker, self._last_value = RadioTagTracker(receiver), None

    def work(self, inputs, outputs):
        samples, result = inputs[0], self.result
        tags = self.gateway.get_tags_in_window(0, 0, len(samples))
        for index, tag_values in group_tags_by_sample(tags):
            for change in self._tracker.process_tags(index, tag_values):
                if isinstance(change, Gap):
                    result["gaps"].append([index, change.lost_samples])
                else:
                    result["retunes"].append([index, change.frequency_hz])
        result.setdefault("true_gain_db", float(samples[0].real))
        if self._last_value not in (None, samples[-1].imag):
            offset = int(np.argmax(samples.imag != self._last_value))
            result["true_retunes"].append(self.sample_count + offset)
        self._last_value = samples[-1].imag
        with self.progress:
            self.sample_count += len(samples)
            self.progress.notify_all()
        return len(samples)

    def wait_for_samples(self, sample_count):
        with self.progress:
            assert self.progress.wait_for(lambda: self.sample_count > sample_count, TIMEOUT_SECONDS)


def start_capture(source):
    top_block, sink = gr.top_block(), RecordingSink(source.receiver)
    for port in range(source.receiver.antennas):
        top_block.connect((source.block, port), (sink, port))
    top_block.start()
    return top_block, sink


def finish_capture(source, top_block, sink, seconds=0.0, retunes=()):
    """Return what `sink` has after `seconds`. `retunes` holds (stream seconds, frequency in Hz)."""
    rate_hz = source.receiver.rate_hz
    try:
        for retune_seconds, frequency_hz in retunes:
            sink.wait_for_samples(retune_seconds * rate_hz)
            source.set_frequency(frequency_hz)
        sink.wait_for_samples(seconds * rate_hz)
    finally:
        top_block.stop()
        top_block.wait()
    return {
        **sink.result,
        "gain_db": source.receiver.gain_db,
        "gain_table": dict(source.gain_table),
        "settling_samples": source.settling_seconds * rate_hz,
    }


def run_cases(cases):
    """Run {name: SourceConfig fields, `seconds` and `retunes`}; return each result or error."""
    results, futures = {}, {}
    with ThreadPoolExecutor(len(cases)) as executor:
        for name, fields in cases.items():
            schedule = {key: fields.pop(key) for key in ("seconds", "retunes") if key in fields}
            try:
                source = open_source(SourceConfig(**fields))
            except JamdetectError as error:
                results[name] = str(error)
            else:
                capture = start_capture(source)
                futures[name] = executor.submit(finish_capture, source, *capture, **schedule)
    for name, future in futures.items():
        error = future.exception()
        results[name] = str(error) if isinstance(error, JamdetectError) else future.result()
    return results


if __name__ == "__main__":
    require_gnuradio()  # Moves GNU Radio's log off standard output.
    print(json.dumps(run_cases(json.loads(sys.argv[1]))))
