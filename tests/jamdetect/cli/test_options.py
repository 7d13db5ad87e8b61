import click
import pytest
from click.testing import CliRunner

from jamdetect.cli import options
from jamdetect.settings import Settings


@click.command()
@options.add_detection_options
@options.add_input_options
def command(settings, profile, input_options):
    return settings, input_options


def parse_arguments(line):
    return command.main(line.split(), standalone_mode=False)


def test_omitted_options_yield_default_settings():
    assert parse_arguments("")[0] == Settings()


def test_every_setting_has_an_option():
    settings, input_options = parse_arguments(
        "--detector floor --detector-option band-count=16 --detector-option window=hann "
        "--detector-option adapt=False --train 2 --false-alarms 5 --min-duration 0.1 --strict "
        "--hog-share 0.25 --rate 2.4M --frequency 868e6 --channels 4 --format cu8 "
        "--intermediate-frequency 4M"
    )
    expected_options = {"band_count": 16, "window": "hann", "adapt": False}
    assert settings == Settings("floor", expected_options, 2, 5, 0.1, True, 0.25)
    assert input_options == {
        "format": "cu8",
        "rate_hz": 2.4e6,
        "channels": 4,
        "frequency_hz": 868e6,
        "intermediate_frequency_hz": 4e6,
    }


def test_malformed_value_reports_expected_syntax():
    for line, expected_message in [
        ("--rate 2,4M", "2.4M"),
        ("--detector-option bands", "NAME=VALUE"),
    ]:
        result = CliRunner().invoke(command, line.split())
        assert result.exit_code == 2
        assert expected_message in result.output


@pytest.mark.parametrize("allow_zero", [False, True])
@pytest.mark.parametrize("text", ["nan", "inf", "-1", "1e9"])
def test_duration_rejects_nan_and_out_of_range_values(text, allow_zero):
    with pytest.raises(click.BadParameter):
        options.Seconds(allow_zero)(text)


def test_zero_duration_requires_allow_zero():
    assert options.Seconds(allow_zero=True)("0") == 0
    with pytest.raises(click.BadParameter):
        options.Seconds()("0")
