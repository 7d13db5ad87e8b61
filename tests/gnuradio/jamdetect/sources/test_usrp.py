"""No USRP is opened here. A mock checks each call against the binding, and acts as UHD 4.3."""

import itertools
import re

import numpy as np
import pytest

from jamdetect.errors import InputError, SourceError
from jamdetect.live.source_config import SourceConfig

uhd = pytest.importorskip("gnuradio.uhd")

from gnuradio.jamdetect._runtime.source_block import SourceBlock  # noqa: E402
from gnuradio.jamdetect.sources import open_source, usrp  # noqa: E402
from jamdetect.receiver import Receiver  # noqa: E402
from support.radio_capture import finish_capture, start_capture  # noqa: E402

USRP_BINDING = uhd.usrp_source
RATE_HZ, PACKET_SAMPLES = 2.5e6, 2040
PYTHON_TYPES = {"float": (float, int), "int": int, "str": str, "bool": bool}


def is_accepted_by_binding(name, arguments):
    """Return whether an overload in pybind11's docstring takes these positional arguments."""
    for signature in re.findall(
        rf"{name}\(self: [\w.]+(.*)\) ->", getattr(USRP_BINDING, name).__doc__
    ):
        parameters = re.findall(r", \w+: ([\w.]+)( =)?", signature)
        required = sum(not default for _, default in parameters)
        if required <= len(arguments) <= len(parameters) and all(
            has_type(value, type_name)
            for value, (type_name, _) in zip(arguments, parameters, strict=False)
        ):
            return True
    return False


def has_type(value, type_name):
    type_name = type_name.rpartition(".")[2].removeprefix("Supports").lower()
    names = [base.__name__ for base in type(value).__mro__]
    return isinstance(value, PYTHON_TYPES.get(type_name, ())) or type_name in names


class FakeSensorValue:
    def __init__(self, value):
        self.to_bool = lambda: value


class FakeGainRange:
    def start(self):
        return 0.0

    def stop(self):
        return 76.0


class MockStream(SourceBlock):
    """Streams in real time, with gr-uhd's tags. Q is the frequency in MHz."""

    def __init__(self, device, channel_count):
        super().__init__("mock_usrp", Receiver(channel_count, RATE_HZ), None, real_time=True)
        self._device = device

    def iter_samples_and_tags(self):
        device, tagged_hz = self._device, None
        if not device.start_streamer(self.receiver.antennas):
            raise RuntimeError("late command")
        for packet_index in itertools.count():
            is_overflow = packet_index == device.overflow_packet_index
            device.seconds += (1 + is_overflow) * PACKET_SAMPLES / RATE_HZ
            if is_overflow or tagged_hz != device.frequency_hz:
                tagged_hz = device.frequency_hz
                timestamp = int(device.seconds), device.seconds % 1
                yield {"rx_time": timestamp, "rx_rate": RATE_HZ, "rx_freq": tagged_hz}
            yield np.full((self.receiver.antennas, PACKET_SAMPLES), 1j * tagged_hz / 1e6)


class MockUsrp:
    def __init__(self):
        self.calls, self.warnings = [], []
        self.board_name, self.seconds, self.frequency_hz = "B210", 10.0, 0.0
        self.overflow_packet_index = self._stream = None
        self.locked = {"ref_locked": True, "lo_locked": True}
        self.responses = {
            "get_num_mboards": lambda: 1,
            "get_usrp_info": lambda channel: {"mboard_id": self.board_name},
            "get_time_now": lambda board: uhd.time_spec(self.seconds),
            "get_mboard_sensor_names": lambda board: ["ref_locked"],
            "get_sensor_names": lambda channel: ["lo_locked"],
            "get_mboard_sensor": lambda name, board: FakeSensorValue(self.locked[name]),
            "get_sensor": lambda name, channel: FakeSensorValue(self.locked[name]),
            "get_gain_range": lambda channel: FakeGainRange(),
            "get_gain": lambda channel: self.get_call_arguments("set_gain")[channel][0],
            "get_samp_rate": lambda: RATE_HZ,
            "get_center_freq": lambda channel: self.frequency_hz,
            "set_center_freq": self._tune_channel,
            "set_rx_agc": self._set_agc,
        }

    def _tune_channel(self, request, channel):
        self.frequency_hz = min(request.target_freq, 6e9) + 0.3

    def _set_agc(self, is_enabled, channel):
        if self.board_name == "X310":
            raise RuntimeError("set_rx_agc() is not supported on this radio!")
        if self.board_name == "N210r4":
            self.warnings.append("AGC is not available on this device.")

    def start_streamer(self, channel_count):
        """Return whether the start time, if one was set, is still in the future."""
        if self.board_name == "B210" and channel_count == 2:
            # Halving the master clock doubles the time. Then it waits for a PPS edge.
            self.seconds = 2 * self.seconds + 1
        start_times = self.get_call_arguments("set_start_time")
        return all(time.get_real_secs() > self.seconds for (time,) in start_times)

    def to_basic_block(self):
        _, stream_arguments = self.get_call_arguments("__init__")[-1]
        self._stream = self._stream or MockStream(self, len(stream_arguments.channels))
        return self._stream.to_basic_block()

    def nitems_written(self, port):
        return self._stream.nitems_written(port)

    def __getattr__(self, name):
        def call(*arguments):
            self.record_call(name, arguments)
            return self.responses.get(name, lambda *_: None)(*arguments)

        return call

    def record_call(self, name, arguments):
        assert is_accepted_by_binding(name, arguments), f"{name}{arguments}"
        self.calls.append((name, arguments))

    def get_call_arguments(self, name):
        return [arguments for called, arguments in self.calls if called == name]

    def get_call_order(self, *names):
        return [called for called, _ in self.calls if called in names]


