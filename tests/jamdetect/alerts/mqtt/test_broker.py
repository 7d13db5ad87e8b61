import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.alerts.mqtt.broker import Broker, parse_broker
from jamdetect.alerts.options import PASSWORD_VARIABLE
from jamdetect.errors import InputError


def test_url_gives_host_port_user_and_topic():
    assert parse_broker("mqtt://hub") == Broker("hub", 1883)
    assert parse_broker("mqtt://a%40b@[::1]:99/x/y/") == Broker("::1", 99, "x/y", "a@b")
    assert parse_broker("mqtts://hub").port == 8883


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://user:s3cret@hub",
        "mqtt://user:s3cret/@hub",
        "mqtt://user:12/s3cret@hub",
        "user:s3cret@hub",
        "mqtt://hub?password=s3cret",
        "mqtt://hub:0",
        "mqtt://hub:70000",
        "mqtt://a..b",
        "mqtt://hub/+",
        "mqtt://hub/%23",
        "mqtt://hub/$SYS",
        "",
    ],
)
def test_invalid_url_is_rejected_without_quoting_it(url):
    with pytest.raises(InputError, match="--mqtt") as error:
        parse_broker(url)
    assert "s3cret" not in str(error.value)


@given(st.text("ab1:/@[]%#?+. \0é", max_size=12))
def test_any_url_is_parsed_or_rejected(text):
    with suppress(InputError):
        broker = parse_broker(f"mqtt://{text}")
        assert broker.host
        assert 0 < broker.port < 65536
        assert not {"+", "#", "\0"} & set(broker.topic)


def test_password_leaves_the_environment_and_stays_out_of_the_repr(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "s3cret")
    broker = parse_broker("mqtt://user@hub")
    assert broker.password == b"s3cret"
    assert "s3cret" not in repr(broker)
    assert PASSWORD_VARIABLE not in os.environ


@pytest.mark.parametrize(
    ("url", "password_path", "ca_path", "message"),
    [
        ("mqtt://hub", Path(__file__), None, "needs a user"),
        ("mqtt://user@hub", Path("missing"), None, "cannot read"),
        ("mqtt://user@hub", Path(os.devnull), None, "empty"),
        ("mqtt://hub", None, Path(__file__), "needs an mqtts"),
        ("mqtts://hub", None, Path(__file__), "PEM"),
    ],
)
def test_invalid_credentials_are_rejected(url, password_path, ca_path, message):
    with pytest.raises(InputError, match=message):
        parse_broker(url, password_path, ca_path)
