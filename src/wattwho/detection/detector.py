"""One phase's detector: samples in; steps, steady states and changes in the signal's condition out."""

import math
from bisect import bisect_left
from collections import deque

import numpy as np

from wattwho.detection.cusum import REPEAT, STEADY_STATE, STEP, WINDOW, Cusum, Detection
from wattwho.detection.readings import EnergyReading, Reading, SteadyState, SteadyWindow, Step
from wattwho.mains.frames import FRAME, NO_FRAMES, Frames, cycles_in_frame, frames_of
from wattwho.mains.front_end import KEPT_S, Condition, FrontEnd
from wattwho.mains.resampling import resample_window
from wattwho.records import CYCLE_POINTS
from wattwho.view import LEAD_S, ONSET_CYCLES

LONG_BREAK_S = 2.0
"""After this much missing signal, what runs must be worked out afresh."""
LARGEST_CONTEXT_S = 5.0
_LONGEST_PART_S = 0.035
_FRAME_MARGIN_S = 0.005
"""Keeps rounding from deciding which reading a frame goes with."""
_ONSET_ROWS = np.arange(ONSET_CYCLES)
_NO_CYCLES = np.empty((0, CYCLE_POINTS), np.float32)


class Detector:
    """A stretch is the signal from one long break to the next. Its first and last readings are steady states."""

    def __init__(self, front: FrontEnd, context_s: float = 0.0) -> None:
        self.front = front
        self._context_s = min(context_s, LARGEST_CONTEXT_S)
        self._cusum = Cusum()
        self._waiting: deque[tuple[Detection, int]] = deque()
        """Each with the number of the cycle at which it can be reported."""
        self._begin_stretch()

    def advance(self, until: int, is_last: bool = False) -> list[Reading | Condition]:
        """All that the samples before number `until` decide, in order."""
        front = self.front
        found: list[Reading | Condition] = []
        while True:
            was_locked, start, is_begun = front.is_locked, front.reached, front.cycles.end > self._first_cycle
            allowed = LONG_BREAK_S * front.rate - self._missing if is_begun else math.inf
            conditions = front.advance(until, is_last, most_skipped=allowed)
            if was_locked:
                found += self._scan(is_ending=False)
                self._missing *= math.exp((start - front.reached) / front.rate / KEPT_S)
            elif is_begun:
                self._missing += front.reached - start
                if self._missing > LONG_BREAK_S * front.rate:
                    found += self.finish()
            if conditions is None:
                return found
            found += conditions

    def finish(self) -> list[Reading]:
        """End the stretch: judge what is pending, and give its last steady state."""
        found, front = self._scan(is_ending=True), self.front
        end = front.cycles.end
        start = max(self._cusum.steady_from, end - WINDOW // 2)
        if end > start:
            found += self._first_state(start, end, front.decided_s)
            loop = front.loop
            energy = EnergyReading(
                float(loop["position"]) / front.rate, float(loop["energy_ws"]), float(loop["metered_s"])
            )
            if front.is_locked:
                energy = self._extrapolated(energy, end - 1, front.received_s)
            found.append(SteadyState(self._window(start, end), energy, front.decided_s, "last", frames=self._frames))
        self._begin_stretch()
        return found

    def _begin_stretch(self) -> None:
        self._first_cycle = self._framed = self.front.cycles.end
        self._cusum.begin(self._first_cycle)
        self._frames, self._frame_ends_s = NO_FRAMES, list[float]()
        self._first_energy: EnergyReading | None = None
        self._has_first_state = False
        self._last_window: SteadyWindow | None = None
        self._missing = 0.0
        """In samples, whose sum is exact however they are passed over. It fades while there is signal."""

    def _scan(self, is_ending: bool) -> list[Reading]:
        front, cycles, waiting = self.front, self.front.cycles, self._waiting
        if self._first_energy is None and cycles.end > (first := self._first_cycle):
            self._first_energy = self._extrapolated(self._energy_at(first), first, front.locked_from_s)
        self._measure_frames()
        for detection in self._cusum.scan(cycles, is_ending):
            due = detection.found_at
            if self._context_s and detection.kind == STEP:
                due = max(due, detection.start + self._context_cycles(detection.start))
            waiting.append((detection, max(due, waiting[-1][1]) if waiting else due))

        found: list[Reading] = []
        while waiting and (is_ending or waiting[0][1] <= cycles.end):
            detection, due = waiting.popleft()
            decided_s = front.decided_s if is_ending else self._known_s(due)
            if detection.kind == STEP:
                found += self._first_state(detection.before_from, detection.before_to, decided_s)
                found.append(self._step(detection, decided_s))
                continue
            is_repeat = detection.kind == REPEAT and self._last_window is not None
            if detection.kind == STEADY_STATE or self._last_window is None:
                found += self._first_state(detection.settled, detection.end, decided_s)
                self._last_window = self._window(detection.settled, detection.end)
            energy = self._energy_at(detection.end)
            frames = self._take_frames(energy.time_s)
            found.append(SteadyState(self._last_window, energy, decided_s, "middle", is_repeat, frames))
        return found

    def _measure_frames(self) -> None:
        front = self.front
        if (count := front.cycles.end - self._framed) <= 0:
            return
        size = cycles_in_frame(front.rate / front.cycle(self._framed).period)
        if count > size:
            fresh = frames_of(front, front.cycles[self._framed : front.cycles.end], size)
            # As plain bytes, since NumPy joins records field by field.
            self._frames = np.frombuffer(bytearray(self._frames.tobytes() + fresh.tobytes()), FRAME)
            self._frame_ends_s += fresh["end_s"].tolist()
            self._framed += (count - 1) // size * size

    def _take_frames(self, until_s: float) -> Frames:
        count = bisect_left(self._frame_ends_s, until_s - _FRAME_MARGIN_S)
        del self._frame_ends_s[:count]
        taken, self._frames = self._frames[:count], self._frames[count:]
        return taken

    def _first_state(self, start: int, end: int, decided_s: float) -> list[SteadyState]:
        if self._has_first_state or self._first_energy is None:
            return []
        self._has_first_state = True
        return [SteadyState(self._window(start, end), self._first_energy, decided_s, "first")]

    def _step(self, detection: Detection, decided_s: float) -> Step:
        front, cycles, start, end = self.front, self.front.cycles, detection.start, detection.end
        after, last = self._window(detection.settled, end), front.cycle(end - 1)
        lead = max(start - round(LEAD_S * after.mains_hz), self._first_cycle)
        trace = cycles[lead:end]
        onset = front.amps_of(cycles[start : min(start + ONSET_CYCLES, end)])
        reach = min(self._context_cycles(start), start - self._first_cycle, cycles.end - start)
        return Step(
            before=self._window(detection.before_from, detection.before_to),
            after=after,
            start=self._energy_at(start),
            settled=self._energy_at(detection.settled),
            decided_s=decided_s,
            noise_w=detection.noise_w,
            onset_amps=onset if len(onset) == ONSET_CYCLES else onset.take(_ONSET_ROWS, axis=0, mode="clip"),
            trace_w=trace["power_w"].astype(np.float32),
            trace_var=trace["reactive_var"].astype(np.float32),
            trace_amps=trace["amps_rms"].astype(np.float32),
            trace_volts=trace["volts_rms"].astype(np.float32),
            start_cycle=start - lead,
            settled_cycle=detection.settled - lead,
            context_amps=front.amps_of(cycles[start - reach : start + reach]) if reach else _NO_CYCLES,
            frames=self._take_frames((last.zero + last.period) / front.rate),
        )

    def _window(self, start: int, end: int) -> SteadyWindow:
        front = self.front
        cycles = front.cycles[start:end]
        volts, amps, rows, clipped, period = resample_window(*front.samples(), cycles, front.delay_turns)
        return SteadyWindow(volts, amps, rows, clipped, front.rate / period, front.sensor_rate)

    def _energy_at(self, number: int) -> EnergyReading:
        cycle = self.front.cycle(number)
        return EnergyReading(cycle.zero / self.front.rate, cycle.energy_ws, cycle.metered_s)

    def _extrapolated(self, energy: EnergyReading, number: int, to_s: float) -> EnergyReading:
        """A reading moved over the part of a cycle at either end of the signal, at the power of cycle `number`."""
        part_s = to_s - energy.time_s if abs(to_s - energy.time_s) < _LONGEST_PART_S else 0.0
        energy_ws = energy.energy_ws + part_s * self.front.cycle(number).power_w
        return EnergyReading(energy.time_s + part_s, energy_ws, energy.metered_s + part_s)

    def _known_s(self, number: int) -> float:
        """When the cycles before this one had been measured."""
        cycle = self.front.cycle(number - 1)
        return self.front.known_s((cycle.zero + cycle.period) / self.front.rate, cycle.needed)

    def _context_cycles(self, at: int) -> int:
        return round(self._context_s * self.front.rate / self.front.cycle(at).period) if self._context_s else 0
