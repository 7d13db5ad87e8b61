import json
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from jamdetect.reporting.protocol import Band
from jamdetect.web.settings import HttpSettings, ServerSettings
from support.histories import FREQUENCY_HZ, make_end
from support.web_server import HttpClient, open_reporter, start_server, wait_until

STATION, TOKEN = 'roof "A" \\ 1', "a-long-token"


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
def test_real_prometheus_scrapes_with_token(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        prometheus = HttpClient(free_socket.getsockname()[1])
    with (
        start_server(ServerSettings(HttpSettings(password=TOKEN))) as server,
        open_reporter(server.hub.address, STATION) as reporter,
    ):
        job = {
            "job_name": "jamdetect",
            "scrape_interval": "200ms",
            "authorization": {"credentials": TOKEN},
            "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}],
        }
        (tmp_path / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        reporter.write(make_end(1, 0, 1, event="update"))

        def query_values():
            band = Band(frequency_hz=FREQUENCY_HZ, rate_hz=1e6, state="jammed", floor_dbfs=-40)
            reporter.send_snapshot(state="jammed", bands=[band])
            with suppress(ConnectionError, ValueError):
                response = prometheus.send_request('/api/v1/query?query={station!=""}')
                results = json.loads(response.body)["data"]["result"]
                assert {each["metric"]["station"] for each in results} <= {STATION}
                return {each["metric"]["__name__"]: float(each["value"][1]) for each in results}

        command = [
            "prometheus",
            "--config.file=config.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{prometheus.port}",
        ]
        with subprocess.Popen(command, cwd=tmp_path) as process:
            try:
                values = wait_until(query_values)
            finally:
                process.kill()
    expected_values = {
        "up": 1,
        "jammed": 1,
        "jnr_db": 12,
        "floor_dbfs": -40,
        "jamming_events_total": 1,
    }
    assert {name: values[f"jamdetect_{name}"] for name in expected_values} == expected_values
