from dataclasses import replace

import pytest

from jamdetect.decision.verdict import RunStatistics, compute_verdict

CLEAN = RunStatistics(
    references=("the profile",),
    sample_count=100,
    expected_sample_count=100,
    scored_sample_count=100,
)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "clean"),
        ({"is_reference_trusted": False}, "unchanged"),
        ({"unfamiliar_event_count": 1}, "unfamiliar"),
        ({"scored_sample_count": 91}, "clean"),
        ({"scored_sample_count": 89}, "unknown"),
        ({"has_persistent_fault": True}, "unknown"),
        ({"has_source_failed": True}, "unknown"),
        ({"scored_sample_count": 10, "jamming_event_count": 1}, "jammed"),
    ],
    ids=str,
)
def test_verdict_is_limited_by_the_worst_segment(changes, expected):
    statistics = replace(CLEAN, **changes)
    assert compute_verdict(statistics) == expected
    if "scored_sample_count" not in changes:
        assert (
            compute_verdict(statistics + CLEAN) == compute_verdict(CLEAN + statistics) == expected
        )
