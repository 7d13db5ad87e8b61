#!/usr/bin/env python3
"""Send a simulated four-antenna receiver through a flowgraph; print its events and draw them.

Usage: demo.py [PICTURE.png]
"""

import sys
from dataclasses import replace
from pathlib import Path

from gnuradio import gr, jamdetect

from jamdetect.events import Event
from jamdetect.recordings import open_recording
from jamdetect.report import ScoreCollector, write_report
from jamdetect.simulate import preset, render

image_path = Path(sys.argv[1] if sys.argv[1:] else "demo.png")
scene = preset("quad")
print("Four antennas at 1 MS/s receive three legitimate emitters. After one clean second come:")
for episode in scene.episodes():
    print(f"{episode.start_sample / scene.rate_hz:10.4f} s  a {episode.kind} jammer")
print("\nWhat the detector finds (a first run compiles its kernels, which takes a while):")

events: list[Event] = []
scores = ScoreCollector()
source = jamdetect.scene_source(scene)
detector = jamdetect.jamming_detector(
    antennas=4,
    sample_rate=scene.rate_hz,
    train_seconds=1.0,
    on_event=events.append,
    on_trace=scores,
)
sink = jamdetect.event_sink(sample_rate=scene.rate_hz)

flowgraph = gr.top_block()
for antenna in range(4):
    flowgraph.connect((source, antenna), (detector, antenna))
flowgraph.msg_connect(detector, "events", sink, "events")
flowgraph.run()

# A scene gives the same samples each time, so they are rendered again for the picture.
recording = open_recording(render(scene)[0], rate_hz=scene.rate_hz)
write_report(image_path, replace(recording, name="a simulated receiver"), events, scores)
print(f"\nPicture: {image_path}")
