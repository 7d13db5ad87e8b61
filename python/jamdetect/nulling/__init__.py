"""Blind spatial cancellation of a jammer across an array's channels."""

from jamdetect.nulling.canceller import Canceller, FilteredSpan, compute_max_hold_seconds

__all__ = ["Canceller", "FilteredSpan", "compute_max_hold_seconds"]
