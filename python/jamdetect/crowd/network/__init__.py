"""Authenticated transport of reports from sensors to fusers."""
