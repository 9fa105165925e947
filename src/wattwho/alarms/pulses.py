"""The current of a rectifier, and filters that measure it while other loads move.

A *vector* is a signature (`mains.signature`) less the harmonics that a resistor of the same power would draw.
A heater then shows in the fundamental alone, however distorted the voltage is.
"""

import math
from typing import NamedTuple

import numpy as np

from wattwho.compiled import compiled, compiled_part
from wattwho.lanes import LANES, load, row, set_row, spread, store, total
from wattwho.mains.matrices import IDENTITY, inverse, solve, times
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats

HARMONICS = slice(4, 12)
"""Orders 3, 5, 7 and 9. Every supported sample rate carries them."""
LOADING = 0.002
"""What is added to the diagonal of a covariance, as a share of its trace."""
_ORDERS = np.array([3, 5, 7, 9])
_FIRST, _WIDTH = HARMONICS.start, 2 * len(_ORDERS)


def _by_order(values: list[float], elsewhere: float = 0.0) -> Floats:
    vector = np.full(LENGTH, elsewhere)
    vector[HARMONICS] = np.repeat(values, 2)
    return vector


IN_HARMONICS = _by_order([1, 1, 1, 1])
_TEMPLATE_ERROR = _by_order([0.03, 0.04, 0.06, 0.08], elsewhere=1.0)
"""How far a real rectifier's harmonics lie from the nearest template's, as a share of its power."""
_MOTOR_HARMONICS = _by_order([0.05, 0.015, 0.007, 0.004])
"""As shares of its fundamental."""
_SIZES_W = 50.0, 300.0
"""That error is taken to grow with a step's size only between these."""
_RESTLESS_W = 4.0
"""Moves of this size count half in the size of an edge."""
_USUAL_MOVES = 0.85
"""The share of a line's moves that are no switching."""
_NOISE = np.diag(_by_order([1, 4, 12, 30], elsewhere=1.0))
_FOLLOWING_LOADING = 0.05
"""Heavy, since over a whole charge its shape changes far more than in its first minutes."""
_WITHOUT_PULSES = np.eye(LENGTH)[0] + 1.15 * np.eye(LENGTH)[4]
"""Active power less that of rectifiers, whose third harmonic is about -1 / 1.15 of theirs."""
CALM = np.zeros((LENGTH, LENGTH))
"""The covariance of no moves. All covariances here are zero outside HARMONICS."""


def _templates() -> Floats:
    """The harmonics of one watt, for pulses i = x^a (1 - x)^b, where x runs from 0 to 1 while the bridge conducts.

    A capacitor gives narrow pulses before the voltage's peak, and a choke wide ones after it. A sound card's high-pass
    filter delays them by up to 22 degrees more, which takes no power away.
    """
    x = np.linspace(0, 1, 33)
    pulses = np.array([x * (1 - x), x**2 * (1 - x), x * (1 - x) ** 2])
    widths, delays = np.radians(np.arange(15, 140, 12)), np.radians(np.arange(-35, 50, 2.5))
    angles = widths[:, None, None] * (x - (pulses @ x / pulses.sum(axis=1))[:, None])
    spectra = (pulses[..., None] * np.exp(-1j * angles[..., None] * np.r_[1, _ORDERS])).sum(axis=2).reshape(-1, 5)
    at_peak = spectra[:, 1:] / np.abs(spectra[:, :1]) * (-1) ** (_ORDERS // 2)
    turns = np.exp(-1j * np.outer(delays, _ORDERS)) / np.cos(np.minimum(np.abs(delays), 0.3))[:, None]
    return np.asarray((at_peak[:, None] * turns).reshape(-1, len(_ORDERS))).view(float)


_TEMPLATES = _templates()
_GROUPS = np.resize(_TEMPLATES, (math.ceil(len(_TEMPLATES) / LANES), LANES, _WIDTH)).mT.astype(np.float32, "C")
"""The same, with LANES templates side by side in each group."""


class PulseFit(NamedTuple):
    power_w: float
    """What a rectifier with a step's harmonics draws."""
    misfit: float
    """The sine of the angle to the nearest template: 0 is a perfect fit."""
    others_w: float
    """The size of the harmonics that the other loads' moves explain."""
    harmonics: Floats
    """A vector with the rest of the step's harmonics, and no fundamental."""


def norm(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors)) + 1e-6  # type: ignore[no-any-return]


@compiled
def covariance(moves: Floats, is_restless: bool) -> Floats:
    """Of the harmonics of moves, in W². For that of the loads that never rest, a switching is cut to the usual size."""
    squares, products = np.empty(len(moves)), np.zeros((LENGTH, LENGTH))
    for k in range(len(moves)):
        squares[k] = total(row(moves, k) * row(moves, k) * row(IN_HARMONICS, 0)) + 1e-12
    usual = nth_smallest(squares, int(_USUAL_MOVES * len(moves))) if is_restless else np.inf
    for k in range(len(moves)):
        weighted = row(moves, k) * row(IN_HARMONICS, 0) * (min(usual / squares[k], 1.0) / len(moves))
        for a in range(_FIRST, _FIRST + _WIDTH):
            set_row(products, a, row(products, a) + weighted * moves[k, a])
    return products


