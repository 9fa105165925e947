"""The winning explanations of one switching, put into effect on the loads and their runs."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wattwho.detection.phases import across
from wattwho.detection.readings import SteadyWindow, Step
from wattwho.mains.signature import LENGTH, amps_of, cosine_similarity, example_of, size
from wattwho.tracking.base_load import LARGEST_ALWAYS_ON_W
from wattwho.tracking.circuits import Fit, fit_circuit
from wattwho.tracking.edges import Edge
from wattwho.tracking.hypotheses import CHOPPER_PAUSE_S, Explanation
from wattwho.tracking.lead_ins import LEAD_INS, lead_in_of
from wattwho.tracking.line import Line
from wattwho.tracking.loads import SMALLEST_LOAD_W, Rate, TrackedLoad
from wattwho.tracking.outputs import Handback
from wattwho.tracking.runs import OpenRun, Runs
from wattwho.view import EventView

LONGEST_CORRECTION_S = 86_400.0
_SHORT_CYCLE_S = 60.0
"""A load that starts again within this time of its last start may be duty-cycled."""
_TURN_S = 30.0
"""A choice, not a measurement: a drum starts again within this time, and a person seldom does. It counts twice."""
_BURST_S = 15.0
_SAME_SHAPE = 0.99
_MOST_LEVELS = 4
_LEAST_SETTING = 0.2
"""A smaller step, as a share of the load, is its wander and not another setting."""


class Finding(NamedTuple):
    """What happened on one phase between `start_s` and `settled_s`. It has a step and an edge if it was seen."""

    why: Explanation
    start_s: float
    settled_s: float
    after: SteadyWindow
    step: Step | None = None
    edge: Edge | None = None


class Switcher:
    def __init__(self, lines: list[Line], runs: Runs) -> None:
        self._lines, self._runs = lines, runs

    def apply(self, findings: dict[int, Finding]) -> dict[int, TrackedLoad]:
        """Update the loads and runs, and give the load on each phase whose transient this was."""
        stopped: defaultdict[int, dict[int, TrackedLoad]] = defaultdict(dict)
        changed: defaultdict[int, dict[int, TrackedLoad]] = defaultdict(dict)
        started: dict[int, TrackedLoad] = {}
        parts: dict[int, TrackedLoad] = {}
        for phase, finding in findings.items():
            line, why = self._lines[phase], finding.why
            for load in why.stops:
                self._stop_load(line, load, finding.start_s)
                stopped[load.run_id][phase] = load
            if why.what == "switch" and why.start:
                started[phase] = self._start_load(line, why.start, finding)
            elif why.start and (why.load is None or not self._is_one_load(why.load, why.start)):
                parts[phase] = line.load_of(why.start, finding.start_s, finding.start_s)
            elif why.load:
                changed[why.load.run_id][phase] = self._change_load(line, why.load, finding)
            elif why.what != "switch":
                self._move_base(line, finding)
        for run_id, loads in stopped.items():
            self._stop_run(self._runs.by_id[run_id], loads, findings)
        for run_id, loads in changed.items():
            self._change_run(self._runs.by_id[run_id], loads, findings)
        if parts:
            self._split(parts, findings)
        if started:
            started = self._start_run(started, findings)
        return {phase: load for loads in (*changed.values(), started) for phase, load in loads.items()}

    def found_base(self, phase: int, steady: SteadyWindow, time_s: float) -> None:
        """Take all that is on at the first sight of a line for its base."""
        line = self._lines[phase]
        base, signature = line.base, line.observation.signature
        base.since_s, base.steps, line.starts, line.false_steps = time_s, Rate(time_s), Rate(time_s), Rate(time_s)
        if signature[0] < -SMALLEST_LOAD_W:
            base.generate(-float(signature[0]), time_s)
            base.hidden_w = LARGEST_ALWAYS_ON_W
        base.move_to(signature + base.generation_w * line.sine)
        if signature[0] > LARGEST_ALWAYS_ON_W:
            load = line.load_of(fit_circuit(signature, base.covariance), time_s, time_s)
            run = self._runs.open({phase: load}, time_s, steady.view(steady.amps, time_s))
            base.run_id, base.circuit_name = run.id, load.circuit_name
            self._runs.announce(run)

    def adopt(self, handback: Handback, time_s: float) -> None:
        phase, base, slow_loads, dropped, _ = handback
        line, runs = self._lines[phase], self._runs
        for run_id in dropped:
            runs.forget(run_id)
        line.loads = [load for load in line.loads if load.run_id not in dropped]
        line.stopped = [
            load for load in line.stopped if load.power_w > load.circuit.largest_slow_w or load.run_id in runs.by_id
        ]
        if line.base.run_id in dropped or not line.base.run_id:
            line.base.move_to(base)
            line.base.hidden_w, line.base.circuit_name = 0.0, "other"
            line.base.run_id, line.base.since_s, line.base.metered_s = 0, time_s, 0.0
        for slow in slow_loads:
            on_s = slow.track.run.on_s if slow.track else time_s
            load = TrackedLoad(
                circuit_name=slow.circuit, anchor=slow.mean, anchor_covariance=slow.covariance / 4,
                power_w=slow.power_w, on_s=on_s, settled_s=on_s, steps=Rate(on_s),
            )  # fmt: skip
            if (track := slow.track) is None:
                line.remember(load, time_s - LONGEST_CORRECTION_S)
                continue
            run = runs.by_id[track.run.id] = OpenRun(
                id=track.run.id, on_s=on_s, phases=[phase], circuit=track.circuit, signature=track.signature,
                sigma_w=track.sigma_w, example=track.example, type=track.run.type, confidence=1.0,
                has_surge=track.has_surge, energy_wh=track.run.energy_wh, metered_s=time_s - on_s, steps=track.steps,
            )  # fmt: skip
            runs.attach(run, {phase: load})
            line.loads.append(load)

    def _stop_load(self, line: Line, load: TrackedLoad, off_s: float) -> None:
        """A brief run that could have been another load's step up and down counts as that from now on."""
        line.loads.remove(load)
        rival = next((each for each in line.loads if each.run_id == load.rival_id), None)
        if rival and off_s - load.on_s < _BURST_S:
            rival.steps.add(off_s)
            rival.steps.add(off_s)
        else:
            line.remember(load, off_s)

    def _start_load(self, line: Line, fit: Fit, finding: Finding) -> TrackedLoad:
        on_s = finding.start_s if finding.step else finding.settled_s
        earlier = finding.why.load
        load = line.load_of(fit, on_s, finding.settled_s, _cycles_after(earlier, on_s) if earlier else 0)
        load.rival_id = finding.why.rival.run_id if finding.why.rival else 0
        if earlier is not None:
            line.stopped = [each for each in line.stopped if each is not earlier]
            load.levels, load.run_id, load.off_s = earlier.levels, earlier.run_id, earlier.off_s
        if not (load.cycles or load.circuit.is_chopped):
            line.starts.add(on_s)
        line.loads.append(load)
        return load

    def _change_load(self, line: Line, load: TrackedLoad, finding: Finding) -> TrackedLoad:
        why = finding.why
        if why.what != "stage":
            load.steps.add(finding.start_s)
        if why.becomes is not None:
            return self._replace_load(line, load, why.becomes, finding, is_stage=why.what == "stage")
        assert finding.edge
        change_w = float(finding.edge.change[0]) / load.scale
        load.move(change_w, flicker_w=min(abs(change_w), 3 * load.flicker_w + 10))
        return load

    def _replace_load(self, line: Line, old: TrackedLoad, fit: Fit, finding: Finding, is_stage: bool) -> TrackedLoad:
        """The same load with a new anchor."""
        new = line.load_of(fit, old.on_s, finding.settled_s if is_stage else old.settled_s, old.cycles)
        new.run_id, new.steps, new.levels = old.run_id, old.steps, old.levels
        if not (is_stage or old.circuit.is_chopped):
            others = [level for level in old.levels if size(level - new.anchor) > 0.2 * size(level)]
            new.levels = [*others, old.signature][-_MOST_LEVELS:]
        line.loads[line.loads.index(old)] = new
        return new

    def _move_base(self, line: Line, finding: Finding) -> None:
        base, edge = line.base, finding.edge
        change = edge.change if edge else line.residual
        if finding.why.what == "cloud":
            base.saw_cloud(finding.start_s)
            if edge:
                base.learn_distortion(change, line.sine)
            base.generate(base.generation_w - float(change[0]), finding.start_s)
        elif finding.why.what == "base_move":
            base.move_to(base.signature + change)
            base.steps.add(finding.start_s)
        elif edge:
            line.share_flicker(edge.change, edge.noise)
            line.false_steps.add(finding.start_s)

    def _is_one_load(self, host: TrackedLoad, part: Fit) -> bool:
        """Whether a part that stops is only another level of its host."""
        is_alike = cosine_similarity(host.estimate, part.measured) > _SAME_SHAPE
        leaves_a_level = part.power_w < (1 - host.circuit.least_level) * host.power_w
        return (is_alike and leaves_a_level) or self._runs.by_id[host.run_id].type in LEAD_INS

    def _view(self, loads: dict[int, TrackedLoad], findings: dict[int, Finding], is_on: bool) -> EventView:
        """The view of these loads. It is made from their estimates if others switched too, or no step was seen."""
        views = []
        for phase, load in loads.items():
            why, start_s, _, after, step, _ = findings[phase]
            if step and len(why.stops) + (why.what == "switch" and bool(why.start)) < 2:
                views.append(step.view())
                continue
            amps = amps_of(load.estimate, self._lines[phase].volts)
            views.append(
                replace(step.view(), amps=amps, direction="on" if is_on else "off")
                if step
                else after.view(amps, start_s)
            )
        return across(views)

    def _stop_run(self, run: OpenRun, loads: dict[int, TrackedLoad], findings: dict[int, Finding]) -> None:
        finding = findings[min(loads)]
        view = self._view(loads, findings, is_on=False) if finding.step else None
        for phase in loads:
            del run.phase_w[phase]
        if not run.phase_w:
            self._runs.stopped(run, finding.start_s, view)
        elif view:
            self._runs.changed(run, view)

    def _change_run(self, run: OpenRun, loads: dict[int, TrackedLoad], findings: dict[int, Finding]) -> None:
        (why, time_s, *_), load = findings[min(loads)], loads[min(loads)]
        if why.what == "stage" and run.id in self._runs.starts:
            self._add_stage(run, loads, self._runs.starts[run.id][0].then(self._view(loads, findings, is_on=True)))
            return
        is_wander = why.what == "move" or load.circuit.is_chopped or bool(run.pauses)
        is_reported = not is_wander or run.is_due_a_report(time_s)
        may_be_setting = len(run.phases) == 1 and run.steps < _MOST_LEVELS
        view = self._view(loads, findings, is_on=True) if is_reported or may_be_setting else None
        if view and may_be_setting and view.power_w > _LEAST_SETTING * load.power_w:
            run.setting = example_of(view.volts, amps_of(load.mean, self._lines[min(loads)].volts))
        self._runs.changed(run, view if is_reported else None)

    def _add_stage(self, run: OpenRun, loads: dict[int, TrackedLoad], view: EventView) -> None:
        others = {phase: load for phase in run.phase_w for load in self._lines[phase].loads if load.run_id == run.id}
        self._runs.describe(run, others | loads, view)
        self._runs.started(run, view)

    def _start_run(self, loads: dict[int, TrackedLoad], findings: dict[int, Finding]) -> dict[int, TrackedLoad]:
        runs, phase = self._runs, min(loads)
        load, finding = loads[phase], findings[phase]
        if finding.step and (run := runs.resumable(load, load.on_s)):
            runs.attach(run, loads)
            runs.resumed(run, load.on_s)
            return loads
        view = self._view(loads, findings, is_on=True)
        if finding.edge and len(loads) == 1 and (whole := self._join_lead_in(phase, load, view, finding)):
            return {phase: whole}
        run = runs.open(loads, load.on_s, view)
        if finding.edge:
            run.has_surge = finding.edge.has_surge
            runs.started(run, view)
        else:
            runs.announce(run)
        return loads

    def _join_lead_in(self, phase: int, load: TrackedLoad, view: EventView, finding: Finding) -> TrackedLoad | None:
        """Join a start to the small circuits that came on before it, if together they are of a type that starts so."""
        line, runs = self._lines[phase], self._runs
        if not (found := lead_in_of(load, view, line.loads, runs)):
            return None
        lead, start_view = found
        line.loads.remove(load)
        noise = lead.anchor_covariance + load.anchor_covariance + np.eye(LENGTH)
        whole = self._replace_load(
            line, lead, fit_circuit(lead.estimate + load.estimate, noise), finding, is_stage=True
        )
        whole.levels = whole.levels or [lead.signature]
        run = runs.by_id[lead.run_id]
        if start_view:
            self._add_stage(run, {phase: whole}, start_view)
        else:
            runs.starts.pop(run.id, None)
            runs.changed(run, view)
        return whole

    def _split(self, parts: dict[int, TrackedLoad], findings: dict[int, Finding]) -> None:
        """Give the parts that stopped a run from the start of their hosts, with the energy that they drew."""
        runs, view, run = self._runs, self._view(parts, findings, is_on=False), None
        for phase, part in parts.items():
            line, finding = self._lines[phase], findings[phase]
            line.remember(part, finding.start_s)
            source, since_s, metered_s = self._leave_host(phase, part, finding)
            on_s = max(since_s, finding.start_s - LONGEST_CORRECTION_S)
            metered_s = min(metered_s, finding.start_s - on_s)
            if source and source.id == line.base.run_id and line.base.signature[0] < LARGEST_ALWAYS_ON_W:
                # What is left can have been always on, so the base's run was this part's.
                runs.transfer(
                    phase, max(line.base.signature[0], 0) * metered_s / 3600, source, None, (on_s, finding.start_s)
                )
                line.base.run_id, line.base.circuit_name, part.run_id = 0, "other", source.id
                source.phase_w.clear()
                source.type, source.confidence = runs.classify(view)
                runs.stopped(source, finding.start_s, view if finding.step and phase == min(parts) else None)
                continue
            run = run or runs.open({phase: part}, on_s, view)
            runs.attach(run, {phase: part})
            runs.announce(run)
            runs.transfer(phase, float(part.estimate[0]) * metered_s / 3600, source, run, (on_s, finding.start_s))
            run.metered_s = metered_s
            if source:
                runs.announce(source)
        if run:
            finding = findings[min(parts)]
            run.phase_w.clear()
            runs.stopped(run, finding.start_s, view if finding.step else None)

    def _leave_host(self, phase: int, part: TrackedLoad, finding: Finding) -> tuple[OpenRun | None, float, float]:
        """Take a part out of its host, and give the host's run, its start, and the measured time since."""
        line, why = self._lines[phase], finding.why
        if why.load is None or why.becomes is None:
            line.base.move_to(line.base.signature - part.estimate)
            return self._runs.by_id.get(line.base.run_id), line.base.since_s, line.base.metered_s
        rest = self._replace_load(line, why.load, why.becomes, finding, is_stage=False)
        rest.levels, run = [], self._runs.by_id[rest.run_id]
        if len(run.phases) == 1:
            self._runs.describe(run, {phase: rest}, finding.after.view(amps_of(rest.estimate, line.volts), run.on_s))
        return run, run.on_s, run.metered_s


def _cycles_after(earlier: TrackedLoad, on_s: float) -> int:
    """How many times in a row a load that starts again has come back soon."""
    is_chopping = earlier.circuit.is_chopped and on_s - earlier.off_s < CHOPPER_PAUSE_S
    period_s = on_s - earlier.on_s
    is_turn = period_s < _TURN_S and earlier.may_be_drive
    return earlier.cycles + 1 + is_turn if is_chopping or period_s < _SHORT_CYCLE_S else 0
