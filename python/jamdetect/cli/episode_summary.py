"""The summary that `simulate` and `inject` print for a written recording."""

from typing import TYPE_CHECKING

from jamdetect.console import print_line
from jamdetect.text import describe_receiver
from jamdetect.units import format_count, format_seconds

if TYPE_CHECKING:
    from pathlib import Path

    from jamdetect.ground_truth import Episode
    from jamdetect.receiver import Receiver

MAX_LISTED_EPISODES = 12


def print_episode_summary(
    path: "Path", receiver: "Receiver", sample_count: int, episodes: "list[Episode]"
) -> None:
    """Print the recording's path and parameters, and up to MAX_LISTED_EPISODES episodes."""
    rate_hz = receiver.rate_hz
    print_line(
        f"Wrote {path}: {format_seconds(sample_count / rate_hz)}, {describe_receiver(receiver)}, "
        f"{format_count(len(episodes), 'episode')}"
    )
    for episode in episodes[:MAX_LISTED_EPISODES]:
        columns = [
            episode.name,
            format_seconds((episode.stop_sample - episode.start_sample) / rate_hz),
        ]
        if episode.jnr_db is not None:
            columns.append(f"JNR {episode.jnr_db:+g} dB")
        if episode.bearing_deg is not None and receiver.antennas > 1:
            columns.append(f"bearing {episode.bearing_deg:.0f} degrees")
        print_line(f"{episode.start_sample / rate_hz:10.4f} s  {', '.join(columns)}")
    if len(episodes) > MAX_LISTED_EPISODES:
        print_line(f"{'':12}  and {len(episodes) - MAX_LISTED_EPISODES:,} more")
