"""A client of Heimdall, which serves a KrakenSDR's calibrated channels."""

import math
import socket
import struct
import time
from collections.abc import Iterator

import numpy as np

from jamdetect.errors import InputError, SourceError
from jamdetect.live.heimdall_frame import HEADER, FrameHeader, GapCounter, parse_header
from jamdetect.live.rtl_tuners import R820T
from jamdetect.live.tcp_radio import Chunk, TcpRadio
from jamdetect.profile import RATE_TOLERANCE
from jamdetect.receiver import Receiver
from jamdetect.transport.addresses import MAX_PORT
from jamdetect.units import format_hz

FIRST_REQUEST, NEXT_REQUEST = b"streaming", b"IQDownload"
CONTROL_MESSAGE_BYTES = 128
CONTROL_REPLY = b"FNSD"
# A reply waits for the end of a periodic calibration.
CONTROL_TIMEOUT_SECONDS = 15.0
# The server's two buffers keep their frames until a client connects, however old they are.
STALE_FRAME_COUNT = 2
# Time for which a channel counts as clipped, so that each strong burst is not reported apart.
CLIPPING_HOLD_SECONDS = 10.0
# Heimdall does not limit the duration of a calibration.
CALIBRATION_TIMEOUT_SECONDS = 120.0


class KrakenRadio(TcpRadio):
    """Receives the frames that hold the antennas' calibrated signals. All others are a gap.

    Args:
        address: The data port's. The control port is the next one.
        frequency_hz: With `gain_db`, None keeps the server's value.
        rate_hz: The rate to expect, since only the server's configuration file sets it.
        channels: The number of channels to receive, from the first; None for all.
    """

    kind, default_port = "kraken", 5000

    def __init__(
        self,
        address: str,
        frequency_hz: float | None = None,
        rate_hz: float | None = None,
        gain_db: float | None = None,
        channels: int | None = None,
        timeout_seconds: float = 5.0,
    ) -> None:
        super().__init__(address, timeout_seconds)
        if self._port == MAX_PORT:
            raise InputError(f"{self.name} has no control port: the port must be below {MAX_PORT}")
        if frequency_hz is not None:
            self.set_frequency(frequency_hz)
        self._rate_hz, self._channel_count = rate_hz, channels
        self._gain_step = None if gain_db is None else R820T.select_gain_step(gain_db)

    def _check_frequency(self, frequency_hz: float) -> None:
        R820T.check_frequency(frequency_hz, self.name)

    def _iter_chunks(self, connection: socket.socket) -> Iterator[Chunk]:
        gap_counter = GapCounter()
        previous: Receiver | None = None
        sent_messages: list[bytes] = []
        stream_seconds, clipped_at = 0.0, dict[int, float]()
        has_calibrated, output_time = False, time.monotonic()
        for header, payload in self._iter_frames(connection):
            has_calibrated |= header.is_calibrating
            # The server accepts commands only between calibrations.
            messages = self._make_control_messages(header) if header.is_usable else []
            if unsent_messages := [each for each in messages if each not in sent_messages]:
                self._send_control_messages(unsent_messages)
                sent_messages = messages
            if messages or not header.is_usable:
                self._check_output_timeout(output_time, header)
                continue
            receiver = self._make_receiver(header)
            missing_count = gap_counter.count_lost_samples(header)
            is_requested = bool(sent_messages)
            stream_seconds += header.sample_count / header.rate_hz
            clipped_at |= dict.fromkeys(header.clipped_channels, stream_seconds)
            yield Chunk(
                payload.view("<c8").reshape(header.channel_count, -1)[: receiver.antennas],
                receiver,
                is_retuned=previous is not None and (has_calibrated or receiver != previous),
                lost_count=0 if is_requested else missing_count,
                discarded_count=(missing_count or 0) if is_requested else 0,
                clipped_channels=tuple(
                    channel
                    for channel in range(receiver.antennas)
                    if stream_seconds - clipped_at.get(channel, -math.inf) < CLIPPING_HOLD_SECONDS
                ),
            )
            previous, sent_messages = receiver, []
            has_calibrated, output_time = False, time.monotonic()

    def _iter_frames(self, connection: socket.socket) -> Iterator[tuple[FrameHeader, np.ndarray]]:
        connection.sendall(FIRST_REQUEST)
        for _ in range(STALE_FRAME_COUNT):
            self._receive_frame(connection)
        while True:
            yield self._receive_frame(connection)

    def _receive_frame(self, connection: socket.socket) -> tuple[FrameHeader, np.ndarray]:
        """Receive a frame, and request the next. Two pending requests would end the session."""
        data = self._receive_exactly(connection, HEADER.size)
        try:
            header = parse_header(data.tobytes())
        except SourceError as error:
            raise SourceError(f"{self.name} sent a malformed header: {error}") from error
        payload = self._receive_exactly(connection, header.payload_bytes)
        connection.sendall(NEXT_REQUEST)
        return header, payload

    def _make_receiver(self, header: FrameHeader) -> Receiver:
        """Return the frame's settings. The first frame fixes the rate and the channel count."""
        rate_hz = self._rate_hz or header.rate_hz
        channel_count = self._channel_count or header.channel_count
        if abs(header.rate_hz - rate_hz) > RATE_TOLERANCE * rate_hz:
            raise SourceError(
                f"{self.name} sends {format_hz(header.rate_hz, 'S/s')}, expected "
                f"{format_hz(rate_hz, 'S/s')}: the rate is set in Heimdall's daq_chain_config.ini"
            )
        if header.channel_count < channel_count:
            raise SourceError(
                f"{self.name} has {header.channel_count} channels, expected {channel_count}"
            )
        self._rate_hz, self._channel_count = rate_hz, channel_count
        gain_db = header.gain_steps[0] / 10 if len(set(header.gain_steps)) == 1 else None
        return Receiver(channel_count, float(header.rate_hz), float(header.frequency_hz), gain_db)

    def _make_control_messages(self, header: FrameHeader) -> list[bytes]:
        """Return the commands for the requested values that the frame does not have."""
        messages, frequency_hz, count = [], self._requested_hz, header.channel_count
        if self._gain_step is not None and set(header.gain_steps) != {self._gain_step}:
            messages.append(struct.pack(f"<4s{count}I", b"GAIN", *[self._gain_step] * count))
        if frequency_hz is not None and header.frequency_hz != round(frequency_hz):
            messages.append(struct.pack("<4sQ", b"FREQ", round(frequency_hz)))
        return messages

    def _send_control_messages(self, messages: list[bytes]) -> None:
        port = self._port + 1
        try:
            with self._connect(port) as connection:
                for message in messages:
                    connection.sendall(message.ljust(CONTROL_MESSAGE_BYTES, b"\0"))
                    reply = self._receive_exactly(
                        connection, CONTROL_MESSAGE_BYTES, CONTROL_TIMEOUT_SECONDS
                    ).tobytes()
                    if not reply.startswith(CONTROL_REPLY):
                        raise SourceError(f"it replied {reply[:4]!r}, expected {CONTROL_REPLY!r}")
        except SourceError as error:
            raise SourceError(f"control port {port}: {error}") from error
        except OSError as error:
            raise ConnectionError(f"control port {port}: {error.strerror or error}") from error

    def _check_output_timeout(self, output_time: float, header: FrameHeader) -> None:
        if time.monotonic() - output_time > CALIBRATION_TIMEOUT_SECONDS:
            failure = "applied the frequency and gain" if header.is_usable else "calibrated"
            raise SourceError(
                f"{self.name} has not {failure} in {CALIBRATION_TIMEOUT_SECONDS:g} s: "
                "see Heimdall's logs"
            )
