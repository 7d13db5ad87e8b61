"""A scrolling spectrogram and score trace of a stream's last seconds, in constant memory."""

import numpy as np

from jamdetect.report.spectrogram import MAX_SPECTRA_PER_COLUMN, compute_periodograms, to_decibels

COLUMN_COUNT = 500
BIN_COUNT = 256


class Waterfall:
    """Column k covers `column_samples` samples from sample k * `column_samples`."""

    def __init__(self, rate_hz: float, seconds: float) -> None:
        self.rate_hz = rate_hz
        self.column_samples = max(BIN_COUNT, round(rate_hz * seconds / COLUMN_COUNT))
        self.sample_count = 0
        self._power = np.full((COLUMN_COUNT, BIN_COUNT), np.nan, np.float32)
        self._scores: dict[int, float] = {}
        self._column_buffer = np.zeros(
            min(self.column_samples // BIN_COUNT, MAX_SPECTRA_PER_COLUMN) * BIN_COUNT, np.complex64
        )

    @property
    def first_column_index(self) -> int:
        """Index of the oldest displayed column."""
        return max(0, self.sample_count // self.column_samples - COLUMN_COUNT)

    def add_samples(self, samples: np.ndarray) -> None:
        """Append the next samples of one antenna. Only the start of a long column is used."""
        while len(samples):
            column_index, offset = divmod(self.sample_count, self.column_samples)
            chunk, samples = np.split(samples, [self.column_samples - offset])
            destination = self._column_buffer[offset : offset + len(chunk)]
            destination[:] = chunk[: len(destination)]
            self.sample_count += len(chunk)
            if offset + len(chunk) == self.column_samples:
                powers = compute_periodograms(self._column_buffer.reshape(-1, BIN_COUNT))
                self._power[column_index % COLUMN_COUNT] = powers.mean(axis=0)
                self._scores.pop(column_index - COLUMN_COUNT, None)

    def add_scores(self, first_sample: int, frame_length: int, scores: np.ndarray) -> None:
        """Add the scores of consecutive frames. A column keeps the maximum of its frames."""
        starts = first_sample + frame_length * np.arange(len(scores))
        scored_mask = ~np.isnan(scores) & (starts >= self.first_column_index * self.column_samples)
        for start, score in zip(
            starts[scored_mask].tolist(), scores[scored_mask].tolist(), strict=True
        ):
            last_column = (start + frame_length - 1) // self.column_samples
            for column_index in range(start // self.column_samples, last_column + 1):
                self._scores[column_index] = max(score, self._scores.get(column_index, score))

    def get_power_db(self) -> np.ndarray:
        """Return dBFS shaped (columns, bins), oldest column and lowest frequency first.

        Columns that are not complete yet are NaN.
        """
        return to_decibels(np.roll(self._power, -self.first_column_index, axis=0))

    def get_scores(self) -> np.ndarray:
        """Return each column's score, oldest first; NaN where no frame was scored."""
        first_column = self.first_column_index
        return np.array([self._scores.get(first_column + k, np.nan) for k in range(COLUMN_COUNT)])
