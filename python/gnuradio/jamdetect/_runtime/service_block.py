"""The adapter between GNU Radio's streams and the library's `MonitorService`."""

from typing import Any

from gnuradio.jamdetect._runtime.monitor_block import MonitorBlock
from gnuradio.jamdetect._runtime.stream_tags import CLIPPING_TAG, DISCARD_TAG
from jamdetect.live.service import MonitorService


class ServiceBlock(MonitorBlock[MonitorService]):
    """Also passes on the tags that concern the radio, and not the detection."""

    def handle_tags(self, sample_index: int, tag_values: dict[str, Any]) -> None:
        super().handle_tags(sample_index, tag_values)
        if DISCARD_TAG in tag_values:
            self.monitor.report_discarded(tag_values[DISCARD_TAG])
        if CLIPPING_TAG in tag_values:
            self.publish_events(self.monitor.report_clipping(tag_values[CLIPPING_TAG]))
