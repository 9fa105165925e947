"""Whose a slow change was: one Kalman update over the running loads.

A load mostly keeps its shape and changes its size, by as much as its type allows. A rectifier's pulses also shift and
widen with its power. Each load takes the part of the change that these moves explain best, so a charger's taper is
the charger's even under a heater.
"""

import numpy as np

from wattwho.compiled import compiled
from wattwho.mains.signature import LENGTH, ORDERS, size
from wattwho.records import Floats

_ORDER = np.repeat(np.array(ORDERS, float), 2)
_SHIFT, _WIDENING = 0.15, 0.012
"""How far pulses move and widen for a given change of size, from the rectifier's circuit model."""
_RESHAPING = 0.03
"""The variance of every other change of shape, relative to that of size."""


@compiled
def _ways_to_move(signature: Floats, pulsed: float, ways: Floats) -> None:
    for k in range(LENGTH):
        ways[0, k] = signature[k]
        ways[1, k] = pulsed * _SHIFT * _ORDER[k] * (signature[k - 1] if k % 2 else -signature[k + 1])
        ways[2, k] = pulsed * _WIDENING * _ORDER[k] ** 2 * signature[k]


def kinship(change: Floats, signature: Floats) -> float:
    """The share of a change, on one phase, that a rectifier of this signature could have made by itself."""
    ways = np.empty((3, LENGTH))
    _ways_to_move(signature, 1.0, ways)
    weights = np.linalg.solve(ways @ ways.T + np.eye(3) * 1e-3 * size(signature) ** 2, ways @ change)
    return size(weights @ ways) / (size(change) + 1e-9)


@compiled
def share_drift(drift: Floats, spreads: Floats, pulsed: Floats, base_variances: Floats, shares: Floats) -> None:
    """Fill `shares` with each load's part of `drift`. A row of `spreads` is a signature times its mobility."""
    count = len(spreads)
    covariances, total = np.zeros((count, LENGTH, LENGTH)), np.zeros((LENGTH, LENGTH + 1))
    ways = np.zeros((3, LENGTH))
    for load in range(count):
        _ways_to_move(spreads[load], pulsed[load], ways)
        for j in range(LENGTH):
            for k in range(LENGTH):
                covariances[load, j, k] += ways[0, j] * ways[0, k] + ways[1, j] * ways[1, k] + ways[2, j] * ways[2, k]
                covariances[load, j, j] += _RESHAPING * ways[0, k] ** 2 * (1 / LENGTH + (j == k))
            for k in range(LENGTH):
                total[j, k] += covariances[load, j, k]
    for j in range(LENGTH):
        total[j, j] += base_variances[j]
        total[j, LENGTH] = drift[j]

    # Gauss-Jordan, which needs no pivoting on a covariance. LAPACK would cost a second to load.
    for pivot in range(LENGTH):
        for j in range(LENGTH):
            factor = total[j, pivot] / total[pivot, pivot] * (j != pivot)
            for k in range(pivot, LENGTH + 1):
                total[j, k] -= factor * total[pivot, k]
    for load in range(count):
        for j in range(LENGTH):
            shares[load, j] = 0.0
            for k in range(LENGTH):
                shares[load, j] += covariances[load, j, k] * total[k, LENGTH] / total[k, k]
