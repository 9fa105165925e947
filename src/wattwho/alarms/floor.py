"""The line at its quietest: what is always on, which can be no part of a charge."""

from dataclasses import dataclass, field

import numpy as np

from wattwho.alarms.pulses import HARMONICS
from wattwho.mains.signature import LENGTH, size
from wattwho.records import Floats
from wattwho.stored import StoredFloats

_PERIOD_MINUTES = 720
"""A choice: most supplies that are not always on are off at some time in half a day."""


@dataclass
class Floor:
    quietest: list[StoredFloats] = field(default_factory=list)
    """The minute with the least harmonics, in the last whole period and in this one."""
    minutes: int = 0

    @property
    def vector(self) -> Floats:
        """Nothing, until a whole period has been seen."""
        return min(self.quietest, key=_harmonics) if len(self.quietest) > 1 else np.zeros(LENGTH)

    def add(self, minute: Floats) -> None:
        if self.minutes % _PERIOD_MINUTES == 0:
            self.quietest = [*self.quietest[-1:], minute]
        elif _harmonics(minute) < _harmonics(self.quietest[-1]):
            self.quietest[-1] = minute
        self.minutes += 1


def _harmonics(vector: Floats) -> float:
    return size(vector[HARMONICS])
