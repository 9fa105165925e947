"""Deciding what each step was: a start, a stage of one, a change of level, an end, or nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot, inf

from wattwho.detection.phases import across
from wattwho.detection.readings import Lull, Step
from wattwho.mains.signature import distortion, likeness, size
from wattwho.records import CHARGER, UNKNOWN, Event, Floats
from wattwho.tracking import matching
from wattwho.tracking.books import Books
from wattwho.tracking.ledger import LARGEST_NEW_ALWAYS_ON_W
from wattwho.tracking.loads import SMALLEST_LOAD_W, STARTING_S, Load
from wattwho.tracking.matching import Change, power_of
from wattwho.tracking.reconciling import Reconciler
from wattwho.tracking.stages import continues, has_inrush, has_surge, overshoot_w
from wattwho.view import EventView

LONGEST_PAUSE_S = 3.0
"""A load that comes back within this time is pulsing, and its run goes on."""
LONGEST_REST_S = 45.0
"""A magnetron that is off for longer has finished, and what is left was never the microwave's."""


@dataclass(frozen=True)
class _Switching:
    steps: dict[int, Step]
    view: EventView
    change: Change
    quiet_since_s: float
    """When the switching before it had settled."""

    @cached_property
    def has_surge(self) -> bool:
        return self.view.direction == "on" and has_surge(self.view, self.quiet_since_s)

    @property
    def has_inrush(self) -> bool:
        return has_inrush(self.view, self.quiet_since_s)

    @property
    def phases(self) -> tuple[int, ...]:
        return tuple(self.steps)


