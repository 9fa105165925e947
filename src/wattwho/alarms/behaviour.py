"""How a charger behaves over hours, told from a load's power alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wattwho.records import Floats, Stage

SHORTEST_RISE_S = 75 * 60.0
_RISE_AN_HOUR = (0.012, 0.15)
_STRAYING = 0.08
"""Over an hour, this share of a wandering load's power may stray into another's books."""
_TAPER_BELOW = 0.94
_FLOAT_BELOW = 0.35
_IDLE_BELOW = 0.09
"""A charger left in the wall draws about 5% of its peak; a lead-acid float is 11% or more."""
_FLOAT_LEVEL_S = 30 * 60.0


class Look(NamedTuple):
    """A load at one moment."""

    time_s: float
    power_w: float
    volts: float
    restless_w: float = 0.0
    """The power of the other loads that wander."""


def slow_rise(time_s: Floats, power_w: Floats, volts: Floats, restless_w: float = 0.0) -> float | None:
    """The rise in power as a share an hour, if it is that of a battery at constant current: slow, even and lasting."""
    if len(time_s) < 16 or time_s[-1] - time_s[0] < SHORTEST_RISE_S or power_w.min() <= 0:
        return None
    hours, logs = (time_s - time_s[0]) / 3600, np.log(power_w)
    parts = np.array_split(np.arange(len(hours)), 6)
    moments, levels, log_volts = (
        np.array([np.median(each[part]) for part in parts]) for each in (hours, logs, np.log(volts))
    )
    rises, total = np.diff(levels) / np.diff(moments), levels[-1] - levels[0]
    rise = float(total / (moments[-1] - moments[0]))
    scatter = np.median(np.abs(logs - np.interp(hours, moments, levels)))
    is_even = rises.min() > 0.2 * rise and total > max(0.015, 10 * scatter)
    is_own = total - 2 * (log_volts[-1] - log_volts[0]) > 0.3 * total  # a heater rises with the voltage
    is_own &= total * power_w.mean() > _STRAYING * restless_w
    return rise if is_even and is_own and _RISE_AN_HOUR[0] < rise < _RISE_AN_HOUR[1] else None


@dataclass
class StageFollower:
    """Constant current until the power leaves its peak, constant voltage as it tapers, and float once it lies low."""

    stage: Stage = "constant_current"
    peak_w: float = 0.0
    level_w: float = 0.0
    level_since_s: float = 0.0

    def follow(self, time_s: float, power_w: float) -> Stage:
        """Take the power at a moment. It should be smoothed over a minute or so."""
        self.peak_w = max(self.peak_w, power_w)
        if abs(power_w - self.level_w) > max(0.06 * self.level_w, 1.0):
            self.level_w, self.level_since_s = power_w, time_s
        if power_w > _TAPER_BELOW * self.peak_w:
            self.stage = "constant_current" if power_w > 0.98 * self.peak_w else self.stage
        elif power_w < _IDLE_BELOW * self.peak_w and time_s - self.level_since_s > _FLOAT_LEVEL_S / 3:
            self.stage = "finished"
        elif power_w < _FLOAT_BELOW * self.peak_w and time_s - self.level_since_s > _FLOAT_LEVEL_S:
            self.stage = "float"
        elif self.stage == "constant_current":
            self.stage = "constant_voltage"
        return self.stage
