"""How a charger behaves over minutes and hours, told from a load's power alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wattwho.records import Floats, Stage

_LAG_S = 30.0
_STEADY_SHARE = 0.018
"""A charger's power moves by less than this in half a minute, beyond its slow trend."""
_STEADY_FLOOR_W = 1.2
_NEIGHBOUR_SHARE = 0.08

SHORTEST_RISE_S = 75 * 60.0
_RISE_AN_HOUR = (0.012, 0.15)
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
    stepped_volts: float
    """The factor by which other loads' events have moved the voltage. Across those the power is assumed, not seen."""
    neighbours_w: float
    """The power of other electronics, whose wander may be taken for this load's."""


def restlessness(looks: Sequence[Look]) -> float:
    """The share of half minutes in which the power moved by more than a charger's would.

    One false jump, from another load's event, spoils only the half minutes that span it.
    """
    time_s, power_w, volts, stepped_volts, neighbours_w = np.array(looks).T
    stepped_volts /= stepped_volts[0]
    power_w, volts = power_w / stepped_volts**2, volts / stepped_volts
    later = np.searchsorted(time_s, time_s + _LAG_S)
    earlier = np.flatnonzero(later < len(time_s))
    later = later[earlier]
    if len(earlier) < 8:
        return 0.5
    level = float(np.median(power_w))
    neighbours = np.maximum(neighbours_w[earlier], neighbours_w[later])
    allowed = np.hypot(max(_STEADY_SHARE * level, _STEADY_FLOOR_W), _NEIGHBOUR_SHARE * neighbours)

    def share_beyond(exponent: int) -> float:
        corrected = power_w * (volts[0] / volts) ** exponent
        moves = corrected[later] - corrected[earlier]
        trend = np.clip(np.median(moves), -0.03 * level, 0.005 * level)
        # Half minutes with noisy neighbours say little either way.
        return float(np.average(np.abs(moves - trend) > allowed, weights=1 / allowed))

    # A switch-mode charger holds its power as the voltage moves; one with a transformer does not.
    return min(share_beyond(exponent) for exponent in (0, 1, 2))


def slow_rise(time_s: Floats, power_w: Floats, volts: Floats) -> float | None:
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
