"""One `source_id` for the events that appear to come from one device."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from jamdetect.errors import ProfileError
from jamdetect.events import Description, End, Kind, Update

# The prefix of the table's arrays in a profile.
SOURCES_PREFIX = "sources"
# Capacity of the table. The source that was last received longest ago is discarded first.
MAX_SOURCE_COUNT = 256
# NaN stands for a value that was not measured. Frequencies are absolute if the center is known.
SIGNATURE = np.dtype(
    [
        ("kind", "U16"),
        ("low_hz", float),
        ("high_hz", float),
        ("period_seconds", float),
        ("sweep_rate_hz_per_second", float),
        ("duty_cycle", float),
        ("bearing_deg", float),
        ("alias_deg", float),
        ("bearing_error_deg", float),
        ("jnr_db", float),
    ]
)
# Kinds that the classifier confuses for one device, as its level and the traffic vary.
NOISE_LIKE_KINDS: tuple[Kind, ...] = ("noise", "pulsed", "reactive")
# Kinds that it gives to any waveform whose structure it does not find.
FALLBACK_KINDS: tuple[Kind, ...] = ("modulated", "other")


@dataclass(frozen=True)
class MatchTolerances:
    """The differences that each add 1 to the distance. A match has a distance of at most 1.

    Larger values merge more devices, and smaller ones give one device more ids.
    """

    # A band edge, as a fraction of the bandwidth plus one of the sample rate.
    edge_bandwidth_fraction: float = 0.15
    edge_rate_fraction: float = 0.015
    # Factor on that tolerance if both have a period or a bearing, which identify more reliably.
    corroborated_edge_factor: float = 3.0
    period_log_ratio: float = 0.04
    sweep_rate_log_ratio: float = 0.7
    duty_cycle: float = 0.7
    # In addition to the two bearings' own errors.
    bearing_deg: float = 5.0
    jnr_db: float = 15.0
    # The distance between two NOISE_LIKE_KINDS, or between one of FALLBACK_KINDS and any kind.
    similar_kind_distance: float = 0.6
    # An open event keeps its id up to this distance.
    max_open_distance: float = 3.0


TOLERANCES = MatchTolerances()


class SourceIdentifier:
    """Matches descriptions against a bounded table of the sources of past events.

    A new id is a hash of the first description, so a run that starts from an outdated table
    does not give a used id to another device.
    """

    def __init__(self) -> None:
        # The signature of each id, least recently received first.
        self._signatures: dict[str, np.void] = {}
        # The id and the latest signature of each open event.
        self._open_sources: dict[int, tuple[str, np.void]] = {}

    def identify_source(self, event: Update | End, rate_hz: float) -> Update | End:
        """Return `event` with a `source_id`, unless it is a fault or its band is unknown."""
        source_id, signature = self._open_sources.pop(event.id, (None, None))
        if event.fault is not None:
            return event
        if event.low_hz is not None and event.high_hz is not None:
            signature = _make_signature(event)
            source_id = self._match_signature(signature, source_id, rate_hz) or _make_id(event)
        if source_id is None or signature is None:
            return event
        if isinstance(event, End):
            self._store_signature(source_id, signature)
        else:
            self._open_sources[event.id] = source_id, signature
        return replace(event, source_id=source_id)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the table, with the sources of the open events. An empty one has no arrays."""
        table = [*(dict(self._open_sources.values()) | self._signatures).items()]
        if not table:
            return {}
        ids, signatures = zip(*table[-MAX_SOURCE_COUNT:], strict=True)
        return {"ids": np.array(ids), "signatures": np.array(list(signatures), SIGNATURE)}

    def merge_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Add the sources of a `get_state` result that the table lacks."""
        if not state:
            return
        ids, signatures = (state.get(name, np.empty(0)) for name in ("ids", "signatures"))
        if signatures.dtype != SIGNATURE or ids.ndim != 1 or ids.shape != signatures.shape:
            raise ProfileError("the profile is damaged: sources/signatures has the wrong layout")
        table = dict(zip(map(str, ids), signatures, strict=True)) | self._signatures
        self._signatures = dict([*table.items()][-MAX_SOURCE_COUNT:])

    def _match_signature(
        self, signature: np.void, current_id: str | None, rate_hz: float
    ) -> str | None:
        """Return the id of an event that has `current_id` so far, or None if it needs a new one."""
        ids = list(self._signatures)
        table = np.array(list(self._signatures.values()), SIGNATURE)
        distances = compute_distances(signature, table, rate_hz)
        if current_id in ids and distances[ids.index(current_id)] <= TOLERANCES.max_open_distance:
            return current_id
        if ids and distances.min() <= 1:
            return ids[int(distances.argmin())]
        return None if current_id in ids else current_id

    def _store_signature(self, source_id: str, signature: np.void) -> None:
        previous = self._signatures.pop(source_id, signature)
        self._signatures[source_id] = previous if signature["kind"] == "other" else signature
        if len(self._signatures) > MAX_SOURCE_COUNT:
            del self._signatures[next(iter(self._signatures))]


def compute_distances(signature: np.void, table: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return the distance from `signature` to each row of `table` (sources,).

    It is the sum of the squared differences in units of TOLERANCES, over the values that both have.
    """

    def subtract_field(name: str) -> np.ndarray:
        return np.asarray(table[name] - signature[name])

    def compute_log_ratio(name: str) -> np.ndarray:
        return np.asarray(np.log(table[name] / signature[name]))

    bandwidths_hz = np.maximum(
        table["high_hz"] - table["low_hz"], signature["high_hz"] - signature["low_hz"]
    )
    period_errors = compute_log_ratio("period_seconds") / TOLERANCES.period_log_ratio
    is_corroborated = np.isfinite(period_errors) | np.isfinite(subtract_field("bearing_deg"))
    edge_tolerances_hz = np.where(is_corroborated, TOLERANCES.corroborated_edge_factor, 1) * (
        TOLERANCES.edge_bandwidth_fraction * bandwidths_hz + TOLERANCES.edge_rate_fraction * rate_hz
    )
    # Either of an array's two ambiguous bearings can be reported as the first.
    angles_deg = table["bearing_deg"] - [[signature["bearing_deg"]], [signature["alias_deg"]]]
    bearing_errors_deg = np.hypot(table["bearing_error_deg"], signature["bearing_error_deg"])
    errors = [
        subtract_field("low_hz") / edge_tolerances_hz,
        subtract_field("high_hz") / edge_tolerances_hz,
        period_errors,
        compute_log_ratio("sweep_rate_hz_per_second") / TOLERANCES.sweep_rate_log_ratio,
        subtract_field("duty_cycle") / TOLERANCES.duty_cycle,
        np.fmin(*abs((angles_deg + 180) % 360 - 180))
        / (TOLERANCES.bearing_deg + bearing_errors_deg),
        subtract_field("jnr_db") / TOLERANCES.jnr_db,
    ]
    kind_distances = _compute_kind_distances(str(signature["kind"]), table["kind"])
    return np.asarray(kind_distances + np.nansum(np.square(errors), axis=0))


