"""One meter, from samples to records. Files, live sources and cluster workers all feed this one object."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from wattwho.alarms import OVERDUE_AFTER_S, SENSITIVITY
from wattwho.alarms.watch import ChargeWatch
from wattwho.checkpoint import MonitorState, restore
from wattwho.detection.lines import Found, Lines, SensorState
from wattwho.detection.readings import Reading, SteadyState, Step
from wattwho.errors import InputError
from wattwho.learning.household import Household
from wattwho.mains.front_end import Condition
from wattwho.mains.start_times import StartTimes
from wattwho.options import Clamp
from wattwho.recognition.model import ModelChoice, choose_model
from wattwho.recognition.roster import Roster
from wattwho.records import (
    CHARGER,
    PHASES,
    Alarm,
    Appliance,
    Chunk,
    Gap,
    OverRange,
    QualityIssue,
    Record,
    Run,
    Truncation,
    Waveform,
)
from wattwho.tracking.tracker import Tracker
from wattwho.view import EventView

_BATCH = 40
_RECENT_CYCLES = 24
_SAME_START_S = 60.0
_LONGEST_UNBOOKED_S = 90.0
"""Readings are never held back for longer, unless a phase has no current."""

_Work = tuple[float, Mapping[int, Reading], Callable[[list[Alarm]], None]]
"""A time, the readings by phase that the alarms take, and what the later stages do once those alarms are known."""


class Monitor:
    """`push` chunks of any size and take what has been decided; `flush` at the end of the stream.

    It does no I/O and looks a bounded time ahead, so any chunking gives the same records and memory does not grow.
    A waveform whose `start` is later than the last one ended follows a gap, or a pause between bursts.
    To carry on after a restart, give it the last one's `appliances` and `state()`, then a Gap for the time away.
    With `keep_views`, each event's shape is a `ShapeWithView`.
    """

    def __init__(
        self,
        rate: float,
        *,
        phases: int = 1,
        model: ModelChoice = "default",
        clamp: Clamp = "auto",
        phase_error_deg: float = 0.0,
        appliances: Iterable[Appliance] = (),
        next_appliance_id: int | None = None,
        overdue_after_s: float = OVERDUE_AFTER_S,
        sensitivity: float = SENSITIVITY,
        state: Mapping[str, Any] | None = None,
        keep_views: bool = False,
    ) -> None:
        if not 0 < phases <= len(PHASES):
            raise InputError(f"A meter with {phases} phases cannot be monitored. Give 1, 2 or 3.")
        self.rate, self.phases = float(rate), phases
        self.model = choose_model(model)
        self._state = state_now = MonitorState.new(phases) if state is None else restore(state, phases)
        self._lines = Lines(rate, state_now.sensors, clamp, phase_error_deg, self.model.context_s, state_now.time_s)
        self._tracker = Tracker(state_now.tracker, self._classify, keep_views)
        roster = Roster(appliances, next_appliance_id)
        open_runs = [(run.track(), state_now.appliance_ids.get(run.id, 0)) for run in state_now.tracker.runs.values()]
        self.household = Household(roster, phases, state_now.tracker.ids, open_runs)
        self._watch = ChargeWatch(state_now.alarms, roster.appliances, sensitivity, overdue_after_s)
        self._records: list[Record] = []
        self._now_s = state_now.time_s
        self._gap_cause: str | None = None
        self._start_times = StartTimes()
        for issue in state_now.quality.open_issues():
            if issue.kind in ("gap", "outage", "sag", "clipping", "bursts"):
                self._note(Condition(issue.kind, False, state_now.time_s, state_now.time_s), issue.phase)

    @property
    def roster(self) -> Roster:
        return self.household.roster

    @property
    def time_s(self) -> float:
        return self._lines.time_s

    @property
    def mains_hz(self) -> float | None:
        """None until the mains has been found."""
        return next((front.mains_hz for front in self._lines.fronts if front.mains_hz), None)

    @property
    def power_w(self) -> float:
        """The total over the last half second."""
        return sum(sensor.polarity.sign * power_w for sensor, power_w in self._recent("power_w"))

    @property
    def volts_rms(self) -> float | None:
        """The mean of the phases over the last half second. None while there is no mains."""
        volts = [volts for _, volts in self._recent("volts_rms")]
        return sum(volts) / len(volts) if volts else None

    @property
    def always_on_w(self) -> float:
        return sum(line.base.power_w for line in self._state.tracker.lines if not line.base.run_id)

    def open_issues(self) -> list[QualityIssue]:
        """The faults of the signal that last until now."""
        return self._state.quality.open_issues()

    def running(self) -> list[Run]:
        return [self.household.named(track) for track in self._tracker.running()]

    def push(self, chunk: Chunk) -> list[Record]:
        if isinstance(chunk, Waveform):
            if chunk.rate != self.rate or chunk.phases != self.phases:
                raise InputError(
                    f"A chunk has {chunk.phases} phase(s) at {chunk.rate:g} Hz, and this monitor takes "
                    f"{self.phases} at {self.rate:g} Hz. Start a new Monitor for it."
                )
            pause_s = self._start_times.pause_before(chunk, self.time_s) if chunk.start else 0.0
            records = self.push(Gap(pause_s)) if pause_s else []
            if self._lines.take(chunk.volts, chunk.amps):
                return records
            return records + self._decide(self._lines.read(chunk.volts, chunk.amps))
        if isinstance(chunk, Gap):
            if not 0 <= chunk.duration_s < 1e10:
                raise InputError(f"A gap of {chunk.duration_s} s is not possible. Give its length in seconds.")
            self._gap_cause = chunk.cause
            return self._decide(self._lines.skip(chunk.duration_s))
        if isinstance(chunk, OverRange):
            for present, time_s in ((True, self.time_s), (False, self.time_s + chunk.length_s)):
                self._note(Condition("clipping", present, time_s, self.time_s), chunk.phase)
            return self._decide(())
        if not isinstance(chunk, Truncation):
            raise InputError(
                f"A monitor was given a {type(chunk).__name__}. Push wattwho.Waveform(volts, amps, rate) or a Gap."
            )
        time_s = round(self.time_s, 3)
        return [self._state.quality.issue("truncated", time_s, time_s, PHASES[: self.phases], chunk.cause)]

    def flush(self) -> list[Record]:
        """Decide what is pending, learn once more, and send the runs and the alarms that are still open."""
        records = self._decide(self._lines.finish())
        self._learn(is_last=True)
        self._records += self.household.take(self._tracker.running())
        self._send_alarms(self._watch.open_alarms())
        return records + self._decide(())

    def state(self) -> dict[str, Any]:
        """Plain data from which a new monitor carries on, from the last moment whose energy has been booked."""
        state = self._state
        booked_s = max([state.time_s, *(energy.time_s for energy in state.tracker.booked if energy)])
        is_live = any(front.is_locked for front in self._lines.fronts)
        state.time_s = max(booked_s, self.time_s - _LONGEST_UNBOOKED_S) if is_live else self.time_s
        state.alarms = self._watch.state()
        state.appliance_ids = {run_id: self.household.appliance_of(run_id) for run_id in state.tracker.runs}
        return state.to_dict()

    def set_appliances(self, appliances: Iterable[Appliance], moved: Mapping[int, int] | None = None) -> list[Record]:
        """Take edits that were made elsewhere. `moved` gives the new appliance id of open runs, by run id."""
        self._now_s = max(self._now_s, round(self.time_s, 3))
        self.household.set_roster(list(appliances), moved or {})
        self._records += self.household.take(self._tracker.running())
        self._send_alarms(self._watch.set_appliances(self.roster.appliances, self._now_s))
        return self._decide(())

    def _recent(self, column: str) -> list[tuple[SensorState, float]]:
        """The mean of the last cycles, on each phase that has mains."""
        return [
            (sensor, float(front.cycles[front.cycles.end - _RECENT_CYCLES : front.cycles.end][column].mean()))
            for front, sensor in zip(self._lines.fronts, self._state.sensors, strict=True)
            if front.is_locked and front.cycles.end
        ]

    def _decide(self, found: Iterable[Found]) -> list[Record]:
        work = self._work_for(found)
        # Each stage works through a batch in turn, which keeps its code in the processor's cache.
        while batch := list(islice(work, _BATCH)):
            for (now_s, _, finish), alarms in zip(batch, self._alarms_in(batch), strict=True):
                self._now_s = now_s
                finish(alarms)
        records, self._records = self._records, []
        return records

    def _work_for(self, found: Iterable[Found]) -> Iterator[_Work]:
        now_s = self._now_s
        for decided_s, phase, reading in found:
            now_s = max(now_s, decided_s)
            if isinstance(reading, SteadyState):
                yield now_s, {phase: reading}, partial(self._take_steady_state, phase, reading)
            elif isinstance(reading, Condition):
                yield now_s, {}, partial(self._take_condition, phase, reading)
            else:
                yield now_s, reading, partial(self._take_steps, reading)

    def _alarms_in(self, batch: list[_Work]) -> list[list[Alarm]]:
        """Those that each reading opens or changes. They depend on no later stage."""
        read = self._watch.read
        return [
            [alarm for phase, reading in readings.items() for alarm in read(phase, reading.frames, now_s)]
            for now_s, readings, _ in batch
        ]

    def _take_steady_state(self, phase: int, steady_state: SteadyState, alarms: list[Alarm]) -> None:
        self._records += self.household.take(self._tracker.steady_state(phase, steady_state, self._now_s))
        self._send_alarms(alarms)
        if self.household.is_due():
            self._learn()

    def _take_steps(self, steps: dict[int, Step], alarms: list[Alarm]) -> None:
        self._records += self.household.take(self._tracker.step(steps, self._now_s))
        self._send_alarms(alarms)

    def _take_condition(self, phase: int, condition: Condition, _: list[Alarm]) -> None:
        self._note(condition, PHASES[phase])

    def _learn(self, is_last: bool = False) -> None:
        records, handbacks = self.household.learn(self._tracker.running(), self._now_s, is_last)
        self._records += records
        for handback in handbacks:
            self._tracker.adopt(handback)

    def _classify(self, view: EventView) -> tuple[str, float]:
        prediction = self.model.classify(view)
        return prediction.type, prediction.confidence

    def _note(self, condition: Condition, phase: str) -> None:
        is_gap = condition.kind == "gap"
        phase = PHASES[: self.phases] if condition.kind == "bursts" else phase
        self._records += self._state.quality.note(condition, phase, self._gap_cause if is_gap else None)
        if is_gap and not condition.present:
            self._gap_cause = None

    def _send_alarms(self, alarms: list[Alarm]) -> None:
        for alarm in alarms:
            self.household.note_alarm(alarm)
            self._records.append(self._linked(alarm))

    def _linked(self, alarm: Alarm) -> Alarm:
        """With the run that began when it did and is nearest to it in power, or else the one that it last had."""
        links = self._state.links
        run_id, appliance_id = links.pop(alarm.id, (alarm.run_id, alarm.appliance_id))
        runs = [run for run in self.running() if run.id == run_id or _may_be_its_run(run, alarm)]
        if runs:
            run = min(runs, key=lambda run: (run.id != run_id, run.type != CHARGER, abs(run.power_w - alarm.power_w)))
            run_id, appliance_id = run.id, run.appliance_id
        if run_id is None or appliance_id is None or appliance_id not in self.roster:
            return replace(alarm, run_id=None, appliance_id=None)
        if alarm.cleared_s is None:
            links[alarm.id] = run_id, appliance_id
        return replace(alarm, run_id=run_id, appliance_id=appliance_id)


def _may_be_its_run(run: Run, alarm: Alarm) -> bool:
    is_as_large = alarm.power_w / 2 < run.power_w < 2 * alarm.power_w
    return alarm.phase in run.phase and abs(run.on_s - alarm.start_s) < _SAME_START_S and is_as_large
