"""The alarm stage: frames in, alarms out. It reads no runs, so no tracker's mistake can hide a charge or make one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from wattwho.alarms import OVERDUE_AFTER_S, SENSITIVITY
from wattwho.alarms.finder import Finder, FinderState
from wattwho.alarms.judge import CONFIRM_AFTER_S, Judge
from wattwho.alarms.known import LookAlikes, Taught
from wattwho.alarms.lifecycle import Trigger, advance
from wattwho.alarms.suspect import Suspect
from wattwho.alarms.verdict import Thresholds
from wattwho.mains.frames import Frames
from wattwho.mains.signature import amps_of, cycle_of
from wattwho.records import PHASES, Alarm, Appliance, ChargeCurve, Floats

_RESEND_S = 300.0
_TAPERED, _ROSE = 0.6, 2.0
"""What shows that a load was a charge: a share of its peak, or the log odds of a rise."""
_LOST = " It was last seen {:.0f} minutes after its start. The readings then broke off."


@dataclass
class WatchState:
    """All that the stage must remember across a restart."""

    phases: list[FinderState]
    look_alikes: LookAlikes = field(default_factory=LookAlikes)
    last_id: int = 0


class ChargeWatch:
    """The alarms that it gives match no run yet."""

    def __init__(
        self,
        state: WatchState,
        appliances: Iterable[Appliance] = (),
        sensitivity: float = SENSITIVITY,
        overdue_after_s: float = OVERDUE_AFTER_S,
    ) -> None:
        taught, thresholds = Taught(appliances), Thresholds.at(sensitivity)
        self._state, self._finders = state, [Finder(each, taught) for each in state.phases]
        for finder in self._finders:
            finder.other_phases = [each.line for each in self._finders if each is not finder]
        self._judges = [Judge(each, state.look_alikes, thresholds, overdue_after_s) for each in self._finders]

    def state(self) -> WatchState:
        self._state.phases = [finder.state() for finder in self._finders]
        return self._state

    def read(self, phase: int, frames: Frames, now_s: float) -> list[Alarm]:
        """The alarms that a reading's frames open or change."""
        sent, judge = [], self._judges[phase]
        for finding, suspect in judge.finder.read(frames):
            calls: Iterable[tuple[Trigger, str]]
            match finding:
                case "reviewed":
                    calls = judge.review(suspect)
                case "followed":
                    calls = judge.follow(suspect)
                case "tested":
                    calls = judge.weigh_rise(suspect)
                case "stopped":
                    calls = [("stop", "")]
                case "lost":
                    calls = [("lose", _LOST.format(suspect.age_s / 60))]
            sent += self._apply(phase, suspect, calls, now_s)
        return sent

    def set_appliances(self, appliances: Iterable[Appliance], now_s: float) -> list[Alarm]:
        """Take a user's edits, which act at once on the loads that are running."""
        sent, taught = [], Taught(appliances)
        for phase, judge in enumerate(self._judges):
            judge.finder.taught = taught
            for suspect in judge.finder.suspects:
                sent += self._apply(phase, suspect, judge.recognise(suspect), now_s)
        return sent

    def open_alarms(self) -> list[Alarm]:
        """Each with its latest power and curve."""
        return [
            replace(_record(each), last_seen_s=round(max(each.last_seen_s, finder.line.last_s), 3))
            for finder in self._finders
            for each in finder.suspects
            if each.is_open
        ]

    def _apply(self, phase: int, suspect: Suspect, calls: Iterable[tuple[Trigger, str]], now_s: float) -> list[Alarm]:
        """Move the suspect's alarm through its table of states, and give the record if there is news in it."""
        before = suspect.alarm
        for trigger, words in calls:
            if suspect.alarm is None and trigger in ("raise", "confirm"):
                suspect.alarm, suspect.raised_as = self._new_alarm(phase, suspect, now_s), suspect.measured
            if suspect.alarm is None:
                continue
            self._learn_from(suspect, trigger, now_s)
            suspect.alarm = advance(suspect.alarm, trigger, suspect.last_seen_s if trigger == "lose" else now_s, words)
        if suspect.alarm and suspect.is_open:
            is_due = now_s - suspect.sent_s >= max(_RESEND_S, suspect.age_s / 100)
            if is_due or suspect.alarm.stage != suspect.course.stage:
                suspect.alarm = replace(suspect.alarm, stage=suspect.course.stage)
        if suspect.alarm is before:
            return []
        suspect.sent_s = now_s
        return [_record(suspect)]

    def _learn_from(self, suspect: Suspect, trigger: Trigger, now_s: float) -> None:
        look_alikes, odds = self._state.look_alikes, suspect.verdict.battery
        if trigger == "doubt" and suspect.is_open and not suspect.is_confirmed:
            look_alikes.remember(suspect.raised_as, now_s, odds)
        elif trigger == "raise" and not suspect.sent_s:
            look_alikes.note_start(suspect.raised_as, suspect.start_s)
        elif trigger == "stop" and suspect.is_open:
            rise_odds, is_judged = suspect.rise.log_odds, now_s - suspect.start_s > CONFIRM_AFTER_S
            if suspect.course.power_w < _TAPERED * suspect.course.peak_w or rise_odds > _ROSE:
                look_alikes.forget(suspect.raised_as)
            else:
                look_alikes.remember(suspect.raised_as, suspect.last_seen_s, odds, rise_odds, is_judged)

    def _new_alarm(self, phase: int, suspect: Suspect, now_s: float) -> Alarm:
        self._state.last_id += 1
        volts, amps = _cycles(suspect)
        power_factor, crest = np.mean(volts * amps) / volts.std() / amps.std(), np.abs(amps).max() / amps.std()
        evidence = (
            f"A {suspect.start_w:.0f} W load {'was already running' if suspect.was_running else 'started'} with "
            f"{'a rectifier' if suspect.is_pulsed else 'a corrected supply'}'s waveform "
            f"(power factor {power_factor:.2f}, peaks {crest:.1f} times its RMS)."
        )
        return Alarm(
            id=self._state.last_id,
            state="raised",
            stage=suspect.course.stage,
            evidence=evidence,
            start_s=suspect.start_s,
            raised_s=round(now_s, 3),
            confirmed_s=None,
            cleared_s=None,
            overdue_s=None,
            power_w=suspect.start_w,
            phase=PHASES[phase],
        )


def _cycles(suspect: Suspect) -> tuple[Floats, Floats]:
    """One cycle of the voltage, and of the suspect's current at its start."""
    volts = suspect.volts
    return cycle_of(volts), amps_of(suspect.vector, volts)


def _record(suspect: Suspect) -> Alarm:
    assert suspect.alarm
    course, peak_w = suspect.course, max(suspect.course.peak_w, suspect.start_w)
    time_s, power_w = np.array(course.points or [(suspect.start_s, course.power_w)]).T
    return replace(
        suspect.alarm,
        power_w=round(peak_w if suspect.alarm.state == "ended" else course.power_w, 1),
        last_seen_s=round(suspect.last_seen_s, 3),
        curve=ChargeCurve(*_cycles(suspect), time_s, power_w),
    )
