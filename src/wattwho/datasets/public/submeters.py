"""Switch times from plug meters that report every few seconds."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattwho.errors import InputError

LEAST_W = 20.0
"""The smallest load that the detector looks for, and more than an appliance on standby."""
LONGEST_SILENCE_S = 13.0
"""One lost report."""
LAG_S = 2.0
"""How stale a report may be, and how far two clocks may differ."""


class Steps(NamedTuple):
    """Each lies between two reports."""

    from_s: NDArray[np.float64]
    to_s: NDArray[np.float64]
    power_w: NDArray[np.float64]
    is_switch: NDArray[np.bool_]
    """From two reports at rest to two running, or the reverse, with no report lost."""


def read_steps(path: Path) -> Steps:
    """From lines of "<unix seconds> <watts>", which may repeat a stamp or be out of order."""
    import polars as pl  # slow to import

    schema = {"time": pl.Float64, "watts": pl.Float64}
    try:
        table = pl.read_csv(path, separator=" ", has_header=False, schema=schema, raise_if_empty=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not lines of a time and a power ({error}). Download it again.") from error
    times, watts = table.drop_nulls().unique("time", keep="first").sort("time").to_numpy().T
    before = np.flatnonzero(np.abs(np.diff(watts)) >= LEAST_W)
    around = (before[:, None] + np.arange(-1, 3)).clip(0, max(len(watts) - 1, 0))
    running = watts[around] >= LEAST_W
    clean = (running[:, 0] == running[:, 1]) & (running[:, 1] != running[:, 2]) & (running[:, 2] == running[:, 3])
    prompt = times[before + 1] - times[before] <= LONGEST_SILENCE_S
    # A step across a long silence could be anywhere in it, and would overshadow every other.
    near = times[before + 1] - times[before] <= 10 * LONGEST_SILENCE_S
    steps = Steps(times[before] - LAG_S, times[before + 1] + LAG_S, watts[before + 1] - watts[before], clean & prompt)
    return Steps._make(column[near] for column in steps)


def lone_switches(meters: Mapping[str, Steps]) -> dict[str, Steps]:
    """Each meter's switches during which no other meter stepped, since the mains cannot tell whose step is whose."""
    starts, ends = (np.sort(np.concatenate([steps[side] for steps in meters.values()])) for side in (0, 1))

    def overlapping(steps: Steps, starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.searchsorted(starts, steps.to_s) - np.searchsorted(ends, steps.from_s, side="right")

    def lone(steps: Steps) -> Steps:
        keep = steps.is_switch & (overlapping(steps, starts, ends) == overlapping(steps, steps.from_s, steps.to_s))
        return Steps._make(column[keep] for column in steps)

    return {name: lone(steps) for name, steps in meters.items()}
