"""ZeroMQ addresses."""

import ipaddress

from jamdetect.errors import InputError

MAX_PORT = 65535


def normalize_address(address: str) -> str:
    """Return a full ZeroMQ address: a port alone means loopback, and `host:port` means TCP."""
    if address.isdecimal():
        address = f"127.0.0.1:{address}"
    if "://" not in address:
        address = f"tcp://{address}"
    port = address.rpartition(":")[2]
    # ZeroMQ would reduce a larger port modulo 65,536.
    if address.startswith("tcp://") and port.isdecimal() and int(port) > MAX_PORT:
        raise InputError(f"{address}: expected a port up to {MAX_PORT}")
    return address.replace("tcp://localhost:", "tcp://127.0.0.1:")


def is_loopback(address: str) -> bool:
    """Return whether a normalized `address` is IPC, or TCP on a literal loopback address."""
    scheme, _, location = address.partition("://")
    if scheme == "ipc":
        return True
    try:
        return ipaddress.ip_address(location.rpartition(":")[0].strip("[]")).is_loopback
    except ValueError:
        return False
