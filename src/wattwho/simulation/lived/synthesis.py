"""The compiled loop that turns parts and their power curves into the samples of one phase.

It works a second at a time. A part that holds still for that second is added once, and not for each cycle.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattwho.compiled import compiled_in_place, compiled_part
from wattwho.records import CYCLE_POINTS, Floats

TRACK = np.dtype(
    [(name, np.int64) for name in ("knot", "last_knot", "owner", "regulated", "ladder", "start", "ripple", "end")]
    + [("joules", np.float64)]
)
"""One part in one programme. `ladder`, `start`, `ripple` and `end` bound its rows; `joules` is its last second's."""
KNOT = np.dtype([(name, np.float64) for name in ("cycle", "watts", "started", "gain")])
"""`started` is the cycle of the latest switch-on, and `gain` the size of its start and ripple."""

_MOST_CYCLES = 72
_STILL_W = 0.2
"""A part whose power moves by less than this in a second counts as still."""


class Rows(NamedTuple):
    """Every cycle of every part, as the sensor sees it."""

    amps: Floats
    watts: Floats
    rungs_w: Floats


class SensedSupply(NamedTuple):
    """The supply and the sensor."""

    volts: Floats
    """One cycle, with one point before it and two after it."""
    ohms: float
    sag_per_w: float
    flicker: Floats
    noise: Floats
    noise_volts: float
    noise_amps: float


class Seconds(NamedTuple):
    """A value for each whole second of a block, and for its end."""

    sample: NDArray[np.int64]
    cycle: Floats
    """Cycles since the recording began, at that sample."""
    source: Floats
    """The voltage behind the line's resistance, per unit."""
    noise_at: NDArray[np.int64]


@compiled_part
def _add_row(sums: Floats, slot: int, rows: Floats, row: int, gain: float) -> None:
    weight = np.float32(gain)
    for point in range(CYCLE_POINTS):
        sums[slot, point] += weight * rows[row, point]


@compiled_part
def _is_still(track: np.void, knots: NDArray[np.void], first: int, count: int) -> bool:
    knot = track["knot"]
    low_w = high_w = knots[knot]["watts"]
    is_starting = first - knots[knot]["started"] < track["ripple"] - track["start"]
    while knot < track["last_knot"] and knots[knot]["cycle"] < first + count:
        knot += 1
        low_w, high_w = min(low_w, knots[knot]["watts"]), max(high_w, knots[knot]["watts"])
    if high_w > 0 and (is_starting or track["end"] > track["ripple"]):
        return False
    span = knots[knot]["cycle"] - knots[track["knot"]]["cycle"] if knot == track["knot"] + 1 else 0.0
    return bool((high_w - low_w) * count < _STILL_W * max(span, count))


@compiled_part
def _add_track(
    sums: Floats, sums_w: Floats, track: np.void, knots: NDArray[np.void], rows: Rows, first: int, count: int
) -> None:
    """Slot 2 x n + regulated takes cycle `first` + n, and the two slots after the last cycle take what is still."""
    amps, row_w, rungs_w = rows
    while track["knot"] < track["last_knot"] and knots[track["knot"] + 1]["cycle"] <= first:
        track["knot"] += 1
    is_still, knot, track["joules"] = _is_still(track, knots, first, count), track["knot"], 0.0
    for offset in range(1 if is_still else count):
        cycle = first + offset
        while knot < track["last_knot"] and knots[knot + 1]["cycle"] <= cycle:
            knot += 1
        if knot == track["last_knot"] or cycle < knots[knot]["cycle"]:
            continue
        left, right = knots[knot], knots[knot + 1]
        share = (cycle - left["cycle"]) / (right["cycle"] - left["cycle"])
        watts = left["watts"] + share * (right["watts"] - left["watts"])
        if watts <= 0:
            continue
        slot, row = 2 * (_MOST_CYCLES if is_still else offset) + track["regulated"], track["ladder"]
        while row + 2 < track["start"] and rungs_w[row + 1] < watts:
            row += 1
        blend = (watts - rungs_w[row]) / (rungs_w[row + 1] - rungs_w[row])
        lower, upper = np.float32(1 - blend), np.float32(blend)
        for point in range(CYCLE_POINTS):
            sums[slot, point] += lower * amps[row, point] + upper * amps[row + 1, point]
        watts = lower * row_w[row] + upper * row_w[row + 1]
        row = track["start"] + int(cycle - left["started"])
        if row >= track["end"] > track["ripple"]:
            row = track["ripple"] + (row - track["ripple"]) % (track["end"] - track["ripple"])
        if row < track["end"]:
            _add_row(sums, slot, amps, row, left["gain"])
            watts += left["gain"] * row_w[row]
        sums_w[slot] += watts
        track["joules"] += watts if is_still else watts * (0 < offset < count - 2) / (count - 3)


