"""Power surveys for the tests, in the row layouts of rtl_power, hackrf_sweep and soapy_power."""

from datetime import datetime, timedelta

import numpy as np

LOW_HZ, STEP_HZ, HOP_BINS = 860_000_000, 31_250, 64
FLOOR_DB = -38.0
START_TIME = datetime(2026, 1, 31, 23, 59)


def make_powers_db(sweep_count, bin_count, signals=(), average_count=200, seed=0):
    """Return (sweeps, bins) noise with `signals`, each (sweep index, bin index, SNR in dB)."""
    powers = np.ones((sweep_count, bin_count))
    for sweeps, bins, snr_db in signals:
        powers[sweeps, bins] += 10 ** (snr_db / 10)
    noise = np.random.default_rng(seed).gamma(average_count, 1 / average_count, powers.shape)
    return FLOOR_DB + 10 * np.log10(powers * noise)


def format_rows(powers_db, interval_seconds=1, program="rtl_power", step_hz=STEP_HZ):
    """Return the lines of a survey from LOW_HZ up, with HOP_BINS bins in each."""
    hop_indices = list(range(powers_db.shape[1] // HOP_BINS))
    if program == "hackrf_sweep":
        # Each tuning gives two rows that are not adjacent.
        hop_indices.sort(key=lambda index: (index // 4, index % 2))
    lines = []
    for sweep_index, sweep in enumerate(powers_db):
        for order, hop_index in enumerate(hop_indices):
            fraction = 0 if program == "rtl_power" else order / len(hop_indices)
            time = START_TIME + timedelta(seconds=(sweep_index + fraction) * interval_seconds)
            low_hz = LOW_HZ + hop_index * HOP_BINS * step_hz
            edges = [low_hz, low_hz + HOP_BINS * step_hz]
            values = [f"{db:.2f}" for db in sweep[hop_index * HOP_BINS :][:HOP_BINS].tolist()]
            cells = [
                f"{time:%Y-%m-%d, %H:%M:%S}" + f".{time:%f}" * (program == "hackrf_sweep"),
                *(map(float, edges) if program == "soapy_power" else edges),
                f"{step_hz:.2f}",
                4096,
                *values,
                *values[-1:] * (program == "rtl_power"),
            ]
            lines.append(", ".join(map(str, cells)) + "\n")
    return lines


def write_survey(path, powers_db, **options):
    path.write_text("".join(format_rows(powers_db, **options)))
    return path
