"""The default model's features: what physics says should tell one kind of load from another.

A resistance copies the grid's own distortion, so each harmonic is taken less the voltage's. What is left belongs to the
load, and is alike on any grid. Neither the voltage nor the mains frequency is a feature.
"""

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
_LOW_ORDERS, _FIRST_EVEN, _FIRST_HIGH = 3, 7, 10
"""Places in those."""
_TO_PHASORS = np.ascontiguousarray(harmonics(np.eye(CYCLE_POINTS))[:, _ORDERS], np.complex64).view(np.float32)
_SIZES_W = (30.0, 84.0, 250.0, 700.0, 3000.0)
_SMALL = 0.015
"""Shares well under this count in proportion, and those well over it by their logarithm."""
_START_EDGES = (0, 1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 95, 140, 210, 320, 480)
"""In cycles from the start: the stretches over which its power is averaged."""

_SHARES = [
    *(f"{name}_h{order}" for name in ("nonlinear", "shape") for order in _ORDERS[1:_FIRST_EVEN]),
    *(f"{name}_h{order}" for name in ("response", "grid") for order in _ORDERS[1 : 1 + _LOW_ORDERS]),
    *(f"even_h{order}" for order in _ORDERS[_FIRST_EVEN:_FIRST_HIGH]),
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
_NONLINEAR, _SHAPE, _RESPONSE, _GRID, _SQUARED = map(
    _SHARES.index, ("nonlinear_h3", "shape_h3", "response_h3", "grid_h3", "even_h2")
)
_AT_SHARES, _AT_SIZES, _AT_LINEAR, _AT_NOISE, _AT_START = map(
    FEATURE_NAMES.index, ("nonlinear_h3_re", "nonlinear_h3_abs", "shape_h3_re_linear", "noise_h1", "start_p_0_1")
)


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
        is_alone = view.direction == "running" or not len(view.background_amps)
        features, peak_amps = np.zeros(len(FEATURE_NAMES), np.float32), max(map(abs, view.amps.tolist())) + 1e-4
        reactive_var = _fill_steady(phasors, variances, power_w, peak_amps, carried, is_alone, features)
        if view.direction == "on":
            arrays = view.trace_w, view.trace_var, view.onset_amps
            watts, var, onset = (np.ascontiguousarray(each, np.float32) for each in arrays)
            duration_s, start = view.settled_s - view.start_s, features[-GROUPS["start"] :]
            _fill_start(watts, var, onset, view.start_cycle, duration_s, power_w, reactive_var, peak_amps, start)
        return (features,)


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


@compiled_in_place
def _fill_steady(
    phasors: Phasors,
    variances: Floats,
    power_w: float,
    peak_amps: float,
    carried: int,
    is_alone: bool,
    features: Floats,
) -> float:
    """All but the start. It returns the reactive power."""
    volts, amps = phasors[0, 0], phasors[1, 0]
    size_volts, size_amps = abs(volts) + 1e-4, abs(amps) + 1e-4
    lead = math.atan2(amps.imag, amps.real) - math.atan2(volts.imag, volts.real)
    # The power, also as soft steps at some sizes; the phase, coarsely and finely; and the crest factor.
    features[0] = math.log(power_w)
    for k in range(len(_SIZES_W)):
        features[1 + k] = math.tanh(3 * math.log(power_w / _SIZES_W[k]))
    features[6], features[7] = math.sin(lead), math.asinh(math.sin(lead) / 0.05)
    features[8] = math.log(peak_amps / size_amps)
    _fill_harmonics(phasors, size_volts, size_amps, lead, features)
    _fill_noise(variances, phasors, size_volts, size_amps, is_alone, features)
    features[_AT_START - 1] = min(carried, 26) / 26
    return size_volts * size_amps * -math.sin(lead)  # type: ignore[no-any-return]


@compiled_part
def _fill_harmonics(phasors: Phasors, size_volts: float, size_amps: float, lead: float, features: Floats) -> None:
    high = 0.0
    for k in range(1, len(_ORDERS)):
        volts, amps, turn = phasors[0, k] * (1 / size_volts), phasors[1, k] * (1 / size_amps), -lead * _ORDERS[k]
        beyond = amps - math.cos(lead) * volts
        # Timed from the current's own fundamental, a shape stays the same when a sensor delays it.
        own = amps * complex(math.cos(turn), math.sin(turn)) - volts
        if k < _FIRST_EVEN:
            _put_share(features, _NONLINEAR + k - 1, beyond)
            _put_share(features, _SHAPE + k - 1, own)
        elif k < _FIRST_HIGH:  # squared, an even harmonic is the same whichever way round the plug is
            _put_share(features, _SQUARED + k - _FIRST_EVEN, own * own * (1 / (abs(own) + 1e-6)))
        else:
            high += abs(beyond) ** 2.0
        if k <= _LOW_ORDERS:
            # How the load answers the grid's harmonics: a capacitor amplifies them, and a winding smooths them.
            _put_share(features, _RESPONSE + k - 1, beyond * volts.conjugate() * (1 / (abs(volts) + 0.002)))
            _put_share(features, _GRID + k - 1, volts)
            features[_AT_LINEAR + 2 * k - 2], features[_AT_LINEAR + 2 * k - 1] = own.real, own.imag
    features[_AT_NOISE - 1] = math.asinh(math.sqrt(high) / _SMALL)


@compiled_part
def _put_share(features: Floats, place: int, share: complex) -> None:
    length = abs(share) + 1e-9
    features[_AT_SIZES + place] = size = math.asinh(length / _SMALL)
    features[_AT_SHARES + 2 * place] = share.real * size / length
    features[_AT_SHARES + 2 * place + 1] = share.imag * size / length


@compiled_part
def _fill_noise(
    variances: Floats, phasors: Phasors, size_volts: float, size_amps: float, is_alone: bool, features: Floats
) -> None:
    """How far the other features can be trusted, and how much the load itself flutters."""
    own, higher = variances[1 if is_alone else 0], 0.0
    for k in range(4, 10):
        higher += own[k] / 6
    noises = math.sqrt(own[0]), math.sqrt(own[1]), math.sqrt((own[2] + own[3]) / 2), math.sqrt(higher)
    # A few watts of flutter may be the noise of whichever sensor first recorded a replayed load.
    flutter = max(math.sqrt(max(variances[1, 0] - 2 * own[0], 0.0)) - 6 / size_volts, 0.0)
    sizes = (*noises, flutter, abs(phasors[2, 0]) / 100, abs(phasors[2, 1]) / 30)
    for k in range(len(sizes)):
        features[_AT_NOISE + k] = math.asinh(sizes[k] / size_amps / _SMALL)


@compiled_in_place
def _fill_start(
    trace_w: Floats, trace_var: Floats, onset_amps: Floats, first: int, duration_s: float,
    power_w: float, reactive_var: float, peak_amps: float, features: Floats,
) -> None:  # fmt: skip
    """How the start strays from the steady power: a filament's inrush, a motor's run-up, a supply's pause and ramp."""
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
