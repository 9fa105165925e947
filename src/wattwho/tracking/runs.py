"""What can happen to a run, each with its events: it starts, gains a stage, changes level, pauses, and stops."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

from wattwho.detection.readings import Lull
from wattwho.mains.signature import size
from wattwho.records import CHARGER, Event
from wattwho.tracking.books import Books, Guess
from wattwho.tracking.loads import SMALLEST_LOAD_W, STARTING_S, Load
from wattwho.tracking.matching import misfit, slack_w
from wattwho.tracking.reconciling import Reconciler
from wattwho.tracking.switching import Switching
from wattwho.view import EventView

LONGEST_PAUSE_S = 2.5
"""A load that comes back within this time is pulsing, and its run goes on."""
LONGEST_REST_S = 45.0
"""A magnetron that is off for longer has finished, and what is left was never the microwave's."""
_WANDER_REPORT_S = (30.0, 900.0)
"""A supply that never holds still gets one event in this time, which grows as its run goes on."""


class Start(NamedTuple):
    view: EventView
    event: Event


class Runs:
    def __init__(self, books: Books) -> None:
        self.books = books
        self.reconcilers = [Reconciler(books, ledger) for ledger in books.ledgers]
        self.starts: dict[Load, Start] = {}
        self._stops: dict[Load, Event] = {}
        """The off events of loads that may yet turn out to be pulsing."""
        self._rests: dict[Load, Event] = {}
        """The changes by which microwaves came to rest, which may yet turn out to have been their ends."""

    def is_starting(self, load: Load, time_s: float) -> bool:
        return load in self.starts and time_s - load.settled_s < STARTING_S / 2

    def start(self, switching: Switching, guess: Guess, parent: Load | None) -> None:
        books, view, change = self.books, switching.view, switching.change
        load = books.open(change.signature, switching.phases, view.start_s, view.settled_s, change.noise_w)
        load.is_distinct = switching.is_plugged_in(guess.type)
        load.ran_up = guess.type in ("motor", "brushed_motor") and switching.overshoot_w > 0.15 * view.power_w + 5
        load.parent_id = parent.id if parent else 0
        books.name(load, view, guess)
        self.starts[load] = Start(view, books.event(load, "on", view))
        self._book_transient(load, switching)

    def add_stage(self, load: Load, switching: Switching) -> None:
        books, (so_far, event) = self.books, self.starts[load]
        view = so_far.then(switching.view)
        if not load.levels and so_far.power_w < 0.3 * view.power_w and not load.traits.is_electronic:
            load.levels.append(load.signature)
        if switching.lasted_s > 1:
            load.parent_id = 0
        books.move(load, switching.change.signature)
        load.settled_s, load.peak = view.settled_s, size(load.signature)
        self._book_transient(load, switching)
        books.name(load, view)
        self.starts[load] = Start(view, books.event(load, "on", view, event.id))

    def lower(self, load: Load, switching: Switching) -> None:
        """A fall within a load: the end of a motor's run-up, or a change of level."""
        if self.is_starting(load, switching.time_s) and load.type != "microwave" and not load.traits.is_electronic:
            self.add_stage(load, switching)
        else:
            self.change(load, switching)

    def change(self, load: Load, switching: Switching) -> None:
        books, wanders = self.books, load.is_supply
        if wanders:
            load.wandered_s = switching.time_s
            self._fold_in(load, switching.time_s)
        level = load.signature
        books.move(load, switching.change.signature)
        load.remember(level)
        if not wanders and load.type != "microwave":
            books.learn_level(load, switching.view.volts, load.signature)
        self._book_transient(load, switching)
        books.announce(load)
        last_s = load.reported_change_s if wanders else None
        soonest_s, latest_s = _WANDER_REPORT_S
        is_due = last_s is None or switching.time_s - last_s > min(max(last_s - load.on_s, soonest_s), latest_s)
        if is_due and switching.view.power_w > max(SMALLEST_LOAD_W, 0.1 * load.power_w):
            load.reported_change_s = switching.time_s
            event = books.event(load, "change", switching.view)
            self._rests.pop(load, None)
            if load.type == "microwave" and size(load.signature) < 0.3 * load.peak:
                self._rests[load] = event

    def stop(self, load: Load, view: EventView) -> None:
        self._rests.pop(load, None)
        self.books.close(load, view.start_s)
        pause = self._stops.get(load) if load.pauses > 1 else None
        self._stops[load] = self.books.event(load, "off", view, pause.id if pause else None)

    def end_burst(self, brief: Load, supply: Load, fall: Switching) -> None:
        brief.parent_id, supply.burst_w = supply.id, max(supply.burst_w, brief.power_w)
        self.change(supply, fall)

    def note_boost(self, motor: Load, guest: Load, fall: Switching) -> None:
        """Once may be another motor. The same one twice within a run is a speed, and is a change from now on."""
        if motor.guest_id == guest.appliance_id:
            speed = motor.signature - fall.change.signature
            motor.remember(speed)
            self.books.learn_level(motor, fall.view.volts, speed)
        motor.guest_id = guest.appliance_id

    def stop_among_others(self, load: Load, switching: Switching) -> None:
        """End a load that made only a part of a step."""
        ledgers = [self.books.ledgers[phase] for phase in load.phase_w]
        parts = [ledger.amps_of(load.signature[ledger.span]) for ledger in ledgers]
        self.stop(load, replace(switching.view, direction="off", amps=sum(parts[1:], parts[0])))

    def resume(self, switching: Switching) -> bool:
        """Reopen a run that has only just ended. Its pauses share one event, so that pulsing makes no stream."""
        books = self.books
        for load, stop in self._stops.items():
            is_paused = load not in books.loads and switching.time_s - stop.time_s < LONGEST_PAUSE_S
            is_pulsing = is_paused and load.type != CHARGER
            if is_pulsing and misfit(switching.change, load.signature, 2 * slack_w(load, inf)) < inf:
                books.loads.append(load)
                books.move(load, switching.change.signature - load.signature)
                load.pauses += 1
                books.announce(load)
                books.revise(stop, load, "change")
                if load.pauses == 1:
                    books.event(load, "change", switching.view)
                return True
        return False

    def review(self, phase: int, lull: Lull) -> None:
        """Settle what only the passing of time can."""
        books, time_s = self.books, lull.mark.time_s
        for load in [load for load in books.loads if load.is_restless(time_s)]:
            self._fold_in(load, time_s)
        for load, rest in list(self._rests.items()):
            is_over = load not in books.loads
            if is_over or (time_s - rest.time_s > LONGEST_REST_S and phase in load.phase_w):
                books.revise(self._rests.pop(load), load, "off")
                if not is_over:
                    self.reconcilers[phase].hand_over(load, lull.steady, rest.time_s)

    def forget_before(self, time_s: float) -> None:
        loads = self.books.loads
        self.starts = {load: start for load, start in self.starts.items() if load in loads}
        self._stops = {
            load: stop for load, stop in self._stops.items() if load in loads or time_s - stop.time_s < LONGEST_PAUSE_S
        }

    def _fold_in(self, parent: Load, time_s: float) -> None:
        books = self.books
        for load in [load for load in books.loads if load.parent_id == parent.id]:
            books.move(parent, load.signature)
            books.close(load, time_s)
            if start := self.starts.pop(load, None):
                books.revise(start.event, parent, "change")

    def _book_transient(self, load: Load, switching: Switching) -> None:
        for phase, step in switching.steps.items():
            self.reconcilers[phase].book(step.settled, load)
