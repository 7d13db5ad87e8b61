"""The public IQ recordings below JAMDETECT_TEST_DATA that hold no interference."""

from jamdetect.recordings import open_recording

# For each source directory: its file pattern, and the format and sample rate that files omit.
SOURCES = {
    "dump1090": ("*.bin", "cu8", 2e6),
    "dumpvdl2": ("*.wav", None, 1.05e6),  # The header states 44.1 kS/s.
    "openofdm": ("*.dat", "ci16", 20e6),
    "rtl_433_tests": ("*.data", "cu8", 250e3),
    "sdrminusminus": ("*.sigmf-meta", None, None),
    "urh": ("*.complex*", None, 1e6),
}


def list_public_recordings(data_directory):
    return [
        path
        for name, (pattern, *_) in SOURCES.items()
        for path in sorted((data_directory / "recordings" / name).rglob(pattern))
    ]


def open_public_recording(path):
    _, format, rate_hz = next(SOURCES[part] for part in reversed(path.parts) if part in SOURCES)
    return open_recording(path, format, rate_hz)
