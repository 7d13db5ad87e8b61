import pytest

from jamdetect.errors import InputError
from jamdetect.transport.addresses import is_loopback, normalize_address


@pytest.mark.parametrize("address", ["5556", "localhost:5556"])
def test_port_alone_or_localhost_is_loopback(address):
    assert normalize_address(address) == "tcp://127.0.0.1:5556"


def test_port_above_65535_is_rejected():
    with pytest.raises(InputError, match="65535"):
        normalize_address("70000")


@pytest.mark.parametrize(
    ("address", "expected"),
    [("ipc://socket", True), ("tcp://[::1]:1", True), ("tcp://*:1", False), ("tcp://lo:1", False)],
)
def test_only_ipc_and_literal_loopback_addresses_are_loopback(address, expected):
    assert is_loopback(address) == expected
