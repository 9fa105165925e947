"""The suspects on one phase: found at their edges, reviewed at fixed ages, and followed until they stop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from wattwho.alarms.course import Course
from wattwho.alarms.evidence import BEFORE, BLOCK, SMALLEST_W, balance_of, weigh_start
from wattwho.alarms.floor import Floor
from wattwho.alarms.known import Taught
from wattwho.alarms.line import KEPT_MINUTES, MINUTE, MOST_AT_ONCE, FrameEdge, LineHistory, lower_envelope
from wattwho.alarms.pulses import HARMONICS, LOADING, fit_pulses, nulling_filter
from wattwho.alarms.stops import LEAST_ROOM, stopped_in
from wattwho.alarms.suspect import BEFORE_RESTART, Suspect
from wattwho.mains.frames import Frames
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats
from wattwho.stored import StoredFloats

REVIEW_AGES = (0, 3, 12, 45, 100, 180, 260, 400, 530)
"""In frames since the edge ended."""
LARGEST_W = 1650.0
"""1.5 kW, and a tenth for the sensor's gain."""

_FIRST_DECISION = 180
"""No earlier review can confirm or withdraw an alarm."""
_SMALLEST_EDGE_W = 18.0
_WORST_MISFIT = 0.5
_SOFT_START = 40
"""The frames that a charger may take to reach its power."""
_NO_SUPPLY = -3.0
"""Under these log odds of a supply, only the end of a soft start can change the verdict."""
_DRIFT = 8.0
"""A restless load's moves have this many times the variance over minutes that they have over seconds."""
_MOST_SUSPECTS = 16
_FRESH_S = 450.0
"""Until this age, the line as it was before a suspect's start can show its stop."""
_LEAST_FALL = 0.35
"""As a share of a followed load's power. A smaller fall is not its stop."""
_CHECK_EVERY = 5
"""In minutes. A suspect with no alarm is looked at this often."""

Finding = tuple[Literal["reviewed", "followed", "tested", "stopped", "lost"], Suspect]


@dataclass
class FinderState:
    suspects: list[Suspect] = field(default_factory=list)
    last: StoredFloats = field(default_factory=lambda: np.zeros(LENGTH))
    """The line's latest vector, and its time."""
    last_s: float | None = None
    floor: Floor = field(default_factory=Floor)


