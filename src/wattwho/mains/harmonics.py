"""Harmonics of resampled cycles."""

import numpy as np

from wattwho.records import CYCLE_POINTS, Floats, Phasors


def harmonics(cycles: Floats) -> Phasors:
    """The RMS phasor of each order, along the last axis.

    A cycle is the sum over orders h of √2 |X_h| sin(hωt + ∠X_h), so a positive angle leads the voltage.
    """
    return np.fft.rfft(cycles) * complex(0, 2**0.5 / cycles.shape[-1])


_FUNDAMENTAL = harmonics(np.eye(CYCLE_POINTS))[:, 1].copy()


def reactive_power(volts: Floats, amps: Floats) -> float:
    """Q = Im(V₁ I₁*) of one cycle in var, positive where the current lags."""
    return float((volts.dot(_FUNDAMENTAL) * amps.dot(_FUNDAMENTAL).conjugate()).imag)
