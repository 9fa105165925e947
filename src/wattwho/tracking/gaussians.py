"""The arithmetic of a line's loads, on records that hold all of one load's vectors and covariances."""

import math
from typing import Any

import numpy as np

from wattwho.compiled import compiled, compiled_in_place, compiled_part
from wattwho.lanes import Vector, lane, row, set_row, total
from wattwho.mains.matrices import solve, times
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats
from wattwho.tracking.circuits import at_power
from wattwho.tracking.likelihood import log_density, shape_covariance

LAW_ERROR = 0.6
"""The error of a circuit's level law for each factor of e in power, as a share of the spread `between` its loads."""
_STRAY = 0.02
"""In the second or two of a step, a load's shape strays by this share of its variance in a whole run."""

LOAD = np.dtype(
    [
        ("voltage_exponent", "f8"),  # this and the next four are its circuit's
        ("exponent_sigma", "f8"),
        ("law", "f8", 4),
        ("between", "f8", 5),
        ("within", "f8", 5),
        ("power_w", "f8"),
        ("scale", "f8"),  # (V / V₀)ⁿ
        ("correction_w", "f8"),  # what the latest observation added to its mean power
        ("drawn_w", "f8"),  # the power of `estimate`, with what its harmonics carry
        ("anchor", "f8", LENGTH),
        ("predicted", "f8", LENGTH),  # its signature when the covariances were worked out
        ("tangent", "f8", LENGTH),  # the change of that for one watt
        ("estimate", "f8", LENGTH),
        ("anchor_covariance", "f8", (LENGTH, LENGTH)),
        ("covariance", "f8", (LENGTH, LENGTH)),
        ("flicker_covariance", "f8", (LENGTH, LENGTH)),
        # As it was in the latest observation. A later one may exceed C, and Σ - Σ C⁻¹ Σ go negative.
        ("observed_covariance", "f8", (LENGTH, LENGTH)),
    ]
)
Records = Any
"""An array of LOAD."""


@compiled
def predict(loads: Records, wander_w: float, flicker_w: float) -> float:
    """Σ = Σ_shape + σ² t tᵀ for one load, where t is the tangent. It returns the variance of the power."""
    load = loads[0]
    signature = set_row(load.predicted, 0, _signature_at(load, load.power_w))
    tangent = set_row(load.tangent, 0, (_signature_at(load, 1.01 * load.power_w) - signature) * (100 / load.power_w))
    shape, moves = _covariance_at(load, signature), _law_covariance(load, flicker_w * tangent, 1.0)
    for a in range(len(shape)):
        along = tangent * lane(tangent, a)
        set_row(load.covariance, a, row(shape, a) + wander_w * wander_w * along)
        set_row(load.flicker_covariance, a, row(moves, a) + _STRAY * row(shape, a) + flicker_w * flicker_w * along)
    return load.covariance[0, 0]  # type: ignore[no-any-return]


@compiled
def observe(
    loads: Records, base: Floats, base_covariance: Floats, volts: Floats, ratio: float, signature: Floats,
    noise: Floats, covariance: Floats, residual: Floats, weights: Floats, base_correction: Floats,
) -> float:  # fmt: skip
    """Fill in C, r, w = C⁻¹r, the base's Σw and each load's estimate μ + Σw, and return rᵀw. `ratio` is V / V₀."""
    rest = row(signature, 0) - row(base, 0)
    for a in range(len(covariance)):
        set_row(covariance, a, row(base_covariance, a) + row(noise, a))
    for k in range(len(loads)):
        load = loads[k]
        load.scale = ratio**load.voltage_exponent
        rest -= set_row(load.estimate, 0, load.scale * _signature(load))
        for a in range(len(covariance)):
            set_row(covariance, a, row(covariance, a) + set_row(load.observed_covariance, a, row(load.covariance, a)))
    solution = set_row(weights, 0, solve(covariance, set_row(residual, 0, rest)))
    set_row(base_correction, 0, times(solution, base_covariance))
    for k in range(len(loads)):
        load = loads[k]
        correction = times(solution, load.covariance[:])
        estimate = set_row(load.estimate, 0, row(load.estimate, 0) + correction)
        load.correction_w, load.drawn_w = lane(correction, 0), max(total(estimate * row(volts, 0)) / volts[0], 0.0)
    return total(solution * rest)  # type: ignore[no-any-return]


