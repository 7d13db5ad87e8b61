import json
import queue
import re
import shutil
import subprocess
from contextlib import closing

import jinja2
import pytest

from jamdetect.alerts.mqtt.output import MqttOutput
from jamdetect.alerts.mqtt.state import MonitorStateTracker
from jamdetect.alerts.options import AlertOptions
from jamdetect.alerts.output_errors import OutputErrorTracker
from support.mqtt_broker import TIMEOUT_SECONDS, Subscriber, read_retained_messages, run_broker

STATUS = {"event": "status", "state": "clean", "floor_dbfs": -61.5}
STATE_TOPIC, EVENTS_TOPIC = "jamdetect/roof/state", "jamdetect/roof/events"


@pytest.fixture(autouse=True)
def short_intervals(monkeypatch):
    for name in ("MIN_RETRY_SECONDS", "POLL_SECONDS"):
        monkeypatch.setattr(f"jamdetect.alerts.mqtt.sender.{name}", 0.02)


@pytest.fixture
def errors():
    return queue.SimpleQueue()


def open_output(url, errors, station="roof", **options):
    tracker, output_errors = MonitorStateTracker(5), OutputErrorTracker(errors.put)
    return closing(MqttOutput(AlertOptions(mqtt=url, **options), station, tracker, output_errors))


def make_jam(jnr_db, event="update"):
    return {"event": event, "id": 1, "kind": "noise", "jamming": True, "jnr_db": jnr_db}


def test_retained_state_follows_the_jammer_and_ends_offline(tmp_path, errors):
    with run_broker(tmp_path) as broker:
        with open_output(broker.url, errors, mqtt_discovery="") as output:
            for event in STATUS, make_jam(5), make_jam(30):
                output.write(event)
            output.flush()
            running = read_retained_messages(broker.port)
        stopped = read_retained_messages(broker.port)
    assert running.keys() == {STATE_TOPIC, "jamdetect/roof/availability"}
    expected = {"state": "jammed", "jammed": True, "jnr_db": 30, "floor_dbfs": -61.5}
    assert expected.items() <= running[STATE_TOPIC].items()
    assert running["jamdetect/roof/availability"] == "online"
    assert stopped["jamdetect/roof/availability"] == stopped[STATE_TOPIC]["state"] == "offline"
    assert errors.empty()


def test_events_of_an_outage_are_delivered_in_order_after_it(tmp_path, errors):
    events = [make_jam(5), make_jam(30), make_jam(30, "end")]
    with run_broker(tmp_path) as broker, open_output(broker.url, errors) as output:
        output.flush()
        Subscriber(broker.port, "persistent").close()
        broker.stop()
        assert errors.get(timeout=TIMEOUT_SECONDS).startswith(f"--mqtt: 127.0.0.1:{broker.port}")
        for event in STATUS, *events:
            output.write(event)
        broker.start()
        assert errors.get(timeout=TIMEOUT_SECONDS) == "--mqtt: works again"
        output.write({"event": "summary"})
        with closing(Subscriber(broker.port, "persistent")) as subscriber:
            received = [subscriber.wait_for_message(EVENTS_TOPIC) for _ in range(4)]
        assert read_retained_messages(broker.port)[STATE_TOPIC]["state"] == "clean"
    assert received == [*events, {"event": "summary"}]


def test_retained_messages_are_restored_on_a_broker_that_lost_them(tmp_path, errors):
    with run_broker(tmp_path) as broker, open_output(broker.url, errors) as output:
        output.write(make_jam(30))
        output.flush()
        expected = read_retained_messages(broker.port)
        broker.stop()
        errors.get(timeout=TIMEOUT_SECONDS)
        broker.database_path.unlink()
        broker.start()
        errors.get(timeout=TIMEOUT_SECONDS)
        output.flush()
        assert read_retained_messages(broker.port) == expected


def test_undelivered_and_dropped_events_are_reported(tmp_path, errors, monkeypatch):
    monkeypatch.setattr("jamdetect.alerts.mqtt.output.FLUSH_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr("jamdetect.alerts.mqtt.outbox.MAX_QUEUED_MESSAGES", 2)
    with run_broker(tmp_path) as broker:
        broker.stop()
        with open_output(broker.url, errors) as output:
            assert "refused" in errors.get(timeout=TIMEOUT_SECONDS)
            for jnr_db in range(3):
                output.write(make_jam(jnr_db))
            output.flush()
    assert "oldest are dropped" in errors.get_nowait()
    assert "2 events not delivered" in errors.get_nowait()


def test_discovery_templates_render_the_state(tmp_path, errors):
    with run_broker(tmp_path) as broker, open_output(broker.url, errors, "Dach #1/Süd") as output:
        output.flush()
        starting = read_retained_messages(broker.port)
        output.write(STATUS)
        output.write(make_jam(30))
        output.flush()
        jammed = read_retained_messages(broker.port)

    def render_entities(retained):
        values = {}
        for topic, config in retained.items():
            if re.fullmatch(r"homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config", topic, re.A):
                assert retained[config["availability_topic"]] == "online"
                template = jinja2.Template(config["value_template"])
                value = template.render(value_json=retained[config["state_topic"]])
                values[config["name"]] = "on" if value == config.get("payload_on") else value
        return values

    assert set(render_entities(starting).values()) == {"starting", "None"}
    assert render_entities(jammed) == {
        "Jamming": "on",
        "State": "jammed",
        "Noise floor": "-61.5",
        "Jammer level": "30",
        "Jammer kind": "noise",
    }
    assert len(set(re.findall(r'"unique_id": "\w+"', json.dumps(jammed)))) == 5


@pytest.mark.skipif(
    not (shutil.which("openssl") and shutil.which("mosquitto_passwd")),
    reason="needs openssl and mosquitto_passwd",
)
@pytest.mark.parametrize(
    ("password", "has_ca", "topic", "expected_error"),
    [
        ("s3cret", True, "site", None),
        ("wrong", True, "site", "refused the connection: Not authorized"),
        ("s3cret", False, "site", "certificate verify failed"),
        ("s3cret", True, "other", "rejected it: Not authorized"),
    ],
)
def test_tls_and_password(tmp_path, errors, password, has_ca, topic, expected_error):
    commands = [
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out "
        "certificate -subj /CN=broker -addext subjectAltName=IP:127.0.0.1",
        "mosquitto_passwd -b -c passwords roof s3cret",
    ]
    for command in commands:
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "secret").write_text(f"{password}\n")
    (tmp_path / "acl").write_text("user roof\ntopic site/#\n")
    paths = {"certfile": "certificate", "keyfile": "key", "password_file": "passwords"}
    settings = [f"{key} {tmp_path / name}" for key, name in (paths | {"acl_file": "acl"}).items()]
    with (
        run_broker(tmp_path, settings) as broker,
        open_output(
            f"mqtts://roof@127.0.0.1:{broker.port}/{topic}",
            errors,
            mqtt_password_file=tmp_path / "secret",
            mqtt_ca=tmp_path / "certificate" if has_ca else None,
            mqtt_discovery="",
        ) as output,
    ):
        if expected_error is None:
            output.write(make_jam(5))
            output.flush()
            assert errors.empty()
        else:
            error = errors.get(timeout=TIMEOUT_SECONDS)
            assert expected_error in error
            assert password not in error
