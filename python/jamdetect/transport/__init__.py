"""ZeroMQ addresses and sockets, the JSON-lines log, and UTC time."""
