import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main
from support.recording_files import encode_samples, make_noise, write_sigmf

CLIP = "jamdetect-20250301T120000125Z-0"


def monitor_case(arguments):
    return pytest.param(f"monitor {arguments}", marks=pytest.mark.gnuradio)


@pytest.mark.parametrize(
    "command",
    [
        "learn r.cf32 --rate 250k -o r.cf32",
        "learn r.cf32 --rate 250k -o link",
        "learn . --rate 250k -o a.sigmf-data",
        "learn array -o a.sigmf-data",
        "calibrate a --splitter --train 1 -o a.sigmf-meta",
        "calibrate a --splitter --train 1 --array positions.png -o positions.png",
        "inject a -o a",
        "inject a --waveform b -o b",
        "simulate dual --waveform a -o a",
        "evaluate a --scores a.sigmf-data",
        "evaluate a --scores out.png --plot out.png",
        "null a --train 1 -o a",
        "detect a --array positions.png --report positions.png",
        "detect array --annotate a",
        monitor_case("loopback --state roof --log roof.json"),
        monitor_case("loopback --log page.html --report page.html"),
        monitor_case("file:a --state a.sigmf-data"),
        monitor_case("file:a --annotate out --log out.sigmf-meta"),
        monitor_case(f"file:{CLIP} --record ."),
    ],
)
@pytest.mark.parametrize("force", ["", "--force"])
def test_output_never_replaces_another_file_of_the_run(tmp_path, monkeypatch, command, force):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a", "b", CLIP]):
        write_sigmf(tmp_path / name, make_noise(1, 100, seed))
    (tmp_path / "array.sigmf-collection").write_text(
        '{"collection": {"core:streams": [{"name": "a"}, {"name": "b"}]}}'
    )
    (tmp_path / "r.cf32").write_bytes(encode_samples(make_noise(1, 100)))
    (tmp_path / "link").symlink_to("r.cf32")
    (tmp_path / "positions.png").write_text("0 0\n")
    expected_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = CliRunner().invoke(main, f"{command} {force}".split())
    assert (result.exit_code, "its own file" in result.output) == (2, True), result.output
    assert "--force" not in result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected_files
