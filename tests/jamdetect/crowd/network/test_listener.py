import shutil
import stat
import threading
from contextlib import ExitStack, closing

import msgspec
import pytest

from jamdetect.crowd.network.keys import KeyRegistry, make_keys
from jamdetect.crowd.network.listener import Listener
from jamdetect.crowd.network.sender import Sender
from jamdetect.crowd.reports.schema import DropCounter, Report
from jamdetect.errors import InputError

REPORT = Report(sensor="claimed", round=1, power_db=-90)


@pytest.fixture
def auto_close():
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys", ["fuser", "roof", "gate"])
    return tmp_path / "keys"


def receive_until(listener, is_done=bool):
    messages = []
    while not is_done(messages):
        messages += listener.receive_messages(0.05)
    return messages


def test_sensor_may_start_before_its_fuser(tmp_path, auto_close):
    address = f"ipc://{tmp_path}/s"
    auto_close(Sender([address])).send_report(REPORT)
    assert receive_until(auto_close(Listener(address, DropCounter()))) == [
        (msgspec.json.encode(REPORT), None)
    ]


@pytest.mark.parametrize("address", ["tcp://*:5599", "0.0.0.0:5599", "[::]:5599", "lo:5599"])
def test_without_keys_only_loopback_is_bound(address, monkeypatch):
    monkeypatch.setattr("zmq.Context", lambda: pytest.fail("a socket was about to be made"))
    with pytest.raises(InputError, match="not loopback"):
        Listener(address, DropCounter())


def test_name_comes_from_the_key_and_revocation_applies_to_an_open_connection(keys, auto_close):
    drops = DropCounter()
    listener = auto_close(Listener("127.0.0.1:*", drops, keys))
    sender = auto_close(Sender([listener.address], "roof", keys))
    sender.send_report(REPORT)
    assert receive_until(listener)[0][1] == "roof"
    (keys / "roof.key").unlink()
    listener.key_registry.reload_keys()
    sender.send_report(REPORT)
    assert not receive_until(listener, lambda _: drops.counts["not_enrolled"])


def test_sensor_is_rejected_until_it_is_enrolled(keys, auto_close, tmp_path):
    drops = DropCounter()
    (keys / "gate.key").rename(tmp_path / "gate.key")
    listener = auto_close(Listener("127.0.0.1:*", drops, keys))
    sender = auto_close(Sender([listener.address], "gate", keys))
    assert not receive_until(
        listener, lambda _: "not enrolled" in "".join(sender.send_report(REPORT))
    )
    assert not list(listener.receive_messages(0))
    assert drops.counts["not_enrolled"]
    (tmp_path / "gate.key").rename(keys / "gate.key")
    listener.key_registry.reload_keys()
    assert (
        receive_until(
            listener, lambda messages: messages or (sender.send_report(REPORT) and False)
        )[0][1]
        == "gate"
    )


def test_sensor_without_keys_is_rejected_by_a_fuser_with_keys(keys, auto_close):
    listener = auto_close(Listener("127.0.0.1:*", DropCounter(), keys))
    sender = auto_close(Sender([listener.address]))
    assert not receive_until(
        listener, lambda _: "closed the connection" in "".join(sender.send_report(REPORT))
    )

    def test_bind_failure_stops_the_authenticator_thread(keys, auto_close):
        address = auto_close(Listener("127.0.0.1:*", DropCounter())).address
        threads = set(threading.enumerate())
        with pytest.raises(InputError, match="in use"):
            Listener(address, DropCounter(), keys)
        assert set(threading.enumerate()) <= threads


def test_key_under_two_names_has_one_vote_and_a_damaged_file_is_reported_once(keys):
    shutil.copy(keys / "roof.key", keys / "twin.key")
    (keys / "torn.key").write_text("public-key = 12")
    key_registry = KeyRegistry(keys)
    assert ["torn.key" in error for error in key_registry.reload_keys()] == [True]
    assert key_registry.reload_keys() == []
    assert sorted(key_registry.names_by_key.values()) == ["fuser", "gate", "roof"]


def test_secret_keys_are_private_and_never_replaced(keys):
    secret = keys / "roof.key_secret"
    before = secret.read_bytes()
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    for names in ["new", "roof"], ["new", "../up"]:
        with pytest.raises(InputError):
            make_keys(keys, names)
    assert secret.read_bytes() == before
    assert not (keys / "new.key").exists()
