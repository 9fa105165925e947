"""A load that may be a charger."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, with_config

from wattwho.alarms.course import Course
from wattwho.alarms.follower import Follower
from wattwho.alarms.pulses import HARMONICS, power_filter
from wattwho.alarms.rise import Rise, facts_of, rows_of
from wattwho.alarms.verdict import Verdict
from wattwho.mains.signature import LENGTH
from wattwho.records import Alarm, Floats
from wattwho.stored import StoredFloats

BEFORE_RESTART = -1, -1
LOW_ORDERS = slice(0, 8)

_NO_VERDICT = Verdict(supply=-99.0, battery=0.0, continues=-99.0, log_scale=0.0, log_spread=0.0)
_LEAST_SHARE = 0.1
_LONGEST_START = 60
"""In frames."""


@with_config(ConfigDict(arbitrary_types_allowed=True))  # an alarm has room for a curve, which is not kept here
@dataclass(eq=False)
class Suspect:
    start_s: float
    last_seen_s: float
    shape: StoredFloats
    """Its vector for one watt."""
    volts: StoredFloats
    """The harmonics of the voltage at its start."""
    base: StoredFloats
    """The line before its start."""
    start_w: float
    course: Course
    is_pulsed: bool
    """It was found by its harmonics. Any other was found by its power, and may have power-factor correction."""
    floor: StoredFloats = field(default_factory=lambda: np.zeros(LENGTH))
    """The line at its quietest before its start, if that is known."""
    was_running: bool = False
    """It started before monitoring did, or in a gap, so it may be several loads."""
    edge: tuple[int, int] = BEFORE_RESTART
    """The frames before and after its start."""
    next_review: int | None = 0
    evidence: Annotated[Any, Field(exclude=True)] = None
    """The Evidence of its latest review."""
    gains: Annotated[Any, Field(exclude=True)] = None
    """Its Gains by that review."""
    _follower: Annotated[Any, Field(exclude=True)] = None
    """Its state is not stored, so that a stored alarm outlasts any one network."""
    verdict: Verdict = _NO_VERDICT
    size_odds: float = -99.0
    """The log odds that it draws more than a laptop does."""
    rise: Rise = field(default_factory=Rise)
    is_silenced: bool = False
    is_taught: bool = False
    is_dismissed: bool = False
    """It is plainly no charger. It is kept only so that its stop is not taken for another's."""
    alarm: Alarm | None = None
    raised_as: StoredFloats = field(default_factory=lambda: np.zeros(LENGTH))
    """Its vector when its alarm was raised."""
    sent_s: float = 0.0

    @property
    def vector(self) -> Floats:
        return self.shape * self.start_w

    @property
    def measured(self) -> Floats:
        """Its vector before the network corrected its power."""
        return self.evidence.vector if self.evidence else self.vector

    @property
    def age_s(self) -> float:
        return self.last_seen_s - self.start_s

    @property
    def is_confirmed(self) -> bool:
        return self.alarm is not None and self.alarm.confirmed_s is not None

    @property
    def is_young(self) -> bool:
        return self.next_review is not None

    @property
    def is_open(self) -> bool:
        return self.alarm is not None and self.alarm.cleared_s is None

    @property
    def is_followed(self) -> bool:
        """A silenced alarm is followed too, since the user may undo that."""
        return self.is_open or (self.alarm is not None and self.is_silenced)

    @property
    def follower(self) -> Follower:
        if self._follower is None:
            share = self.course.power_w / self.start_w
            self._follower = Follower(self.vector, self.base, self.floor, self.is_pulsed, share)
        return self._follower  # type: ignore[no-any-return]

    def follow_afresh(self) -> None:
        self._follower = None

    def resize(self, power_w: float) -> None:
        """Take a better measure of its first power."""
        self.start_w = self.course.power_w = self.course.peak_w = power_w
        self.follow_afresh()

    def catch_up(self, share: float) -> None:
        """It has not been followed so far, and now draws this share of its first power."""
        course, power_w = self.course, self.start_w * max(share, _LEAST_SHARE)
        course.points = course.points or [(self.start_s, round(self.start_w, 2))]
        course.points.append((round(self.last_seen_s, 1), round(power_w, 2)))
        course.power_w, course.peak_w = power_w, max(course.peak_w, power_w)
        self.follow_afresh()

    def room_w(self, vector: Floats) -> float:
        """The most that it can draw within a vector, if all that current were its own."""
        part = HARMONICS if self.is_pulsed else LOW_ORDERS
        current, own = vector[part], self.shape[part]
        return math.sqrt(current.dot(current) / (own.dot(own) + 1e-12))

    def shares_start(self, other: "Suspect") -> bool:
        """Whether the two are views of one start: their edges overlap, or the later one carries on from the other."""
        if BEFORE_RESTART in (self.edge, other.edge):
            return abs(self.start_s - other.start_s) < _LONGEST_START
        first, second = sorted((self, other), key=lambda each: each.edge)
        return second.edge[0] - first.edge[1] < (_LONGEST_START if second.verdict.continues > 0 else -1)

    def add_minutes(self, means: Floats, mains_v: Floats) -> None:
        """Judge its course again, with the line's mean vector and its voltage in each of the last minutes."""
        vector, weights = self.vector, power_filter(self.shape, self.is_pulsed)
        (row,) = rows_of(np.array([self.age_s]), means[None], mains_v[None], vector, weights, self.is_pulsed)
        self.rise.add(self.age_s, row, facts_of(vector, self.is_pulsed, self.was_running))
