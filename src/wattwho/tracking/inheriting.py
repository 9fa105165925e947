"""Runs for current whose start was never seen, and the search for a charger within it."""

from wattwho.detection.readings import Steady
from wattwho.mains.pulses import pulse_currents
from wattwho.mains.signature import PULSED, TELLING, distortion, size
from wattwho.records import CHARGER, SMALLEST_CHARGER_W, Floats
from wattwho.tracking.books import Books, Guess
from wattwho.tracking.ledger import Ledger
from wattwho.tracking.loads import LARGEST_LAPTOP, SMALLEST_LOAD_W, Load
from wattwho.view import EventView

_LARGEST_W = 900.0
_LEAST_STRAYED_W, _LONGEST_RAMP_S = 30.0, 30.0
_LAPTOP_AND_STANDBY_W = 88.0
"""With no start to part them, a laptop and a home's standby together pass for a charger of up to this size."""


class Inheritance:
    def __init__(self, books: Books, ledger: Ledger) -> None:
        self._books, self._ledger = books, ledger

    def adopt(self, steady: Steady, signature: Floats, on_s: float, least_w: float) -> None:
        """Take in current whose start was not seen: a charger in it, and the rest if it is large, become runs."""
        self._ledger.move_base(signature)
        amps = self._own_amps(steady, signature)
        if found := self._find_charger(steady, amps, on_s):
            own = self._ledger.signature(steady.volts, found[0].amps)
            self._books.name(self._open_from_base(own, on_s), *found)
            signature, amps = signature - own, amps - found[0].amps
        if signature[0] > max(least_w, SMALLEST_LOAD_W):
            self._inherit(steady, signature, amps, on_s)

    def search_drift(self, steady: Steady, time_s: float) -> None:
        """Look for a charger whose ramp was too slow to be an event, in what noisy loads have taken for their own."""
        books, ledger, span = self._books, self._ledger, self._ledger.span
        loads = books.on_phase(ledger.phase)
        if sum(load.signature[span.start] - load.settled_signature[span.start] for load in loads) < _LEAST_STRAYED_W:
            return
        if any(load.is_restless(time_s) and load.peak > LARGEST_LAPTOP for load in loads):
            return  # it is a computer's
        # A stretch of the ramp may have been steep enough to pass for a small supply.
        piece = next((load for load in reversed(loads) if _may_be_a_piece(load, time_s)), None)
        hosts = [load for load in loads if not load.is_supply or load is piece]
        strayed = sum(
            (load.signature[span] - load.settled_signature[span] for load in hosts), ledger.base - ledger.anchor
        )
        if size(strayed[TELLING]) < _LEAST_STRAYED_W:
            return
        grown = strayed + piece.settled_signature[span] if piece else strayed
        if found := self._find_charger(steady, self._own_amps(steady, grown), time_s):
            for load in hosts:
                load.signature[span] = load.settled_signature[span]
            ledger.price(hosts)
            ledger.base = ledger.anchor
            own = books.widened({ledger.phase: ledger.signature(steady.volts, found[0].amps)})
            charger = piece or books.open(own, (ledger.phase,), time_s, time_s, doubt_w=0.05 * size(own))
            books.move(charger, own - charger.signature)
            books.name(charger, *found)

    def search_again(self, steady: Steady, time_s: float) -> None:
        """Look for a charger among all whose start was not seen, now that a load which blurred it has gone."""
        books, ledger = self._books, self._ledger
        inherited = [load for load in books.on_phase(ledger.phase) if load.is_inherited and len(load.phase_w) == 1]
        if any(load.type == "electronics" and load.is_restless(time_s) for load in inherited):
            return  # those pulses have been judged already
        unseen = sum((load.signature[ledger.span] for load in inherited), ledger.base)
        found = self._find_charger(steady, self._own_amps(steady, unseen), time_s)
        if found is None:
            return
        charger = next((load for load in inherited if load.type == CHARGER), None)
        host = next((load for load in inherited if load is not charger), None)
        gain = ledger.signature(steady.volts, found[0].amps)
        if charger is None:
            charger = self._open_from_base(gain, time_s)
            books.name(charger, *found)
        else:
            gain = gain - charger.signature[ledger.span]
            ledger.move_base(-gain)
            books.move(charger, books.widened({ledger.phase: gain}))
        if host is not None:
            ledger.move_base(gain)
            books.move(host, -books.widened({ledger.phase: gain}))
        ledger.base_least_w = float(ledger.base[0])

    def _inherit(self, steady: Steady, signature: Floats, amps: Floats, on_s: float) -> None:
        books, ledger = self._books, self._ledger
        for load in books.loads:
            elsewhere = load.signature[books.ledgers[min(load.phase_w)].span]
            is_balanced = size(elsewhere - signature) < 0.2 * size(signature)
            if load.is_inherited and ledger.phase not in load.phase_w and abs(load.on_s - on_s) < 0.1 and is_balanced:
                ledger.move_base(-signature)
                load.phase_w[ledger.phase] = 0.0
                books.move(load, books.widened({ledger.phase: signature}))
                books.name(load, steady.view(amps * len(load.phase_w), on_s))
                return
        books.name(self._open_from_base(signature, on_s), steady.view(amps, on_s))

    def _own_amps(self, steady: Steady, signature: Floats) -> Floats:
        """The cycle of one part of a window. The harmonics that a signature lacks are taken to be all its own."""
        ledger = self._ledger
        return steady.amps - ledger.amps_of(ledger.signature(steady.volts, steady.amps) - signature)

    def _find_charger(self, steady: Steady, amps: Floats, on_s: float) -> tuple[EventView, Guess] | None:
        for pulses in pulse_currents(steady.volts, amps):
            view = steady.view(pulses, on_s)
            if SMALLEST_CHARGER_W < view.power_w < _LARGEST_W and (guess := self._books.classify(view)).type == CHARGER:
                return (view, guess) if view.power_w > _LAPTOP_AND_STANDBY_W else None
        return None

    def _open_from_base(self, signature: Floats, on_s: float) -> Load:
        books, ledger = self._books, self._ledger
        ledger.move_base(-signature)
        whole = books.widened({ledger.phase: signature})
        load = books.open(whole, (ledger.phase,), on_s, on_s, doubt_w=3 + 0.01 * size(signature))
        load.is_inherited = True
        return load


def _may_be_a_piece(load: Load, time_s: float) -> bool:
    is_new = time_s - load.on_s < _LONGEST_RAMP_S and len(load.phase_w) == 1 and not load.is_inherited
    return is_new and load.type == "electronics" and distortion(load.signature) > PULSED
