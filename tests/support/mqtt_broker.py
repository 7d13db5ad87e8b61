"""A Mosquitto broker on loopback, and a subscriber to all of its topics."""

import getpass
import json
import os
import queue
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

TIMEOUT_SECONDS = 60


class Mosquitto:
    """A broker that keeps its port and its persistent sessions across `stop` and `start`."""

    def __init__(self, directory, settings):
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self._program:
            pytest.skip("needs mosquitto")
        with socket.create_server(("127.0.0.1", 0)) as port_probe:
            self.port = port_probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.database_path = directory / "mosquitto.db"
        self._config_path = directory / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", *settings]
        lines += ["persistence true", f"persistence_location {directory}/", "set_tcp_nodelay true"]
        self._config_path.write_text("\n".join(lines) + "\n")

    def start(self):
        command = [self._program, "-c", self._config_path]
        self._process = subprocess.Popen(command, stderr=subprocess.PIPE)
        assert any(b"running" in line for line in self._process.stderr)
        # Mosquitto ignores a SIGTERM until its main loop runs, which an accepted connection shows.
        with socket.create_connection(("127.0.0.1", self.port)):
            assert any(b"New connection" in line for line in self._process.stderr)

    def stop(self):
        if self._process.poll() is None:
            self._process.terminate()
            self._process.communicate()


@contextmanager
def run_broker(directory, settings=("allow_anonymous true",)):
    broker = Mosquitto(directory, settings)
    broker.start()
    try:
        yield broker
    finally:
        broker.stop()


class Subscriber:
    """Receives every topic. With `client_id`, the broker queues messages while it is away."""

    def __init__(self, port, client_id=""):
        self._messages, subscriptions = queue.SimpleQueue(), queue.SimpleQueue()
        self.client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session=not client_id)
        self.client.on_message = lambda client, data, message: self._messages.put(message)
        self.client.on_subscribe = lambda *arguments: subscriptions.put(None)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        subscriptions.get(timeout=TIMEOUT_SECONDS)

    def receive_message(self):
        message = self._messages.get(timeout=TIMEOUT_SECONDS)
        text = message.payload.decode()
        return message.topic, json.loads(text) if text.startswith("{") else text

    def wait_for_message(self, expected_topic, **fields):
        """Return the payload of the next message that has this topic and these fields."""
        while True:
            topic, payload = self.receive_message()
            if topic == expected_topic and (not fields or fields.items() <= payload.items()):
                return payload

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def read_retained_messages(port):
    with closing(Subscriber(port)) as subscriber:
        subscriber.client.publish("sentinel", "end", qos=1)
        return dict(iter(subscriber.receive_message, ("sentinel", "end")))
