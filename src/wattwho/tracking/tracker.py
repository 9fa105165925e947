"""The tracker's loop: observe the line, explain what has changed, update the loads, and book the energy."""

import math
from dataclasses import dataclass, field

import numpy as np

from wattwho.detection.readings import EnergyReading, SteadyState, SteadyWindow, Step
from wattwho.mains.signature import LENGTH
from wattwho.tracking.circuits import fit_circuit
from wattwho.tracking.edges import (
    Observation,
    clipping_noise,
    edge_of,
    measure_transient,
    observe_frames,
    observe_steady,
)
from wattwho.tracking.energy import book, update_powers
from wattwho.tracking.hypotheses import Explanation, explain_level, explain_step
from wattwho.tracking.line import Line
from wattwho.tracking.loads import FADED_W, TrackedLoad
from wattwho.tracking.outputs import Background, Booking, Handback, Ids, Output, Track, Transition
from wattwho.tracking.runs import Classify, OpenRun, Runs
from wattwho.tracking.switching import Finding, Switcher

_OBSERVE_EVERY_S = 14.0
_POOR_FIT = 36.0
"""A squared Mahalanobis distance that 14 Gaussian dimensions pass by chance once in 1,000 times."""
_LOG_MISSED, _LOG_MISSED_IN_GAP = -12.0, -4.0
"""The log prior of a switching that made no step, and of one while there was no signal."""
_PATIENCE_S = 120.0
"""While the loads do not fit the line, the first prior moves to the second with this time constant."""
_CONFIRMATIONS = 3
"""A missed switching must win this many observations in a row."""
_MOST_IN_GAP = 8
_HEATER_ERROR = 0.2
"""How far a fast resistive load's estimate may be off, as a share. It is broad because the error lasts."""
_NO_ERROR = np.zeros(LENGTH)


@dataclass
class TrackerState:
    """All that tracking must remember across a restart."""

    lines: list[Line]
    booked: list[EnergyReading | None]
    """How far each phase's energy has been booked."""
    runs: dict[int, OpenRun] = field(default_factory=dict)
    ids: Ids = field(default_factory=Ids)

    @classmethod
    def new(cls, phases: int) -> "TrackerState":
        return cls([Line() for _ in range(phases)], [None] * phases)


@dataclass
class _MissedSwitching:
    key: object
    since_s: float
    count: int = 0


