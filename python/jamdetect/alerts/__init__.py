"""Outputs to the operator's own systems, shared by monitors and fusers: a command, ZeroMQ, MQTT."""