class Finder:
    def __init__(self, state: FinderState, taught: Taught) -> None:
        self.suspects, self.line = state.suspects, LineHistory(state.last, state.last_s)
        self.taught, self._floor, self._last_stop = taught, state.floor, -2
        self.other_phases: list[LineHistory] = []
        for suspect in self.suspects:
            # The frames of its start are gone, so any reviews that are left begin again.
            suspect.edge, suspect.next_review = BEFORE_RESTART, MINUTE // 4 if suspect.is_young else None
        self._plan()

    def state(self) -> FinderState:
        """Without the suspects that have been dismissed, which are many and matter little."""
        kept = [each for each in self.suspects if each.alarm or not each.is_dismissed]
        last, last_s = self.line.vector(self.line.end - 1).copy(), self.line.last_s
        return FinderState(kept, last, last_s if last_s > -math.inf else None, self._floor)

    def read(self, frames: Frames) -> Iterator[Finding]:
        line = self.line
        for first in range(0, len(frames), MOST_AT_ONCE):
            edges = line.append(frames[first : first + MOST_AT_ONCE], self._smallest_edge_w)
            for edge in edges:
                yield from self._find_stops(edge)
                self._find_start(edge, line.vector(edge.after) - line.vector(edge.before))
            if has_minute := line.close_minute():
                self._floor.add(line.means[-1])
                yield from self._follow()
                self._find_hidden_start()
            if has_minute or line.end >= self._next_review:
                yield from self._review()
                self._plan()

    def _plan(self) -> None:
        self._next_review = min((each.next_review or 0 for each in self.suspects if each.is_young), default=math.inf)
        # The end of a taper is a small step.
        ends_w = (each.course.power_w / 3 for each in self.suspects if each.is_open)
        self._smallest_edge_w = min([_SMALLEST_EDGE_W, *ends_w])

    def _find_start(self, edge: FrameEdge, step: Floats) -> None:
        if edge.in_power:
            is_taught = step[0] > _SMALLEST_EDGE_W and self.taught.is_charger(step, self.line.volts)
            if is_taught or _may_be_corrected(step):
                self._add(edge, step, is_pulsed=False)
            # Beside a restless load, a start can be plainer in the power than in the harmonics.
            if step[0] < 1.5 * SMALLEST_W:
                return
        pulsed = (each for each in self.suspects if each.is_pulsed)
        known = next(
            (each for each in pulsed if each.edge[0] < edge.after - 1 and edge.before + 1 < each.edge[1]), None
        )
        # A large load that switches during a soft start ends the edge in the power, but not that in the harmonics.
        goes_on = known is not None and not edge.in_power and edge.after > known.edge[1]
        if (known is None or goes_on) and _has_pulses(step, self.line.others):
            if known is None:
                self._add(edge, step, is_pulsed=True)
            else:
                self._extend_start(known, edge.after)

    def _extend_start(self, suspect: Suspect, after: int) -> None:
        suspect.edge, suspect.is_dismissed = (suspect.edge[0], after), False
        suspect.next_review = self._next_review = 0

    def _first_stage_of(self, suspect: Suspect) -> Suspect | None:
        """The suspect whose start it carries on. Each stage by itself would be measured as too small."""
        if suspect.alarm or suspect.verdict.continues < 0 or suspect.edge == BEFORE_RESTART:
            return None
        seen = (each for each in self.suspects if each.is_pulsed and each.is_young and not each.was_running)
        end = suspect.edge[1]
        earlier = (each for each in seen if max(end - _SOFT_START, 0) <= each.edge[0] and each.edge[1] < end)
        return max(earlier, key=lambda each: each.edge[1], default=None)

    def _find_hidden_start(self) -> None:
        """A soft start under a restless load has no edge, but it lifts the lower envelope."""
        line = self.line
        raised = (each.vector for each in self.suspects if each.is_open and each.edge[0] > line.end - 3 * MINUTE)
        step = line.envelopes[-1] - line.envelopes[0] - sum(raised)
        if not _has_pulses(step, _DRIFT * line.others) or len(line.envelopes) < 3:
            return
        levels = line.vectors(line.end - 3 * MINUTE, line.end) @ nulling_filter(step, line.others, LOADING)
        # The likeliest time of a change is where the cumulative sum lies furthest below its mean (Page 1955).
        middle = line.end - len(levels) + int(np.cumsum(levels - levels.mean()).argmin())
        before, after = middle - _SOFT_START // 2, min(middle + _SOFT_START // 2, line.end - 1)
        edges = (each.edge for each in self.suspects if each.is_pulsed and not each.is_dismissed)
        if before >= 0 and not any(before < last and first < after for first, last in edges):
            self._add(FrameEdge(0, before, after), step, is_pulsed=True)

    def _add(self, edge: FrameEdge, step: Floats, is_pulsed: bool) -> None:
        line, power_w = self.line, max(float(step[0]), _SMALLEST_EDGE_W)
        was_running = line.has_gap(edge)
        start_s = max(line.time_s(edge.after) - 2 if was_running else line.time_s(edge.before), 0.0)
        earlier = self._vectors_before(edge.before, was_running)[-MINUTE:]
        suspect = Suspect(
            start_s=round(start_s, 3),
            last_seen_s=start_s,
            shape=np.concatenate([[1], step[1:] / power_w]),
            volts=line.volts.copy(),
            base=lower_envelope(earlier) if is_pulsed else earlier[-1].copy(),
            start_w=power_w,
            course=Course(power_w, peak_w=power_w),
            is_pulsed=is_pulsed,
            floor=self._floor.vector,
            was_running=was_running,
            edge=(edge.before, edge.after),
        )
        if len(self.suspects) >= _MOST_SUSPECTS:
            ranks = {each: (each.is_open, not each.is_dismissed, each.verdict.battery) for each in self.suspects}
            self.suspects.remove(min(ranks, key=ranks.__getitem__))
        self.suspects.append(suspect)
        self._next_review = 0

    def _vectors_before(self, last: int, was_running: bool) -> Floats:
        if was_running or last < 0:
            return self.line.vector(last)[None]
        return self.line.vectors(last - BEFORE - BLOCK, last + 1)

    def _find_stops(self, edge: FrameEdge) -> Iterator[Finding]:
        line, has_gap = self.line, self.line.has_gap(edge)
        # One switching may give an edge in the power and another in the harmonics.
        matched = stopped_in(edge, line, self.suspects) if edge.before >= self._last_stop - 1 else []
        for each in [each for each in self.suspects if each in matched or each.is_followed]:
            # The follower knows a load that has settled better than one fall does, unless the readings broke off.
            if each.is_followed and (each.is_confirmed or not each.is_young) and not has_gap:
                has_stopped = each.edge[1] < edge.after and self._finishes_in(edge, each)
            else:
                has_stopped = each in matched
            if has_gap:
                each.follow_afresh()
            if has_stopped:
                self._last_stop, each.last_seen_s = edge.after, max(each.last_seen_s, line.time_s(edge.before))
                self.suspects.remove(each)
                yield "lost" if has_gap else "stopped", each

    def _finishes_in(self, edge: FrameEdge, suspect: Suspect) -> bool:
        follower, course = suspect.follower, suspect.course
        inputs = follower.edge_inputs(self.line, edge, _LEAST_FALL * course.power_w / suspect.start_w)
        return inputs is not None and follower.after_edge(inputs).finished_in_edge > course.odds_to_finish

    def _review(self) -> Iterator[Finding]:
        line = self.line
        for each in [each for each in self.suspects if each.next_review is not None and each.next_review <= line.end]:
            before, after = each.edge
            age, each.last_seen_s = line.end - 1 - after, line.last_s
            each.next_review = _next_review(each, age)
            if not each.is_pulsed or self._measure(each, before, after):
                yield "reviewed", each
                if first := self._first_stage_of(each):
                    self.suspects.remove(each)
                    self._extend_start(first, after)
                elif each.is_dismissed:
                    each.next_review = None
                elif each.is_open and each.verdict.is_measured_well:
                    each.next_review = _next_review(each, max(age, _FIRST_DECISION - 1))
                elif each.is_open or each.verdict.supply < _NO_SUPPLY:
                    each.next_review = _next_review(each, max(age, _SOFT_START))
            elif age >= _SOFT_START and not each.is_open:
                self.suspects.remove(each)

    def _measure(self, suspect: Suspect, before: int, after: int) -> bool:
        line = self.line
        since = line.vectors(after, line.end)
        earlier = since[:1] - suspect.vector if after < 0 else self._vectors_before(before, suspect.was_running)
        balance = balance_of(line, self.other_phases, line.time_s(before) - 2, line.time_s(after) + 2)
        if evidence := weigh_start(earlier, line.vectors(before + 1, after), since, suspect.was_running, balance):
            suspect.evidence, suspect.shape = evidence, evidence.vector / evidence.vector[0]
            suspect.resize(float(evidence.vector[0]))
        return evidence is not None

    def _follow(self) -> Iterator[Finding]:
        line = self.line
        time_s, envelope, is_due = line.last_s, line.envelopes[-1], line.end // MINUTE % _CHECK_EVERY == 0
        for each in [each for each in self.suspects if is_due or each.is_open or each.is_silenced]:
            course = each.course
            if time_s - each.start_s < 2 * MINUTE or len(line.envelopes) < 2 or (each.is_young and not each.alarm):
                continue
            each.last_seen_s = time_s
            if each.is_followed:
                room_w = min(each.room_w(line.means[-1]), each.room_w(line.means[-1] - each.floor))
                course.add(time_s, each.follower.after_minute(line), each.start_w, room_w)
                has_stopped = course.stage == "finished"
            else:
                # Later, the loads that ran before its start may have stopped too.
                departure_w = each.room_w(envelope - each.base) if each.age_s < _FRESH_S else math.inf
                has_stopped = min(departure_w, each.room_w(envelope)) < LEAST_ROOM * course.power_w
            if has_stopped:
                self.suspects.remove(each)
                yield "stopped", each
            elif not each.is_dismissed:
                yield "followed", each
                # While a known charger runs, the line's rise is its own.
                is_free = each.is_confirmed or not any(one.is_open and one.is_confirmed for one in self.suspects)
                if each.age_s >= each.rise.due_s and len(line.means) == KEPT_MINUTES and is_free:
                    each.add_minutes(np.array(line.means), np.array(line.mains_v))
                    yield "tested", each


def _next_review(suspect: Suspect, age: int) -> int | None:
    return next((suspect.edge[1] + 1 + due for due in REVIEW_AGES if due > age and suspect.is_pulsed), None)


def _has_pulses(step: Floats, others: Floats) -> bool:
    """Whether a rectifier may have started in a step."""
    if step[HARMONICS].dot(step[HARMONICS]) < (SMALLEST_W / 2) ** 2:
        return False
    fit = fit_pulses(step, others, may_hold_a_motor=True)
    if fit.power_w <= 0.8 * SMALLEST_W or fit.misfit >= _WORST_MISFIT:
        return False
    # Where the power fell, it may as well be a stop.
    return bool(step[0] >= 0 or fit.misfit <= fit_pulses(-step, others, may_hold_a_motor=True).misfit)


def _may_be_corrected(step: Floats) -> bool:
    """Whether a step has the size and the power factor of a charger with power-factor correction."""
    return bool(SMALLEST_W < step[0] < LARGEST_W and step[0] ** 2 > 0.64 * step.dot(step) and step[1] > -0.3 * step[0])
