"""A monitor's persistent state."""

from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from jamdetect.errors import FileBusyError, InputError
from jamdetect.events import Description, End, Event, Start, Status
from jamdetect.files import atomic_write, check_writable, lock_file, lock_for_update
from jamdetect.live.clock import EventMetadata
from jamdetect.profile import Profile, load_profile, save_profile

VERSION = 1


class _OpenEvent(msgspec.Struct, rename={"metadata": "stamp"}):
    """The `end` that an event would get if the monitor were killed now."""

    end: End
    metadata: EventMetadata


class _Journal(msgspec.Struct, rename={"open_events": "lasting"}):
    version: int
    open_events: dict[int, _OpenEvent] = {}


def get_journal_path(state_path: Path) -> Path:
    return state_path.with_name(f"{state_path.name}.json")


class StateFile:
    """A profile at `path`, and a journal of the open events in `path`.json.

    One monitor owns it until `close`. Other processes, such as `learn --update`, may replace the
    profile. Each replacement is a new *revision*, and a model is saved only over the revision that
    it was derived from, so no update is lost.

    Attributes:
        profile: The profile that the previous run saved, if any.
        interrupted_events: An `end` and its metadata for each event that that run left open.
        updates: The revisions that `check_for_update` has loaded, for the monitor to apply.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._journal_path = path, get_journal_path(path)
        check_writable(path)
        with ExitStack() as stack:
            busy_message = f"another monitor is using {path}: give each its own --state"
            stack.enter_context(lock_file(path, "monitor", busy_message))
            self._revision, self._file_status = 0, self._get_file_status()
            self.profile = load_profile(path) if path.exists() else None
            self._journal = self._read_journal()
            self._lock = stack.pop_all()
        self.updates: deque[tuple[int, Profile]] = deque(maxlen=1)
        self.interrupted_events = [
            (event.end, {**event.metadata, "interrupted": True})
            for event in self._journal.open_events.values()
        ]

    def close(self) -> None:
        self._lock.close()

    def check_for_update(self) -> None:
        """Load the profile into `updates` if another process has replaced it."""
        status = self._get_file_status()
        if status is not None and status != self._file_status:
            self._revision, self._file_status = self._revision + 1, status
            self.updates.append((self._revision, load_profile(self.path)))

    def save_profile(self, profile: Profile, revision: int) -> bool:
        """Save a model derived from `revision`, unless it is outdated. Return whether it did."""
        # A process that holds the lock is about to make `revision` outdated.
        with suppress(FileBusyError), lock_for_update(self.path, timeout_seconds=0):
            self.check_for_update()
            if revision == self._revision or not self.path.exists():
                save_profile(profile, self.path)
                self._revision, self._file_status = revision, self._get_file_status()
                return True
        return False

    def track_event(self, event: Event, metadata: EventMetadata) -> bool:
        """Update the open events from `event`. Return whether the journal was written."""
        open_events = self._journal.open_events
        if isinstance(event, End):
            open_events.pop(event.id, None)
        elif isinstance(event, Description):
            open_events[event.id] = _OpenEvent(End(**vars(event)), metadata)
        elif isinstance(event, Start):
            end = End(event.id, event.sample, event.alarm_sample, kind="other", jamming=True)
            end = replace(end, frequency_hz=event.frequency_hz)
            start_fields = {"start_time": metadata["time"]} if "time" in metadata else {}
            open_events[event.id] = _OpenEvent(end, metadata | start_fields)
        elif isinstance(event, Status) and open_events:
            for key, open_event in open_events.items():
                end = replace(open_event.end, sample=event.sample)
                open_events[key] = _OpenEvent(
                    end, {**open_event.metadata, "time": metadata["time"]}
                )
        else:
            return False
        with atomic_write(self._journal_path) as temporary_path:
            temporary_path.write_bytes(msgspec.json.encode(self._journal))
        return True

    def _get_file_status(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read_journal(self) -> _Journal:
        if not self._journal_path.exists():
            return _Journal(VERSION)
        try:
            journal = msgspec.json.decode(self._journal_path.read_bytes(), type=_Journal)
        except msgspec.MsgspecError as error:
            raise InputError(
                f"{self._journal_path} is not a monitor's state ({error}): move it away"
            ) from error
        if journal.version != VERSION:
            raise InputError(
                f"{self._journal_path} has version {journal.version}: expected {VERSION}"
            )
        return journal
