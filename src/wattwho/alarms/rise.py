"""A load's course over hours, and the network that looks in it for a battery's slow rise and taper."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wattwho.alarms.line import KEPT_MINUTES
from wattwho.alarms.verdict import outputs_of
from wattwho.records import Floats
from wattwho.stored import StoredFloats

FIRST_AFTER_S, LONGEST_S = 720.0, 8 * 3600.0
_EVERY_S = 57.0 * KEPT_MINUTES
"""A minute of frames may last 58 s."""
_LOW_MINUTES = slice(1, 4)
"""By rank. In these a drum rests and a computer idles."""
_COMPONENTS = [0, 1, 4, 5, 6, 7, 8, 9]
"""Orders 1, 3, 5 and 7."""


@dataclass
class Rise:
    rows: list[StoredFloats] = field(default_factory=list)
    """One for each ten minutes."""
    log_odds: float = 0.0
    """That the load is now charging a battery which is larger than a laptop's."""
    share: float = 1.0
    """Its power now, over its first."""
    mean_share: float = 1.0
    due_s: float = FIRST_AFTER_S
    """The load's age at which the next row is due."""

    def add(self, age_s: float, row: Floats, facts: NDArray[np.float32]) -> None:
        self.rows.append(row.round(5))
        odds, shares = outputs_of("rise", rows=np.array(self.rows, np.float32), facts=facts).T.tolist()
        self.log_odds, self.share, self.mean_share = odds[-1], shares[-1], sum(shares) / len(shares)
        self.due_s = age_s + _EVERY_S if age_s < LONGEST_S else 1e12


def facts_of(vector: Floats, is_pulsed: bool, was_running: bool) -> NDArray[np.float32]:
    shape = vector[:10] / vector[0]
    sizes = np.abs(shape.view(complex)[2:])
    return np.array([math.log(vector[0] / 100), is_pulsed, was_running, shape[1], *sizes], np.float32)


def rows_of(ages_s: Floats, means: Floats, mains_v: Floats, vector: Floats, weights: Floats, is_pulsed: bool) -> Floats:
    """From the line's mean vector and its voltage, by row and minute. `weights` read the load's watts from a vector.

    A row has the age, the voltage, the line's level and its moves as shares of the load, and the rest of the current.
    """
    levels = means @ weights / vector[0]
    low = np.arange(len(means))[:, None], levels.argsort(axis=1)[:, _LOW_MINUTES]
    level, moves = levels[low].mean(axis=1), np.sort(levels[:, 1:] - levels[:, :-1], axis=1)
    strays = ((means[low].mean(axis=1) - np.outer(level, vector)) / vector[0]).take(_COMPONENTS, axis=1)
    if is_pulsed:  # along and across its own harmonics, so that it is the same wherever its pulses lie in the cycle
        strays.view(complex)[:, 1:] *= np.exp(-1j * np.angle(vector[4:10].view(complex)))
    volts = np.log(np.maximum(mains_v[low].mean(axis=1), 1))
    return np.column_stack([ages_s / 3600, volts, level, moves[:, 4], moves[:, 6] - moves[:, 2], strays])