@compiled_part
def _sample(
    volts: Floats,
    amps: Floats,
    points: Floats,
    sources: Floats,
    line: SensedSupply,
    at: float,
    step: float,
    noise_at: int,
) -> None:
    """Cubic (Catmull-Rom) interpolation in `points`, from position `at`."""
    shape, noise, one, half = line.volts, line.noise[noise_at:], np.uint64(1), np.float32(0.5)
    ohms, noise_volts, noise_amps = np.float32(line.ohms), np.float32(line.noise_volts), np.float32(line.noise_amps)
    for sample in range(len(volts)):
        position = at + step * sample
        n = np.uint64(np.int64(position))
        x = np.float32(position - np.int64(position))
        y = np.float32(1) - x
        a, d = -half * x * y * y, -half * x * x * y
        b, c = y - a - a + d, x - d - d + a
        current = a * points[n - one] + b * points[n] + c * points[n + one] + d * points[n + one + one]
        source, n = sources[n // np.uint64(CYCLE_POINTS)], n % np.uint64(CYCLE_POINTS)
        voltage = a * shape[n] + b * shape[n + one] + c * shape[n + one + one] + d * shape[n + one + one + one]
        volts[sample] = source * voltage - ohms * current + noise_volts * noise[2 * sample]
        amps[sample] = current + noise_amps * noise[2 * sample + 1]


def synthesise(
    volts: Floats,
    amps: Floats,
    joules: Floats,
    tracks: NDArray[np.void],
    knots: NDArray[np.void],
    rows: Rows,
    line: SensedSupply,
    seconds: Seconds,
) -> None:
    """Fill `volts` and `amps`, and add each owner's energy in each second to `joules`."""
    sums, sums_w = np.zeros((2 * _MOST_CYCLES + 2, CYCLE_POINTS), np.float32), np.zeros(2 * _MOST_CYCLES + 2)
    points, sources = np.zeros(_MOST_CYCLES * CYCLE_POINTS, np.float32), np.zeros(_MOST_CYCLES, np.float32)
    _fill_seconds(volts, amps, joules, tracks, knots, rows, line, seconds, sums, sums_w, points, sources)


@compiled_in_place
def _fill_seconds(
    volts: Floats, amps: Floats, joules: Floats, tracks: NDArray[np.void], knots: NDArray[np.void], rows: Rows,
    line: SensedSupply, seconds: Seconds, sums: Floats, sums_w: Floats, points: Floats, sources: Floats,
) -> None:  # fmt: skip
    still = 2 * _MOST_CYCLES
    for second in range(len(seconds.sample) - 1):
        first = math.floor(seconds.cycle[second]) - 1
        count = math.floor(seconds.cycle[second + 1]) + 2 - first
        for number in range(len(tracks)):
            _add_track(sums, sums_w, tracks[number], knots, rows, first, count)

        mean_square = 0.0
        for offset in range(count):
            slot, before, after = 2 * offset, seconds.source[second], seconds.source[second + 1]
            source = before + (after - before) * offset / count + line.flicker[(first + offset) % len(line.flicker)]
            sag = line.sag_per_w * (sums_w[slot] + sums_w[slot + 1] + sums_w[still] + sums_w[still + 1])
            level, inverse = np.float32(source / (1 + sag)), np.float32((1 + sag) / source)
            sources[offset], mean_square = source, mean_square + (source / (1 + sag)) ** 2 / count
            for point in range(CYCLE_POINTS):
                passive, regulated = (
                    sums[slot, point] + sums[still, point],
                    sums[slot + 1, point] + sums[still + 1, point],
                )
                points[np.uint64(offset * CYCLE_POINTS + point)] = passive * level + regulated * inverse
        for slot in range(len(sums)):
            sums_w[slot] = 0
            for point in range(CYCLE_POINTS):
                sums[slot, point] = 0
        for number in range(len(tracks)):
            track = tracks[number]
            joules[track["owner"], second] += track["joules"] * (1.0 if track["regulated"] else mean_square)

        begin, end = seconds.sample[second], seconds.sample[second + 1]
        at = (seconds.cycle[second] - first) * CYCLE_POINTS
        step = (seconds.cycle[second + 1] - seconds.cycle[second]) * CYCLE_POINTS / (end - begin)
        _sample(volts[begin:end], amps[begin:end], points, sources, line, at, step, seconds.noise_at[second])
