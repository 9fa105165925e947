"""A load is a table of current cycles and a course through it, so hours of it cost no more than seconds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wattwho.records import CYCLE_POINTS, Floats
from wattwho.simulation.grid import Grid

Ages = NDArray[np.int64]
"""Cycles since a load was switched on."""
Level = Callable[[Floats], Floats]
"""A load's power as a share of its rating, by seconds since it was switched on."""

LEVELS = np.array([0.0, 0.1, 0.25, 0.45, 0.7, 1.0, 1.5])
"""The shares of its rating at which a load that changes shape with its power is solved."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Load:
    type: str
    table: Floats
    """Cycles of current at the grid's nominal voltage."""
    course: Callable[[Ages], Floats]
    """The row of the table at each age. A fraction blends two rows."""
    settle_cycles: int
    """How long the start lasts."""
    steady_from: int
    """The age from which nothing of the start is left."""
    regulated: bool = False
    """It holds its power when the voltage moves; any other load holds its impedance."""
    closes_at: int = 0
    """The point of the first cycle at which the switch closes."""

    def amps(self, ages: Ages) -> Floats:
        position = self.course(ages)
        row = position.astype(np.intp)
        amps = self.table[row]
        blend = (position - row).astype(np.float32)
        if blend.any():
            amps += (self.table[np.minimum(row + 1, len(self.table) - 1)] - amps) * blend[:, None]
        if ages[0] == 0:
            amps[0, : self.closes_at] = 0
        return amps

    def power_w(self, grid: Grid) -> float:
        """Just after the start."""
        return float(grid.power_w(self.amps(self.steady_from + np.arange(1, 25))).mean())

    def without_start(self) -> Self:
        """The same load cut straight in at its steady running, as if its start had no transient."""
        return replace(self, course=lambda ages: self.course(ages + self.steady_from), settle_cycles=0, steady_from=0)

    def altered(self, change: Callable[[Floats], Floats]) -> Self:
        return replace(self, table=np.asarray(change(self.table), np.float32))


def looped(kind: str, grid: Grid, start: Floats, steady: Floats, power_w: float | None, closes_at: int) -> Load:
    """Play the cycles of `start`, then those of `steady` without end, scaled to `power_w` if that is given."""
    steady = np.atleast_2d(steady)
    lead, loop = len(start), len(steady)
    table = np.concatenate([start, steady])
    powers = grid.power_w(table)
    final = powers[lead:].mean()
    unsettled = np.flatnonzero(abs(powers[:lead] - final) > 0.1 * abs(final) + 3 * powers[lead:].std())
    return Load(
        type=kind,
        table=(table if power_w is None else table * (power_w / final)).astype(np.float32),
        course=lambda ages: np.where(ages < lead, ages, lead + (ages - lead) % loop).astype(float),
        settle_cycles=int(unsettled.max(initial=-1)) + 1,
        steady_from=lead,
        closes_at=closes_at,
    )


@dataclass(frozen=True, eq=False)
class Supply:
    """A power supply's input current, per unit: its first cycles when plugged in, and one cycle for each of LEVELS."""

    inrush: Floats
    ladder: Floats
    closes_at: int

    def without_inrush(self) -> Self:
        return replace(self, inrush=np.empty((0, CYCLE_POINTS)))

    def drawing(self, kind: str, grid: Grid, power_w: float, level: Level, settle_s: float) -> Load:
        lead = len(self.inrush)
        powers = grid.power_w(self.ladder)
        rated = powers[LEVELS.searchsorted(1.0)]
        shares, rows = np.maximum.accumulate(powers / rated), lead + np.arange(len(LEVELS))
        settle_cycles = round(settle_s * grid.hz)
        return Load(
            type=kind,
            table=(np.concatenate([self.inrush, self.ladder]) * (power_w / rated)).astype(np.float32),
            course=lambda ages: np.where(ages < lead, ages, np.interp(level(ages / grid.hz), shares, rows)),
            settle_cycles=settle_cycles,
            steady_from=max(settle_cycles, lead) + 1,
            regulated=True,
            closes_at=self.closes_at,
        )


def staged(kind: str, grid: Grid, stages: Sequence[tuple[Load, float]], repeat_from: int | None = None) -> Load:
    """One load after another, each for its seconds. The last goes on, or the stages from `repeat_from` come round."""
    loads = [load for load, _ in stages]
    edges = np.cumsum([0, *(max(round(seconds * grid.hz), 1) for _, seconds in stages)])
    first_rows = np.cumsum([0, *(len(load.table) for load in loads)])

    def course(ages: Ages) -> Floats:
        if repeat_from is not None:
            again = edges[repeat_from]
            ages = np.where(ages < again, ages, again + (ages - again) % (edges[-1] - again))
        stage_at = edges[1:-1].searchsorted(ages, side="right")
        position = np.empty(len(ages))
        for stage in np.unique(stage_at):
            inside = stage_at == stage
            position[inside] = first_rows[stage] + loads[stage].course(ages[inside] - edges[stage])
        return position

    return replace(loads[0], type=kind, table=np.concatenate([load.table for load in loads]), course=course)