@pytest.fixture
def device(monkeypatch):
    device = MockUsrp()
    monkeypatch.setattr(
        uhd, "usrp_source", lambda *arguments: device.record_call("__init__", arguments) or device
    )
    monkeypatch.setattr(usrp, "LOCK_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(usrp, "TUNE_LEAD_SECONDS", 0.001)
    return device


def open_usrp(address="", **options):
    return open_source(
        SourceConfig(f"uhd:{address}", **{"frequency_hz": 868e6, "rate_hz": 2.4e6, **options})
    )


def raise_unsupported(*_):
    raise RuntimeError("not supported")


def test_mock_validates_arguments_against_binding():
    assert is_accepted_by_binding("set_gain", (30.0, 1))
    assert not is_accepted_by_binding("set_antenna", (1, "RX2"))
    assert not is_accepted_by_binding("set_command_time", (0.1,))
    assert not is_accepted_by_binding("set_samp_rate", ())
    assert {"start", "stop"} <= set(dir(uhd.meta_range_t))
    assert hasattr(uhd.sensor_value, "to_bool")


def test_channels_are_tuned_at_one_device_time(device):
    open_usrp(channels=2, clock_source="external", time_source="external")
    steps = [
        "set_clock_source",
        "set_time_source",
        "set_samp_rate",
        "set_time_unknown_pps",
        "set_command_time",
        "set_center_freq",
        "set_center_freq",
        "clear_command_time",
    ]
    assert device.get_call_order(*steps) == steps
    [(tune_at, boards)] = device.get_call_arguments("set_command_time")
    assert tune_at.get_real_secs() > device.seconds
    assert boards == uhd.ALL_MBOARDS
    tuned = [
        (request.target_freq, channel) for request, channel in device.get_call_arguments(steps[5])
    ]
    assert tuned == [(868e6, 0), (868e6, 1)]


def test_options_apply_to_every_channel(device):
    settings = {"subdev": "A:A A:B", "bandwidth": "2M", "num_recv_frames": "512"}
    open_usrp("type=b200", channels=2, gain_db=0.0, antenna="RX2", settings=settings)
    [(address, stream)] = device.get_call_arguments("__init__")
    assert address == "type=b200,num_recv_frames=512"
    assert (stream.cpu_format, list(stream.channels)) == ("fc32", [0, 1])
    assert device.get_call_arguments("set_subdev_spec") == [("A:A A:B", uhd.ALL_MBOARDS)]
    for name, value in {"gain": 0, "antenna": "RX2", "bandwidth": 2e6, "rx_agc": False}.items():
        assert device.get_call_arguments(f"set_{name}") == [(value, 0), (value, 1)]


def test_b210_starts_two_channels_and_reports_overflow_and_retune(device):
    device.overflow_packet_index = 20
    source = open_usrp(channels=2)
    result = finish_capture(source, *start_capture(source), 0.8, [(0.1, 915e6)])
    assert result["gaps"] == [[20 * PACKET_SAMPLES, PACKET_SAMPLES]]
    [(tag_index, frequency_hz)], [true_index] = result["retunes"], result["true_retunes"]
    assert frequency_hz == pytest.approx(915e6 + 0.3, abs=1e-3)
    assert true_index - tag_index <= result["settling_samples"]


@pytest.mark.parametrize("board_name", ["N210r4", "X310"])
def test_board_without_agc_rejects_it_and_opens_without_warning(device, board_name):
    device.board_name = board_name
    assert (open_usrp().receiver.gain_db, device.warnings) == (38, [])
    with pytest.raises(InputError, match=f"{board_name}.* has no AGC"):
        open_usrp(agc=True)


def test_receiver_reports_effective_settings(device):
    receiver = open_usrp().receiver
    assert (receiver.rate_hz, receiver.frequency_hz, receiver.gain_db) == (2.5e6, 868e6 + 0.3, 38)


def test_agc_leaves_gain_unknown(device):
    device.responses["get_gain"] = lambda channel: 12.0
    assert open_usrp(agc=True).receiver.gain_db is None
    assert device.get_call_order("set_rx_agc", "set_gain") == ["set_rx_agc"]


def test_missing_pps_is_an_error_only_with_explicit_time_source(device):
    device.responses["set_time_unknown_pps"] = raise_unsupported
    open_usrp(channels=2)
    assert device.get_call_order("set_time_now")
    with pytest.raises(SourceError, match="not supported"):
        open_usrp(channels=2, time_source="external")


@pytest.mark.parametrize(
    ("sensor", "expected_message"), [("ref_locked", "external"), ("lo_locked", "channel 0")]
)
def test_pll_lock_timeout_names_the_pll(device, sensor, expected_message):
    device.locked[sensor] = False
    with pytest.raises(SourceError, match=expected_message):
        open_usrp(clock_source="external")


def test_multiple_boards_require_time_source(device):
    device.responses["get_num_mboards"] = lambda: 2
    with pytest.raises(SourceError, match="--time-source"):
        open_usrp(channels=2)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [({"gain_db": 80.0}, r"--gain must be in \[0, 76\]"), ({"frequency_hz": 9e9}, "cannot tune")],
)
def test_out_of_range_gain_and_frequency_are_rejected(device, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        open_usrp(**options)