@compiled_in_place
def follow_voltage(loads: Records, rise: float, ratio: float, change: Floats, noise: Floats) -> None:
    """Take the loads' answer to a rise in ln V out of a step's change, and add their flicker to its noise."""
    for k in range(len(loads)):
        load = loads[k]
        response = row(load.estimate, 0) * math.expm1(rise * load.voltage_exponent)
        error = set_row(load.estimate, 0, row(load.estimate, 0) + response) * (load.exponent_sigma * rise)
        load.scale = ratio**load.voltage_exponent
        set_row(change, 0, row(change, 0) - response)
        for a in range(len(noise)):
            set_row(noise, a, row(noise, a) + row(load.flicker_covariance, a) + error * lane(error, a))


@compiled_in_place
def compare(loads: Records, change: Floats, figures: Floats) -> None:
    """Fill a row for each load with the fields of `hypotheses.Geometry`."""
    step = row(change, 0)
    for k in range(len(loads)):
        estimate, tangent = row(loads[k].estimate, 0), row(loads[k].tangent, 0)
        figures[k, 0], figures[k, 1] = lane(estimate, 0), math.sqrt(total(estimate * estimate))
        figures[k, 2], figures[k, 3] = lane(estimate + step, 0), math.sqrt(total((estimate + step) * (estimate + step)))
        figures[k, 4] = abs(total(step * tangent)) / math.sqrt(total(tangent * tangent))
        figures[k, 5] = loads[k].power_w + change[0] / loads[k].scale


@compiled
def log_density_of_move(loads: Records, to_w: float, change: Floats, noise: Floats) -> float:
    """Of a step, if one load moved to this power."""
    load = loads[0]
    scaled = _signature(load) * (to_w / load.power_w - 1)
    mean = load.scale * (_signature_at(load, to_w) - _signature(load))
    covariance, bend = _law_covariance(load, scaled, 1.0), LAW_ERROR * (mean - load.scale * scaled)
    for a in range(len(noise)):  # the bend is what the law adds to plain scaling
        set_row(covariance, a, row(covariance, a) + bend * lane(bend, a))
    return _log_density_at_any_size(mean, covariance, change, noise)


@compiled
def log_density_of_return(loads: Records, power_w: float, change: Floats, noise: Floats) -> float:
    """Of a step, if one load started again at this power."""
    mean = _signature_at(loads[0], power_w)
    return _log_density_at_any_size(mean, _covariance_at(loads[0], mean), change, noise)


@compiled_part
def _log_density_at_any_size(mean: Vector, covariance: Floats, change: Floats, noise: Floats) -> float:
    residual = np.empty(LENGTH)
    set_row(residual, 0, row(change, 0) - mean)
    for a in range(len(noise)):
        set_row(covariance, a, row(covariance, a) + row(noise, a) + mean * lane(mean, a))
    return log_density(residual, covariance)


@compiled_part
def _signature(load: Any) -> Vector:
    return row(load.predicted, 0) + (load.power_w - load.predicted[0]) * row(load.tangent, 0)


@compiled_part
def _signature_at(load: Any, power_w: float) -> Vector:
    anchor, law = load.anchor[:], load.law[:]
    return row(at_power(anchor, power_w, law), 0)


@compiled_part
def _covariance_at(load: Any, signature: Vector) -> Floats:
    """The law's error grows with the distance from the anchor."""
    ratio = lane(signature, 0) / load.anchor[0]
    covariance, bend = _law_covariance(load, signature, math.log(ratio)), signature - ratio * row(load.anchor, 0)
    for a in range(len(covariance)):
        of_anchor = min(ratio * ratio, 1.0) * row(load.anchor_covariance, a)
        set_row(covariance, a, row(covariance, a) + of_anchor + LAW_ERROR**2 * lane(bend, a) * bend)
    return covariance


@compiled_part
def _law_covariance(load: Any, signature: Vector, log_ratio: float) -> Floats:
    spread = np.empty(len(load.within))
    for k in range(len(spread)):
        spread[k] = math.sqrt(load.within[k] ** 2 + (LAW_ERROR * log_ratio * load.between[k]) ** 2)
    return shape_covariance(signature, spread)