def _compute_kind_distances(kind: str, kinds: np.ndarray) -> np.ndarray:
    is_similar = np.isin(kinds, NOISE_LIKE_KINDS) & (kind in NOISE_LIKE_KINDS)
    is_similar |= np.isin(kinds, FALLBACK_KINDS) | (kind in FALLBACK_KINDS)
    return np.select([kinds == kind, is_similar], [0, TOLERANCES.similar_kind_distance], np.inf)


def _make_signature(event: Description) -> np.void:
    assert event.low_hz is not None
    assert event.high_hz is not None
    center_hz = event.frequency_hz or 0
    values = (
        # These two are the same waveform, before and after it is called jamming.
        "modulated" if event.kind == "transmitter" else event.kind,
        center_hz + event.low_hz,
        center_hz + event.high_hz,
        event.period_seconds or None,
        event.sweep_rate_hz_per_second or None,
        event.duty_cycle,
        event.bearing_deg,
        next(iter(event.bearing_aliases_deg or ()), None),
        event.bearing_error_deg or 0,
        event.jnr_db,
    )
    row = tuple(np.nan if value is None else value for value in values)
    signature: np.void = np.array([row], SIGNATURE)[0]
    return signature


def _make_id(event: Description) -> str:
    key = f"{event.kind} {event.frequency_hz} {event.low_hz} {event.high_hz} {event.start_sample}"
    return f"{zlib.crc32(key.encode()):08x}"
