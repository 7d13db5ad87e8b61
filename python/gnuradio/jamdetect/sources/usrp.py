"""`uhd:ARGS`: one or more USRPs, with their channels tuned and started together."""

import time
from collections.abc import Callable
from functools import partial

from gnuradio import uhd

from gnuradio.jamdetect.sources.base import (
    Source,
    check_tuning_error,
    make_gain_table,
    select_gain_db,
)
from gnuradio.jamdetect.sources.radio import StreamTraits, make_radio_source
from jamdetect.errors import InputError, SourceError
from jamdetect.live.source_config import SourceConfig
from jamdetect.receiver import Receiver
from jamdetect.units import parse_hz

# Lead time of a timed tuning command, which must reach every board before it is due.
TUNE_LEAD_SECONDS = 0.1
LOCK_TIMEOUT_SECONDS = 5.0
LOCK_POLL_SECONDS = 0.01
# Prefixes of the boards with an AD936x, the only front end for which UHD has AGC. An N210 answers
# a request for AGC with a log message alone.
AGC_BOARD_PREFIXES = ("B2", "E3")
# gr-uhd reads one packet at a time, and a jumbo frame is the largest.
STREAM_TRAITS = StreamTraits(transfer_samples=4096)


def open_source(config: SourceConfig) -> Source:
    """Open and tune the USRP. Settings except `subdev` and `bandwidth` are device arguments.

    gr-uhd chooses the start time of several channels after it has built the streamer. A time chosen
    here could be in the past by then: a B210 halves its master clock and waits for a PPS edge.
    """
    assert config.frequency_hz is not None
    arguments = dict(config.settings)
    subdev, bandwidth = arguments.pop("subdev", None), arguments.pop("bandwidth", None)
    address = [config.address, *(f"{key}={value}" for key, value in arguments.items())]
    channels = list(range(config.antennas))
    usrp = uhd.usrp_source(
        ",".join(filter(None, address)), uhd.stream_args(cpu_format="fc32", channels=channels)
    )
    if subdev:
        usrp.set_subdev_spec(subdev, uhd.ALL_MBOARDS)
    _set_references(usrp, config)
    # Before the time is set: a new rate can change the master clock, which counts the time.
    usrp.set_samp_rate(config.rate_hz)
    _align_time(usrp, config)
    for channel in channels:
        if config.antenna:
            usrp.set_antenna(config.antenna, channel)
        if bandwidth:
            usrp.set_bandwidth(parse_hz(bandwidth), channel)
    frequency_hz = _tune_channels(usrp, config, config.frequency_hz)
    # After tuning, since the gain range can depend on the frequency.
    for channel in channels:
        _set_gain(usrp, config, channel)
    gain_db = None if config.agc else usrp.get_gain(0)
    gain_range = usrp.get_gain_range(0)
    return make_radio_source(
        config,
        usrp,
        Receiver(config.antennas, usrp.get_samp_rate(), frequency_hz, gain_db),
        partial(_tune_channels, usrp, config),
        STREAM_TRAITS,
        make_gain_table(gain_range.start(), gain_range.stop()),
    )


def _set_references(usrp: uhd.usrp_source, config: SourceConfig) -> None:
    if config.clock_source:
        usrp.set_clock_source(config.clock_source, uhd.ALL_MBOARDS)
    if config.time_source:
        usrp.set_time_source(config.time_source, uhd.ALL_MBOARDS)
    if config.clock_source in (None, "internal"):
        return
    for board in range(usrp.get_num_mboards()):
        if "ref_locked" in usrp.get_mboard_sensor_names(board):
            _wait_for_lock(
                partial(usrp.get_mboard_sensor, "ref_locked", board),
                f"{config.source}: board {board} does not lock to the {config.clock_source} clock",
            )


def _align_time(usrp: uhd.usrp_source, config: SourceConfig) -> None:
    if usrp.get_num_mboards() > 1 and not config.time_source:
        raise SourceError(
            f"{config.source} has multiple boards: specify their shared --time-source"
        )
    # One board can have a timekeeper for each radio, and only a PPS edge synchronizes them.
    if config.time_source or config.antennas > 1:
        try:
            usrp.set_time_unknown_pps(uhd.time_spec(0.0))
        except RuntimeError:
            if config.time_source:
                raise
            usrp.set_time_now(uhd.time_spec(0.0), uhd.ALL_MBOARDS)  # It has no internal PPS.


def _tune_channels(usrp: uhd.usrp_source, config: SourceConfig, frequency_hz: float) -> float:
    """Tune all channels at one device time, and return the effective frequency."""
    is_timed = config.antennas > 1
    if is_timed:
        command_time = usrp.get_time_now(0) + uhd.time_spec(TUNE_LEAD_SECONDS)
        usrp.set_command_time(command_time, uhd.ALL_MBOARDS)
    for channel in range(config.antennas):
        usrp.set_center_freq(uhd.tune_request(frequency_hz), channel)
    if is_timed:
        usrp.clear_command_time(uhd.ALL_MBOARDS)
        time.sleep(TUNE_LEAD_SECONDS)
    tuned_hz = usrp.get_center_freq(0)
    check_tuning_error(config, frequency_hz, tuned_hz, usrp.get_samp_rate())
    for channel in range(config.antennas):
        if "lo_locked" in usrp.get_sensor_names(channel):
            _wait_for_lock(
                partial(usrp.get_sensor, "lo_locked", channel),
                f"{config.source}: the oscillator of channel {channel} does not lock",
            )
    return tuned_hz


def _set_gain(usrp: uhd.usrp_source, config: SourceConfig, channel: int) -> None:
    board_name = usrp.get_usrp_info(channel)["mboard_id"]
    if board_name.upper().startswith(AGC_BOARD_PREFIXES):
        usrp.set_rx_agc(config.agc, channel)
    elif config.agc:
        raise InputError(f"{config.source} ({board_name}) has no AGC: give --gain, not --agc")
    if config.agc:
        return
    gain_range = usrp.get_gain_range(channel)
    usrp.set_gain(select_gain_db(config, gain_range.start(), gain_range.stop()), channel)


def _wait_for_lock(read_sensor: Callable[[], uhd.sensor_value], error_message: str) -> None:
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while not read_sensor().to_bool():
        if time.monotonic() >= deadline:
            raise SourceError(error_message)
        time.sleep(LOCK_POLL_SECONDS)
