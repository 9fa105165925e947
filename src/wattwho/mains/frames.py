"""Frames: the harmonics of the voltage and the current over about a second, locked to the voltage's phase.

    X_h = j√2 Σ w[n] x[n] exp(-jhθ[n]) / Σ w[n]

θ is the phase of the voltage's fundamental, and w is flat with a ramp of one cycle at each end. That window has a
double zero at every other harmonic, so a kettle does not leak into a charger's pulses. X_h is as in `harmonics`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattwho.compiled import compiled_in_place, compiled_part
from wattwho.lanes import Lanes, above, complex_product, load, spread, store, total
from wattwho.mains.front_end import FrontEnd
from wattwho.records import Floats

ORDERS = (1, 2, 3, 5, 7, 9, 11, 13)
WIDTH = 2 * len(ORDERS)
"""One for each lane."""
FRAME = np.dtype(
    [
        ("start_s", "f8"),
        ("end_s", "f8"),
        ("volts", "f4", WIDTH),  # RMS: the real and the imaginary part of each order in turn
        ("amps", "f4", WIDTH),
    ]
)
Frames = NDArray[Any]
NO_FRAMES: Frames = np.zeros(0, FRAME)

_LANE_ORDERS = np.repeat(np.array(ORDERS, np.float32), 2)
_LANE_ONES, _LANE_J = (np.full(len(ORDERS), each, np.complex64).view(np.float32) for each in (1, 1j))
_BLOCK = 64
"""Samples that share one rotation of the table."""
_MOST_SLIP = 0.1
"""In cycles. Further from evenly spaced than this, a frame's cycles have a break in them."""


def cycles_in_frame(mains_hz: float) -> int:
    """A multiple of six, so that skipped cycles average out."""
    return 48 if mains_hz < 55 else 60


def frames_of(front: FrontEnd, cycles: Any, size: int) -> Frames:
    """The frames of some of a front end's cycles, from the first of them on."""
    frames, table = np.empty(len(cycles) // size, FRAME), np.empty((_BLOCK, WIDTH), np.float32)
    volts, amps, first = front.samples()
    return frames[: _measure(volts, amps, first, cycles, size, front.rate, front.delay_turns, table, frames)]


def turned_over(frames: Frames) -> Frames:
    """The frames as a clamp that faced the other way would give them."""
    turned = frames.copy()
    turned["amps"] *= -1
    return turned


@compiled_in_place
def _measure(
    volts: Floats,
    amps: Floats,
    first: int,
    cycles: Any,
    size: int,
    rate: float,
    delay_turns: float,
    table: Floats,
    frames: Frames,
) -> int:
    """Fill `frames`, each from `size` + 1 cycles, and count them. One with a break in it is left out.

    `volts[0]` is sample number `first`, and the sensor's current leads by `delay_turns` of a cycle.
    """
    count = 0
    for head in range(0, len(cycles) - size, size):
        zero, period = cycles[head].zero, (cycles[head + size].zero - cycles[head].zero) / size
        if abs(period / cycles[head + size // 2].period - 1) * size > _MOST_SLIP or zero < first:
            continue
        at = int(zero)  # counting from here keeps the rounding the same wherever the buffer begins
        v, i = _transform(volts[at - first :], amps[at - first :], zero - at, period, size, table)
        if not total(v * v + i * i) < 1e18:
            continue
        store(table, 0, v)
        angle, scale = np.float64(math.atan2(table[0, 0], -table[0, 1])), math.sqrt(2) / (size * period)
        frame, carried = frames[count], above(period / 2, load(_LANE_ORDERS, 0), scale, 0.0)
        v, i = complex_product(v, load(_LANE_J, 0)), complex_product(i, load(_LANE_J, 0))
        frame.start_s, frame.end_s = zero / rate, (zero + (size + 1) * period) / rate
        store(frame.volts, 0, carried * complex_product(v, _turns(angle, table)))
        store(frame.amps, 0, carried * complex_product(i, _turns(angle + math.tau * delay_turns, table)))
        count += 1
    return count


@compiled_part
def _turns(angle: float, scratch: Floats) -> Lanes:
    """exp(-jh · angle) for each order h. It is also left in the first row of `scratch`."""
    cosine, sine, re, im, order, k = math.cos(angle), math.sin(angle), 1.0, 0.0, 0, 0
    while k < scratch.shape[1]:
        re, im, order = re * cosine + im * sine, im * cosine - re * sine, order + 1
        scratch[0, k], scratch[0, k + 1] = re, im
        k += 2 * (order == _LANE_ORDERS[k])
    return load(scratch, 0)


@compiled_part
def _transform(
    volts: Floats, amps: Floats, zero: float, period: float, size: int, table: Floats
) -> tuple[Lanes, Lanes]:
    """The windowed sums of both channels against each harmonic, with the phase counted from the first sample."""
    block, filled = len(table), 1
    block_turn, turn = _turns(math.tau * block / period, table), _turns(math.tau / period, table)
    rotation = store(table, 0, load(_LANE_ONES, 0))
    while filled < block:  # each pass doubles the part of the table that is filled
        for n in range(filled):
            store(table, (filled + n) * WIDTH, complex_product(load(table, n * WIDTH), turn))
        turn, filled = complex_product(turn, turn), 2 * filled
    end = zero + (size + 1) * period
    last, v_sum, i_sum = min(math.ceil(end), len(volts)), spread(0), spread(0)
    for start in range(math.ceil(zero), last, block):
        v, i = volts[start:], amps[start:]
        # Two sums for each channel, since an addition must wait for the one before it. More would not fit in registers.
        v0 = v1 = i0 = i1 = spread(0)
        if start < zero + period or start + block > end - period:
            for n in range(min(block, last - start)):
                row = load(table, n * WIDTH) * (min(period, start + n - zero, end - start - n) / period)
                v0, v1, i0, i1 = v1, v0 + row * v[n], i1, i0 + row * i[n]
        else:
            for pair in range(_BLOCK // 2):
                n = 2 * pair
                t0, t1 = load(table, n * WIDTH), load(table, (n + 1) * WIDTH)
                v0, v1, i0, i1 = v0 + t0 * v[n], v1 + t1 * v[n + 1], i0 + t0 * i[n], i1 + t1 * i[n + 1]
        v_sum += complex_product(v0 + v1, rotation)
        i_sum += complex_product(i0 + i1, rotation)
        rotation = complex_product(rotation, block_turn)
    return v_sum, i_sum
