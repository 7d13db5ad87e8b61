"""The locator: a jammer's position from bearings and received powers. See docs/locator.md."""
