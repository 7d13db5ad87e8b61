"""Arithmetic on many time intervals of many stations."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Intervals:
    """Three arrays (intervals,): each interval's station key, and its Unix times."""

    stations: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def merge_overlaps(self, since: float, until: float) -> "Intervals":
        """Return disjoint intervals that cover each station's union within [since, until]."""
        order = np.argsort(self.starts, kind="stable")
        # A stable sort of 16-bit integers is a radix sort.
        order = order[np.argsort(self.stations.astype(np.int16)[order], kind="stable")]
        stations = self.stations[order]
        starts, stops = self.starts[order], self.stops[order]
        for times in (starts, stops):
            times.clip(since, until, out=times)
        boundaries = np.flatnonzero(np.diff(stations)) + 1
        for station_starts, station_stops in zip(
            np.split(starts, boundaries), np.split(stops, boundaries), strict=True
        ):
            np.maximum.accumulate(station_stops, out=station_stops)
            np.maximum(station_starts[1:], station_stops[:-1], out=station_starts[1:])
        return Intervals(stations, starts, stops)

    def sum_by_station(self, station_count: int) -> np.ndarray:
        """Return the total seconds of each station key below `station_count`."""
        return np.bincount(self.stations, self.stops - self.starts, station_count)

    def sum_by_bin(self, first_time: float, bin_seconds: float, bin_count: int) -> np.ndarray:
        """Return the seconds that fall in each of `bin_count` bins, which hold every interval."""

        def integrate_steps(times: np.ndarray) -> np.ndarray:
            """Return each bin's integral of the number of `times` that have passed."""
            positions = times - first_time
            positions /= bin_seconds
            indexes = positions.astype(np.intp)
            counts = np.bincount(indexes, minlength=bin_count + 1)
            fraction_sums = np.bincount(indexes, positions, len(counts)) - counts * np.arange(
                len(counts)
            )
            return np.asarray(np.cumsum(counts) - fraction_sums)

        bin_fractions = integrate_steps(self.starts) - integrate_steps(self.stops)
        return np.asarray(bin_fractions[:bin_count].clip(0) * bin_seconds)