@compiled_part
def nth_smallest(values: Floats, n: int) -> float:
    """Counted from 0. It is the largest value that no more than n lie below."""
    found = -np.inf
    for k in range(len(values)):
        below = 0
        for other in range(len(values)):
            below += values[other] < values[k]
        found = max(found, values[k]) if below <= n else found
    return found


def fit_pulses(step: Floats, others: Floats, may_hold_a_motor: bool = False) -> PulseFit:
    """Generalised least squares for d = P t + n over all templates t, where n has the covariance `others`.

    With M = (others + template error)⁻¹, the best template has the largest tᵀMd / √(tᵀMt), and P = tᵀMd / tᵀMt.
    A motor that started in the same step may have drawn all that a rectifier cannot have, and has harmonics too.
    """
    harmonics = np.zeros(LENGTH)
    return PulseFit(*_fit(step, others, may_hold_a_motor, _GROUPS, harmonics), harmonics)


@compiled
def _fit(
    step: Floats, others: Floats, may_hold_a_motor: bool, groups: Floats, harmonics: Floats
) -> tuple[float, float, float]:
    measured, both, weighted = row(step, 0) * row(IN_HARMONICS, 0), np.empty((LENGTH, LENGTH)), np.empty(LENGTH)
    error = row(_TEMPLATE_ERROR, 0) * min(max(math.sqrt(total(measured * measured)), _SIZES_W[0]), _SIZES_W[1])
    motor_va = max(math.hypot(step[0], step[1]) - math.hypot(step[4], step[5]), 0.0) * may_hold_a_motor
    motor = row(_MOTOR_HARMONICS, 0) * motor_va
    for a in range(len(both)):
        set_row(both, a, row(others, a) + row(IDENTITY, a) * (error * error + motor * motor))
    precision = inverse(both)
    length = total(set_row(weighted, 0, times(measured, precision)) * measured) + 1e-9
    best, match, square = _closest_template(weighted, precision, groups)
    power_w = max(match / square, 0.0)
    for a in range(_WIDTH):
        harmonics[_FIRST + a] = power_w * groups[best // LANES, a, best % LANES]
    # The others' part is Σ M r, and Σ = M⁻¹ - the template error, so what is left is P t + error · M r.
    fitted = row(harmonics, 0)
    rest = measured - set_row(harmonics, 0, fitted + error * error * times(measured - fitted, precision))
    return power_w, math.sqrt(abs(1 - power_w * match / length)), math.sqrt(total(rest * rest))


@compiled_part
def _closest_template(weighted: Floats, precision: Floats, groups: Floats) -> tuple[int, float, float]:
    """Its number, its tᵀMd and its tᵀMt."""
    best, best_match, best_square, found = 0, -1e9, 1.0, np.empty((2, LANES), np.float32)
    for group in range(len(groups)):
        matches = squares = spread(0)
        for a in range(_WIDTH):
            own = load(groups, (group * _WIDTH + a) * LANES)
            half = own * (precision[_FIRST + a, _FIRST + a] / 2)
            for b in range(a):
                half += load(groups, (group * _WIDTH + b) * LANES) * precision[_FIRST + a, _FIRST + b]
            matches, squares = matches + own * weighted[_FIRST + a], squares + 2.0 * own * half
        store(found, 0, matches)
        store(found, LANES, squares)
        for k in range(LANES):
            if found[0, k] * abs(found[0, k]) * best_square > best_match * abs(best_match) * found[1, k]:
                best, best_match, best_square = group * LANES + k, np.float64(found[0, k]), np.float64(found[1, k])
    return best, best_match, best_square


def edge_metric(others: Floats) -> Floats:
    """M such that √(dᵀMd) is the size of a step's harmonics, with the directions of the others' moves turned down."""
    return inverse(_NOISE + others / _RESTLESS_W**2) * IN_HARMONICS


@compiled
def nulling_filter(shape: Floats, others: Floats, loading: float) -> Floats:
    """Capon's filter w = C⁻¹s / sᵀC⁻¹s: it reads 1 for the harmonics of `shape`, and nearly 0 for the others' moves.

    C is loaded with a share of its trace, most at the high orders, which change most as a rectifier's load does.
    """
    loaded, weights, trace = np.empty((LENGTH, LENGTH)), np.empty(LENGTH), 15.0
    for a in range(len(others)):
        trace += others[a, a]
    for a in range(len(others)):
        set_row(loaded, a, row(others, a) + loading * trace * row(_NOISE, a))
    solution = solve(loaded, row(shape, 0) * row(IN_HARMONICS, 0))
    set_row(weights, 0, solution * (1 / (total(solution * row(shape, 0)) + 1e-12)))
    return weights


def power_filter(shape: Floats, is_pulsed: bool, others: Floats = CALM) -> Floats:
    """Weights that read a load's watts from a move of the line."""
    if is_pulsed:
        return nulling_filter(shape, others, _FOLLOWING_LOADING)
    return np.asarray(_WITHOUT_PULSES / max(float(_WITHOUT_PULSES @ shape), 0.3))
