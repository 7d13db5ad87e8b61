"""The link between a station and a web server: events and snapshots out, actions in."""
