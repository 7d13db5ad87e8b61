from dataclasses import replace

import pytest

from jamdetect.events import AffectedChannel, End, Health, Start, Summary, Update
from jamdetect.text import format_event_line, format_summary_lines

TONE = End(
    3,
    1_500_000,
    1_520_500,
    kind="tone",
    jamming=True,
    jnr_db=9.96,
    low_hz=-1250.0,
    high_hz=31_000.0,
)


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (Start(3, 1_500_000, 1_502_000), "1.5000 s  start   #3 alarm raised after 2 ms"),
        (TONE, "1.5205 s  end     #3 JAMMING, tone, 20.5 ms, JNR +10.0 dB, -1.25 kHz to +31 kHz"),
        (
            Update(1, 0, 2_000_000, kind="transmitter", jamming=False),
            "2.0000 s  update  #1 unfamiliar transmitter, 2 s so far",
        ),
        (
            End(1, 0, 1000, kind="other", jamming=False, fault="gain_step"),
            "0.0010 s  end     #1 receiver fault (gain step), 1 ms",
        ),
        (Health("dead_channel", 0, "rx 2", True), "0.0000 s  health  dead channel is over: rx 2"),
    ],
)
def test_event_is_formatted_as_one_line_with_time(event, line):
    assert format_event_line(event, 1e6).strip() == line


def test_only_unchanged_verdict_suggests_profile():
    summary = Summary("unchanged", "its first 1 s", "map", 3000, 1000, 2000, 0, 0, 0.5)
    assert "--profile" in format_summary_lines(summary, 1e3)[-1]
    assert "--profile" not in format_summary_lines(replace(summary, verdict="clean"), 1e3)[-1]


def test_line_states_the_worst_harm_at_its_absolute_frequency():
    affected = AffectedChannel(-9e4, -5e4, 4.0, 1.0), AffectedChannel(28e4, 32e4, 24.2, 0.9)
    event = replace(TONE, frequency_hz=868e6, severity="denied", affected=affected, reason="why")
    assert format_event_line(event, 1e6).endswith(
        "867.999 MHz to 868.031 MHz; denied: 868.30 MHz lost 24 dB of SINR for 90% of the time, "
        "1 more channel affected; reason: why"
    )
