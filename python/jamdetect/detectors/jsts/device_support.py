"""The repaired method with a codebook: count the (device, slot) pairs that a frame occupies."""

from collections.abc import Mapping

import numpy as np

from jamdetect.detectors import snapshots
from jamdetect.detectors.jsts.activity import (
    DecodingResult,
    DeviceModel,
    decode_frames,
    estimate_device_powers,
)
from jamdetect.detectors.jsts.error_support import convert_support_to_score
from jamdetect.errors import InputError
from jamdetect.linalg import conjugate_transpose

# Number of devices decoded per chip, strongest first. The others are treated as noise.
DECODED_DEVICES_PER_CHIP = 6
# Number of decoding passes over the training frames to find weaker devices. More only take longer.
REFINEMENT_COUNT = 2
# Residual power of a (device, slot) pair, relative to noise, above which it is in the support.
SUPPORT_THRESHOLD = 1.0
# Approximate number of frames per decoding batch, which then fits in the CPU cache.
BATCH_FRAME_COUNT = 16


class DeviceSupport:
    """Scores frames, shaped (frames, slots, chips), by their support over devices and slots.

    The support has two parts: the pairs in which a known device is decoded as active, and the
    pairs needed to represent the dominant signature of the residual. The residual of a clean frame
    is noise. A jammer has one signature throughout the frame, which is not sparse in the codebook.
    """

    def __init__(self, codes: np.ndarray, slot_count: int) -> None:
        self.codes = codes
        self.slot_count = slot_count
        self._has_real_codes = not codes.imag.any()

    def fit(self, frames: np.ndarray) -> np.ndarray:
        """Fit the device model to the first half of `frames`; return the second half's scores."""
        if len(frames) < 2:
            raise InputError(
                f"training needs at least 2 frames, got {len(frames)}: train for longer"
            )
        fit_frames, held_out_frames = np.array_split(frames, 2)
        covariance = snapshots.estimate_covariance(fit_frames)
        self.scale = snapshots.compute_mean_power(covariance) ** -0.5
        mean_powers = estimate_device_powers(self.codes, covariance * self.scale**2)
        self._select_devices(mean_powers, activity_probability=0.1, persistence_probability=0.5)
        for _ in range(REFINEMENT_COUNT):
            residual_covariance = self._refine_devices(fit_frames)
        self.whitener = snapshots.compute_whitener(
            residual_covariance.real if self._has_real_codes else residual_covariance
        )
        return self.score_frames(held_out_frames, np.inf)

    def count_support(self, frames: np.ndarray) -> np.ndarray:
        """Return the support size τ of each frame."""
        return np.concatenate(list(map(self._count_batch_support, _split_into_batches(frames))))

    def score_frames(self, frames: np.ndarray, threshold: float) -> np.ndarray:
        pair_count = frames.shape[1] * (self.codes.shape[1] + len(self.device_indices))
        return convert_support_to_score(self.count_support(frames), pair_count)

    def get_state(self) -> dict[str, np.ndarray]:
        devices = self.devices
        scalars = [self.scale, devices.activity_probability, devices.persistence_probability]
        return {
            "known": self.device_indices,
            "known_codes": devices.codes,
            "powers": devices.powers,
            "levels": np.array(scalars),
            "whitener": self.whitener,
        }

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.device_indices, self.whitener = state["known"], state["whitener"]
        codes = self.codes.take(self.device_indices, axis=1, mode="clip")
        if not np.array_equal(codes, state["known_codes"]):
            raise InputError("the codebook has changed since the profile was learned: learn again")
        self.scale, *probabilities = state["levels"].tolist()
        self.devices = DeviceModel(codes, state["powers"], *probabilities)

    def _select_devices(
        self, mean_powers: np.ndarray, activity_probability: float, persistence_probability: float
    ) -> None:
        """Model the devices with the largest `mean_powers`, shaped (devices,)."""
        self.device_indices = np.argsort(-mean_powers)[: DECODED_DEVICES_PER_CHIP * len(self.codes)]
        self.devices = DeviceModel(
            self.codes[:, self.device_indices],
            (mean_powers[self.device_indices] / activity_probability).astype(np.float32),
            activity_probability,
            persistence_probability,
        )

    def _refine_devices(self, frames: np.ndarray) -> np.ndarray:
        """Decode `frames` and reselect the devices; return the residual covariance.

        Weak devices are estimated far better from the residual than next to the strong ones.
        """
        symbol_powers, activities, residuals = [], [], []
        for batch in _split_into_batches(frames):
            decoded = self._decode_batch(batch)
            symbol_powers.append(snapshots.compute_power(decoded.symbols).mean(axis=1))
            # The strongest devices decode reliably, so they give the activity statistics of all.
            activities.append(decoded.activity[..., : len(self.codes) // 2].copy())
            residuals.append(decoded.residual)
        residual_covariance = snapshots.estimate_covariance(np.concatenate(residuals))
        mean_powers = estimate_device_powers(self.codes, residual_covariance)
        mean_powers[self.device_indices] += np.concatenate(symbol_powers).mean(axis=0)
        activity = np.concatenate(activities)
        activity_probability = persistence_probability = float(np.clip(activity.mean(), 1e-3, 0.5))
        if self.slot_count > 1:
            joint_probability = np.mean(activity[:, 1:] * activity[:, :-1])
            persistence_probability = float(
                np.clip(joint_probability / activity_probability, activity_probability, 0.95)
            )
        self._select_devices(mean_powers, activity_probability, persistence_probability)
        return residual_covariance

    def _decode_batch(self, frames: np.ndarray) -> DecodingResult:
        """Decode each antenna independently. The result has one row per frame and antenna."""
        antenna_frames = frames.reshape(-1, self.slot_count, len(self.codes))
        scaled = np.nan_to_num(antenna_frames * np.float32(self.scale))
        # The limit is far above any training amplitude, and below single-precision overflow.
        clipped = scaled.view(np.float32).clip(-1e9, 1e9).view(np.complex64)
        return decode_frames(clipped, self.devices)

    def _count_batch_support(self, frames: np.ndarray) -> np.ndarray:
        activity, _, residual = self._decode_batch(frames)
        frame_count, snapshot_count, _ = frames.shape
        is_active = activity.reshape(frame_count, snapshot_count * len(self.device_indices)) > 0.5
        residual = (residual.reshape(frames.shape) @ self.whitener).astype(np.complex128)
        signature = _estimate_dominant_signature(residual, self._has_real_codes)
        slot_powers = snapshots.compute_power(residual @ conjugate_transpose(signature))
        code_correlations = snapshots.compute_power(signature @ self.codes.conj())
        is_in_support = slot_powers * code_correlations > SUPPORT_THRESHOLD
        return np.sum(is_active, axis=1) + np.count_nonzero(is_in_support, axis=(1, 2))


def _estimate_dominant_signature(frames: np.ndarray, is_real: bool) -> np.ndarray:
    """Return each frame's unit-norm signature of maximum energy, shaped (frames, 1, chips).

    `is_real` constrains it to be real, as a jammer's combination of real codes is.
    """
    rows = np.concatenate([frames.real, frames.imag], axis=1) if is_real else frames
    row_weights = np.linalg.eigh(rows @ conjugate_transpose(rows))[1][..., -1:]
    signature = conjugate_transpose(row_weights) @ rows
    norm = np.linalg.norm(signature, axis=-1, keepdims=True)
    return (signature / np.maximum(norm, 1e-30)).astype(np.complex64)


def _split_into_batches(frames: np.ndarray) -> list[np.ndarray]:
    return np.array_split(frames, max(1, len(frames) // BATCH_FRAME_COUNT))
