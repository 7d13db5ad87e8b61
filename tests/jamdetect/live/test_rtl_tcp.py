from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError, SourceError
from jamdetect.live.rtl_tcp import CaptureClock, RtlTcpRadio
from jamdetect.live.tcp_radio import parse_host_and_port
from jamdetect.receiver import Receiver
from support.radio_servers import MockServer, RtlTcpSession, wait_for_disconnect

RATE_HZ = 2.4e6
# 0.15 s and two transfers.
SETTLING_SAMPLES = 360_000 + 262_144


def make_bytes(frequency_hz, sample_index, count):
    """Return samples whose I is the frequency in units of 10 MHz, and whose Q counts."""
    pairs = np.broadcast_arrays(frequency_hz // 10_000_000, sample_index + np.arange(count))
    return np.stack(pairs, axis=1).astype(np.uint8).tobytes()


def get_codes(values):
    return np.rint(values[0] * 127.5 + 127.5).astype(int)


def make_radio(server, frequency_hz=430e6, **options):
    return closing(RtlTcpRadio(server.address, frequency_hz, RATE_HZ, **options))


def read_until(radio, predicate):
    chunks = []
    while not (chunks and predicate(chunks[-1])):
        chunks += filter(None, [radio.read_chunk(1)])
    return chunks


def test_open_sends_every_setting_and_returns_rounded_gain():
    session = RtlTcpSession(make_bytes)
    settings = {"biastee": "true", "ppm": -3}
    with MockServer(session) as server, make_radio(server, gain_db=30, settings=settings) as radio:
        assert radio.open() == Receiver(1, RATE_HZ, 430e6, 29.7)
    expected = {14: 1, 5: 2**32 - 3, 2: 2_400_000, 1: 430_000_000, 8: 0, 3: 1, 4: 297}
    assert session.commands == list(expected.items())


def test_agc_sends_no_gain():
    session = RtlTcpSession(make_bytes)
    with MockServer(session) as server, make_radio(server, agc=True) as radio:
        assert radio.open().gain_db is None
    assert (dict(session.commands)[3], 4 in dict(session.commands)) == (0, False)


def test_retune_discards_and_counts_all_samples_of_old_frequency():
    with MockServer(RtlTcpSession(make_bytes)) as server, make_radio(server) as radio:
        radio.open()
        radio.set_frequency(870e6)
        *old_chunks, new_chunk = read_until(radio, lambda chunk: chunk.is_retuned)
    old_samples = np.hstack([chunk.samples for chunk in old_chunks])
    assert set(get_codes(old_samples.real)) == {43}
    assert set(np.diff(get_codes(old_samples.imag)) % 256) == {1}
    assert set(get_codes(new_chunk.samples.real)) == {87}
    assert (new_chunk.receiver.frequency_hz, new_chunk.lost_count) == (870e6, 0)
    step = get_codes(new_chunk.samples.imag)[0] - get_codes(old_samples.imag)[-1]
    assert step % 256 == (new_chunk.discarded_count + 1) % 256


def test_capture_clock_accounts_for_server_queue_until_restart():
    clock = CaptureClock(1000, now=0)
    clock.record_arrival(1000, now=1)
    # The next 8 s are still queued.
    clock.record_arrival(2000, now=10)
    assert clock.get_sample_index(10) == pytest.approx(10_000, abs=10)
    clock.restart(2000, now=10)
    assert clock.get_sample_index(10) == 2000


def test_reconnection_retunes_server_reports_gap_and_keeps_iq_order():
    # The first connection ends between an I and its Q.
    first = RtlTcpSession(lambda *args: make_bytes(*args)[:-1], 1, chunk_samples=700_000)
    second = RtlTcpSession(make_bytes)
    with MockServer(first, second) as server, make_radio(server) as radio:
        radio.open()
        chunk = read_until(radio, lambda chunk: chunk.lost_count != 0)[-1]
    assert chunk.lost_count > 0
    assert not chunk.is_retuned
    assert set(get_codes(chunk.samples.real)) == {43}
    assert second.commands == first.commands


@pytest.mark.parametrize(
    ("stalls", "message"), [(True, "sent nothing for 0.3 s"), (False, "disconnected for 0.3 s")]
)
def test_stalled_or_stopped_server_fails_after_timeout(stalls, message):
    session = RtlTcpSession(make_bytes, SETTLING_SAMPLES + 1, stalls)
    with MockServer(session) as server, make_radio(server, timeout_seconds=0.3) as radio:
        radio.open()
        with pytest.raises(SourceError, match=message):
            read_until(radio, lambda chunk: False)


@pytest.mark.parametrize(
    ("sessions", "message"),
    [
        ([RtlTcpSession(make_bytes, header=b"HTTP/1.1 400")], "begins with b'HTTP'"),
        ([lambda connection: connection.sendall(b"RTL0")], "did not start"),
        ([RtlTcpSession(make_bytes, 1)] * 20, "did not start"),
        ([wait_for_disconnect], "serves another client"),
    ],
    ids=["wrong magic", "truncated header", "repeated drops", "no header"],
)
def test_server_without_valid_stream_fails_to_open(sessions, message):
    with (
        MockServer(*sessions) as server,
        make_radio(server, timeout_seconds=0.3) as radio,
        pytest.raises(SourceError, match=message),
    ):
        radio.open()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequency_hz": 2.44e9}, "24 MHz to 1.766 GHz"),
        ({"gain_db": 60}, r"\[0, 49.6\] dB for the R820T"),
        ({"rate_hz": 500e3}, "got 500 kS/s"),
        ({"settings": {"lna": "1"}}, "no setting 'lna'"),
        ({"settings": {"ppm": "many"}}, "ppm must be an integer"),
    ],
)
def test_value_that_server_would_ignore_is_rejected(options, message):
    with MockServer(RtlTcpSession(make_bytes)) as server, pytest.raises(InputError, match=message):
        RtlTcpRadio(server.address, **{"frequency_hz": 430e6, "rate_hz": RATE_HZ} | options).open()


@given(st.text("ab.:[]/@ 0179", max_size=12))
def test_address_is_parsed_or_rejected(address):
    try:
        host, port = parse_host_and_port(address, 1234)
    except InputError as error:
        assert repr(address) in str(error)  # noqa: PT017
    else:
        assert host in address
        assert 0 < port < 65536
