"""What a suspect's evidence calls for: the triggers of its alarm, each with its reason in words."""

import math
import statistics
from collections.abc import Iterator

import numpy as np

from wattwho.alarms import lifecycle
from wattwho.alarms.finder import LARGEST_W, Finder
from wattwho.alarms.known import LookAlikes
from wattwho.alarms.lifecycle import Trigger
from wattwho.alarms.rise import LONGEST_S, Rise
from wattwho.alarms.suspect import BEFORE_RESTART, Suspect
from wattwho.alarms.verdict import LAPTOP_W, Thresholds, both, verdict_on
from wattwho.records import SMALLEST_CHARGER_W

CONFIRM_AFTER_S, ESCALATE_AFTER_S = 170.0, 900.0
LAPTOP_WH = 105.0
"""Airlines allow a laptop's battery 100 Wh. This has a margin for the sensor's gain."""
SMALL_SUPPLIES_W = 180.0
"""What a home's small supplies may add up to. When their starts were not seen, they look like one."""

_EARLY_MARGIN, _LAST_PROMPT_S = 2.0, 225.0
"""Until then a confirmation needs these log odds more, since one more review falls within five minutes."""
_LATE_MARGIN, _LATE_S = 1.0, 340.0
"""After then it needs these more, since each further review is another chance to be wrong."""
_NO_START_ALLOWANCE = 2.9
"""A load whose start was not seen needs these less. That happens only once after each gap, so it seldom costs."""
_EARLY_DOUBT = 1.5
"""Look-alikes count this many times more against an early alarm, which can wait for the load's course."""
_HOPELESS = -5.5
"""The log odds below which a suspect is reviewed no more."""
_MOST_START_ODDS = 1.5
"""A steady screen can start as cleanly as a small charger, so a start cannot stand in for a rise."""
_UNSEEN_START_ODDS = -0.5
"""Against a load with corrected power, or one that was already running. Far more of those are no chargers."""
_LEVEL = -6.0
"""At these log odds from its course, a suspect is followed no more."""
_SAME_SIZE = 0.12
"""A measured step is more exact than the network's scale, so it stands if the two agree to within this share."""
_POINT_EVERY, _FIRST_POINTS = 3, 10
"""In strides of the network's course. The median of the first points is the load's first power."""

Calls = Iterator[tuple[Trigger, str]]


