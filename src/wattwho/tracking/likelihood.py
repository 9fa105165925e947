"""How a signature may vary, and how likely a measured one is. Signatures are in watts."""

import math
from typing import NamedTuple

import numpy as np

from wattwho.compiled import compiled, compiled_part
from wattwho.lanes import Vector, lane, row, set_row, swapped, total
from wattwho.mains.matrices import IDENTITY, cholesky, times, whiten
from wattwho.mains.signature import LENGTH, ORDERS
from wattwho.records import Floats

DEGREES_OF_FREEDOM = 5.0
"""Of the Student-t densities. Their heavy tails forgive a spread that was set too narrow."""
_LOG_NORMALISER = (
    math.lgamma((DEGREES_OF_FREEDOM + LENGTH) / 2)
    - math.lgamma(DEGREES_OF_FREEDOM / 2)
    - LENGTH / 2 * math.log(DEGREES_OF_FREEDOM * math.pi)
)
_ORDER = np.repeat(ORDERS, 2).astype(float)
_FLOOR_SHAPE = np.where(_ORDER == 1, 0.3, np.where(_ORDER == 2, 0.5, 3 / _ORDER))
"""Stray current is mostly third harmonic, and falls with the order."""
_SHIFT, _WIDENING = _ORDER * np.tile([-1, 1], len(ORDERS)), (_ORDER**2 - 1) / 48
_IS_HARMONIC = (_ORDER > 1).astype(float)


class Spread(NamedTuple):
    """Standard deviations of the ways in which a signature varies, apart from its size."""

    reactive: float
    """Of its reactive power, as a share of its size."""
    shift_rad: float
    """Of its place in the mains cycle."""
    width: float
    """Of its seventh harmonic, as a share, when its pulses widen. It grows with the square of the order."""
    harmonic: float
    """Of each harmonic by itself, as a share of that harmonic."""
    floor: float
    """Of a third harmonic that it need not have at all, as a share of its size."""


@compiled
def covariance_of(signature: Floats, spread: Floats) -> Floats:
    """Σ = Σ_m u_m u_mᵀ + diag(d²) in W², where the modes u and the diagonal d are those of `Spread`."""
    return shape_covariance(row(signature, 0), spread)


@compiled_part
def shape_covariance(signature: Vector, spread: Floats) -> Floats:
    """The same for a Vector."""
    reactive, shift_rad, width, harmonic, floor = spread[0], spread[1], spread[2], spread[3], spread[4]
    squares, floors, covariance = signature * signature, floor * row(_FLOOR_SHAPE, 0), np.empty((LENGTH, LENGTH))
    shifted, widened = shift_rad * row(_SHIFT, 0) * swapped(signature), width * row(_WIDENING, 0) * signature
    diagonal = harmonic * harmonic * row(_IS_HARMONIC, 0) * (squares + swapped(squares))
    diagonal += total(squares) * (floors * floors + reactive * reactive * row(IDENTITY, 1))
    for a in range(len(covariance)):
        set_row(covariance, a, shifted * lane(shifted, a) + widened * lane(widened, a) + diagonal * row(IDENTITY, a))
    return covariance


@compiled
def log_density(residual: Floats, covariance: Floats) -> float:
    """The multivariate Student-t density: ln p = c - ½ ln|Σ| - (ν + D)/2 ln(1 + rᵀΣ⁻¹r / ν)."""
    factor = cholesky(covariance)
    whitened = whiten(factor, row(residual, 0))
    root_determinant = 1.0
    for a in range(LENGTH):
        root_determinant *= factor[a, a]
    return log_student(total(whitened * whitened), root_determinant)


@compiled
def log_density_of_shape(residual: Floats, noise: Floats, shape: Floats, spread: Floats, size_sigma: float) -> float:
    """The same, where Σ is the noise plus the variation of a signature in its shape, and by a share in its size."""
    covariance = shape_covariance(row(shape, 0), spread)
    for a in range(len(noise)):
        set_row(covariance, a, row(covariance, a) + row(noise, a) + size_sigma * size_sigma * shape[a] * row(shape, 0))
    return log_density(residual, covariance)


@compiled_part
def log_student(distance: float, root_determinant: float) -> float:
    """The same from the squared Mahalanobis distance and √|Σ|."""
    log_tail = math.log1p(distance / DEGREES_OF_FREEDOM)
    return _LOG_NORMALISER - math.log(root_determinant) - (DEGREES_OF_FREEDOM + LENGTH) / 2 * log_tail


@compiled
def conditioned(covariance: Floats, precision: Floats) -> Floats:
    """Σ - Σ C⁻¹ Σ: what is left of one term's covariance once a sum with this precision has been measured."""
    left = np.empty((LENGTH, LENGTH))
    for a in range(len(covariance)):
        set_row(left, a, row(covariance, a) - times(times(row(covariance, a), precision), covariance))
    return left


@compiled
def with_mode(covariance: Floats, mode: Floats, sigma: float) -> Floats:
    """Σ + σ² u uᵀ."""
    wider = np.empty((LENGTH, LENGTH))
    for a in range(len(covariance)):
        set_row(wider, a, row(covariance, a) + sigma * sigma * mode[a] * row(mode, 0))
    return wider


def trust_in(distance: float) -> float:
    """The Student-t weight of a measurement at this squared Mahalanobis distance d: (ν + D) / (ν + d), at most 1."""
    return min((DEGREES_OF_FREEDOM + LENGTH) / (DEGREES_OF_FREEDOM + distance), 1.0)


def log_lognormal(value: float, median: float, sigma: float) -> float:
    """The density of ln(value), which is normal about ln(median)."""
    return -0.5 * (math.log(value / median) / sigma) ** 2 - math.log(sigma) - 0.919