class Tracker:
    def __init__(self, books: Books) -> None:
        self.books = books
        self._reconcilers = [Reconciler(books, ledger) for ledger in books.ledgers]
        self._settled_s = 0.0
        self._starts: dict[Load, tuple[EventView, Event]] = {}
        self._stops: dict[Load, Event] = {}
        """The off events of loads that may yet turn out to be pulsing."""
        self._rests: dict[Load, Event] = {}
        """The changes by which microwaves came to rest, which may yet turn out to have been their ends."""

    def look(self, phase: int, lull: Lull) -> None:
        self._reconcilers[phase].look(lull)
        for load in [load for load in self.books.loads if load.is_restless(lull.mark.time_s)]:
            self._fold_in(load, lull.mark.time_s)
        for load, rest in list(self._rests.items()):
            if load not in self.books.loads:
                self._end_at_rest(load)
            elif lull.mark.time_s - rest.time_s > LONGEST_REST_S and phase in load.phase_w:
                self._end_at_rest(load)
                self._reconcilers[phase].hand_over(load, lull.steady, rest.time_s)

    def retype(self, load: Load, kind: str, volts: Floats, amps: Floats) -> None:
        """Behaviour has shown what a load is, against its waveform."""
        books = self.books
        books.identify(load, kind, load.confidence, volts, amps)
        books.announce(load)
        if start := self._starts.pop(load, None):
            names = {"type": load.type, "appliance": load.appliance, "appliance_id": load.appliance_id}
            books.send(replace(start[1], decided_s=books.now_s, **names))  # type: ignore[arg-type]

    def _end_at_rest(self, load: Load) -> None:
        self.books.send(replace(self._rests.pop(load), direction="off", decided_s=self.books.now_s))

    def step(self, steps: dict[int, Step]) -> None:
        """Take the steps, one for each of its phases, that one switching made."""
        books, signatures, noise_w = self.books, {}, 1.5
        views = [step.view() for step in steps.values()]
        for (phase, step), view in zip(steps.items(), views, strict=True):
            self._reconcilers[phase].compare(step.before, step.start)
            signature = books.ledgers[phase].signature(view.volts, view.amps)
            signatures[phase] = signature if view.direction == "on" else -signature
            books.ledgers[phase].signature(step.after.volts, step.after.amps)
            books.ledgers[phase].price(books.on_phase(phase))
            books.ledgers[phase].stepped_volts *= step.after.volts_rms / step.before.volts_rms
            noise_w = hypot(noise_w, step.noise_w, 0.001 * min(abs(step.before.power_w), abs(step.after.power_w)))
        view = across(views)
        switching = _Switching(steps, view, Change(books.widened(signatures), noise_w, view.start_s), self._settled_s)
        self._settled_s = view.settled_s
        self._starts = {load: start for load, start in self._starts.items() if load in books.loads}
        self._stops = {
            load: stop
            for load, stop in self._stops.items()
            if load in books.loads or view.start_s - stop.time_s < LONGEST_PAUSE_S
        }
        if self._is_artefact(switching):
            return
        loads = [load for load in books.loads if set(steps) <= set(load.phase_w)]
        if not (self._rise if view.direction == "on" else self._fall)(switching, loads):
            for phase, step in steps.items():
                self._reconcilers[phase].follow(step.after, view.start_s)

    def _is_artefact(self, switching: _Switching) -> bool:
        """Whether the sensor, the supply or the sun made the step."""
        (phase, step), *_ = switching.steps.items()
        view, change, reconciler = switching.view, switching.change, self._reconcilers[phase]
        ledger = self.books.ledgers[phase]
        clipping = step.after.clipped - step.before.clipped
        if abs(clipping) > 0.5 and clipping * (abs(step.after.power_w) - abs(step.before.power_w)) < 0:
            reconciler.is_blind = clipping > 0
            return True
        is_smooth = distortion(change.signature) < 0.1 and abs(change.power_w) > 0.97 * size(change.signature)
        if ledger.exports and is_smooth and view.settled_s - view.start_s > 0.7 and not switching.has_inrush:
            ledger.move_base(change.signature[ledger.span])
            return True
        # Steps are measured as if all loads followed V². One that holds its power seems to rise as the voltage falls.
        held_w = ledger.base_w + sum(load.power_w for load in self.books.on_phase(phase) if load.type != "heater")
        seeming_w = held_w * ((step.before.volts_rms / step.after.volts_rms) ** 2 - 1)
        if seeming_w * change.power_w > 0 and abs(change.power_w) < abs(seeming_w) * 1.1 + 8 < 3 * abs(seeming_w):
            reconciler.follow(step.after, view.start_s)
            return True
        return False

    def _rise(self, switching: _Switching, loads: list[Load]) -> bool:
        books, view, change = self.books, switching.view, switching.change
        if self._resume(switching):
            return True
        guess = books.classify(view)
        wandering = matching.match_wander(change, loads, guess.type)
        for load in reversed(loads):
            is_starting = load in self._starts and view.start_s - load.settled_s < STARTING_S
            is_starting &= view.start_s - load.on_s < 1.5 * STARTING_S and load.wandered_s is None
            is_starting &= load.surged or wandering in (None, load)
            if is_starting and continues(load, self._starts[load][0], view, change, guess, books.classify):
                self._add_stage(load, switching)
                return True
        if host := self._moved_up(switching, loads, guess.type) or (None if switching.has_surge else wandering):
            self._change(host, switching)
            return True
        if view.power_w < SMALLEST_LOAD_W:
            return False
        load = books.open(change.signature, switching.phases, view.start_s, view.settled_s, change.noise_w)
        load.ran_up = guess.type in ("motor", "brushed_motor") and overshoot_w(view) > 0.15 * view.power_w + 5
        # A step up is abrupt; a charger that is plugged in has a surge or a ramp.
        is_ramp = guess.type == CHARGER and view.settled_s - view.start_s > 1
        load.surged = switching.has_surge
        if not is_ramp and not load.surged and (parent := matching.match_parent(change, loads, guess.type)):
            load.parent_id, load.first_w = parent.id, load.power_w
        books.name(load, view, guess)
        self._starts[load] = view, books.event(load, "on", view)
        self._book_transient(load, switching)
        return True

    def _fall(self, switching: _Switching, loads: list[Load]) -> bool:
        view, change = switching.view, switching.change
        if known := matching.match_known(change, loads):
            if len(known.loads) == 2 and likeness(*(load.signature for load in known.loads)) > 0.995:
                self.books.learn_level(known.loads[0], view.volts, -change.signature)
            for load in known.loads:
                if not known.ends:
                    self._change(load, switching)
                elif len(known.loads) == 1:
                    self._stop_one(load, switching)
                else:
                    self._stop(load, self._part_of(load, switching))
            return True
        ledger = self.books.ledgers[switching.phases[0]]
        in_base = len(switching.phases) == 1 and ledger.holds(-change.signature[ledger.span])
        wandering = matching.match_wander(change, loads)
        is_surely_wander = wandering and (wandering.type != CHARGER or wandering.is_restless(view.start_s))
        if gone := matching.match_loosely(change, loads, within=0.3 if is_surely_wander else 0.7):
            self._stop_one(gone, switching)
        elif wandering:
            self._lower(wandering, switching)
        elif view.power_w < SMALLEST_LOAD_W:
            return False
        elif (host := matching.match_host(change, loads)) and (not in_base or self._is_starting(host, view)):
            return self._leave_host(host, switching)
        elif in_base:
            self._leave_base(switching)
        else:
            return False
        return True

    def _is_starting(self, load: Load, view: EventView) -> bool:
        return load in self._starts and view.start_s - load.settled_s < STARTING_S / 2

    def _moved_up(self, switching: _Switching, loads: list[Load], kind: str) -> Load | None:
        """The running load that made a rise which, on its own, looks like a `kind`."""
        view, change = switching.view, switching.change
        if known := matching.match_known(change, loads):
            return known.loads[0]
        if kind == "microwave":
            return next((each for each in loads if each.type == kind and size(each.signature) < 0.7 * each.peak), None)
        motor = matching.match_speed(change, loads)
        return motor if motor and overshoot_w(view) < 0.05 * view.power_w + 2 else None

    def _add_stage(self, load: Load, switching: _Switching) -> None:
        books = self.books
        so_far, event = self._starts[load]
        view = so_far.then(switching.view)
        if not load.levels and so_far.power_w < 0.3 * view.power_w and not load.traits.is_electronic:
            load.levels.append(load.signature)
        books.move(load, switching.change.signature)
        load.parent_id *= view.settled_s - switching.view.start_s < 1
        load.settled_s, load.peak = view.settled_s, size(load.signature)
        self._book_transient(load, switching)
        books.name(load, view)
        self._starts[load] = view, books.event(load, "on", view, event.id)

    def _lower(self, load: Load, switching: _Switching) -> None:
        """A fall within a load: the end of a motor's run-up, or a change of level."""
        if self._is_starting(load, switching.view) and load.type != "microwave" and not load.traits.is_electronic:
            self._add_stage(load, switching)
        else:
            self._change(load, switching)

    def _change(self, load: Load, switching: _Switching) -> None:
        books, change = self.books, switching.change.signature
        level = load.signature
        books.move(load, change)
        load.remember(level)
        if load.type not in ("electronics", CHARGER, "microwave"):
            books.learn_level(load, switching.view.volts, load.signature)
        if load.type in ("electronics", CHARGER):
            load.wandered_s = switching.view.start_s
            self._fold_in(load, switching.view.start_s)
        self._book_transient(load, switching)
        books.announce(load)
        if switching.view.power_w > max(SMALLEST_LOAD_W, 0.1 * load.power_w):
            event = books.event(load, "change", switching.view)
            self._rests.pop(load, None)
            if load.type == "microwave" and size(load.signature) < 0.3 * load.peak:
                self._rests[load] = event

    def _fold_in(self, parent: Load, time_s: float) -> None:
        books = self.books
        for load in [load for load in books.loads if load.parent_id == parent.id]:
            books.move(parent, load.signature)
            books.close(load, time_s)
            if start := self._starts.pop(load, None):
                books.event(parent, "change", start[0], start[1].id)

    def _stop_one(self, load: Load, switching: _Switching) -> None:
        """End a load that made the whole step. If it was on before we looked, only now is its own current known."""
        books, view, left = self.books, switching.view, load.signature + switching.change.signature
        if not load.is_inherited:
            self._stop(load, view)
            return
        others_wh = load.energy_wh * max(power_of(left), 0.0) / power_of(load.signature)
        books.backdate(load, view.start_s, -others_wh, None, -others_wh)
        books.name(load, view)
        self._stop(load, view)
        for phase, step in switching.steps.items():
            books.ledgers[phase].move_base(left[books.ledgers[phase].span])
            self._reconcilers[phase].search_base(step.after, view.start_s)

    def _stop(self, load: Load, view: EventView) -> None:
        self._rests.pop(load, None)
        self.books.close(load, view.start_s)
        for other in self.books.loads:
            other.parent_id *= other.parent_id != load.id
        pause = self._stops.get(load) if load.pauses > 1 else None
        self._stops[load] = self.books.event(load, "off", view, pause and pause.id)

    def _resume(self, switching: _Switching) -> bool:
        """Reopen a run that has only just ended. Its pauses share one event, so that pulsing makes no stream."""
        books = self.books
        for load, stop in self._stops.items():
            if load in books.loads or load.type == CHARGER:
                continue
            if matching.misfit(switching.change, load.signature, 2 * matching.slack_w(load, inf)) < inf:
                books.loads.append(load)
                books.move(load, switching.change.signature - load.signature)
                load.pauses += 1
                books.announce(load)
                books.send(replace(stop, direction="change", decided_s=books.now_s))
                if load.pauses == 1:
                    books.event(load, "change", switching.view)
                return True
        return False

    def _leave_host(self, host: Load, switching: _Switching) -> bool:
        """Part of a run has gone, so it has levels, or was two loads, or gave way to another at that moment."""
        books, view, change = self.books, switching.view, switching.change
        left = host.signature + change.signature
        is_alike = likeness(-change.signature, host.signature) > 0.98 and likeness(left, host.signature) > 0.95
        if not host.is_inherited and (is_alike or self._is_starting(host, view) or len(switching.phases) > 1):
            self._lower(host, switching)
            return True
        if host.is_inherited and power_of(left) < LARGEST_NEW_ALWAYS_ON_W:
            self._stop_one(host, switching)
            return True
        (phase, step), *_ = switching.steps.items()
        ledger = books.ledgers[phase]
        staying = step.after.view(ledger.amps_of(left[ledger.span]), host.on_s)
        guess = books.classify(view)
        if not host.is_inherited and (host.type == CHARGER or view.power_w < max(25, 5 * change.noise_w)):
            return False
        if guess.type == UNKNOWN and not host.is_inherited:
            if view.power_w < 0.3 * host.power_w:
                return False
            self._stop(host, self._part_of(host, switching))
            load = books.open(left, switching.phases, view.start_s, view.settled_s, change.noise_w + host.doubt_w)
            books.name(load, staying)
            books.event(load, "on", replace(staying, start_s=view.start_s))
            return True
        load = books.open(-change.signature, switching.phases, host.on_s, host.on_s, change.noise_w)
        books.backdate(load, view.start_s, host.energy_wh * min(load.power_w / max(host.power_w, 1), 1), host, 0.0)
        books.move(host, change.signature)
        host.peak = size(host.signature)
        books.name(load, view, guess)
        books.name(host, staying)
        if start := self._starts.pop(host, None):
            books.event(host, "on", replace(start[0], amps=staying.amps), start[1].id)
            books.event(load, "on", replace(start[0], amps=view.amps))
        self._stop(load, view)
        return True

    def _leave_base(self, switching: _Switching) -> None:
        """A load that was on before we first looked has switched off."""
        books, view, ((phase, step),) = self.books, switching.view, switching.steps.items()
        ledger = books.ledgers[phase]
        hours, always_on_w = (view.start_s - ledger.base_since_s) / 3600, ledger.always_on_w
        load = books.open(-switching.change.signature, (phase,), ledger.base_since_s, ledger.base_since_s, 0.0)
        ledger.move_base(switching.change.signature[ledger.span])
        books.backdate(load, view.start_s, load.power_w * hours, None, (always_on_w - ledger.always_on_w) * hours)
        books.name(load, view)
        self._stop(load, view)
        self._reconcilers[phase].search_base(step.after, view.start_s)

    def _part_of(self, load: Load, switching: _Switching) -> EventView:
        """The view of one load's end, in a step that others share."""
        ledgers = [self.books.ledgers[phase] for phase in load.phase_w]
        parts = [ledger.amps_of(load.signature[ledger.span]) for ledger in ledgers]
        return replace(switching.view, direction="off", amps=sum(parts[1:], parts[0]))

    def _book_transient(self, load: Load, switching: _Switching) -> None:
        for phase, step in switching.steps.items():
            self._reconcilers[phase].book(step.settled, load)
