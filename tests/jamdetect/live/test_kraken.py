from contextlib import ExitStack, closing
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import SourceError
from jamdetect.live import kraken
from jamdetect.live.heimdall_frame import HEADER, MAX_PAYLOAD_BYTES, GapCounter, parse_header
from jamdetect.live.kraken import KrakenRadio
from jamdetect.receiver import Receiver
from support.radio_servers import (
    HeimdallControl,
    HeimdallSession,
    make_heimdall_frame,
    serve_heimdall,
)

FRAME_SAMPLES = 1000
CHECK = {"frame_type": 3, "noise_source_state": 1, "if_gains": 140, "sampling_freq": 2_400_000}
DUMMY = {"frame_type": 1, "sync_state": 0}
UNSYNCHRONIZED = {"iq_sync_flag": 0, "sync_state": 4}


def make_frame(index, **changes):
    """Return a frame whose samples are its index plus 1j times their channel."""
    sample_count = 0 if changes == DUMMY else FRAME_SAMPLES
    samples = np.full((5, sample_count), index) + 1j * np.arange(5)[:, None]
    return make_heimdall_frame(samples, index, **changes)


@pytest.fixture
def open_radio():
    with ExitStack() as stack:

        def open_with_sessions(*sessions, controls=(), **options):
            address = serve_heimdall(stack, sessions, controls)
            radio = stack.enter_context(closing(KrakenRadio(address, **options)))
            radio.open()
            return radio

        yield open_with_sessions


def read_chunks(radio, chunk_count):
    return [radio.read_chunk(10) for _ in range(chunk_count)]


def summarize_chunks(chunks):
    return [(chunk.samples[0, 0], chunk.lost_count, chunk.is_retuned) for chunk in chunks]


def test_stale_frames_are_skipped_and_channels_are_separated(open_radio):
    frames = [make_frame(0), make_frame(1), make_frame(900, adc_overdrive_flags=0b10010)]
    [chunk] = read_chunks(open_radio(HeimdallSession(frames), channels=3), 1)
    assert chunk.receiver == Receiver(3, 250e3, 700e6, 0)
    assert np.array_equal(chunk.samples, np.tile([[900], [900 + 1j], [900 + 2j]], FRAME_SAMPLES))
    assert (chunk.lost_count, chunk.clipped_channels) == (0, (1,))


def test_calibration_is_gap_of_known_length_and_only_full_one_is_retune(open_radio):
    changes = [{}] * 4 + [DUMMY, CHECK, {"noise_source_state": 1}, {}, UNSYNCHRONIZED, {}]
    frames = [make_frame(index, **fields) for index, fields in enumerate(changes)]
    chunks = read_chunks(open_radio(HeimdallSession(frames)), 4)
    expected = [(2, 0, False), (3, 0, False), (7, 3000, False), (9, 1000, True)]
    assert summarize_chunks(chunks) == expected


@pytest.mark.parametrize(
    ("index", "changes", "expected"),
    [
        (3, {}, 0),
        (5, {}, 2000),
        (4, {"cpi_index": 3}, 1000),
        (3, {"time_stamp": 1_800_000_000_000}, 0),
        (3, {"daq_block_index": 13}, 0),
        (3, {"cpi_index": 4}, None),
    ],
    ids=["contiguous", "dropped", "dropped early", "clock step", "block jitter", "unknown"],
)
def test_gap_length_follows_frame_and_block_indices(index, changes, expected):
    frames = make_frame(1), make_frame(2), make_frame(index, **changes)
    headers = [parse_header(frame[: HEADER.size]) for frame in frames]
    assert list(map(GapCounter().count_lost_samples, headers)) == [0, 0, expected]


def test_tuning_is_sent_once_and_confirmed_by_header(open_radio):
    control = HeimdallControl()

    def iter_frames():
        # A command shows in the frames only after two more.
        history = [{}, {}]
        for index in count():
            history.append(dict(control.fields))
            yield make_frame(index, **history.pop(0))

    session = HeimdallSession(iter_frames())
    radio = open_radio(session, controls=[control] * 2, frequency_hz=868e6, gain_db=30)
    assert radio.read_chunk(10).receiver == Receiver(5, 250e3, 868e6, 29.7)
    radio.set_frequency(433e6)
    while not (chunk := radio.read_chunk(10)).is_retuned:
        assert chunk.receiver.frequency_hz == 868e6
    assert (chunk.receiver.frequency_hz, chunk.lost_count) == (433e6, 0)
    assert chunk.discarded_count >= 2 * FRAME_SAMPLES
    assert control.commands == [b"GAIN", b"FREQ", b"FREQ"]


def test_drop_within_frame_reconnects_with_gap_and_retune(open_radio):
    frames = [make_frame(index) for index in range(4)]
    first = HeimdallSession([*frames[:3], frames[3][:5000]], stalls=False)
    before, after = read_chunks(open_radio(first, HeimdallSession(frames)), 2)
    assert summarize_chunks([before]) == [(2, 0, False)]
    assert (after.samples[0, 0], after.is_retuned) == (2, True)
    assert after.lost_count > 0


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (b"", "sent nothing for 0.3 s"),
        (make_frame(3, sync_word=1), "malformed header: its sync word is 0x00000001"),
        (make_frame(3, header_version=8), "its version is 8"),
        (make_frame(3, cpi_length=2**32 - 1), "its payload has 171798691800 bytes"),
        (make_frame(3, active_ant_chs=0), "it has 0 channels"),
        (make_frame(3, sample_bit_depth=8), "bit depth is 8"),
        (make_frame(3, active_ant_chs=4), "has 4 channels, expected 5"),
        (make_frame(3, sampling_freq=0), "sends 0 S/s, expected 250 kS/s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_stall_or_malformed_header_fails_with_its_cause(open_radio, frame, message):
    session = HeimdallSession([*map(make_frame, range(3)), frame])
    radio = open_radio(session, timeout_seconds=0.3)
    with pytest.raises(SourceError, match=message):
        read_chunks(radio, 2)


@pytest.mark.parametrize(
    ("changes", "control", "message"),
    [
        (CHECK, HeimdallControl(), "has not calibrated"),
        ({}, HeimdallControl(), "has not applied the frequency"),
        ({}, HeimdallControl(b"NOPE"), "control port .* replied b'NOPE'"),
    ],
)
def test_server_that_never_delivers_requested_frames_fails(
    open_radio, monkeypatch, changes, control, message
):
    monkeypatch.setattr(kraken, "CALIBRATION_TIMEOUT_SECONDS", 0.05)
    session = HeimdallSession(make_frame(index, **changes) for index in count())
    with pytest.raises(SourceError, match=message):
        open_radio(session, controls=[control], frequency_hz=868e6)


@given(st.dictionaries(st.integers(4, 111), st.integers(0, 255)))
def test_corrupted_header_is_rejected_or_bounded(corruptions):
    data = bytearray(make_frame(0)[: HEADER.size])
    for offset, value in corruptions.items():
        data[offset] = value
    try:
        header = parse_header(bytes(data))
    except SourceError:
        return
    assert header.payload_bytes <= MAX_PAYLOAD_BYTES
    if header.is_usable:
        assert header.payload_bytes == 8 * header.channel_count * header.sample_count > 0
