"""Real recordings as loads that can run on any grid.

Each cycle is split into a conductance, which follows the new grid's voltage, and the rest, which is played as recorded.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wattwho.datasets import LabelledRecording
from wattwho.mains.cycles import resample_cycles
from wattwho.mains.harmonics import harmonics
from wattwho.records import CYCLE_POINTS, Floats, Waveform
from wattwho.simulation.grid import Grid
from wattwho.simulation.loads import Load, looped

SMALLEST_W = 8.0
_BLOCK = 6
_SHORTEST_LOOP, _LONGEST_LOOP = 48, 150


@dataclass(frozen=True, eq=False, kw_only=True)
class Take:
    """One recording of one appliance, from its switch-on if it has one."""

    type: str
    appliance: str
    site: str = ""
    batch: str = ""
    volts: Floats
    amps: Floats
    """Rows of cycles, like `volts`."""
    steady_cycles: int
    """This many cycles at the end are looped."""

    @property
    def name(self) -> str:
        return f"{self.site}_{self.appliance}" if self.site else self.appliance

    @property
    def power_w(self) -> float:
        return float((self.volts * self.amps)[-self.steady_cycles :].mean())

    @property
    def lead_deg(self) -> float:
        volts, amps = (harmonics(each[-self.steady_cycles :].mean(axis=0))[1] for each in (self.volts, self.amps))
        return float(np.degrees(np.angle(amps / volts)))

    def delayed(self, degrees: float) -> Self:
        turned = np.fft.rfft(self.amps) * np.exp(-1j * np.radians(degrees) * np.arange(CYCLE_POINTS // 2 + 1))
        return replace(self, amps=np.fft.irfft(turned).astype(np.float32))

    def load(self, grid: Grid) -> Load:
        """It draws the recorded power whatever the grid's voltage, and keeps its cycles whatever the frequency."""
        squares = (self.volts**2).mean(axis=1, keepdims=True)
        power_w = (self.volts * self.amps).mean(axis=1, keepdims=True)
        rest = (self.amps - power_w / squares * self.volts) * np.sqrt(squares.mean())
        amps = (power_w * grid.shape.astype(np.float32) + rest) / float(grid.volts)
        return looped(self.type, grid, amps[: -self.steady_cycles], amps[-self.steady_cycles :], None, 0)


def take_of(waveform: Waveform, kind: str, appliance: str, switch_on_s: float | None = None) -> Take:
    """With no `switch_on_s`, only the steady running at the end of the recording is kept."""
    mains_hz, volts, amps = resample_cycles(waveform)
    first = 0
    if switch_on_s:
        # The label may be late by a second, or the load may wait for some seconds after it.
        idle = max(round((switch_on_s - 1) * mains_hz), round(switch_on_s * mains_hz / 2), 1)
        amps = amps - amps[:idle].mean(axis=0)
        sizes = amps.std(axis=1)
        first = idle + int(np.argmax(sizes[idle:] > 3 * sizes[:idle].max())) if idle < len(amps) else 0
    power_w = (volts * amps).mean(axis=1)
    sign = np.sign(power_w[first:].sum())
    first, end = _running_span(sign * power_w, first, keep_start=switch_on_s is not None)
    steady = min((end - first) // (1 if switch_on_s is None else 3), _LONGEST_LOOP)
    if switch_on_s is not None and steady > _SHORTEST_LOOP:
        steady = max(_level_cycles(sign * power_w[end - steady : end]), _SHORTEST_LOOP)
    steady = steady - steady % _BLOCK or max(steady, 1)
    first = end - steady if switch_on_s is None else first
    return Take(
        type=kind, appliance=appliance, volts=volts[first:end], amps=sign * amps[first:end], steady_cycles=steady
    )


def _level_cycles(power_w: Floats) -> int:
    """How many of the last cycles are clear of the start, which must not come round again in the loop."""
    means_w = np.convolve(power_w, np.ones(_BLOCK) / _BLOCK, "valid")
    climbing = np.flatnonzero(means_w < 0.85 * np.median(power_w[-_SHORTEST_LOOP:]))
    return len(power_w) - (int(climbing[-1]) + 3 * _BLOCK if len(climbing) else 0)


def _running_span(power_w: Floats, first: int, keep_start: bool) -> tuple[int, int]:
    """Leave out what follows if the load stops before the recording does."""
    window = 8 * _BLOCK
    if len(power_w) - first < 4 * window:
        return first, len(power_w)
    held = np.lib.stride_tricks.sliding_window_view(power_w[first:], window)
    top_w = np.median(held, axis=1).max()
    running = first + np.flatnonzero(np.median(held[:, : 2 * _BLOCK], axis=1) > 0.3 * top_w)
    end = len(power_w) if running[-1] == first + len(held) - 1 else int(running[-1])
    return first if keep_start else min(int(running[0]) + window, end - 1), end


def read_takes(recordings: Iterable[LabelledRecording]) -> list[Take]:
    """The recordings of one appliance alone that draw SMALLEST_W or more.

    A heater's current is in phase with the voltage, so a site's heaters show its sensor's phase error, which is undone.
    """
    takes = [
        replace(take_of(each.load(), each.type, each.appliance, each.switch_on_s), site=each.site, batch=each.batch)
        for each in recordings
        if each.alone
    ]
    errors_deg = defaultdict(list)
    for take in takes:
        if take.type == "heater":
            errors_deg[take.site].append(take.lead_deg)
    return [
        take.delayed(float(np.median(errors_deg.get(take.site, 0)))) for take in takes if take.power_w >= SMALLEST_W
    ]
