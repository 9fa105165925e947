"""Covariance matrices of signatures, for compiled code."""

import math

import numpy as np

from wattwho.compiled import compiled, compiled_part
from wattwho.lanes import VECTOR_LENGTH, Vector, lane, row, set_row, total
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats

IDENTITY = np.eye(LENGTH)

assert LENGTH == VECTOR_LENGTH


@compiled
def inverse(covariance: Floats) -> Floats:
    """Σ⁻¹ = L⁻ᵀL⁻¹. At this size plain loops are several times quicker than LAPACK."""
    root, precision = inverse_root(covariance), np.empty((LENGTH, LENGTH))
    for a in range(len(covariance)):
        products = row(root, a) * root[a, a]
        for c in range(a + 1, len(covariance)):
            products += row(root, c) * root[c, a]
        set_row(precision, a, products)
    return precision


@compiled_part
def inverse_root(covariance: Floats) -> Floats:
    """L⁻¹, where Σ = LLᵀ."""
    factor, root = cholesky(covariance), np.empty((LENGTH, LENGTH))
    for a in range(len(covariance)):
        rest = row(IDENTITY, a)
        for c in range(a):
            rest -= row(root, c) * factor[c, a]
        set_row(root, a, rest * (1 / factor[a, a]))
    return root


@compiled_part
def cholesky(covariance: Floats) -> Floats:
    """Lᵀ, where Σ = LLᵀ. Below the diagonal it holds rounding errors, and not zeros."""
    factor = np.empty((LENGTH, LENGTH))
    for b in range(len(covariance)):
        rest = row(covariance, b)
        for c in range(b):
            rest -= row(factor, c) * factor[c, b]
        # Rounding can leave the variance of a huge signature just under zero.
        root = math.sqrt(max(lane(rest, b), 1e-12 * covariance[b, b] + 1e-6))
        set_row(factor, b, rest * (1 / root))
        factor[b, b] = root
    return factor


@compiled_part
def whiten(factor: Floats, vector: Vector) -> Vector:
    """L⁻¹v."""
    whitened = 0.0 * vector
    for a in range(len(factor)):
        value = lane(vector, a) * (1 / factor[a, a])
        vector, whitened = vector - row(factor, a) * value, whitened + row(IDENTITY, a) * value
    return whitened


@compiled_part
def solve(covariance: Floats, vector: Vector) -> Vector:
    """Σ⁻¹v."""
    factor = cholesky(covariance)
    whitened, solution = whiten(factor, vector), 0.0 * vector
    for a in range(len(factor) - 1, -1, -1):
        solution += row(IDENTITY, a) * ((lane(whitened, a) - total(row(factor, a) * solution)) / factor[a, a])
    return solution


@compiled_part
def times(vector: Vector, matrix: Floats) -> Vector:
    """vᵀM."""
    product = 0.0 * vector
    for a in range(LENGTH):
        product += lane(vector, a) * row(matrix, a)
    return product


@compiled_part
def dot(one: Floats, other: Floats) -> float:
    return total(row(one, 0) * row(other, 0))  # type: ignore[no-any-return]
