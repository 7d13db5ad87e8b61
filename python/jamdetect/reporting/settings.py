"""Defaults that the commands' options show. This module imports no library."""

DEFAULT_ADDRESS = "tcp://127.0.0.1:5600"
SERVER_NAME = "server"
