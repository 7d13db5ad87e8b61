"""A client of `rtl_tcp`, which serves an RTL-SDR's samples.

The server sends a header and then unsigned 8-bit IQ without framing. It answers no command, and
marks no retune.
"""

import math
import select
import socket
import struct
import time
from collections.abc import Iterator, Mapping
from enum import IntEnum

import numpy as np

from jamdetect.errors import InputError, SourceError
from jamdetect.live.lag import MAX_CLOCK_RATE_ERROR
from jamdetect.live.rtl_tuners import TUNERS, UNKNOWN_TUNER, Tuner
from jamdetect.live.tcp_radio import Chunk, TcpRadio
from jamdetect.receiver import Receiver
from jamdetect.recordings.encoding import parse_encoding
from jamdetect.units import format_hz

# The magic bytes, the tuner type and the number of gain steps.
HEADER = struct.Struct(">4sII")
MAGIC = b"RTL0"
COMMAND = struct.Struct(">BI")
ENCODING = parse_encoding("cu8")
# The server reads and sends whole USB transfers of this size.
TRANSFER_BYTES = 262_144
# Discarded after a command: its way to the server and the tuner's lock, and transfers in progress.
TUNING_SECONDS = 0.15
SETTLING_TRANSFER_COUNT = 2
# Consecutive transfers, each followed by a pause, that show the server's queue to be empty.
MIN_PAUSED_TRANSFER_COUNT = 3
# The RTL2832's resampler supports rates in (low, high].
RATE_RANGES_HZ = ((225e3, 300e3), (900e3, 3.2e6))


class Command(IntEnum):
    FREQUENCY = 0x01
    SAMPLE_RATE = 0x02
    MANUAL_GAIN = 0x03
    GAIN = 0x04
    FREQUENCY_CORRECTION = 0x05
    DIGITAL_AGC = 0x08
    DIRECT_SAMPLING = 0x09
    OFFSET_TUNING = 0x0A
    BIAS_TEE = 0x0E


# Each setting's command and range. The names are those of the SoapySDR driver, except for `ppm`.
SETTINGS = {
    "biastee": (Command.BIAS_TEE, 0, 1),
    "direct_samp": (Command.DIRECT_SAMPLING, 0, 2),
    "offset_tune": (Command.OFFSET_TUNING, 0, 1),
    "ppm": (Command.FREQUENCY_CORRECTION, -1000, 1000),
}


class CaptureClock:
    """Estimates when the server captured each sample, however long it was queued afterwards.

    The sample that arrived with the least delay bounds the time of all others. Samples that the
    server lost make later ones seem older than they are, until `restart`.
    """

    def __init__(self, rate_hz: float, now: float) -> None:
        self._rate_hz = rate_hz
        self._origin_time = self._arrival_time = now

    def record_arrival(self, sample_count: int, now: float) -> None:
        """Record that `sample_count` samples in total had arrived at `now`."""
        drift_seconds = MAX_CLOCK_RATE_ERROR * (now - self._arrival_time)
        origin_time = now - sample_count / self._rate_hz
        self._origin_time = min(self._origin_time + drift_seconds, origin_time)
        self._arrival_time = now

    def restart(self, sample_count: int, now: float) -> None:
        """Record an arrival that is known to have emptied the server's queue."""
        self._origin_time = now - sample_count / self._rate_hz

    def get_sample_index(self, capture_time: float) -> int:
        return math.ceil((capture_time - self._origin_time) * self._rate_hz)


