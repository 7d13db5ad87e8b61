"""The web page and its API, for one station or many. It needs the optional extra `web`."""
