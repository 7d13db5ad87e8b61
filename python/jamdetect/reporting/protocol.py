"""The messages between a station and a server, each one frame of JSON.

A station repeats a `Batch` until it gets the `Acknowledgement`, and the history ignores what it
already has. A `Snapshot` is sent once, since the next one replaces it.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from jamdetect.events import State
from jamdetect.history.records import CloseUp, Count, Name, Number, Position

# A station is silent after this time without a snapshot.
DEFAULT_TIMEOUT_SECONDS = 4.0
MAX_BAND_COUNT = 256
MAX_SPECTRUM_BINS = 1024
MAX_SENSOR_COUNT = 2000
MAX_CLIP_CHUNK_BYTES = 1 << 20
# A spectrum's byte is its level over MIN_LEVEL_DB, in steps of LEVEL_STEP_DB.
MIN_LEVEL_DB, LEVEL_STEP_DB = -20.0, 0.5

StationName = Annotated[str, Meta(min_length=1, max_length=256)]
UnixTime = Annotated[float, Meta(ge=0, le=1e11)]
JsonObjects = Annotated[list[dict[str, Any]], Meta(max_length=1024)]


class _Part(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A part of a message. A field that is not known is left out."""


class Channel(_Part, kw_only=True):
    """A channel in use. Its edges are offsets, and `sinr_db` allows for the open events."""

    low_hz: Number
    high_hz: Number
    snr_db: Number | None = None
    sinr_db: Number | None = None
    sinr_loss_db: Number = 0.0


class Band(_Part, kw_only=True):
    """The state of one tuning, as of the Unix `time` at which it was last received."""

    frequency_hz: Number | None = None
    rate_hz: Annotated[float, Meta(gt=0, le=1e12)]
    time: UnixTime | None = None
    state: State
    floor_dbfs: Number | None = None
    channels: Annotated[list[Channel], Meta(max_length=256)] = []


class Spectrum(_Part, kw_only=True):
    """A row of the waterfall that ends at the Unix `time`. Levels count from the noise floor."""

    frequency_hz: Number | None = None
    time: UnixTime
    duration_seconds: Number
    levels: Annotated[bytes, Meta(min_length=1, max_length=MAX_SPECTRUM_BINS)]


class Sensor(_Part, kw_only=True):
    """A sensor of a fuser's crowd."""

    name: Name
    state: Literal["trusted", "distrusted", "missing"]
    position: Position | None = None


class _Message(msgspec.Struct, kw_only=True, omit_defaults=True, tag=True):
    """A message, whose JSON names its class as `type`."""


class Snapshot(_Message, kw_only=True):
    """The live state of a monitor or a fuser at the Unix `time`.

    Attributes:
        open_events: The `update` that each open event would get now, or its `start`.
        problems: The `health` events of the problems that last.
        jamming_events: The count of the run so far.
        verdict: A fuser's latest.
    """

    station: StationName
    run: Name
    time: UnixTime
    state: State
    role: Literal["monitor", "fuser"] = "monitor"
    stopped: bool = False
    timeout_seconds: Number = DEFAULT_TIMEOUT_SECONDS
    position: Position | None = None
    antennas: Count | None = None
    has_clips: bool = False
    score: Number | None = None
    gaps: Count | None = None
    dropped_samples: Count | None = None
    jamming_events: Count = 0
    bands: Annotated[list[Band], Meta(max_length=MAX_BAND_COUNT)] = []
    spectra: Annotated[list[Spectrum], Meta(max_length=1024)] = []
    open_events: JsonObjects = []
    problems: JsonObjects = []
    verdict: dict[str, Any] | None = None
    sensors: Annotated[list[Sensor], Meta(max_length=MAX_SENSOR_COUNT)] = []


class Entry(_Part, kw_only=True):
    """One item of a station's outbox."""

    event: dict[str, Any] | None = None
    close_up: CloseUp | None = None


class Batch(_Message, kw_only=True):
    """The oldest entries of an outbox, up to `sequence`. Each is validated on its own."""

    station: StationName
    sequence: Count
    entries: list[msgspec.Raw]


class ClipFile(_Part, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[\w-]{1,80}\.sigmf-(data|meta)\Z")]
    size_bytes: Annotated[int, Meta(ge=0, lt=1 << 33)]


class Reply(_Message, kw_only=True):
    """The answer to a request."""

    station: StationName
    request_id: Count
    error: str | None = None
    files: Annotated[list[ClipFile], Meta(max_length=64)] = []
    data: bytes = b""


class Acknowledgement(_Message, kw_only=True):
    """The entries up to `sequence` are on the server's disk."""

    sequence: Count


class AcceptedSources(_Message, kw_only=True):
    source_ids: list[Name]


class Request(_Message, kw_only=True):
    request_id: Count = 0


class Retrain(Request, kw_only=True):
    """Without `force`, a station that is jammed refuses."""

    force: bool = False


class FindClips(Request, kw_only=True):
    """Asks for the files of the clips of event `id`, which has these Unix times."""

    id: Count
    start_time: Number
    stop_time: Number


class ReadClip(Request, kw_only=True):
    name: Name
    offset: Annotated[int, Meta(ge=0, le=2**53)]


StationMessage = Snapshot | Batch | Reply
ServerMessage = Acknowledgement | AcceptedSources | Retrain | FindClips | ReadClip
# What decoding raises for a frame that is not a message.
DECODE_ERRORS = (msgspec.DecodeError, RecursionError, UnicodeError)
