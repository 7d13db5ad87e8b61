from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from jamdetect.characterization.source_identifier import MAX_SOURCE_COUNT, SourceIdentifier
from jamdetect.errors import ProfileError
from jamdetect.events import End, Update
from support.jammer_visits import simulate_visits

RATE_HZ = 1e6
CHIRP = End(
    1,
    0,
    1000,
    kind="chirp",
    jamming=True,
    jnr_db=15,
    low_hz=-2e5,
    high_hz=2e5,
    period_seconds=1e-3,
    bearing_deg=359,
    frequency_hz=868e6,
)
LATER_CHIRP = replace(CHIRP, id=2, start_sample=5000, sample=6000)


def get_source_ids(*events, identifier=None):
    identifier = identifier or SourceIdentifier()
    return [identifier.identify_source(event, RATE_HZ).source_id for event in events]


@pytest.mark.parametrize(
    ("changes", "is_same_source"),
    [
        ({"jnr_db": 21, "period_seconds": 1.01e-3, "bearing_deg": 1}, True),
        ({"frequency_hz": 868.3e6, "low_hz": -5e5, "high_hz": -1e5}, True),
        ({"bearing_deg": 181, "bearing_aliases_deg": (359,)}, True),
        ({"frequency_hz": 433e6}, False),
        ({"period_seconds": 1.1e-3}, False),
        ({"bearing_deg": 30}, False),
        ({"kind": "noise"}, False),
    ],
)
def test_id_is_equal_only_for_a_matching_description(changes, is_same_source):
    first_id, second_id = get_source_ids(CHIRP, replace(LATER_CHIRP, **changes))
    assert (first_id == second_id) == is_same_source


def test_open_event_keeps_its_id_while_its_estimates_vary():
    updates = [Update(**{**vars(LATER_CHIRP), "bearing_deg": deg}) for deg in (0, 5, 0)]
    neighbor = replace(CHIRP, id=3, start_sample=2000, bearing_deg=6)
    first_id, neighbor_id, *update_ids = get_source_ids(CHIRP, neighbor, *updates)
    assert update_ids == [first_id] * 3
    assert neighbor_id != first_id


def test_fault_has_no_source():
    assert get_source_ids(replace(CHIRP, fault="gain_step")) == [None]


def test_state_is_bounded_and_keeps_the_latest_sources():
    tunings = [replace(CHIRP, frequency_hz=1e7 * k) for k in range(MAX_SOURCE_COUNT + 5)]
    ids = get_source_ids(*tunings, identifier=(identifier := SourceIdentifier()))
    (restored := SourceIdentifier()).merge_state(identifier.get_state())
    assert restored.get_state()["ids"].tolist() == ids[5:]
    assert get_source_ids(replace(tunings[-1], start_sample=7), identifier=restored) == ids[-1:]


def test_damaged_state_is_rejected():
    with pytest.raises(ProfileError, match="sources/signatures"):
        SourceIdentifier().merge_state({"ids": np.array(["a"]), "signatures": np.zeros(1)})


def test_visits_of_ten_jammers_to_an_array_are_paired_with_80_percent_precision_and_recall():
    pairs = [
        (first_index == second_index, first[-1].source_id == second[-1].source_id)
        for seed in (2, 4)
        for (first_index, _, first), (second_index, _, second) in combinations(
            simulate_visits(seed, antennas=4), 2
        )
    ]
    is_same_device, is_same_id = np.transpose(pairs)
    assert is_same_device[is_same_id].mean() >= 0.8
    assert is_same_id[is_same_device].mean() >= 0.8
