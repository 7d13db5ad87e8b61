from gnuradio.jamdetect.sources import open_source
from jamdetect.live.source_config import SourceConfig
from support.radio_capture import finish_capture, start_capture


def test_retune_is_tagged_without_a_gap():
    source = open_source(SourceConfig("loopback", 433.92e6, 250e3, channels=1))
    result = finish_capture(source, *start_capture(source), 0.7, [(0, 868e6)])
    assert ([hz for _, hz in result["retunes"]], result["gaps"]) == ([868e6], [])
