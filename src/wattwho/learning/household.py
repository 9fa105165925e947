"""The naming stage: tracks in, runs with appliances out. It names each start at once, and learns at set times."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from wattwho.learning.charges import are_charges
from wattwho.learning.discovery import MOST_LOADS, discover
from wattwho.learning.features import MOST_BETWEEN_SEARCHES, episodes_of
from wattwho.learning.grouping import group_runs
from wattwho.learning.identity import Standing, describe, place_groups, successors
from wattwho.learning.kinds import believe
from wattwho.learning.loads import LoadModel
from wattwho.learning.past import WINDOW_S, Past, PastRun
from wattwho.learning.revision import Revision, revise
from wattwho.learning.run_table import RunTable
from wattwho.learning.schedule import LEAST_PAST_S, Plan, Schedule
from wattwho.learning.segments import segment
from wattwho.learning.stored_loads import model_in
from wattwho.recognition.roster import Roster, is_edited
from wattwho.records import UNKNOWN, Alarm, Appliance, Event, Record, Run, Usage, Withdrawal
from wattwho.tracking.base_load import LARGEST_ALWAYS_ON_W
from wattwho.tracking.outputs import Background, Booking, Handback, Ids, Output, SlowLoad, Track, Transition
from wattwho.uses import PROGRAMME, PROGRAMMES

_MOST_REMEMBERED = 20
_SURE_AFTER_S = 86_400.0
_BASE_TRUSTED_AFTER_S = 12 * 3600.0
_LONGEST_PROGRAMME_S = 4 * 3600.0


class Household:
    def __init__(self, roster: Roster, phases: int, ids: Ids, open_runs: Iterable[tuple[Track, int]] = ()) -> None:
        self.roster, self._ids, self._past = roster, ids, Past(phases)
        self._past.runs = {track.run.id: PastRun(track, appliance_id) for track, appliance_id in open_runs}
        self._records: list[Record] = []
        self._sent: dict[int, Appliance] = {}
        self._charges: dict[int, Alarm] = {}
        """The confirmed alarms, by id."""
        self._numbers = itertools.count(1)
        self._models: list[list[LoadModel]] = [[] for _ in range(phases)]
        self._bases: dict[int, LoadModel] = {}
        for appliance in roster.appliances:
            for phase, model in filter(None, map(model_in, appliance.loads)):
                self._models[min(phase, phases - 1)].append(replace(model, number=next(self._numbers)))
        self._schedule = Schedule()
        self._booked_s = [0.0] * phases

    def take(self, outputs: Iterable[Output]) -> list[Record]:
        for output in outputs:
            if isinstance(output, Booking):
                self._add_usage(*output)
            elif isinstance(output, Background):
                self._past.phases[output.phase].add_background(output)
            elif isinstance(output, Transition):
                self._past.phases[output.phase].add_step(output)
            elif isinstance(output, Track):
                self._add_track(output)
            elif run := self._past.runs.get(output.run_id):
                self._send_event(run, output)
        return self._taken()

    def note_alarm(self, alarm: Alarm) -> None:
        if alarm.confirmed_s is not None and alarm.state != "withdrawn":
            self._charges[alarm.id] = alarm
        else:
            self._charges.pop(alarm.id, None)

    def named(self, track: Track) -> Run:
        return self._record(track.run, self.appliance_of(track.run.id))

    def appliance_of(self, run_id: int) -> int:
        run = self._past.runs.get(run_id)
        return run.appliance_id if run and run.appliance_id in self.roster else 0

    def set_roster(self, appliances: list[Appliance], moved: Mapping[int, int]) -> None:
        """Take a user's edits. `moved` gives the appliance of the runs that they corrected."""
        self.roster = Roster(appliances, self.roster.next_id)
        self._sent = {appliance.id: appliance for appliance in self.roster.appliances}
        targets = {each.id: each.merged_into for each in appliances if each.merged_into is not None}
        pointed_at = {
            example: each.id for each in self.roster.appliances if is_edited(each) for example in each.signatures
        }
        for run_id, run in self._past.runs.items():
            while run.appliance_id in targets:
                run.appliance_id = targets[run.appliance_id]
            owner = moved.get(run_id) or next(
                (own for example, own in pointed_at.items() if np.allclose(example, run.track.example, atol=0.1)), None
            )
            if owner:
                run.is_pinned |= owner != run.appliance_id or run_id not in moved
                run.appliance_id = owner

    def run_table(self) -> RunTable:
        span_s = max(sum(phase.metered_s.values()) for phase in self._past.phases)
        return RunTable.of(
            list(self._past.runs.values()), self._numbered(), max(self._booked_s), max(span_s, LEAST_PAST_S)
        )

    def is_due(self) -> bool:
        return self._schedule.is_due(min(self._booked_s))

    def learn(self, running: list[Track], now_s: float, is_last: bool = False) -> tuple[list[Record], list[Handback]]:
        """Estimate the loads from the past, correct it, and group its runs into appliances."""
        if (plan := self._schedule.take(max(self._booked_s), is_last)) is None:
            return [], []
        for track in running:
            self._past.runs[track.run.id].track = track
        self._past.forget_before(plan.oldest_s)
        self._charges = {key: each for key, each in self._charges.items() if (each.cleared_s or now_s) > plan.oldest_s}
        revised = list(filter(None, (self._revise(phase, plan) for phase in range(len(self._past.phases)))))
        self._regroup([revision for revision, _ in revised], plan, now_s)
        machines = {each.id for each in self.roster.appliances if each.kind in PROGRAMMES}
        recent_s = self._schedule.learnt_s - PROGRAMME.longest_pause_s
        recent = {run.appliance_id for run in self._past.runs.values() if (run.track.run.off_s or math.inf) > recent_s}
        self._schedule.expect(running, bool(machines), bool(machines & recent))
        return self._taken(), [handback for _, handback in revised]

    def _revise(self, phase: int, plan: Plan) -> tuple[Revision, Handback] | None:
        minutes, steps = self._past.phases[phase].arrays(plan.oldest_s)
        start_s = plan.decode_from_s if phase in self._bases else plan.oldest_s
        if 60 * len(recent := minutes[minutes["start_s"] >= start_s]) < LEAST_PAST_S / 2:
            return None
        segments = segment(recent, steps, start_s, self._booked_s[phase])
        # Each search starts from a new base: a load that was on for the whole of a shorter past lies in the old one.
        base = LoadModel.base_of(segments) if plan.rounds or phase not in self._bases else self._bases[phase]
        known = [model for model in self._models[phase] if not (plan.rounds and model.is_newcomer)]
        decoded = discover(segments, [*known[:MOST_LOADS], base], plan.rounds)
        *models, base = decoded.loads
        if base.mean[0] > LARGEST_ALWAYS_ON_W and 60 * len(minutes) < _BASE_TRUSTED_AFTER_S:
            return None
        models = [model if model.number else replace(model, number=next(self._numbers)) for model in models]
        self._models[phase] = _remembered(models, decoded.is_on.any(axis=0)[:-1].tolist()) if plan.rounds else models
        self._bases[phase] = base
        kept = {each.id for each in self.roster.appliances if is_edited(each)}
        revision = revise(
            self._past, phase, segments.bounds_s, decoded._replace(loads=[*models, base]), self._ids, kept
        )
        tracks = {run.load: run.track for run in self._past.runs.values() if run.load and run.track.run.off_s is None}
        loads = [
            SlowLoad(
                model.circuit,
                model.mean,
                model.covariance,
                max(power_w, 1.0) if is_on else float(model.mean[0]),
                tracks.get(model.number) if is_on else None,
            )
            for model, is_on, power_w in zip(models, decoded.is_on[-1], decoded.powers_w[-1].tolist(), strict=False)
        ]
        energies_wh = {run.track.run.id: run.track.run.energy_wh for run in revision.changed}
        return revision, Handback(phase, base.mean, loads, revision.dropped, energies_wh)

    def _regroup(self, revisions: list[Revision], plan: Plan, now_s: float) -> None:
        runs, roster = list(self._past.runs.values()), self.roster
        for run in runs:
            run.appliance_id *= run.appliance_id in roster
        withdrawn = [run for revision in revisions for run in revision.withdrawn]
        before = [run.appliance_id for run in runs]
        held = Counter([*before, *(run.appliance_id for run in withdrawn)])
        older = Counter({each.id: each.starts for each in roster.appliances}) - held
        placed = self._place(runs, set(older), plan) if runs else []
        starts = older + Counter(placed)
        for run, appliance_id in zip(runs, placed, strict=True):
            run.appliance_id = appliance_id
        merges = self._merges(runs, before, set(older))
        for gone_id, into_id in merges.items():
            starts[into_id] += starts.pop(gone_id)
        for each in roster.appliances:
            if (each.id in held or each.id in placed) and each.id not in merges:
                self._send_appliance(roster.count_starts(each.id, starts[each.id] - each.starts))
        changed = {run for revision in revisions for run in revision.changed}
        for run in runs:
            if run in changed or (run.appliance_id, roster[run.appliance_id].name) != run.sent_as:
                self._send_run(run, now_s)
        for revision in revisions:
            self._records += [*revision.usage, *revision.withdrawals]
        self._records += [Withdrawal(of="run", id=run.track.run.id) for run in withdrawn]
        for gone_id, into_id in merges.items():
            self._send_appliance(replace(roster[gone_id], provisional=True, starts=0, merged_into=into_id))
            roster.drop(gone_id)

    def _place(self, runs: list[PastRun], older: set[int], plan: Plan) -> list[int]:
        roster = self.roster
        table = self.run_table()
        loads = table.loads()
        limits = () if plan.rounds else (MOST_BETWEEN_SEARCHES, plan.decode_from_s)
        episodes = episodes_of(table, loads, *limits)
        holders = np.array([run.appliance_id * (run.appliance_id in older) for run in runs])
        groups = group_runs(table, episodes, believe(episodes), are_charges(table, self._charges.values()), holders)
        owned = {each.id for each in roster.appliances if is_edited(each) or each.id in roster.merged_by_user}
        cut_s = max(self._booked_s) - WINDOW_S + _LONGEST_PROGRAMME_S
        standing = Standing(owned, roster.merged_by_user, older, table.span_s > _SURE_AFTER_S, cut_s, not plan.rounds)
        placed = place_groups(groups, runs, roster, standing)
        models = self._numbered()
        places: defaultdict[int, list[int]] = defaultdict(list)
        for place, appliance_id in enumerate(placed):
            places[appliance_id].append(place)
        for leaving in {run.appliance_id for run in runs} - {0, *places, *owned, *older}:  # to free their names
            roster.put(replace(roster[leaving], kind=None, name=roster.unused(f"former {leaving}")))
        for appliance_id, own in places.items():
            roster.put(describe(roster[appliance_id], [runs[k] for k in own], loads[own].tolist(), models, roster))
        return placed

    def _numbered(self) -> dict[int, LoadModel]:
        return {model.number: model for phase in self._models for model in phase}

    def _merges(self, runs: list[PastRun], before: list[int], older: set[int]) -> dict[int, int]:
        """An appliance that has older runs, but has lost all of this past's, joins the one that took most of them.

        One with a kind joins only its own kind: a dishwasher that was not used for some days is still there.
        """
        roster = self.roster
        taken: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for run, old_id in zip(runs, before, strict=True):
            taken[old_id][run.appliance_id] += int(1000 * run.track.run.energy_wh) + 1
        emptied = (taken.keys() & older) - {run.appliance_id for run in runs} - roster.merged_by_user
        takers = {gone: taken[gone].most_common(1)[0][0] for gone in sorted(emptied) if not is_edited(roster[gone])}
        merges = {gone: taker for gone, taker in takers.items() if roster[gone].kind in (None, roster[taker].kind)}
        return merges | successors(roster, {run.appliance_id for run in runs}, older - merges.keys())

    def _add_usage(self, phase: int, usage: Usage) -> None:
        self._past.add_usage(phase, usage)
        self._records.append(usage)
        self._booked_s[phase] = max(self._booked_s[phase], usage.end_s)
        self._schedule.began_s = min(self._schedule.began_s, usage.start_s)

    def _add_track(self, track: Track) -> None:
        record, roster = track.run, self.roster
        run = self._past.runs.setdefault(record.id, PastRun(track))
        old, run.track = run.track, track
        if old is track or record.off_s is None or old.run.off_s != record.off_s:
            self._schedule.note(track)
        if run.appliance_id not in roster or (old.example != track.example and not run.is_pinned and not run.load):
            released = roster.count_starts(run.appliance_id, -1) if run.appliance_id in roster else None
            if released and released.id == roster.next_id - 1 and released.id not in roster:
                roster.next_id -= 1
            appliance = roster.assign(
                record.type, track.example, track.sigma_w, provisional=self._schedule.learnt_s > -math.inf
            )
            if released and released.id != appliance.id:
                self._send_appliance(released)
            run.appliance_id = appliance.id
        if track.setting and track.setting != old.setting and roster[run.appliance_id].kind is None:
            roster.add_setting(run.appliance_id, record.type, track.setting)
        self._send_run(run, None)

    def _send_run(self, run: PastRun, now_s: float | None) -> None:
        """With those of its events that now have another name or type, or were given to it."""
        self._send_appliance(self.roster[run.appliance_id])
        record = self._record(run.track.run, run.appliance_id)
        self._records.append(record)
        run.sent_as = record.appliance_id, record.appliance
        for event in list(run.events.values()):
            if (event.appliance_id, event.appliance, event.type) != (
                record.appliance_id,
                record.appliance,
                record.type,
            ):
                self._send_event(run, event if now_s is None else replace(event, decided_s=now_s))

    def _send_event(self, run: PastRun, event: Event) -> None:
        name, appliance_id, load_type = self._names(run.track.run, run.appliance_id)
        event = replace(event, appliance=name, appliance_id=appliance_id, type=load_type)
        run.events[event.id] = replace(event, shape=None)
        self._records.append(event)

    def _send_appliance(self, appliance: Appliance) -> None:
        if self._sent.get(appliance.id) != appliance:
            self._records.append(appliance)
            self._sent[appliance.id] = appliance
        if appliance.id not in self.roster or appliance.merged_into:
            del self._sent[appliance.id]

    def _record(self, run: Run, appliance_id: int) -> Run:
        name, appliance_id, load_type = self._names(run, appliance_id)
        return replace(run, appliance=name, appliance_id=appliance_id, type=load_type)

    def _names(self, run: Run, appliance_id: int) -> tuple[str, int, str]:
        """The appliance's name and id, and the type, with which a run and its events are sent."""
        if appliance_id not in self.roster:
            return run.appliance, run.appliance_id, run.type
        appliance = self.roster[appliance_id]
        return appliance.name, appliance_id, appliance.type if run.type == UNKNOWN and appliance.taught else run.type

    def _taken(self) -> list[Record]:
        records, self._records = self._records, []
        return records


def _remembered(models: list[LoadModel], is_used: list[bool]) -> list[LoadModel]:
    """Loads that a past did not show go last, so that they are the first to make room."""
    ranked = sorted(zip(models, is_used, strict=True), key=lambda pair: not pair[1])
    return [model for model, _ in ranked][: max(sum(is_used), _MOST_REMEMBERED)]
