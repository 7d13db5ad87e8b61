"""From scores to alarms, events and the verdict."""
