"""Holding the books against the line itself: breaks, missed events, and slow drift."""

from dataclasses import replace

import numpy as np

from wattwho.detection.readings import Lull, Mark, Steady
from wattwho.mains.signature import likeness, size
from wattwho.records import Floats
from wattwho.tracking.books import Books
from wattwho.tracking.inheriting import Inheritance
from wattwho.tracking.ledger import LARGEST_NEW_ALWAYS_ON_W, Ledger
from wattwho.tracking.loads import SMALLEST_LOAD_W, Load
from wattwho.tracking.matching import Change, match_departed, match_known

_CREPT_IN_W = 30.0
"""A base that has grown by this much holds a load whose start was too slow to be an event."""
_SECOND_LOOK_S = 2.0


class Reconciler:
    def __init__(self, books: Books, ledger: Ledger) -> None:
        self._books, self._ledger = books, ledger
        self.inheritance = Inheritance(books, ledger)
        self._suspects: tuple[Load, ...] = ()
        self._suspected_s = 0.0
        self.is_blind = False
        """The sensor has begun to clip, so the line says less than the books."""

    @property
    def _loads(self) -> list[Load]:
        return self._books.on_phase(self._ledger.phase)

    def book(self, mark: Mark, starting: Load | None = None) -> None:
        for usage in self._ledger.book(mark, self._loads, starting):
            self._books.send(usage)

    def look(self, lull: Lull) -> None:
        if lull.place == "first":
            self._look_afresh(lull.steady, lull.mark)
            self._ledger.base_least_w = float(self._ledger.base[0])
        elif lull.is_repeat and not self._suspects:
            self.book(lull.mark)
        else:
            self.compare(lull.steady, lull.mark)

    def compare(self, steady: Steady, mark: Mark) -> None:
        """Bring the signatures up to a steady window, and book the energy up to `mark`."""
        ledger, loads = self._ledger, self._loads
        self.is_blind &= steady.clipped > 0
        ledger.exports |= steady.power_w < -SMALLEST_LOAD_W
        drift = ledger.unexplained(steady, loads)
        noise_w = 2 + 0.004 * sum(load.power_w for load in loads)
        if self.is_blind or self._suspect_missed_off(drift + ledger.base - ledger.anchor, noise_w, mark.time_s):
            self.book(mark)
            return
        ledger.share_out(drift, loads, mark.time_s)
        self.book(mark)
        for load in loads:
            if size(load.signature) < max(6.0, 0.03 * load.peak) or load.power_w < 1:
                self._end_quietly(load, mark.time_s)
        if ledger.exports:
            return
        self.inheritance.search_drift(steady, mark.time_s)
        if ledger.base_w < -max(SMALLEST_LOAD_W, 4 * noise_w) and self._loads:
            self._repay(mark.time_s)
        elif ledger.base[0] - ledger.anchor[0] > max(_CREPT_IN_W, 4 * noise_w):
            grown, ledger.base = ledger.base - ledger.anchor, ledger.anchor
            self.inheritance.adopt(steady, grown, mark.time_s, least_w=0)

    def follow(self, steady: Steady, time_s: float) -> None:
        """Take a step that was no switching as drift."""
        self._ledger.share_out(self._ledger.unexplained(steady, self._loads), self._loads, time_s)

    def hand_over(self, load: Load, steady: Steady, since_s: float) -> None:
        """End a run at `since_s`, and open another for what it has drawn since."""
        books, ledger = self._books, self._ledger
        now_s = ledger.mark.time_s if ledger.mark else since_s
        heir = books.open(load.signature, tuple(load.phase_w), since_s, since_s, load.doubt_w + 5)
        books.backdate(heir, now_s, heir.power_w * (now_s - since_s) / 3600, load, 0.0)
        books.close(load, since_s)
        books.name(heir, steady.view(ledger.amps_of(heir.signature[ledger.span]), since_s))

    def _suspect_missed_off(self, missing: Floats, noise_w: float, time_s: float) -> bool:
        """End a load that the total has lacked twice running. True while the books should be left as they are."""
        ledger, suspects = self._ledger, self._suspects
        self._suspects = ()
        if missing[0] > -max(SMALLEST_LOAD_W, 3 * noise_w) or ledger.exports:
            return False
        single_phase = [load for load in self._loads if len(load.phase_w) == 1]
        match = match_known(Change(self._books.widened({ledger.phase: missing}), noise_w, time_s), single_phase)
        if match is None or not match.ends:
            return False
        if match.loads != suspects:
            self._suspected_s = time_s
        if time_s - self._suspected_s < _SECOND_LOOK_S:
            self._suspects = match.loads
            return True
        for load in match.loads:
            self._books.close(load, self._suspected_s)
        ledger.base = ledger.anchor
        return True

    def _repay(self, time_s: float) -> None:
        """The runs claim more than the meter shows: the one that looks most like the excess gives it back."""
        ledger = self._ledger
        excess = -ledger.base + ledger.anchor * (ledger.anchor[0] > 0)
        load = min(self._loads, key=lambda load: size(load.signature[ledger.span] - excess) / size(load.signature))
        share = float(excess[0] / max(load.signature[ledger.span][0], 1.0))
        if share > 0.6:
            self._end_quietly(load, time_s)
        else:
            ledger.base = ledger.base + share * load.signature[ledger.span]
            self._books.move(load, -share * load.signature)

    def _end_quietly(self, load: Load, time_s: float) -> None:
        for phase in load.phase_w:
            ledger = self._books.ledgers[phase]
            ledger.base = ledger.base + load.signature[ledger.span]
        self._books.close(load, time_s)

    def _look_afresh(self, steady: Steady, mark: Mark) -> None:
        """At the start, or after a break: work out what has gone and what has come, with no events to go by."""
        books, ledger, loads = self._books, self._ledger, self._loads
        last, ledger.mark, ledger.base_since_s = ledger.mark, mark, mark.time_s
        self._suspects, self.is_blind = (), False
        ledger.exports |= steady.power_w < -SMALLEST_LOAD_W
        drift = ledger.unexplained(steady, loads)
        if last is None:
            ledger.lowest_since_s = mark.time_s
            self.inheritance.adopt(steady, drift, mark.time_s, least_w=LARGEST_NEW_ALWAYS_ON_W)
            return
        tolerance_w = 8 + sum(2 * load.traits.slack * load.power_w for load in loads if not load.traits.is_electronic)
        change = books.widened({ledger.phase: drift})
        has_moved = any(
            load.traits.is_electronic
            and abs(likeness(change, load.signature)) > 0.9
            and size(change) < 0.7 * size(load.signature)
            for load in loads
        )
        is_small = size(drift) < max(SMALLEST_LOAD_W, tolerance_w) and not match_known(Change(change, 3, np.inf), loads)
        if has_moved or is_small:
            ledger.share_out(drift, loads, mark.time_s)
            return
        on_this_phase = [replace(load, signature=load.signature[ledger.span]) for load in loads]
        departed = {load.id for load in match_departed(drift, on_this_phase, tolerance_w)}
        for load in loads:
            if load.id in departed:
                books.close(load, last.time_s)
        rest = ledger.unexplained(steady, self._loads)
        self.inheritance.adopt(steady, rest, mark.time_s, least_w=max(SMALLEST_LOAD_W, tolerance_w))
