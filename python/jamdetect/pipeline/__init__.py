"""The order in which the stages run."""
