"""The default model's features: what physics says should tell one kind of load from another.

A resistance copies the grid's own distortion, so each harmonic is taken less the voltage's. What is left belongs to the
load, and is alike on any grid. Neither the voltage nor the mains frequency is a feature.
"""

import cmath
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from wattwho.compiled import compiled_in_place, compiled_part
from wattwho.features import Inputs
from wattwho.features.bandwidth import carried_bins
from wattwho.lanes import LANES, load, spread, store
from wattwho.mains.harmonics import harmonics
from wattwho.records import CYCLE_POINTS, Floats, Phasors
from wattwho.view import EventView

GROUPS = {"power": 9, "harmonics": 70, "noise": 8, "start": 40}
"""The parts of the feature vector in order, with their widths."""
GROUP_OF = np.repeat(list(GROUPS), list(GROUPS.values()))
"""The group of each feature."""
SIZE, PHASE = slice(0, 6), slice(6, 8)
"""Within the power group."""

_ORDERS: tuple[int, ...] = (1, 3, 5, 7, 9, 11, 13, 2, 4, 6, 15, 17, 19, 21, 23, 25)
_ODD = slice(1, 7)
_EVEN = slice(7, 10)
_HIGH = slice(10, None)
_TO_PHASORS = np.ascontiguousarray(harmonics(np.eye(CYCLE_POINTS))[:, _ORDERS], np.complex64).view(np.float32)
_SIZES_W = (30.0, 84.0, 250.0, 700.0, 3000.0)
_SMALL = 0.015
"""Shares well under this count in proportion, and those well over it by their logarithm."""
_START_EDGES = (0, 1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 95, 140, 210, 320, 480)
"""In cycles from the start: the stretches over which its power is averaged."""

_SHARES = [
    *(f"{name}_h{order}" for name in ("nonlinear", "shape") for order in _ORDERS[_ODD]),
    *(f"{name}_h{order}" for name in ("response", "grid") for order in _ORDERS[1:4]),
    *(f"even_h{order}" for order in _ORDERS[_EVEN]),
]
_STRETCHES = [f"{first}_{end}" for first, end in pairwise(_START_EDGES)]
FEATURE_NAMES = (
    "log_power", *(f"above_{size_w:g}_w" for size_w in _SIZES_W), "sin_phase", "fine_phase", "log_crest",
    *(f"{share}_{part}" for share in _SHARES for part in ("re", "im")),
    *(f"{share}_abs" for share in _SHARES),
    *(f"{share}_{part}_linear" for share in _SHARES[6:9] for part in ("re", "im")),
    "nonlinear_high_abs",
    "noise_h1", "noise_h3", "noise_h5_h7", "noise_high", "flutter", "background_h1", "background_h3", "bandwidth",
    *(f"start_{power}_{stretch}" for power in ("p", "q") for stretch in _STRETCHES),
    "start_seen", "start_duration", "start_max", "start_min", "start_before",
    "start_peak_0_2", "start_peak_2_4", "start_peak_last",
)  # fmt: skip
"""In the order of the vector. docs/python.md says what each one measures."""


@dataclass(frozen=True)
class PhysicsFeatures:
    """One vector, in the parts of GROUPS."""

    name: ClassVar[str] = "physics"
    context_s: ClassVar[float] = 0.0

    def __call__(self, view: EventView) -> Inputs:
        cycles = np.concatenate(
            [view.volts, view.amps, *map(np.ravel, (view.background_amps, view.mixed_amps))], dtype=np.float32
        )
        carried, power_w = carried_bins(view.rate_hz, view.mains_hz), max(view.power_w, 1.0)
        phasors, variances = _phasors(cycles, len(view.background_amps), carried)
        volts, amps, background = phasors.tolist()
        size_amps, size_volts = abs(amps[0]) + 1e-4, abs(volts[0]) + 1e-4
        lead, peak_amps = cmath.phase(amps[0]) - cmath.phase(volts[0]), float(abs(view.amps).max()) + 1e-4
        is_alone = view.direction == "running" or not len(view.background_amps)
        steady = (
            _power(power_w, lead, peak_amps / size_amps)
            + _harmonics([each / size_volts for each in volts], [each / size_amps for each in amps], lead)
            + _noise(variances.tolist(), background, size_amps, size_volts, carried, is_alone)
        )
        start = _start(view, power_w, size_volts * size_amps * -math.sin(lead), peak_amps)
        return (np.concatenate([steady, start], dtype=np.float32),)


