"""`file:PATH`: a recording, as fast as it can be read."""

from gnuradio.jamdetect.recording_source import recording_source
from gnuradio.jamdetect.sources.base import Source
from jamdetect.live.source_config import SourceConfig
from jamdetect.recordings import open_recording


def open_source(config: SourceConfig) -> Source:
    recording = open_recording(
        config.address,
        config.format,
        config.rate_hz,
        config.channels,
        config.frequency_hz,
        config.intermediate_frequency_hz,
    )
    return Source(config, recording_source(recording), recording.receiver, recording)
