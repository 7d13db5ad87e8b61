#!/usr/bin/env python3
"""Monitor a band with a SoapySDR device until Ctrl-C, and log the events.

Usage: watch_soapy.py [DEVICE]    such as driver=rtlsdr. The first second must be clean.
"""

import sys

from gnuradio import gr, jamdetect, soapy

FREQUENCY_HZ, RATE_HZ, GAIN_DB = 868e6, 1e6, 30

device = sys.argv[1] if sys.argv[1:] else "driver=rtlsdr"
source = soapy.source(device, "fc32", 1, "", "", [""], [""])
source.set_sample_rate(0, RATE_HZ)
source.set_frequency(0, FREQUENCY_HZ)
if source.has_gain_mode(0):
    source.set_gain_mode(0, False)  # Automatic gain would hide a jammer.
source.set_gain(0, GAIN_DB)
detector = jamdetect.jamming_detector(1, RATE_HZ, train_seconds=1.0, status_seconds=10)
sink = jamdetect.event_sink("events.jsonl", RATE_HZ)

flowgraph = gr.top_block()
flowgraph.connect(source, detector)
flowgraph.msg_connect(detector, "events", sink, "events")
flowgraph.run()
