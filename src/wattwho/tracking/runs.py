"""Runs and their events: what a user sees of the loads that start, change and stop."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from wattwho.mains.harmonics import reactive_power
from wattwho.mains.signature import Example, example_of
from wattwho.records import PHASES, Direction, Event, Run, Usage
from wattwho.stored import StoredFloats
from wattwho.tracking.loads import SMALLEST_LOAD_W, TrackedLoad
from wattwho.tracking.outputs import Booking, Ids, Output, Track
from wattwho.view import EventView

Classify = Callable[[EventView], tuple[str, float]]
"""A view's type, and its probability."""

LONGEST_PAUSE_S = 180.0
"""After this, even a load that keeps coming back begins a new run."""
_PULSE_PAUSE_S = 2.5
"""A load that comes back within this time never stopped."""
_LEAST_REST_S = 10.0
_WANDER_REPORT_S = (30.0, 900.0)
"""A load that never holds still gets one event in this time, which grows as its run goes on."""
_LEAST_REPORTED_SHARE = 0.1


@dataclass(eq=False, kw_only=True)
class OpenRun:
    id: int
    on_s: float
    phases: list[int]
    circuit: str
    signature: StoredFloats
    sigma_w: float
    example: Example = ()
    setting: Example | None = None
    type: str = ""
    confidence: float = 0.0
    has_surge: bool = False
    phase_w: dict[int, float] = field(default_factory=dict)
    """Its power on each phase on which it is drawing."""
    energy_wh: float = 0.0
    fast_wh: float = 0.0
    is_large: bool = False
    metered_s: float = 0.0
    off_s: float | None = None
    """When it last stopped, while it is resting or may yet come back."""
    is_closed: bool = False
    pauses: int = 0
    longest_pause_s: float = 0.0
    steps: int = 0
    reported_s: float | None = None
    """When it last got an event for its wander."""

    @property
    def phase(self) -> str:
        return "".join(PHASES[phase] for phase in self.phases)

    def is_due_a_report(self, time_s: float) -> bool:
        """Whether its wander may have another event."""
        last_s, (soonest_s, latest_s) = self.reported_s, _WANDER_REPORT_S
        return last_s is None or time_s - last_s > min(max(last_s - self.on_s, soonest_s), latest_s)

    def track(self) -> Track:
        off_s = self.off_s if self.is_closed else None
        power_w = (
            self.energy_wh * 3600 / self.metered_s if self.is_closed and self.metered_s else sum(self.phase_w.values())
        )
        run = Run(
            id=self.id,
            appliance="",
            type=self.type,
            on_s=round(self.on_s, 3),
            off_s=None if off_s is None else round(max(off_s, self.on_s), 3),
            energy_wh=self.energy_wh,
            power_w=round(power_w, 1),
            phase=self.phase,
            appliance_id=0,
        )
        is_fast = len(self.phases) > 1 or (self.fast_wh > self.energy_wh / 2 if self.energy_wh else self.is_large)
        return Track(
            run=run,
            circuit=self.circuit,
            signature=self.signature,
            example=self.example,
            setting=self.setting,
            sigma_w=self.sigma_w,
            is_fast=is_fast,
            has_surge=self.has_surge,
            pauses=self.pauses,
            steps=self.steps,
        )


