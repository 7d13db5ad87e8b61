from jamdetect.transport.utc import format_utc


def test_timestamp_is_utc_with_millisecond_resolution():
    assert format_utc(86400.125) == "1970-01-02T00:00:00.125Z"
