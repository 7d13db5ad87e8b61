"""Building a reference model from clean frames."""