class Runs:
    def __init__(
        self, by_id: dict[int, OpenRun], ids: Ids, classify: Classify, outputs: list[Output], keep_views: bool = False
    ) -> None:
        self.by_id, self.classify, self._keep_views = by_id, classify, keep_views
        self._ids, self._outputs = ids, outputs
        self.starts: dict[int, tuple[EventView, int]] = {}
        """The view and the event id of each start that may yet gain a stage."""
        self._stops: dict[int, tuple[EventView, Event | None]] = {}
        """The last stop of each run that may yet come back, and its event if that was sent."""
        self.now_s = 0.0
        """The stream time at which the present decision is made."""

    def open(self, loads: dict[int, TrackedLoad], on_s: float, view: EventView) -> OpenRun:
        """A run for loads on one phase or several, which is typed from `view`. It is not yet announced."""
        first = next(iter(loads.values()))
        run = OpenRun(
            id=self._ids.next_run(), on_s=on_s, phases=sorted(loads), circuit="", signature=first.anchor, sigma_w=0.0
        )
        self.by_id[run.id] = run
        self.describe(run, loads, view)
        return run

    def describe(self, run: OpenRun, loads: dict[int, TrackedLoad], view: EventView) -> None:
        """Say what a run is, or say it again now that more of it has been seen."""
        main = max(loads.values(), key=lambda load: load.power_w)
        run.type, run.confidence = self.classify(view)
        run.example = example_of(view.volts, view.amps)
        run.circuit, run.sigma_w = main.circuit_name, float(main.anchor_covariance[0, 0]) ** 0.5
        run.signature = sum((load.anchor for load in loads.values() if load is not main), main.anchor)
        run.is_large = main.power_w > main.circuit.largest_slow_w
        self.attach(run, loads)

    def attach(self, run: OpenRun, loads: dict[int, TrackedLoad]) -> None:
        for phase, load in loads.items():
            load.run_id, run.phase_w[phase] = run.id, float(load.estimate[0])
        run.phases = sorted({*run.phases, *loads})

    def announce(self, run: OpenRun) -> None:
        self._outputs.append(run.track())

    def started(self, run: OpenRun, view: EventView) -> None:
        """Report a start, or report it again with one more stage."""
        _, event_id = self.starts.get(run.id, (None, None))
        self.announce(run)
        self.starts[run.id] = view, self.event(run, "on", view, event_id).id

    def changed(self, run: OpenRun, view: EventView | None) -> None:
        """Count a step of a run, and report it if it has a view and is large."""
        run.steps += 1
        if view and view.power_w > max(SMALLEST_LOAD_W, _LEAST_REPORTED_SHARE * sum(run.phase_w.values())):
            run.reported_s = view.start_s
            self.announce(run)
            self.event(run, "change", view)

    def stopped(self, run: OpenRun, off_s: float, view: EventView | None) -> None:
        """A duty-cycled load only rests, and its run stays open for a while."""
        run.off_s = off_s
        self.starts.pop(run.id, None)
        if view is not None:
            self._stops[run.id] = view, None
        if not run.pauses or view is None:
            self._close(run)

    def resumable(self, load: TrackedLoad, on_s: float) -> OpenRun | None:
        """The run that goes on when a stopped load comes back."""
        run, pause_s = self.by_id.get(load.run_id), on_s - load.off_s
        is_cycling = load.is_controlled or (load.cycles and load.circuit.is_chopped) or (run and run.pauses)
        is_soon = pause_s < (LONGEST_PAUSE_S if is_cycling else _PULSE_PAUSE_S)
        return run if run and run.off_s is not None and is_soon else None

    def resumed(self, run: OpenRun, on_s: float) -> None:
        pause_s = on_s - (run.off_s or on_s)
        run.pauses, run.longest_pause_s = run.pauses + 1, max(run.longest_pause_s, pause_s)
        run.metered_s += pause_s
        was_closed, run.off_s, run.is_closed = run.is_closed, None, False
        _, event = self._stops.pop(run.id, (None, None))
        if was_closed:
            self.announce(run)
        if event:
            self._outputs.append(replace(event, direction="change", decided_s=self.now_s))

    def expire(self, time_s: float, everything: bool = False) -> None:
        """End the runs that have rested for long, and forget those that cannot come back."""
        for run in [run for run in self.by_id.values() if run.off_s is not None]:
            rest_s = time_s - (run.off_s or 0.0)
            if not run.is_closed and (
                everything or rest_s > min(_LEAST_REST_S + 3 * run.longest_pause_s, LONGEST_PAUSE_S)
            ):
                self._close(run)
            if everything or rest_s > LONGEST_PAUSE_S:
                self.forget(run.id)

    def forget(self, run_id: int) -> None:
        for table in (self.by_id, self.starts, self._stops):
            table.pop(run_id, None)

    def transfer(
        self, phase: int, energy_wh: float, source: OpenRun | None, target: OpenRun | None, span: tuple[float, float]
    ) -> None:
        """Move energy that was booked within `span` from one run to another. None stands for always-on."""
        energy_wh = min(energy_wh, source.energy_wh) if source else energy_wh
        runs_wh = {run.id: sign * energy_wh for run, sign in ((source, -1), (target, 1)) if run}
        if span[1] > span[0]:
            for run in filter(None, (source, target)):
                fast_share = run.fast_wh / run.energy_wh if run.energy_wh > 0 else run.is_large
                run.energy_wh += runs_wh[run.id]
                run.fast_wh = fast_share * run.energy_wh
            always_on_wh = -sum(runs_wh.values())
            usage = Usage(start_s=span[0], end_s=span[1], energy_wh=0, always_on_wh=always_on_wh, runs_wh=runs_wh)
            self._outputs.append(Booking(phase, usage))

    def _close(self, run: OpenRun) -> None:
        run.is_closed = True
        self.announce(run)
        if run.id in self._stops:
            view, _ = self._stops[run.id]
            self._stops[run.id] = view, self.event(run, "off", view)

    def event(self, run: OpenRun, direction: Direction, view: EventView, event_id: int | None = None) -> Event:
        sign = -1 if view.direction == "off" else 1
        event = Event(
            id=event_id or self._ids.next_event(),
            time_s=round(view.start_s, 3),
            decided_s=self.now_s,
            phase=run.phase,
            direction=direction,
            delta_w=round(sign * view.power_w, 1),
            delta_var=round(sign * reactive_power(view.volts, view.amps), 1),
            type=run.type,
            appliance="",
            confidence=round(run.confidence, 3),
            appliance_id=0,
            run_id=run.id,
            shape=view.shape(self._keep_views),
        )
        self._outputs.append(event)
        return event