class Tracker:
    def __init__(self, state: TrackerState, classify: Classify, keep_views: bool = False) -> None:
        self.state, self._outputs = state, list[Output]()
        self._runs = Runs(state.runs, state.ids, classify, self._outputs, keep_views)
        self._switcher = Switcher(state.lines, self._runs)
        self._settled_s = [0.0] * len(state.lines)
        self._fitted_s = [energy.time_s if energy else 0.0 for energy in state.booked]
        self._missed: dict[int, _MissedSwitching] = {}

    def running(self) -> list[Track]:
        return [run.track() for run in self.state.runs.values() if not run.is_closed]

    def steady_state(self, phase: int, steady_state: SteadyState, now_s: float) -> list[Output]:
        line, time_s = self.state.lines[phase], steady_state.energy.time_s
        self._runs.now_s = now_s
        if steady_state.place == "first":
            self._begin(phase, steady_state.steady, steady_state.energy)
            return self._take()
        is_due = not steady_state.is_repeat and time_s - line.followed_s > _OBSERVE_EVERY_S
        if is_due or phase in self._missed:
            frames = steady_state.frames[steady_state.frames["start_s"].searchsorted(self._settled_s[phase]) :]
            self._check(
                phase, observe_frames(frames) if len(frames) else observe_steady(steady_state.steady), steady_state
            )
        self._book(phase, steady_state.energy)
        self._runs.expire(time_s, everything=steady_state.place == "last")
        return self._take()

    def step(self, steps: dict[int, Step], now_s: float) -> list[Output]:
        """Take the steps, one for each of its phases, that one switching made."""
        self._runs.now_s, findings, afters = now_s, {}, {}
        for phase, step in steps.items():
            line, time_s = self.state.lines[phase], step.start.time_s
            before, afters[phase] = observe_steady(step.before), observe_steady(step.after)
            self._observe(phase, before, time_s)
            self._book(phase, step.start)
            transient = measure_transient(step)
            change, noise = line.cross(afters[phase], step.noise_w, transient.jump_w)
            # Power that falls as the sensor begins to clip, or rises as that ends, is the sensor's doing.
            clipping = step.after.clipped - step.before.clipped
            if abs(clipping) < 0.5 or clipping * change[0] * before.signature[0] > 0:
                wider = noise + clipping_noise(change) if abs(clipping) > 0.5 else noise
                edge = edge_of(step, transient, change, wider)
                findings[phase] = Finding(explain_step(line, edge), time_s, step.settled.time_s, step.after, step, edge)
                if findings[phase].why.what != "cloud":
                    self._outputs.append(Transition(phase, time_s, change, noise.diagonal().copy(), edge.has_surge))
            self._settled_s[phase] = step.settled.time_s
        switching = self._switcher.apply(findings)
        for phase, step in steps.items():
            self._observe(phase, afters[phase], step.settled.time_s)
            self._book(phase, step.settled, switching.get(phase))
            if not step.after.clipped:
                self._look_for_missed(phase, step.after, step.settled.time_s)
        return self._take()

    def adopt(self, handback: Handback) -> None:
        """Carry on from what learning made of the past."""
        phase, runs = handback.phase, self.state.runs
        self._switcher.adopt(handback, self._booked_s(phase))
        for run_id in handback.energies_wh.keys() & runs.keys():
            runs[run_id].energy_wh = handback.energies_wh[run_id]
        self._missed.pop(phase, None)
        self._observe(phase, self.state.lines[phase].observation, self._booked_s(phase))

    def _begin(self, phase: int, steady: SteadyWindow, energy: EnergyReading) -> None:
        """At the start, or after a break: work out what has gone and what has come, with no steps to go by."""
        line, last, observation = self.state.lines[phase], self.state.booked[phase], observe_steady(steady)
        self.state.booked[phase], self._settled_s[phase], line.followed_s = energy, energy.time_s, energy.time_s
        self._missed.pop(phase, None)
        self._observe(phase, observation, energy.time_s)
        if last is None:
            self._switcher.found_base(phase, steady, energy.time_s)
        for _ in range(_MOST_IN_GAP if last else 0):
            why = explain_level(line, _LOG_MISSED_IN_GAP)
            if why.what == "nothing":
                break
            self._switcher.apply({phase: Finding(why, last.time_s if last else 0.0, energy.time_s, steady)})
            self._observe(phase, observation, energy.time_s)
        self._observe(phase, observation, energy.time_s)

    def _check(self, phase: int, observation: Observation, steady_state: SteadyState) -> None:
        """Compare the running loads with the measured current, and look for a missed switching if they disagree."""
        line, time_s = self.state.lines[phase], steady_state.energy.time_s
        if steady_state.steady.clipped:
            observation = observation._replace(noise=observation.noise + clipping_noise(observation.signature))
        self._observe(phase, observation, time_s)
        self._look_for_missed(phase, steady_state.steady, time_s)
        if phase in self._missed:
            return
        line.follow(time_s)
        for load in [load for load in line.loads if load.power_w < FADED_W or self._has_stopped_cycling(load, time_s)]:
            rest = fit_circuit(load.estimate, line.uncertainty(load) + line.observation.noise)
            why = Explanation(0.0, "switch", (load,), rest if min(rest.power_w, load.power_w) > FADED_W else None)
            self._switcher.apply(
                {phase: Finding(why, self._booked_s(phase), self._booked_s(phase), steady_state.steady)}
            )

    def _look_for_missed(self, phase: int, steady: SteadyWindow, time_s: float) -> None:
        """If the running loads do not add up to the latest observation, a switching may have been missed or misread."""
        line, missed = self.state.lines[phase], self._missed.pop(phase, None)
        if line.misfit < _POOR_FIT:
            self._fitted_s[phase] = time_s
            return
        patience = math.exp(min(self._fitted_s[phase] - time_s, 0) / _PATIENCE_S)
        why = explain_level(line, _LOG_MISSED_IN_GAP + patience * (_LOG_MISSED - _LOG_MISSED_IN_GAP))
        if why.what == "nothing":
            return
        key = why.what, [load.run_id for load in why.stops], why.start is None
        missed = missed if missed and missed.key == key else _MissedSwitching(key, self._booked_s(phase))
        missed.count += 1
        if missed.count < _CONFIRMATIONS:
            self._missed[phase] = missed
            return
        self._switcher.apply({phase: Finding(why, missed.since_s, self._booked_s(phase), steady)})
        self._observe(phase, line.observation, time_s)

    def _has_stopped_cycling(self, load: TrackedLoad, time_s: float) -> bool:
        """A drum pauses often, so a current that goes on long after its last pause belongs to another load."""
        return load.circuit.is_chopped and not load.is_chopping(time_s) and self.state.runs[load.run_id].pauses > 0

    def _observe(self, phase: int, observation: Observation, time_s: float) -> None:
        line = self.state.lines[phase]
        line.observe(observation, time_s)
        update_powers(line, phase, self.state.runs, time_s)
        signature, unknown, variance = observation.signature, _NO_ERROR, 0.0
        for load in line.loads:
            if load.was_fast or len(self.state.runs[load.run_id].phases) > 1:
                signature = signature - (estimate := load.estimate)
                if load.circuit_name == "resistive":
                    unknown = unknown + _HEATER_ERROR * estimate
                else:
                    variance += sum(load.covariance.diagonal().tolist())
        if sigma_w := line.base.generation_sigma_w(time_s) * bool(line.base.generation_w):
            signature, unknown = signature + line.base.generation_w * line.sine, unknown + 3 * sigma_w * line.sine
        error_w = math.sqrt(variance / LENGTH)
        self._outputs.append(Background(phase, time_s, signature, unknown, error_w, line.volts.item(0)))

    def _book(self, phase: int, energy: EnergyReading, switching: TrackedLoad | None = None) -> None:
        last = self.state.booked[phase]
        if last is not None and energy.metered_s > last.metered_s:
            self.state.booked[phase] = energy
            usage = book(self.state.lines[phase], phase, self.state.runs, last, energy, switching)
            self._outputs.append(Booking(phase, usage))

    def _booked_s(self, phase: int) -> float:
        energy = self.state.booked[phase]
        return energy.time_s if energy else 0.0

    def _take(self) -> list[Output]:
        outputs = self._outputs[:]
        self._outputs.clear()
        return outputs
