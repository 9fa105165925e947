"""Looking for the mains in windows of a few cycles, each a third of its width after the last."""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wattwho.mains.measure import HIGHEST_HZ, LEAST_PURITY, LOWEST_HZ, LOWEST_VOLTS, Sinusoid, fit_sinusoid
from wattwho.mains.sync import LEAST_WILD_PURITY, WILD_AMPS
from wattwho.records import Floats

WINDOW_S, _CYCLES = 0.06, 3
_LEAST_VOLTS = 0.8 * LOWEST_VOLTS
"""In each third of a window."""
_LARGEST_SAMPLE = 1e6
_SCREENED_HZ = np.arange(LOWEST_HZ - 2, HIGHEST_HZ + 3)
"""A tone between two of these loses 0.3% of its purity."""
_SURELY = 0.98
"""The screen passes a window that comes this near to a limit, so that its own rounding decides nothing."""


def missing_samples(volts: Floats, amps: Floats) -> NDArray[np.intp]:
    """The indices of those that are not numbers, or are corrupt."""
    sizes = np.abs(amps)
    is_usable = (np.abs(volts) < _LARGEST_SAMPLE) & (sizes < _LARGEST_SAMPLE)
    if is_usable.all() and sizes.max() > WILD_AMPS:
        is_usable = sizes < _wild_amps(sizes)
    return np.flatnonzero(~is_usable)


def _wild_amps(sizes: Floats) -> Floats:
    return np.asarray(WILD_AMPS + 10 * sizes.mean(axis=-1))


def find_mains(volts: Floats, rate: float) -> Sinusoid | None:
    third = len(volts) // 3
    spreads = volts[: 3 * third].reshape(3, third).std(axis=1)
    if spreads.min() < max(_LEAST_VOLTS, 0.75 * spreads.max()):
        return None
    tone = fit_sinusoid(volts, rate, near_hz=55.0)
    return tone if tone.is_mains else None


def count_unusable(volts: Floats, amps: Floats, width: int, rate: float) -> int:
    """How many windows, end to end from the first sample, are empty, or else how many have a corrupt current.

    Such a current is one on which the loop cannot lock: as large as a wild sample in each cycle, and not at the mains'
    frequency.
    """
    if len(volts) and np.isnan(volts[0]):
        return _leading(np.isnan(volts)) // width
    if not math.hypot(*amps[:width].tolist()) > WILD_AMPS or not (count := _usable(volts, amps) // width):
        return 0
    windows = amps[: count * width].reshape(count, width).astype(np.float64)
    squares, fitted = _fitted_squares(windows, rate)
    is_corrupt = (squares >= _CYCLES * WILD_AMPS**2) & (fitted.max(axis=0) < LEAST_WILD_PURITY * squares)
    return _leading(is_corrupt & _have_no_wild_sample(np.abs(windows)))


def count_without_mains(volts: Floats, amps: Floats, width: int, rate: float) -> int:
    """How many windows from the first surely have no mains and no missing sample.

    It takes a hundredth of the time of `find_mains`, which is left to judge any window that is in doubt.
    """
    if (usable := _usable(volts, amps)) < width:
        return 0
    squares, fitted = _fitted_squares(sliding_window_view(volts[:usable], width)[:: width // 3], rate)
    within, beyond = fitted[1:-1].max(axis=0), np.maximum(fitted[0], fitted[-1])
    is_weak = squares < _SURELY * width * _LEAST_VOLTS**2
    has_none = is_weak | (within < _SURELY * LEAST_PURITY * squares) | (within < beyond)
    if (sizes := np.abs(amps[:usable])).max() > WILD_AMPS:
        has_none &= _have_no_wild_sample(sliding_window_view(sizes, width)[:: width // 3])
    return _leading(has_none)


def _usable(volts: Floats, amps: Floats) -> int:
    """How many samples come before the first that is no number, or is huge."""
    return _leading(np.maximum(np.abs(volts), np.abs(amps)) < _LARGEST_SAMPLE)


def _have_no_wild_sample(sizes: Floats) -> NDArray[np.bool_]:
    return np.asarray(sizes.max(axis=1) < _SURELY * _wild_amps(sizes))


def _fitted_squares(windows: Floats, rate: float) -> tuple[Floats, Floats]:
    """Each window's sum of squares about its mean, and by frequency the part of it that a sinusoid explains."""
    centred = windows - windows.mean(axis=1, keepdims=True)
    sines, cosines = np.split((_tones(windows.shape[1], rate) @ centred.T) ** 2, 2)
    return np.einsum("wn,wn->w", centred, centred), sines + cosines


@lru_cache(maxsize=4)
def _tones(width: int, rate: float) -> Floats:
    """Each frequency's sine, and then each one's cosine. About the window's middle the two are orthogonal."""
    angles = np.outer(2 * np.pi / rate * _SCREENED_HZ, np.arange(width) - (width - 1) / 2)
    tones = np.vstack([np.sin(angles), np.cos(angles)])
    tones -= tones.mean(axis=1, keepdims=True)
    return np.asarray(tones / np.linalg.norm(tones, axis=1, keepdims=True), np.float32)


def _leading(flags: NDArray[np.bool_]) -> int:
    """How many are true before the first that is false."""
    return len(flags) if flags.all() else int(flags.argmin())
