"""The hybrid feature bitmap of Huang et al. 2022 (doi:10.3389/fenrg.2022.896398), equations 1 to 6."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from wattwho.features import Inputs
from wattwho.features.bandwidth import carried_bins
from wattwho.records import Floats, Phasors
from wattwho.view import EventView

SUPPLEMENTARY_ORDERS = [5, 7, 9, 11, 13, 15]
SUPPLEMENTS = 2 + len(SUPPLEMENTARY_ORDERS)
"""The paper's a: P, Q and the harmonics."""


def interpolate(samples: Floats, n1: int) -> Floats:
    """Equations 1 and 2: i_pq = q / n1 · (i_p+1 − i_p) + i_p, for q = 1 … n1, after each sample but the last.

    With the n0 samples themselves that makes the paper's n = n1·n0 + n0 − n1 points.
    """
    q = np.arange(n1 + 1)
    between = q / n1 * np.diff(samples)[:, None] + samples[:-1, None]
    return np.concatenate([between.ravel(), samples[-1:]])


def normalise(points: Floats) -> Floats:
    """Equations 3 and 4: i'_k = (i_k − I_min) / (I_max − I_min). A flat sequence gives zeros."""
    low = points.min()
    return np.asarray((points - low) / (points.max() - low or 1.0))


def pixelise(u: Floats, i: Floats, m: int) -> NDArray[np.bool_]:
    """Equation 5: M(⌊u'_k·(m − 1)⌋, ⌊i'_k·(m − 1)⌋) = 1, so rows are voltage and columns are current.

    The paper prints a floor and calls it a ceiling. This is the floor.
    """
    matrix = np.zeros((m, m), bool)
    matrix[(u * (m - 1)).astype(int), (i * (m - 1)).astype(int)] = True
    return matrix


def scale_to_range(values: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Equation 6: C'_k = (C_k − C_min) / (C_max − C_min), by the training range. Values outside it are clipped."""
    scaled: Floats = np.clip((values - lowest) / np.where(highest > lowest, highest - lowest, np.inf), 0.0, 1.0)
    return scaled


def binary_columns(scaled: Floats, m: int) -> NDArray[np.bool_]:
    """The paper's F (m × a): each value as an integer from 0 to 2^m − 1, highest bit on top.

    The paper's range ends at 2^(m+1) − 1, which needs one bit more than a column has.
    """
    below_one = np.minimum(scaled, np.nextafter(1.0, 0.0))
    return np.asarray(np.floor(below_one * 2.0 ** np.arange(1, m + 1)[:, None]) % 2, bool)


def supplementary_features(volts: Phasors, amps: Phasors) -> Floats:
    """P in W, the fundamental's Q in var, and the odd harmonic currents 5 to 15 in A, from RMS phasors by order."""
    power = volts * amps.conj()
    return np.array([power.real.sum(), power[1].imag, *np.abs(amps[SUPPLEMENTARY_ORDERS])])


def trajectory_bitmap(volts: Floats, amps: Floats, m: int, n1: int) -> NDArray[np.bool_]:
    """Equations 1 to 5 on one cycle. Its first sample is repeated at the end, so that the loop closes."""
    u, i = (normalise(interpolate(np.concatenate([cycle, cycle[:1]]), n1)) for cycle in (volts, amps))
    return pixelise(u, i, m)


@dataclass(frozen=True, kw_only=True)
class BitmapFeatures:
    """One image of m × (m + 8) pixels, or of m × m with no supplementary features."""

    name: ClassVar[str] = "bitmap"
    context_s: ClassVar[float] = 0.0

    m: int = 32
    n1: int = 32
    """With n1 ≥ m no step of the line can leave a hole."""
    rate_hz: float = 1600.0
    """A faster recording is seen as a sensor of this rate would see it."""
    current: Literal["difference", "total"] = "difference"
    """ΔI, or the whole line's current with the load on, which draws the plain V-I trajectory."""
    hybrid: bool = True
    lowest: tuple[float, ...] = (0.0,) * SUPPLEMENTS
    highest: tuple[float, ...] = (1.0,) * SUPPLEMENTS
    """C_min and C_max of equation 6."""

    def __post_init__(self) -> None:
        if min(self.m, self.n1) < 2 or not len(self.lowest) == len(self.highest) == SUPPLEMENTS:
            raise ValueError(f"m and n1 must be 2 or more, and each range must have {SUPPLEMENTS} values")

    def fitted(self, training: Iterable[EventView]) -> Self:
        values = np.array([supplementary_features(*self._phasors(view)) for view in training])
        return replace(self, lowest=tuple(values.min(0).tolist()), highest=tuple(values.max(0).tolist()))

    def __call__(self, view: EventView) -> Inputs:
        phasors = self._phasors(view)
        volts, amps = np.fft.irfft(phasors, n=round(self.rate_hz / view.mains_hz))  # the paper's n0 samples
        image = trajectory_bitmap(volts, amps, self.m, self.n1)
        if self.hybrid:
            scaled = scale_to_range(supplementary_features(*phasors), np.array(self.lowest), np.array(self.highest))
            image = np.hstack([image, binary_columns(scaled, self.m)])
        return (image[None].astype(np.float32),)

    def _phasors(self, view: EventView) -> Phasors:
        """Of the voltage and the current. A harmonic that the rate cannot carry is zero."""
        amps = view.amps if self.current == "difference" else view.mixed_amps.mean(0)
        phasors: Phasors = np.fft.rfft(np.array([view.volts, amps], float)) * (np.sqrt(2) / len(amps))
        phasors[:, carried_bins(min(self.rate_hz, view.rate_hz), view.mains_hz) :] = 0
        return phasors
