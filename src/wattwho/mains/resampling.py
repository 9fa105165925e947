"""Samples onto other grids: fewer of them for a fast sensor, and a fixed number for each cycle."""

from typing import Any

import numpy as np

from wattwho.compiled import compiled
from wattwho.records import CYCLE_POINTS, Floats

_TAPS, _OFFSETS = 16, 1024


def _windowed_sinc() -> Floats:
    distance = np.arange(_TAPS) - (_TAPS // 2 - 1) - (np.arange(_OFFSETS)[:, None] + 0.5) / _OFFSETS
    kernel = np.sinc(distance) * np.i0(7 * np.sqrt(1 - (2 * distance / _TAPS) ** 2))
    return np.asarray(kernel / kernel.sum(axis=1, keepdims=True), np.float32)


_KERNEL = _windowed_sinc()


def resample(samples: Floats, first: int, cycles: Any, delay_turns: float = 0.0) -> Floats:
    """One row of CYCLE_POINTS for each cycle, without its DC. `samples[0]` is sample number `first`."""
    rows = np.empty((len(cycles), CYCLE_POINTS), np.float32)
    _interpolate(samples, first, cycles, delay_turns, _KERNEL, rows)
    return rows


@compiled
def _interpolate(samples: Floats, first: int, cycles: Any, delay_turns: float, kernel: Floats, rows: Floats) -> None:
    taps = np.uint64(kernel.shape[1])  # unsigned indices need no check for wrapping round, so the loop uses SIMD
    for row in range(len(cycles)):
        period = cycles[row].period
        zero = cycles[row].zero - delay_turns * period
        whole = int(zero)
        total = np.float32(0)
        for point in range(CYCLE_POINTS):
            steps = int((zero - whole + _TAPS + point * period / CYCLE_POINTS) * _OFFSETS)
            left = whole - first + steps // _OFFSETS - _TAPS - (_TAPS // 2 - 1)
            at, offset = np.uint64(min(max(left, 0), len(samples) - _TAPS)), np.uint64(steps % _OFFSETS)
            value = np.float32(0)
            for tap in range(taps):
                value += samples[at + tap] * kernel[offset, tap]
            rows[row, point] = value if abs(value) < 1e9 else 0  # a missing sample just outside the cycle
            total += rows[row, point]
        for point in range(CYCLE_POINTS):
            rows[row, point] -= total / CYCLE_POINTS


@compiled
def average_down(samples: Floats, factor: int, averaged: Floats) -> None:
    for k in range(len(averaged)):
        group = samples[k * factor : (k + 1) * factor]
        total = np.float32(0)
        for member in range(factor):
            total += group[member]
        averaged[k] = total / factor
