"""A monitor's output to web servers, and the actions that come back."""

import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError
from jamdetect.events import BandStatus, Event, Status
from jamdetect.history.records import Position
from jamdetect.monitor import Monitor
from jamdetect.receiver import Receiver
from jamdetect.reporting import clip_files
from jamdetect.reporting.client import Destination
from jamdetect.reporting.close_ups import CloseUpCollector
from jamdetect.reporting.protocol import (
    LEVEL_STEP_DB,
    MIN_LEVEL_DB,
    Band,
    Channel,
    Entry,
    FindClips,
    ReadClip,
    Request,
    Retrain,
    Spectrum,
)
from jamdetect.reporting.reporter import Reporter
from jamdetect.site_model.snapshot import ChannelInUse

# A row is longer if the samples arrive in bursts.
ROW_SECONDS, MAX_ROW_SECONDS = 0.1, 1.0
# The interval between snapshots, and the shorter one after an event.
SNAPSHOT_SECONDS, MIN_SNAPSHOT_SECONDS = 0.2, 0.03
# A row shows the mean power, or the peak less this, so that short bursts stand out from the noise.
PEAK_MARGIN_DB = 8.0


class MonitorReporter(Reporter):
    """The `WebOutput` of a MonitorService. Requests arrive on the clients' threads."""

    def __init__(
        self,
        station: str,
        destinations: Sequence[Destination],
        output_errors: OutputErrorTracker,
        position: Position | None = None,
        clip_directory: Path | None = None,
    ) -> None:
        self._clip_directory = clip_directory
        self._close_ups = CloseUpCollector()
        self._status: Status | None = None
        self._receiver: Receiver | None = None
        self._channels: dict[float | None, Sequence[ChannelInUse]] = {}
        self._visit_times: dict[float | None, float] = {}
        self._spectra: list[Spectrum] = []
        self._row_time = self._snapshot_time = -math.inf
        self._is_retrain_requested = False
        self._frequencies_to_retrain: set[float | None] = set()
        self._accepted_sources: frozenset[str] = frozenset()
        super().__init__(station, destinations, output_errors, position)

    def set_status(self, status: Status) -> None:
        self._status = status

    def apply_actions(self, monitor: Monitor) -> list[Event]:
        """Apply what the operators have asked for, and return the events that this causes."""
        if (accepted_sources := self.get_accepted_sources()) != self._accepted_sources:
            self._accepted_sources = accepted_sources
            monitor.set_accepted_sources(accepted_sources)
        frequency_hz = monitor.receiver.frequency_hz
        if self._is_retrain_requested:
            self._is_retrain_requested = False
            scanned_bands = (band for band in monitor.bands if band.is_scanned)
            self._frequencies_to_retrain = {band.receiver.frequency_hz for band in scanned_bands}
            self._frequencies_to_retrain.add(frequency_hz)
        if frequency_hz not in self._frequencies_to_retrain:
            return []
        self._frequencies_to_retrain.remove(frequency_hz)
        self.forget_band_problems(frequency_hz)
        return monitor.retrain()

    def observe_samples(self, samples: np.ndarray, events: list[Event], monitor: Monitor) -> None:
        """Take the first antenna's samples, and the events that the monitor found in them."""
        if monitor.receiver != self._receiver:
            self._send_close_ups(is_final=True)
            self._close_ups.discard_samples()
            self._receiver = monitor.receiver
        self._close_ups.add_samples(samples)
        for event in events:
            self._close_ups.add_event(event, monitor.receiver.rate_hz, time.monotonic())
        self._send_close_ups()
        if (now := time.monotonic()) >= self._row_time + ROW_SECONDS:
            self._add_row(monitor, min(now - self._row_time, MAX_ROW_SECONDS))
            self._row_time = now
        interval_seconds = MIN_SNAPSHOT_SECONDS if self.has_unsent_change else SNAPSHOT_SECONDS
        if now >= self._snapshot_time + interval_seconds:
            self._snapshot_time = now
            self._send_state(monitor)

    def close(self) -> None:
        self._send_close_ups(is_final=True)
        super().close()

    def handle_request(self, request: Request) -> dict[str, Any]:
        if isinstance(request, Retrain):
            if self.is_jammed and not request.force:
                raise InputError("the band is jammed: give force to learn that signal as normal")
            self._is_retrain_requested = True
            return {}
        if self._clip_directory is None:
            raise InputError("the monitor runs without --record")
        if isinstance(request, FindClips):
            return {"files": clip_files.find_clip_files(self._clip_directory, request)}
        assert isinstance(request, ReadClip)
        return {"data": clip_files.read_clip_chunk(self._clip_directory, request)}

    def _send_close_ups(self, is_final: bool = False) -> None:
        if self._receiver is not None:
            for close_up in self._close_ups.iter_close_ups(
                self.run, self._receiver.rate_hz, is_final
            ):
                self.send_entry(Entry(close_up=close_up))

    def _add_row(self, monitor: Monitor, duration_seconds: float) -> None:
        site, frequency_hz = monitor.get_site_snapshot(), monitor.band.receiver.frequency_hz
        self._channels[frequency_hz], self._visit_times[frequency_hz] = site.channels, time.time()
        if site.mean_db is not None and site.peak_db is not None:
            levels_db = np.nan_to_num(np.maximum(site.mean_db, site.peak_db - PEAK_MARGIN_DB))
            levels = ((levels_db - MIN_LEVEL_DB) / LEVEL_STEP_DB).round().clip(0, 255)
            self._spectra.append(
                Spectrum(
                    frequency_hz=frequency_hz,
                    time=round(time.time(), 3),
                    duration_seconds=round(duration_seconds, 3),
                    levels=levels.astype(np.uint8).tobytes(),
                )
            )

    def _send_state(self, monitor: Monitor) -> None:
        bands = [
            self._describe_band(band.receiver, band.get_status())
            for band in monitor.bands
            if band.is_scanned or band is monitor.band
        ]
        # The bands that the receiver has left for good are forgotten.
        for table in (self._channels, self._visit_times):
            for frequency_hz in table.keys() - {band.frequency_hz for band in bands}:
                del table[frequency_hz]
        spectra, self._spectra = self._spectra, []
        self.send_snapshot(
            state=monitor.state,
            antennas=monitor.receiver.antennas,
            has_clips=self._clip_directory is not None,
            gaps=self._status and self._status.gaps,
            dropped_samples=self._status and self._status.dropped_samples,
            score=self._status and self._status.score,
            bands=sorted(bands, key=lambda band: band.frequency_hz or 0),
            spectra=spectra,
        )

    def _describe_band(self, receiver: Receiver, status: BandStatus) -> Band:
        frequency_hz = receiver.frequency_hz
        events = [
            event
            for event in self.open_events.values()
            if event.get("frequency_hz") == frequency_hz
        ]
        return Band(
            frequency_hz=frequency_hz,
            rate_hz=receiver.rate_hz,
            time=self._visit_times.get(frequency_hz),
            state=status.state,
            floor_dbfs=status.floor_dbfs,
            channels=[
                describe_channel(channel, events)
                for channel in self._channels.get(frequency_hz, ())
            ],
        )


def describe_channel(channel: ChannelInUse, events: Sequence[Mapping[str, Any]]) -> Channel:
    """Return the channel's SINR while all `events` transmit. Their interference powers add."""
    center_hz = (channel.low_hz + channel.high_hz) / 2
    interference_ratio = sum(
        10 ** (affected["sinr_loss_db"] / 10) - 1
        for event in events
        for affected in event.get("affected") or ()
        if affected["low_hz"] <= center_hz <= affected["high_hz"]
    )
    loss_db = round(10 * math.log10(1 + interference_ratio), 1)
    snr_db = None if channel.snr_db is None else float(channel.snr_db)
    return Channel(
        low_hz=channel.low_hz,
        high_hz=channel.high_hz,
        snr_db=snr_db,
        sinr_db=None if snr_db is None else round(snr_db - loss_db, 1),
        sinr_loss_db=loss_db,
    )