class RtlTcpRadio(TcpRadio):
    """Tunes an `rtl_tcp` server, and receives the samples from after each retune has settled.

    Args:
        gain_db: Rounded to the tuner's nearest step. None selects the middle of its range.
        settings: Values for the keys of `SETTINGS`.
    """

    kind, default_port = "rtl_tcp", 1234

    def __init__(
        self,
        address: str,
        frequency_hz: float,
        rate_hz: float,
        gain_db: float | None = None,
        agc: bool = False,
        settings: Mapping[str, object] | None = None,
        timeout_seconds: float = 5.0,
    ) -> None:
        super().__init__(address, timeout_seconds)
        if not any(low < rate_hz <= high for low, high in RATE_RANGES_HZ):
            raise InputError(
                "an RTL-SDR's sample rate (--rate) must be in (225k, 300k] or (900k, 3.2M], "
                f"got {format_hz(rate_hz, 'S/s')}"
            )
        self._rate_hz, self._gain_db, self._agc = float(round(rate_hz)), gain_db, agc
        self._settings = dict(_parse_setting(*item) for item in (settings or {}).items())
        self._tuner = UNKNOWN_TUNER
        self.set_frequency(frequency_hz)
        transfer_seconds = TRANSFER_BYTES / ENCODING.sample_bytes / rate_hz
        self._settling_seconds = TUNING_SECONDS + SETTLING_TRANSFER_COUNT * transfer_seconds
        # The frequency of the last command on this connection, and when that has settled.
        self._tuned_hz: float | None = None
        self._settled_time: float | None = None

    def _check_frequency(self, frequency_hz: float) -> None:
        tuner = UNKNOWN_TUNER if self._settings.get(Command.DIRECT_SAMPLING) else self._tuner
        tuner.check_frequency(frequency_hz, self.name)

    def _iter_chunks(self, connection: socket.socket) -> Iterator[Chunk]:
        self._tuned_hz = self._settled_time = None
        self._tuner = self._receive_tuner(connection)
        clock = CaptureClock(self._rate_hz, time.monotonic())
        gain_db = self._configure_server(connection)
        # The stream begins with the connection, so the first command has no queue before it.
        settled_index = round(self._settling_seconds * self._rate_hz)
        first_index, output_stop_index = 0, None
        for data in self._iter_sample_bytes(connection, clock):
            if self._settled_time is not None:
                settled_index = max(settled_index, clock.get_sample_index(self._settled_time))
            stop_index = first_index + len(data) // ENCODING.sample_bytes
            start_index = max(first_index, settled_index)
            if start_index < stop_index:
                data = data[(start_index - first_index) * ENCODING.sample_bytes :]
                discarded_count = start_index - (output_stop_index or start_index)
                is_retuned, self._settled_time = self._settled_time is not None, None
                yield Chunk(
                    ENCODING.decode(data, np.empty(len(data), np.float32))[None],
                    Receiver(1, self._rate_hz, self._tuned_hz, gain_db),
                    is_retuned,
                    discarded_count=discarded_count,
                )
                output_stop_index = stop_index
            first_index = stop_index

    def _iter_sample_bytes(
        self, connection: socket.socket, clock: CaptureClock
    ) -> Iterator[np.ndarray]:
        """Yield the bytes of whole samples as they arrive, and record their arrival in `clock`."""
        sample_count = paused_count = 0
        while True:
            transfer = np.empty(TRANSFER_BYTES, np.uint8)
            start = byte_count = 0
            while byte_count < TRANSFER_BYTES:
                byte_count += self._receive_into(connection, transfer.data[byte_count:])
                stop = byte_count - byte_count % ENCODING.sample_bytes
                sample_count += (stop - start) // ENCODING.sample_bytes
                clock.record_arrival(sample_count, time.monotonic())
                if byte_count == TRANSFER_BYTES:
                    is_readable = select.select([connection], [], [], 0)[0]
                    paused_count = 0 if is_readable else paused_count + 1
                    if paused_count >= MIN_PAUSED_TRANSFER_COUNT:
                        clock.restart(sample_count, time.monotonic())
                yield transfer[start:stop]
                start = stop

    def _receive_tuner(self, connection: socket.socket) -> Tuner:
        magic, tuner_type, _ = HEADER.unpack(self._receive_exactly(connection, HEADER.size).data)
        if magic != MAGIC:
            raise SourceError(
                f"{self.name} is not an rtl_tcp server: its header begins with {magic!r}, "
                f"expected {MAGIC!r}"
            )
        return TUNERS.get(tuner_type, UNKNOWN_TUNER)

    def _configure_server(self, connection: socket.socket) -> float | None:
        """Send every setting, since the server keeps its last client's. Return the gain in dB."""
        frequency_hz = self._requested_hz
        assert frequency_hz is not None
        self._check_frequency(frequency_hz)
        gain_step = None if self._agc else self._tuner.select_gain_step(self._gain_db)
        commands = {
            **self._settings,
            Command.SAMPLE_RATE: round(self._rate_hz),
            Command.FREQUENCY: round(frequency_hz),
            Command.DIGITAL_AGC: 0,
            Command.MANUAL_GAIN: int(not self._agc),
            **({} if gain_step is None else {Command.GAIN: gain_step}),
        }
        connection.sendall(b"".join(_pack_command(*item) for item in commands.items()))
        self._tuned_hz = frequency_hz
        return None if gain_step is None else gain_step / 10

    def _send_pending_commands(self, connection: socket.socket) -> None:
        frequency_hz = self._requested_hz
        if frequency_hz is not None and self._tuned_hz not in (None, frequency_hz):
            connection.sendall(_pack_command(Command.FREQUENCY, round(frequency_hz)))
            self._tuned_hz = frequency_hz
            self._settled_time = time.monotonic() + self._settling_seconds


def _pack_command(command: Command, value: int) -> bytes:
    # The server converts the value back to a signed integer where it expects one.
    return COMMAND.pack(command, value % 2**32)


def _parse_setting(key: str, value: object) -> tuple[Command, int]:
    if key not in SETTINGS:
        raise InputError(f"rtl_tcp has no setting {key!r}: expected one of {', '.join(SETTINGS)}")
    command, min_value, max_value = SETTINGS[key]
    text = str(value).lower()
    try:
        number = int({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        number = None
    if number is None or not min_value <= number <= max_value:
        raise InputError(f"{key} must be an integer in [{min_value}, {max_value}], got {value!r}")
    return command, number
