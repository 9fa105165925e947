"""One phase's front end: it keeps the recent samples, holds the lock on the mains, and lists the cycles."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wattwho.errors import InputError
from wattwho.mains.buffer import Buffer
from wattwho.mains.bursts import BurstReader
from wattwho.mains.measure import HIGHEST_HZ, LOWEST_HZ, LOWEST_VOLTS, Sinusoid
from wattwho.mains.resampling import averager, resample
from wattwho.mains.search import WINDOW_S, count_unusable, count_without_mains, find_mains, missing_samples
from wattwho.mains.sync import (
    CLIPPING_HOLD_CYCLES,
    CYCLE,
    HIDDEN_SAG_CYCLES,
    LOOP,
    MARGIN,
    Cycle,
    follow_cycles,
)
from wattwho.records import MAX_RATE_HZ, MIN_RATE_HZ, Floats, QualityKind

KEPT_S = 20.0
"""How far back the samples reach."""
_LARGEST_APPEND = 120_000
"""In samples at the working rate. Larger pieces would spread the cost of a call further, but leave the CPU's cache."""
_WORKING_RATE_HZ = 11_000
"""A sensor at least twice this fast is averaged down: no feature looks that high."""
_FEWEST_SCREENED, _MOST_SCREENED = 4, 120
"""Windows' widths at a time. The number grows while none of them holds mains."""


@dataclass(frozen=True, slots=True)
class Condition:
    """From `time_s` the signal has this fault, or no longer has it."""

    kind: QualityKind
    present: bool
    time_s: float
    decided_s: float


