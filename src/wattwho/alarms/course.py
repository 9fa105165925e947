"""A load's power over hours, and the stages of a charge."""

import math
from dataclasses import dataclass, field

from wattwho.alarms.follower import Belief
from wattwho.records import Stage

IDLE_BELOW, IDLE_W = 0.09, 9.0
"""A share of the peak, and the least. In measured logs a charger left in the wall draws 5%."""
_FINISHED_ODDS, _HARM_EXPONENT = 2.5, 2.0
"""An alarm ends at these log odds while its load would still draw its peak. The harm of an early end goes with this
power of what it would draw, as a battery's heat does. Both were checked on 92 homes of three lived days."""
_STAGE_ODDS = 1.5
"""A stage stands until these log odds are against it."""
_MOST_POINTS = 240


@dataclass
class Course:
    power_w: float
    points: list[tuple[float, float]] = field(default_factory=list)
    """Seconds and watts, thinned as they grow."""
    stage: Stage = "constant_current"
    peak_w: float = 0.0

    @property
    def odds_to_finish(self) -> float:
        return _FINISHED_ODDS + _HARM_EXPONENT * math.log(max(self.power_w, 1.0) / max(self.peak_w, 1.0))

    def add(self, time_s: float, belief: Belief, start_w: float, room_w: float) -> None:
        """`room_w` is the most that the line can hold of the load. It has the last word."""
        if belief.finished > self.odds_to_finish or room_w < max(IDLE_BELOW * self.peak_w, IDLE_W):
            self.stage = "finished"
            return
        self.power_w = belief.share * start_w
        self.peak_w = max(self.peak_w, self.power_w)
        tapers = belief.tapers > (_STAGE_ODDS if self.stage == "constant_current" else -_STAGE_ODDS)
        floats = belief.floats > (-_STAGE_ODDS if self.stage == "float" else _STAGE_ODDS)
        self.stage = "float" if floats else "constant_voltage" if tapers else "constant_current"
        if not self.points or time_s - self.points[-1][0] > (time_s - self.points[0][0]) / _MOST_POINTS:
            self.points.append((round(time_s, 1), round(self.power_w, 2)))
            self.points = self.points[:: 1 + (len(self.points) > _MOST_POINTS)]
