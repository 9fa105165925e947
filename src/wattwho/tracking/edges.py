"""A reading as the estimator takes it: a signature with its noise."""

from typing import NamedTuple

import numpy as np

from wattwho.compiled import compiled, compiled_in_place, compiled_part
from wattwho.detection.readings import SteadyWindow, Step
from wattwho.lanes import LANES, lane, load, row, set_row, spread, store, widened
from wattwho.mains.frames import Frames
from wattwho.mains.matrices import IDENTITY
from wattwho.mains.signature import LENGTH, components, size
from wattwho.records import CYCLE_POINTS, Floats
from wattwho.view import STEADY_CYCLES

_BLOCK_CYCLES = 6
_CLIPPING_ERROR = 0.08
"""Of each harmonic, as a share of the whole signature, while the sensor clips."""
_SURGE_W, _SURGE_SHARE = 25.0, 0.5
"""A surge goes past the settled power by at least this, and by this share of the step."""
_GRADUAL_S, _JUMP_CYCLES = 0.5, 3
_IS_HARMONIC = 1 - IDENTITY[0] - IDENTITY[1]
_PADDED_BASIS = np.pad(components(np.eye(CYCLE_POINTS)), ((0, 0), (0, LANES - LENGTH))).astype(np.float32, "C")


class Observation(NamedTuple):
    """A steady state of the line."""

    volts: Floats
    """The voltage's harmonics."""
    signature: Floats
    noise: Floats
    """The covariance of `signature`, in W²."""


class Transient(NamedTuple):
    """How the power went from one level of a step to the other."""

    jump_w: float
    """Its largest change within three cycles, up or down."""
    overshoot_w: float
    """How far it rose above the steady cycles on both sides."""


class Edge(NamedTuple):
    """A step, less what the running loads did in answer to the voltage."""

    change: Floats
    noise: Floats
    """The covariance of `change`: the sensor's noise, and the small moves of the running loads."""
    change_w: float
    size: float
    """Both of `change`."""
    start_s: float
    has_surge: bool
    """The power went far past where it settled, as it does when a motor, a filament or a capacitor is switched on."""
    is_gradual: bool
    is_ramp: bool
    """Its sharpest jump is less than half of it, so no switch can have made it."""


def observe_steady(steady: SteadyWindow) -> Observation:
    rows = np.empty((2 + LENGTH, LENGTH))
    _fill_from_cycles(steady.volts[None], steady.cycles_amps, _PADDED_BASIS, rows)
    return Observation(rows[0], rows[1], rows[2:])


def observe_frames(frames: Frames) -> Observation:
    rows = np.empty((2 + LENGTH, LENGTH))
    _fill_observation(frames["volts"].copy(), frames["amps"].copy(), rows)
    return Observation(rows[0], rows[1], rows[2:])


def clipping_noise(signature: Floats) -> Floats:
    return (_CLIPPING_ERROR * size(signature)) ** 2 * IDENTITY


@compiled
def _fill_from_cycles(volts: Floats, cycles: Floats, basis: Floats, rows: Floats) -> None:
    count = _BLOCK_CYCLES if len(cycles) >= 2 * _BLOCK_CYCLES else 1
    blocks = min(len(cycles), 2 * STEADY_CYCLES) // count
    of_volts, of_amps = np.empty((1, LANES), np.float32), np.empty((blocks, LANES), np.float32)
    _fill_components(volts, 0, 1, basis, of_volts, 0)
    for k in range(blocks):
        _fill_components(cycles, len(cycles) - (k + 1) * count, count, basis, of_amps, k)
    _fill_observation(of_volts, of_amps, rows)


@compiled_part
def _fill_components(cycles: Floats, first: int, count: int, basis: Floats, rows: Floats, k: int) -> None:
    """Row k gets the `components` of the mean of `count` cycles, padded to LANES."""
    harmonics = spread(0)
    for point in range(0, len(basis), LANES):
        points = spread(0)
        for cycle in range(first, first + count):
            points += load(cycles, cycle * CYCLE_POINTS + point)
        store(rows, k * LANES, points * (1 / count))
        part = spread(0)
        for n in range(LANES):
            part += load(basis, (point + n) * LANES) * rows[k, n]
        harmonics += part
    store(rows, k * LANES, harmonics)


@compiled_in_place
def _fill_observation(volts: Floats, amps: Floats, rows: Floats) -> None:
    """From rows of harmonics: the mean voltage, the mean signature, and half the covariance of the rows' signatures.

    Half, and not one over their count, since a load's wander is not independent from row to row.
    """
    mean_volts = mean_amps = 0.0 * row(_IS_HARMONIC, 0)
    for a in range(len(rows)):
        set_row(rows, a, mean_amps)
    for k in range(len(volts)):
        mean_volts += widened(load(volts, k * LANES)) * (1 / len(volts))
    for k in range(len(amps)):
        mean_amps += widened(load(amps, k * LANES)) * (1 / len(amps))
    fundamental, distortion = lane(set_row(rows, 0, mean_volts), 0), mean_volts * row(_IS_HARMONIC, 0)
    set_row(rows, 1, mean_amps * fundamental - lane(mean_amps, 0) * distortion)
    for k in range(len(amps)):
        deviation = widened(load(amps, k * LANES)) - mean_amps
        deviation = deviation * fundamental - lane(deviation, 0) * distortion
        for a in range(2, len(rows)):
            set_row(rows, a, row(rows, a) + deviation * (lane(deviation, a - 2) / (2 * max(len(amps) - 1, 1))))
    for a in range(2, len(rows)):
        rows[a, a - 2] *= 1.3  # a few rows give a covariance of low rank, which a heavier diagonal makes up for


def measure_transient(step: Step) -> Transient:
    figures = _scan_trace(step.trace_w, step.start_cycle, step.settled_cycle, step.after.power_w)
    return Transient._make(figures)


@compiled_in_place
def _scan_trace(trace_w: Floats, start: int, settled: int, after_w: float) -> tuple[float, float]:
    jump_w, peak_w, steady_w = 0.0, -np.inf, after_w
    for k in range(len(trace_w)):
        power_w = np.float64(trace_w[k])
        if k >= _JUMP_CYCLES:
            jump_w = max(jump_w, abs(power_w - trace_w[k - _JUMP_CYCLES]))
        if start - 3 <= k < settled + 6:
            peak_w = max(peak_w, power_w)
        if k == max(start - STEADY_CYCLES, 0) or start - STEADY_CYCLES < k < start - 3 or k >= settled + 6:
            steady_w = max(steady_w, power_w)
    return jump_w, peak_w - steady_w


def edge_of(step: Step, transient: Transient, change: Floats, noise: Floats) -> Edge:
    change_w = change.item(0)
    has_surge = change_w > 0 and transient.overshoot_w > max(_SURGE_W, _SURGE_SHARE * change_w)
    is_gradual = step.settled.time_s - step.start.time_s > _GRADUAL_S and not has_surge
    is_ramp = not has_surge and transient.jump_w < abs(change_w) / 2
    return Edge(change, noise, change_w, size(change), step.start.time_s, has_surge, is_gradual, is_ramp)