class FrontEnd:
    def __init__(self, rate: float, phase_error_deg: float = 0.0, hide_sags: bool = True) -> None:
        if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
            raise InputError(
                f"The sample rate is {rate:,.6g} Hz, and analysis takes {MIN_RATE_HZ:,} to {MAX_RATE_HZ:,} Hz. "
                "Check --rate, or record again within that range."
            )
        self.sensor_rate = rate
        self.factor = max(1, int(rate // _WORKING_RATE_HZ))
        self.rate = rate / self.factor
        self.largest_append = _LARGEST_APPEND * self.factor
        self._kept = round(KEPT_S * self.rate)
        self._volts, self._amps = Buffer(self._kept, np.float32), Buffer(self._kept, np.float32)
        self._bursts = BurstReader(self._volts, self._amps, self.rate)
        self._unaveraged = np.empty((2, 0), np.float32)
        self.cycles = Buffer(round(KEPT_S * HIGHEST_HZ), CYCLE)
        self._loops = np.zeros(1, LOOP)
        self.loop = self._loops[0]
        self.loop["rate"], self.loop["phase_error"] = self.rate, math.radians(phase_error_deg)
        self.loop["hidden_sag_cycles"] = HIDDEN_SAG_CYCLES * hide_sags
        self._tables = np.zeros((2, int(1.1 * self.rate / LOWEST_HZ) + 4), np.float32)
        self.delay_turns = phase_error_deg / 360
        self.is_locked, self._position, self._needed = False, 0.0, 0
        self.locked_from_s, self._screened = 0.0, _FEWEST_SCREENED
        self._faults: dict[QualityKind, bool] = dict.fromkeys(("gap", "outage", "sag", "clipping"), False)

    @property
    def mains_hz(self) -> float | None:
        return self.rate / float(self.loop["period"]) if self.cycles.end else None

    @property
    def reached(self) -> float:
        """The sample number up to which the samples have been looked at."""
        return self._position

    @property
    def reached_s(self) -> float:
        return self._position / self.rate

    @property
    def decided_s(self) -> float:
        """When a live monitor would have got that far."""
        return self.known_s(self.reached_s, self._needed)

    def known_s(self, time_s: float, needed: int) -> float:
        """That time, or a later one if the `needed` samples were held back between two bursts."""
        return max(time_s, self._bursts.known_at(needed) / self.rate)

    @property
    def received_s(self) -> float:
        return self._volts.end / self.rate

    def append(self, volts: Floats, amps: Floats, seen: int = 0) -> None:
        """Take up to `largest_append` samples, after the first `seen`, which were taken before.

        Once enough of one array has been seen, it is read where it lies, until `give_back`.
        """
        if seen and self._may_borrow(volts, amps, seen):
            self._volts.borrow(volts, len(volts) - seen)
            self._amps.borrow(amps, len(amps) - seen)
            return
        self.give_back()
        volts, amps = volts[seen:], amps[seen:]
        held_from = self._bursts.held_from
        self._volts.kept = self._amps.kept = self._kept + (0 if held_from is None else self._volts.end - held_from)
        if self.factor == 1:
            self._volts.append(volts)
            self._amps.append(amps)
            return
        if self._unaveraged.size:
            volts, amps = np.concatenate([self._unaveraged, [volts, amps]], axis=1)
        count = len(volts) // self.factor
        for buffer, samples in ((self._volts, volts), (self._amps, amps)):
            averager(self.factor)(np.ascontiguousarray(samples), buffer.room(count))
            buffer.end += count
        self._unaveraged = np.array([volts[count * self.factor :], amps[count * self.factor :]])

    def give_back(self) -> None:
        self._volts.give_back()
        self._amps.give_back()

    def _may_borrow(self, volts: Floats, amps: Floats, seen: int) -> bool:
        """Not if the kept samples differ from the caller's: averaged down, or with pauses filled in."""
        is_plain, kept = self.factor == 1 and volts.flags.carray and amps.flags.carray, self._volts.kept
        return is_plain and seen >= kept and self._bursts.is_unbroken_since(self._volts.end - kept)

    def jump(self, to_s: float) -> None:
        """Carry on from a later time. The lock must have been lost already."""
        self._position = at = round(to_s * self.rate)
        for part in (self._volts, self._amps, self._bursts):
            part.restart(at)
        self._unaveraged = self._unaveraged[:, :0]

    def advance(self, until: int, is_last: bool = False, most_skipped: float = math.inf) -> list[Condition] | None:
        """Work towards sample number `until`, stopping after each change in the signal's condition.

        None means that it has got there. With `is_last` the stream ends there, so nothing is held back.
        A search for the mains passes over one window, or at most `most_skipped` samples.
        """
        bursts, until = self._bursts, min(until, self._volts.end)
        until = bursts.advance(until, is_last)
        change = bursts.changes[0] if bursts.changes else None
        until = min(until, change.due) if change else until
        conditions = self._follow(until) if self.is_locked else self._search(until, most_skipped)
        if conditions is not None or change is None:
            return conditions
        bursts.changes.popleft()
        decided_s = self.known_s(change.due / self.rate, change.due + 1)
        return [Condition("bursts", change.is_in_bursts, change.at / self.rate, decided_s)]

    def cycle(self, number: int) -> Cycle:
        return tuple.__new__(Cycle, self.cycles.item(number))

    def samples(self) -> tuple[Floats, Floats, int]:
        """The volts and amps that are kept, and the number of the first sample."""
        return self._volts.filled, self._amps.filled, self._volts.first

    def volts_of(self, cycles: Any) -> Floats:
        return resample(self._volts.filled, self._volts.first, cycles)

    def amps_of(self, cycles: Any) -> Floats:
        return resample(self._amps.filled, self._amps.first, cycles, self.delay_turns)

    def _follow(self, until: int) -> list[Condition] | None:
        loop, volts = self.loop, self._volts
        room = self.cycles.room(int(max(until - self._position, 0) / self.rate * HIGHEST_HZ * 1.02) + 2)
        self.cycles.end += follow_cycles(
            volts[0:until], self._amps[0:until], volts.first, self._loops, self._tables, room
        )
        self._position = float(loop["position"])
        self._needed = int(self._position) + MARGIN + 1
        if not loop["locked"]:
            self.is_locked, self._position = False, int(self._position)
            return []
        sagging, clipping = bool(loop["sag_cycles"]), bool(loop["clipping_hold"])
        if sagging == self._faults["sag"] and clipping == self._faults["clipping"]:
            return None
        time_s, cycle_s = self.reached_s, float(loop["period"]) / self.rate
        clipping_s = time_s - cycle_s * (1 if clipping else CLIPPING_HOLD_CYCLES)
        return self._set("sag", sagging, time_s - cycle_s) + self._set("clipping", clipping, clipping_s)

    def _search(self, until: int, most_skipped: float) -> list[Condition] | None:
        start, width = int(self._position), round(WINDOW_S * self.rate)
        if start + width > until:
            return None
        if self._skip(start, width, int(min(until, start + most_skipped))):
            return []
        volts, amps, self._needed = self._volts[start : start + width], self._amps[start : start + width], start + width
        missing = missing_samples(volts, amps)
        if len(missing):
            self._position = start + int(missing[-1]) + 1
            self.give_back()  # the pause may be filled in
            self._bursts.note_missing(start + int(missing[0]))
            return self._interrupt("gap", (start + missing[0]) / self.rate)
        tone = find_mains(volts, self.rate)
        if (tone or self._faults["gap"]) and count_unusable(volts, amps, width, self.rate):
            self._position = start + width
            return self._interrupt("gap", start / self.rate)
        if tone is None:
            self._position = start + width // 3
            if volts[width // 3 : 2 * width // 3].std() > LOWEST_VOLTS and self._has_just_lost(start):
                return []  # the phase jumped, or the outage begins further on
            return self._interrupt("outage", start / self.rate)
        self._lock(tone, start)
        return self._set("gap", False, start / self.rate) + self._set("outage", False, start / self.rate)

    def _skip(self, start: int, width: int, until: int) -> bool:
        """Pass over the windows that would only show a gap or an outage going on. False if there is none."""
        part = slice(start, min(until, start + self._screened * width))
        if self._faults["outage"]:
            count, step = count_without_mains(self._volts[part], self._amps[part], width, self.rate), width // 3
        elif self._faults["gap"]:
            count, step = count_unusable(self._volts[part], self._amps[part], width, self.rate), width
        else:
            return False
        self._screened = min(_FEWEST_SCREENED + count, _MOST_SCREENED)
        if count:
            self._position, self._needed = start + count * step, start + (count - 1) * step + width
        return count > 0

    def _has_just_lost(self, sample: int) -> bool:
        return self.cycles.end > 0 and sample - self.loop["position"] < 2 * WINDOW_S * self.rate

    def _lock(self, tone: Sinusoid, start: int) -> None:
        loop, period = self.loop, self.rate / tone.hz
        zero = (-cmath.phase(tone.phasor) / math.tau % 1) * period
        loop["position"] = start + zero + (period if zero < MARGIN - 2 else 0)
        loop["period"], loop["lateness"], loop["locked"] = period, 0.0, 1
        loop["usual_volts"] = loop["usual_volts"] or abs(tone.phasor)
        self.is_locked, self._position, self.locked_from_s = True, float(loop["position"]), start / self.rate

    def _interrupt(self, kind: QualityKind, time_s: float) -> list[Condition]:
        self.loop["sag_cycles"] = self.loop["clipping_hold"] = 0
        return [change for each in self._faults for change in self._set(each, each == kind, time_s)]

    def _set(self, kind: QualityKind, present: bool, time_s: float) -> list[Condition]:
        if self._faults[kind] == present:
            return []
        self._faults[kind] = present
        return [Condition(kind, present, float(time_s), self.decided_s)]
