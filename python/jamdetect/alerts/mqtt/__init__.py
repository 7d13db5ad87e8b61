"""MQTT: the broker's address, the connection, the retained state and Home Assistant discovery."""