class Judge:
    def __init__(self, finder: Finder, look_alikes: LookAlikes, thresholds: Thresholds, overdue_after_s: float) -> None:
        self.finder, self._look_alikes = finder, look_alikes
        self._thresholds, self._overdue_after_s = thresholds, overdue_after_s

    def recognise(self, suspect: Suspect) -> Calls:
        """From the loads that a user has pointed at."""
        match = self.finder.taught.match(suspect.vector, suspect.volts)
        was_silenced, suspect.is_silenced = suspect.is_silenced, match is not None and match.silenced
        suspect.is_taught = match is not None and match.charger
        suspect.is_dismissed &= not suspect.is_taught
        if suspect.is_silenced:
            yield "silence", lifecycle.SILENCED
        elif was_silenced and suspect.alarm and suspect.alarm.evidence.endswith(lifecycle.SILENCED):
            yield "unsilence", ""
        elif was_silenced:
            yield from self._weigh(suspect)
        if match and match.charger and not self._is_part_of_an_alarm(suspect):
            yield "raise", ""
            if suspect.age_s >= CONFIRM_AFTER_S:
                yield "confirm", f" It matches {match.name}, which you said is a charger."

    def review(self, suspect: Suspect) -> Calls:
        """From its start, and its first minutes."""
        if suspect.is_pulsed:
            verdict, suspect.gains = verdict_on(suspect.evidence)
            suspect.verdict, suspect.size_odds = verdict, verdict.size_odds(suspect.start_w)
            if abs(verdict.log_scale) > _SAME_SIZE and verdict.supply > 0:
                suspect.resize(suspect.start_w * math.exp(verdict.log_scale))
        if not (suspect.is_silenced and suspect.alarm):  # an alarm that a user dismissed stays so
            yield from self.recognise(suspect)
        if suspect.is_pulsed and not (suspect.is_silenced or suspect.is_taught):
            yield from self._weigh(suspect)
            least = _HOPELESS if suspect.is_young else self._thresholds.withdraw
            suspect.is_dismissed = suspect.verdict.battery < least and not (suspect.is_open or suspect.was_running)
            if suspect.is_dismissed and not suspect.alarm and both(suspect.verdict.supply, suspect.size_odds) > 0:
                self._look_alikes.remember(suspect.measured, suspect.last_seen_s, suspect.verdict.battery)

    def follow(self, suspect: Suspect) -> Calls:
        """From its course, once a minute."""
        minutes, hours = round(suspect.age_s / 60), self._overdue_after_s / 3600
        if suspect.is_taught:
            yield from self.recognise(suspect)
        if suspect.is_open and suspect.age_s > ESCALATE_AFTER_S:
            yield "escalate", f" After {minutes} minutes it is still not clear whether it is a charger: please look."
        if suspect.is_open and suspect.age_s > self._overdue_after_s:
            yield "overdue", f" It began over {hours:.3g} hours ago and still draws power: unplug it."

    def weigh_rise(self, suspect: Suspect) -> Calls:
        """The line's rise is one load's: that of the suspect that it fits best."""
        suspects, energy_wh = self.finder.suspects, suspect.start_w * suspect.rise.mean_share * suspect.age_s / 3600
        if suspect.is_confirmed or suspect.is_silenced:
            return
        if suspect.rise.log_odds < _LEVEL or suspect.age_s > LONGEST_S or _rise_odds(suspect) == -math.inf:
            suspect.is_dismissed = not suspect.is_open
        elif (
            energy_wh > LAPTOP_WH
            and _rise_odds(suspect) > self._thresholds.rise
            and _rise_odds(suspect) >= max(_rise_odds(each) for each in suspects if not each.is_dismissed)
        ):
            for each in suspects:
                each.rise = each.rise if each is suspect else Rise(due_s=each.rise.due_s)
            share = suspect.rise.share
            if not suspect.is_followed:
                suspect.catch_up(share)
            course = f"risen evenly by about {share - 1:.0%}" if share > 1 else f"tapered by about {1 - share:.0%}"
            energy = f"it has drawn {energy_wh:.0f} Wh, which is more than a laptop's battery holds"
            yield "confirm", f" In {suspect.age_s / 60:.0f} minutes it has {course}, as a charge does, and {energy}."

    def _is_part_of_an_alarm(self, suspect: Suspect) -> bool:
        others = (each for each in self.finder.suspects if each.is_open)
        return not suspect.is_open and any(each.shares_start(suspect) for each in others)

    def _weigh(self, suspect: Suspect) -> Calls:
        thresholds, age_s, power_w = self._thresholds, suspect.age_s, suspect.start_w
        doubt = self._look_alikes.doubt(suspect.measured, suspect.start_s)
        odds = both(suspect.verdict.battery, suspect.size_odds) - doubt
        is_sure = self._is_sure(suspect, doubt)
        if age_s < CONFIRM_AFTER_S:
            is_supply = both(suspect.verdict.supply, suspect.size_odds) >= thresholds.supply
            is_likely = is_supply and odds >= thresholds.withdraw + _EARLY_DOUBT * doubt
        else:
            is_likely = is_sure or odds >= thresholds.suspect
        if suspect.is_open or is_likely:
            self._draw_course(suspect)
        if power_w > LARGEST_W:
            yield "doubt", f" It then settled at {power_w:.0f} W, which is more than a charger draws."
        elif is_likely and not self._is_part_of_an_alarm(suspect):
            yield "raise", ""
            if is_sure:
                held = f"held steady at {power_w:.0f} W for {age_s / 60:.0f} minutes"
                yield "confirm", f" It then {held}, as a charger does."
        elif suspect.is_open and age_s >= CONFIRM_AFTER_S and (odds < thresholds.withdraw or not suspect.is_young):
            low_w, high_w = np.percentile([watts for _, watts in suspect.course.points], [2, 98])
            yield "doubt", f" Its start and its course since ({low_w:.0f} to {high_w:.0f} W) were not a charger's."

    def _is_sure(self, suspect: Suspect, doubt: float) -> bool:
        age_s = suspect.age_s
        may_be_several = suspect.was_running and min(suspect.measured[0], suspect.start_w) < SMALL_SUPPLIES_W
        if age_s < CONFIRM_AFTER_S or may_be_several:
            return False
        has_start = not suspect.was_running and suspect.edge != BEFORE_RESTART
        needed = self._thresholds.confirm - _NO_START_ALLOWANCE * (not has_start)
        needed += _EARLY_MARGIN * (age_s < _LAST_PROMPT_S) + _LATE_MARGIN * (age_s > _LATE_S)
        return both(suspect.verdict.battery_in_a_home, suspect.size_odds) - doubt >= needed

    def _draw_course(self, suspect: Suspect) -> None:
        is_early = suspect.is_young and suspect.course.stage == "constant_current"
        if is_early and suspect.gains and (gains := suspect.gains.by_frame()[::_POINT_EVERY]):
            line, first = self.finder.line, max(suspect.edge[1], 0)
            usual = statistics.median(gain for _, gain in gains[:_FIRST_POINTS])
            fresh = [(line.time_s(first + n), round(suspect.start_w * (1 + gain - usual), 2)) for n, gain in gains]
            suspect.course.points = [each for each in suspect.course.points if each[0] < fresh[0][0]] + fresh


def _rise_odds(suspect: Suspect) -> float:
    """The log odds from its slow rise, and from its start where that was seen."""
    if suspect.start_w < (0.85 * SMALLEST_CHARGER_W if suspect.is_pulsed else LAPTOP_W):
        return -math.inf
    if suspect.was_running or not suspect.is_pulsed:
        return suspect.rise.log_odds + min(suspect.verdict.battery, 0) + _UNSEEN_START_ODDS
    return suspect.rise.log_odds + min(suspect.verdict.battery, _MOST_START_ODDS)
