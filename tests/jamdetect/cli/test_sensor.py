import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main
from jamdetect.crowd.network.keys import make_keys
from jamdetect.crowd.network.listener import Listener
from jamdetect.crowd.reports.schema import DropCounter


@pytest.mark.gnuradio
def test_sensor_reports_a_recording_to_a_fuser_over_curve(tmp_path):
    np.full(30_000, 0.1, np.complex64).tofile(tmp_path / "iq.cf32")
    make_keys(tmp_path, ["fuser", "roof"])
    with closing(Listener("127.0.0.1:*", DropCounter(), tmp_path)) as listener:
        command = [sys.executable, "-m", "jamdetect", "sensor", f"file:{tmp_path}/iq.cf32"]
        command += ["--format", "cf32", "--rate", "10k", "--name", "roof", "--at", "-33.9,18.4"]
        command += ["--to", listener.address, "--keys", tmp_path, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as sensor:
            messages = []
            while len(messages) < 3 and not sensor.poll():
                messages += listener.receive_messages(0.05)
            printed = sensor.stdout.read().splitlines()
    assert messages == [(line, "roof") for line in printed]
    expected = {"sensor": "roof", "power_db": -20, "lat": -33.9, "lon": 18.4, "bandwidth_hz": 1e4}
    assert list(map(json.loads, printed)) == [expected | {"round": n} for n in range(3)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--at", "north"], "two numbers"), (["--at", "1,2", "--at-metres", "1,2"], "not both")],
)
def test_invalid_position_is_rejected(options, cause):
    result = CliRunner().invoke(main, ["sensor", "loopback", *options])
    assert result.exit_code == 2
    assert cause in result.output


@pytest.mark.gnuradio
def test_sensor_without_a_fuser_exits_with_status_2(tmp_path, monkeypatch):
    monkeypatch.setattr("jamdetect.cli.sensor.CONNECT_TIMEOUT_SECONDS", 0)
    np.full(30_000, 0.1, np.complex64).tofile(tmp_path / "iq.cf32")
    arguments = ["sensor", f"file:{tmp_path}/iq.cf32", "--format", "cf32", "--rate", "10k"]
    result = CliRunner().invoke(main, [*arguments, "--to", f"ipc://{tmp_path}/fuser"])
    assert result.exit_code == 2
    assert "no report was sent" in result.output


@pytest.mark.gnuradio
def test_restart_under_pulsed_jammer_reports_it_until_retrained(tmp_path):
    def measure_power_db(samples, *options):
        samples.astype(np.complex64).tofile(tmp_path / "iq.cf32")
        arguments = ["sensor", f"file:{tmp_path}/iq.cf32", "--format", "cf32", "--rate", "250k"]
        arguments += ["--json", "--state", str(tmp_path / "state"), *options]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout.splitlines()[-1])["power_db"]

    noise = 0.001 * np.random.default_rng(1).standard_normal(1_000_000).view(complex)
    jammed = noise * np.where(np.arange(len(noise)) % 12_500 < 2500, 10, 1)
    floor_db = measure_power_db(noise)
    assert measure_power_db(jammed) == pytest.approx(floor_db + 20, abs=2)
    assert measure_power_db(jammed, "--retrain") == pytest.approx(floor_db, abs=1)
