import pytest
from gnuradio import jamdetect

from jamdetect.errors import InputError
from support.flowgraphs import RATE_HZ, filter_events, get_short_samples, make_tag, run_block

PROTECT = [(868.100e6, 868.110e6)]


@pytest.mark.parametrize("frequency_hz", [868e6, None], ids=["parameter", "tag"])
def test_protected_band_is_an_affected_channel(frequency_hz):
    block = jamdetect.jamming_detector(2, RATE_HZ, 1.0, frequency=frequency_hz, protect=PROTECT)
    tags = [] if frequency_hz else [make_tag(0, "rx_freq", 868e6)]
    end = filter_events("end", run_block(block, get_short_samples()[:, :350_000], tags))[0]
    edges_hz = [(channel["low_hz"], channel["high_hz"]) for channel in end["affected"]]
    assert pytest.approx((100e3, 110e3), abs=RATE_HZ / 128) in edges_hz


def test_protect_without_a_center_frequency_is_an_error():
    block = jamdetect.jamming_detector(2, RATE_HZ, 1.0, protect=PROTECT)
    with pytest.raises(InputError, match="protect needs the center frequency"):
        run_block(block, get_short_samples()[:, :10_000])
