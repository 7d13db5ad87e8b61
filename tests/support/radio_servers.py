"""Mock `rtl_tcp` and Heimdall servers on loopback. They share no code with the clients."""

import socket
import struct
import threading
from contextlib import ExitStack, suppress

import numpy as np

HOST = "127.0.0.1"
RTL_HEADER = b"RTL0" + struct.pack(">II", 5, 29)
HEIMDALL_HEADER = struct.Struct("<II16sIII4xQQQI4xQIIQIII32IIIII768xI")


class MockServer:
    """Calls the next of `sessions` with each connection, and refuses connections after the last."""

    def __init__(self, *sessions, port=0):
        self._listener = socket.create_server((HOST, port))
        self.port = self._listener.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self._thread = threading.Thread(target=self._serve, args=[sessions], daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join(10)

    def _serve(self, sessions):
        with self._listener:
            for session in sessions:
                with suppress(OSError), self._listener.accept()[0] as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    session(connection)


def wait_for_disconnect(connection):
    while connection.recv(1024):
        pass


class RtlTcpSession:
    """Sends `make_bytes(frequency_hz, sample_index, count)` for as long as the client reads.

    A command takes effect `latency_samples` after it is read. After `sample_count` samples the
    session stalls, or else drops the connection.
    """

    def __init__(
        self,
        make_bytes,
        sample_count=np.inf,
        stalls=False,
        header=RTL_HEADER,
        latency_samples=150_000,
        chunk_samples=32_768,
        interval_seconds=0.002,
    ):
        vars(self).update(locals())
        self.commands = []

    def __call__(self, connection):
        connection.sendall(self.header)
        tunings, sample_index = [(0, 100_000_000)], 0
        while sample_index < self.sample_count:
            # Only the client's first commands are awaited.
            connection.settimeout(self.interval_seconds if self.commands else None)
            with suppress(TimeoutError):
                for command, value in struct.iter_unpack(">BI", connection.recv(500)):
                    self.commands.append((command, value))
                    if command == 1:
                        tunings.append((sample_index + self.latency_samples, value))
            connection.settimeout(None)
            frequency_hz = next(hz for index, hz in reversed(tunings) if index <= sample_index)
            connection.sendall(self.make_bytes(frequency_hz, sample_index, self.chunk_samples))
            sample_index += self.chunk_samples
        if self.stalls:
            wait_for_disconnect(connection)


def make_heimdall_frame(samples, frame_index=0, **changes):
    """Return a calibrated data frame of four blocks, with `changes` to the header's fields."""
    channel_count, sample_count = samples.shape
    rate_hz = changes.get("sampling_freq", 250_000)
    fields = {
        "sync_word": 0x2BF7B95A,
        "frame_type": 0,
        "hardware_id": b"kraken5",
        "unit_id": 0,
        "active_ant_chs": channel_count,
        "ioo_type": 0,
        "rf_center_freq": 700_000_000,
        "adc_sampling_freq": rate_hz,
        "sampling_freq": rate_hz,
        "cpi_length": sample_count,
        "time_stamp": 1_700_000_000_000 + 1000 * frame_index * sample_count // max(rate_hz, 1),
        "daq_block_index": 4 * frame_index % 2**32,
        "cpi_index": frame_index,
        "ext_integration_cntr": 0,
        "data_type": 3,
        "sample_bit_depth": 32,
        "adc_overdrive_flags": 0,
        "if_gains": 0,
        "delay_sync_flag": 1,
        "iq_sync_flag": 1,
        "sync_state": 6,
        "noise_source_state": 0,
        "header_version": 7,
    } | changes
    values = [value for key, value in fields.items() for _ in range(32 if key == "if_gains" else 1)]
    return HEIMDALL_HEADER.pack(*values) + samples.astype("<c8").tobytes()


class HeimdallSession:
    """Answers each request with the next of `frames`, and then stalls or drops the connection."""

    def __init__(self, frames, stalls=True):
        self._frames, self._stalls = frames, stalls

    def __call__(self, connection):
        expected_request = b"streaming"
        for frame in self._frames:
            if connection.recv(1024) != expected_request:
                return
            connection.sendall(frame)
            expected_request = b"IQDownload"
        if self._stalls:
            wait_for_disconnect(connection)


class HeimdallControl:
    """A control session. `fields` holds the header fields that its commands have set."""

    def __init__(self, reply=b"FNSD"):
        self.commands, self.fields, self._reply = [], {}, reply

    def __call__(self, connection):
        while message := connection.recv(128, socket.MSG_WAITALL):
            self.commands.append(message[:4])
            if message[:4] == b"FREQ":
                self.fields["rf_center_freq"] = struct.unpack_from("<Q", message, 4)[0]
            elif message[:4] == b"GAIN":
                self.fields["if_gains"] = struct.unpack_from("<I", message, 4)[0]
            connection.sendall(self._reply.ljust(128, b"\0"))


def serve_heimdall(stack: ExitStack, data_sessions, control_sessions=()):
    """Serve on two consecutive ports until `stack` closes, and return the data port's address."""
    while True:
        data_server = MockServer(*data_sessions)
        with suppress(OSError, OverflowError):
            stack.enter_context(MockServer(*control_sessions, port=data_server.port + 1))
            return stack.enter_context(data_server).address
