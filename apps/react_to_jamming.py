#!/usr/bin/env python3
"""Call a function of your own when jamming begins and ends.

Put your radio's source in place of the simulated one.
"""

from gnuradio import gr, jamdetect

from jamdetect.events import Description, End, Event

ANTENNA_COUNT, RATE_HZ = 4, 1e6
open_jammer_ids: set[int] = set()


def handle_event(event: Event) -> None:
    """Called in the detector's thread, so slow work belongs in another thread."""
    if isinstance(event, Description) and event.jamming and event.id not in open_jammer_ids:
        open_jammer_ids.add(event.id)
        print(f"Jammed ({event.kind}) since {event.start_sample / RATE_HZ:.3f} s: change channel")
    if isinstance(event, End) and event.id in open_jammer_ids:
        open_jammer_ids.remove(event.id)
        print(f"Clear at {event.sample / RATE_HZ:.3f} s")


source = jamdetect.scene_source("quad", ANTENNA_COUNT, RATE_HZ)
detector = jamdetect.jamming_detector(
    ANTENNA_COUNT, RATE_HZ, train_seconds=1.0, on_event=handle_event
)

flowgraph = gr.top_block()
for antenna in range(ANTENNA_COUNT):
    flowgraph.connect((source, antenna), (detector, antenna))
flowgraph.run()