def _phasors(cycles: Floats, background_count: int, carried: int) -> tuple[Phasors, Floats]:
    """From the voltage's cycle, the load's, those of the background and the mixed ones, end to end.

    It gives the phasors of the first two and of the last background cycle. It also gives each order's variance from one
    cycle to the next, for the background and for the mixed cycles.
    """
    rows, variances = np.empty((len(cycles) // CYCLE_POINTS, 2 * len(_ORDERS)), np.float32), np.zeros((2, len(_ORDERS)))
    phasors = np.zeros((3, 2 * len(_ORDERS)))
    _fill_phasors(cycles, background_count, _TO_PHASORS, carried, rows, phasors, variances)
    return phasors.view(complex), variances


@compiled_in_place
def _fill_phasors(
    cycles: Floats, background_count: int, basis: Floats, carried: int, rows: Floats, phasors: Floats, variances: Floats
) -> None:
    count, width = len(rows), 2 * len(_ORDERS)
    for row in range(count):
        low = high = spread(0)
        for point in range(CYCLE_POINTS):
            value = cycles[np.uint64(row * CYCLE_POINTS + point)]
            low, high = low + load(basis, point * width) * value, high + load(basis, point * width + LANES) * value
        store(rows, row * width, low)
        store(rows, row * width + LANES, high)
        is_mixed = row >= 2 + background_count
        first, steps = (2 + background_count, count - 3 - background_count) if is_mixed else (2, background_count - 1)
        for k in range(len(_ORDERS)):
            if _ORDERS[k] < carried and not is_mixed:
                phasors[min(row, 2), 2 * k], phasors[min(row, 2), 2 * k + 1] = rows[row, 2 * k], rows[row, 2 * k + 1]
            if _ORDERS[k] < carried and row > first:
                re, im = rows[row, 2 * k] - rows[row - 1, 2 * k], rows[row, 2 * k + 1] - rows[row - 1, 2 * k + 1]
                variances[1 if is_mixed else 0, k] += (re * re + im * im) / (2 * steps)


def _power(power_w: float, lead: float, crest: float) -> list[float]:
    """The power, also as soft steps at some sizes; the phase, coarsely and finely; and the crest factor."""
    steps = [math.tanh(3 * math.log(power_w / size_w)) for size_w in _SIZES_W]
    return [math.log(power_w), *steps, math.sin(lead), math.asinh(math.sin(lead) / 0.05), math.log(crest)]


def _harmonics(volts: list[complex], amps: list[complex], lead: float) -> list[float]:
    """From phasors as shares of their fundamentals. For so few numbers, plain Python is quicker than NumPy."""
    cosine, grid = math.cos(lead), volts[1:4]
    beyond = [i - cosine * v for v, i in zip(volts, amps, strict=True)]
    # Timed from the current's own fundamental, a shape stays the same when a sensor delays it.
    own = [
        i * cmath.rect(1, -lead * order) - v for order, v, i in zip(_ORDERS[: _EVEN.stop], volts, amps, strict=False)
    ]
    # How the load answers the grid's harmonics: a capacitor amplifies them, and a winding smooths them.
    answers = [i * v.conjugate() / (abs(v) + 0.002) for v, i in zip(grid, beyond[1:4], strict=True)]
    # Squared, an even harmonic is the same whichever way round the plug is.
    even = [each * each / (abs(each) + 1e-6) for each in own[_EVEN]]
    shares = beyond[_ODD] + own[_ODD] + answers + grid + even
    sizes = [math.asinh((abs(each) + 1e-9) / _SMALL) for each in shares]
    squeezed = [each * (size / (abs(each) + 1e-9)) for each, size in zip(shares, sizes, strict=True)]
    high = math.hypot(*map(abs, beyond[_HIGH]))
    return [*_parts(squeezed), *sizes, *_parts(shares[6:9]), math.asinh(high / _SMALL)]


def _parts(phasors: list[complex]) -> list[float]:
    return [part for each in phasors for part in (each.real, each.imag)]


def _noise(
    variances: list[list[float]],
    background: list[complex],
    size_amps: float,
    size_volts: float,
    carried: int,
    is_alone: bool,
) -> list[float]:
    """How far the other features can be trusted, and how much the load itself flutters."""
    first, third, fifth, seventh, *higher = variances[is_alone]
    noises = [math.sqrt(each) for each in (first, third, (fifth + seventh) / 2, sum(higher[:6]) / 6)]
    # A few watts of flutter may be the noise of whichever sensor first recorded a replayed load.
    flutter = max(math.sqrt(max(variances[1][0] - 2 * first, 0)) - 6 / size_volts, 0)
    sizes = [*noises, flutter, abs(background[0]) / 100, abs(background[1]) / 30]
    return [*(math.asinh(each / size_amps / _SMALL) for each in sizes), min(carried, 26) / 26]


def _start(view: EventView, power_w: float, reactive_var: float, peak_amps: float) -> Floats:
    """How the start strays from the steady power: a filament's inrush, a motor's run-up, a supply's pause and ramp."""
    features = np.zeros(GROUPS["start"])
    if view.direction == "on":
        arrays = view.trace_w, view.trace_var, view.onset_amps
        watts, var, onset = (np.ascontiguousarray(each, np.float32) for each in arrays)
        duration_s = view.settled_s - view.start_s
        _fill_start(watts, var, onset, view.start_cycle, duration_s, power_w, reactive_var, peak_amps, features)
    return features


@compiled_in_place
def _fill_start(
    trace_w: Floats, trace_var: Floats, onset_amps: Floats, first: int, duration_s: float,
    power_w: float, reactive_var: float, peak_amps: float, features: Floats,
) -> None:  # fmt: skip
    count, highest_w, lowest_w, before_w = len(_START_EDGES) - 1, -np.inf, np.inf, 0.0
    for k in range(count):
        width = _START_EDGES[k + 1] - _START_EDGES[k]
        for cycle in range(first + _START_EDGES[k], first + _START_EDGES[k + 1]):
            is_traced = cycle < len(trace_w)  # after its trace it is steady
            watts = trace_w[cycle] if is_traced else power_w
            features[k] += (watts - power_w) / (width * power_w)
            features[count + k] += (trace_var[cycle] - reactive_var) / (width * power_w) if is_traced else 0.0
            highest_w, lowest_w = max(highest_w, watts), min(lowest_w, watts) if k >= 2 else lowest_w
    for cycle in range(min(first, len(trace_w))):  # a plug's inrush may come seconds before the load
        before_w = max(before_w, np.float64(trace_w[cycle]))
    features[-8], features[-7], features[-4] = 1.0, duration_s / 2, before_w / power_w
    features[-6], features[-5] = highest_w / power_w - 1, lowest_w / power_w - 1
    features[-3] = _peak(onset_amps, 0, 2) / peak_amps - 1
    features[-2] = _peak(onset_amps, 2, 4) / peak_amps - 1
    features[-1] = _peak(onset_amps, len(onset_amps) - 1, len(onset_amps)) / peak_amps - 1
    for k in range(len(features)):
        features[k] = math.asinh(features[k] / 0.08)


@compiled_part
def _peak(cycles: Floats, first: int, end: int) -> float:
    peak = 0.0
    for cycle in range(first, min(end, len(cycles))):
        for point in range(cycles.shape[1]):
            peak = max(peak, abs(np.float64(cycles[cycle, point])))
    return peak
