"""`soapy:ARGS`: any radio with a SoapySDR driver."""

from functools import partial
from typing import Any

import msgspec
from gnuradio import soapy

from gnuradio.jamdetect.sources.base import Source, check_tuning_error, select_gain_db
from gnuradio.jamdetect.sources.installation import (
    describe_missing_soapy_driver,
    parse_device_arguments,
)
from gnuradio.jamdetect.sources.radio import make_radio_source
from gnuradio.jamdetect.sources.soapy_drivers import (
    SoapyDriver,
    find_nearest_value,
    get_bounds,
    make_driver,
)
from jamdetect.errors import InputError, SourceError
from jamdetect.live.source_config import SourceConfig
from jamdetect.receiver import Receiver
from jamdetect.units import format_hz, parse_hz


def open_source(config: SourceConfig) -> Source:
    """Open and tune the device, with the same settings on every channel."""
    assert config.frequency_hz is not None
    arguments = parse_device_arguments(config.address)
    device = _open_device(config)
    driver = make_driver(device, {**arguments, **config.settings})
    if config.clock_source:
        device.set_clock_source(config.clock_source)
    if config.time_source:
        device.set_time_source(config.time_source)
    # Device settings come first, since one such as direct sampling changes the tuning range.
    device_settings = {info.key: info for info in device.get_setting_info()}
    for key in config.settings:
        if key in device_settings:
            device.write_setting(key, _parse_setting(device_settings[key], config.settings[key]))
    for channel in range(config.antennas):
        _set_sample_rate(driver, config, channel)
        if config.antenna:
            device.set_antenna(channel, config.antenna)
    frequency_hz = _tune_channels(driver, config, config.frequency_hz)
    for channel in range(config.antennas):
        device.set_gain_mode(channel, config.agc)
        if not config.agc:
            gain = select_gain_db(config, *driver.get_gain_range(), driver.default_gain)
            driver.set_gain(channel, gain)
        for key in config.settings:
            if key not in device_settings:
                _apply_channel_setting(driver, config, channel, key)
    gain_db = None if config.agc else driver.get_gain_db()
    return make_radio_source(
        config,
        device,
        Receiver(config.antennas, device.get_sample_rate(0), frequency_hz, gain_db),
        partial(_tune_channels, driver, config),
        driver.get_stream_traits(),
        driver.get_gain_table(),
    )


def _open_device(config: SourceConfig) -> soapy.source:
    try:
        return soapy.source(config.address, "fc32", config.antennas, "", "", [""], [""])
    except RuntimeError as error:
        reason = describe_missing_soapy_driver(config.address) or (
            f"{' '.join(str(error).split())} (`jamdetect doctor` checks drivers and permissions)"
        )
        raise SourceError(f"cannot open {config.source!r}: {reason}") from error


def _set_sample_rate(driver: SoapyDriver, config: SourceConfig, channel: int) -> None:
    assert config.rate_hz is not None
    ranges = list(map(get_bounds, driver.device.get_sample_rate_range(channel)))
    if (nearest_hz := find_nearest_value(ranges, config.rate_hz)) != config.rate_hz:
        raise InputError(
            f"{config.source} does not support --rate {format_hz(config.rate_hz, 'S/s')}: "
            f"the nearest is {format_hz(nearest_hz, 'S/s')}"
        )
    driver.set_sample_rate(channel, config.rate_hz)


def _tune_channels(driver: SoapyDriver, config: SourceConfig, frequency_hz: float) -> float:
    """Tune all channels, and return the effective frequency."""
    device, rate_hz = driver.device, driver.device.get_sample_rate(0)
    # Some drivers report any requested frequency as tuned, and others report no range.
    nearest_hz = find_nearest_value(driver.get_frequency_ranges(), frequency_hz)
    check_tuning_error(config, frequency_hz, nearest_hz, rate_hz)
    for channel in range(config.antennas):
        device.set_frequency(channel, frequency_hz)
    tuned_hz = device.get_frequency(0)
    check_tuning_error(config, frequency_hz, tuned_hz, rate_hz)
    return tuned_hz


def _apply_channel_setting(
    driver: SoapyDriver, config: SourceConfig, channel: int, key: str
) -> None:
    """Apply one of the driver's channel settings, a gain stage by its name, or `bandwidth`."""
    device, text = driver.device, config.settings[key]
    channel_settings = {info.key: info for info in device.get_setting_info(channel)}
    gain_stages = device.list_gains(channel)
    if key in channel_settings:
        device.write_setting(channel, key, _parse_setting(channel_settings[key], text))
    elif key in gain_stages:
        gain_range = device.get_gain_range(channel, key)
        gain_db = _convert_value(key, text, float, "a gain in dB")
        if not gain_range.minimum() <= gain_db <= gain_range.maximum():
            raise InputError(
                f"--setting {key} must be in "
                f"[{gain_range.minimum():g}, {gain_range.maximum():g}] dB, got {text}"
            )
        driver.set_stage_gain(channel, key, gain_db)
    elif key == "bandwidth":
        device.set_bandwidth(channel, parse_hz(text))
    else:
        known_keys = [
            *(info.key for info in device.get_setting_info()),
            *channel_settings,
            *gain_stages,
        ]
        raise InputError(
            f"{config.source} has no setting {key!r}: "
            f"it has {', '.join([*known_keys, 'bandwidth'])}"
        )


def _parse_setting(info: soapy.arginfo_t, text: str) -> bool | str:
    """Convert booleans: drivers compare with "true", so "True" or "1" would mean false."""
    if info.type != soapy.argtype_t.BOOL:
        return text
    return _convert_value(info.key, text, bool, "true or false")


def _convert_value(key: str, text: str, value_type: type, expected: str) -> Any:
    try:
        return msgspec.convert(text, value_type, strict=False)
    except msgspec.ValidationError:
        raise InputError(f"--setting {key} must be {expected}, got {text!r}") from None
