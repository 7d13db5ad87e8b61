import pytest

from jamdetect.errors import InputError
from jamdetect.live.source_config import SourceConfig

TUNING = {"frequency_hz": 868e6, "rate_hz": 1e6}


def test_an_address_keeps_its_colons():
    config = SourceConfig("zmq:tcp://127.0.0.1:5555", rate_hz=1e6)
    assert (config.kind, config.address) == ("zmq", "tcp://127.0.0.1:5555")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("capture.sigmf-meta", {}, "not a source"),
        ("file:", {}, "has no address"),
        ("uhd:", {}, "needs --frequency and --rate"),
        ("file:x", {"gain_db": 0.0}, "does not accept --gain"),
        ("loopback", {"settings": {"biastee": "true"}}, "does not accept --setting$"),
        ("soapy:", {**TUNING, "agc": True, "gain_db": 3.0}, "mutually exclusive"),
        ("soapy:", {**TUNING, "channels": 0}, "got 0"),
        ("loopback", {"channels": 0}, "got 0"),
    ],
)
def test_invalid_options_are_rejected_before_any_device_is_opened(source, options, message):
    with pytest.raises(InputError, match=message):
        SourceConfig(source, **options)
