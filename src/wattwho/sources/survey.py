"""A file's first samples: which column keeps the time, and at what rate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wattwho.errors import InputError
from wattwho.mains.measure import HIGHEST_HZ, LOWEST_HZ, LOWEST_VOLTS
from wattwho.options import SHORTEST_PAUSE_S, InputOptions, are_usable_bursts
from wattwho.records import Truncation
from wattwho.sources.bursts import Bursts, find_bursts
from wattwho.sources.moments import from_unix
from wattwho.sources.over_range import held_at_range
from wattwho.sources.source import NoSamplesError, RawFile, block_rows, sane_floats
from wattwho.sources.timeline import TimeFit, fit_burst_times, fit_times, rises_steadily
from wattwho.sources.trace import Trace

_TIME_UNITS_S = (1.0, 1e-3, 1e-6, 1e-9, 86400.0)
_SEARCHED_WINDOWS = 32
"""How far into a file to look for mains, should it begin in an outage."""
_MOST_JUMPS_WITH_RATE = 3
_LONGEST_DELAY_S = 60.0


def time_units_s(clock: Trace) -> tuple[float, ...]:
    """The unit that a time column states, or else those that it may have."""
    return (clock.meaning.factor,) if clock.meaning.measured == "time" else _TIME_UNITS_S


def is_mains_hz(hz: float) -> bool:
    return LOWEST_HZ <= hz <= HIGHEST_HZ


@dataclass(frozen=True)
class Timing:
    rate: float | None
    basis: str
    """Where the rate comes from, as the subject of a sentence."""
    column: int | None = None
    """The time or count whose jumps are gaps."""
    fit: TimeFit | None = None
    unit_s: float | None = None
    """None for a count of rows."""
    bursts: Bursts | None = None
    """If the time column jumps from burst to burst."""

    @property
    def first_s(self) -> float | None:
        return self.fit.first * self.unit_s if self.fit and self.unit_s else None


class Survey:
    def __init__(self, path: Path, source: RawFile, options: InputOptions, like: "Survey | None" = None) -> None:
        """A file that is `like` one already surveyed need not hold mains."""
        self.path, self.source, self.options, self._like = path, source, options, like
        windows = self._windows()
        self.traces = next(windows, [])
        if not self.traces:
            raise NoSamplesError(f"{path.name} holds no samples. Expected a recording of voltage and current.")
        clocks = [trace for trace in self.traces if self._keeps_time(trace)]
        self._clock_indices = {trace.index for trace in clocks}
        in_bursts = next(filter(None, map(self._timing_in_bursts, clocks)), None)
        self._mark_one_burst(in_bursts)
        if like is None and not self._is_live(self.traces):
            self.traces = next(filter(self._is_live, islice(windows, _SEARCHED_WINDOWS)), self.traces)
        self._timings = [] if in_bursts else [timing for trace in clocks if (timing := self._timing_by(trace))]
        self.timing = in_bursts or self._choose_timing()
        if like is None and not in_bursts and self.timing.rate:
            times_s = np.arange(len(self.traces[0].column)) / self.timing.rate
            if missing_between := find_bursts(times_s, (each.column for each in self.signals), None):
                missing_between.check(path)

    @property
    def clocks(self) -> list[Trace]:
        return [trace for trace in self.traces if trace.index in self._clock_indices]

    @property
    def signals(self) -> list[Trace]:
        """The channels that are not times or counts."""
        return [trace for trace in self.traces if trace.index not in self._clock_indices]

    def delay_s(self, index: int) -> float:
        """When a channel's first sample was taken. A table may give each channel a time column of its own."""
        own = next((each for each in reversed(self._timings) if each.unit_s and (each.column or 0) < index), None)
        main = self.timing
        if not (own and own.fit and own.first_s is not None and main.fit and main.first_s is not None):
            return self.source.channels[index].delay_s
        # A second time column right beside the first, or with another origin, tells the same time in another way.
        is_own = any((main.column or 0) < each.index < (own.column or 0) and len(each.samples) for each in self.signals)
        if not is_own or own.unit_s != main.unit_s or abs(own.first_s - main.first_s) > _LONGEST_DELAY_S:
            return self.source.channels[index].delay_s
        if abs(own.fit.step / main.fit.step - 1) > own.fit.relative_error + main.fit.relative_error:
            raise InputError(
                f"In {self.path.name} the time column of {self.traces[index].label} has another step than the first. "
                "Export the voltage and the current at one rate."
            )
        return own.first_s - main.first_s

    def forget_samples(self) -> None:
        """Free the window, which takes megabytes, once all has been read from it."""
        self.traces = [replace(trace, column=np.empty(0)) for trace in self.traces]

    def _windows(self) -> Iterator[list[Trace]]:
        count = len(self.source.channels)
        window, filled = np.empty((count, block_rows(count))), 0
        for block in self.source.read(range(count)):
            taken = 0
            while not isinstance(block, Truncation) and (size := min(len(block[0]) - taken, window.shape[1] - filled)):
                with np.errstate(invalid="ignore"):  # damage makes signalling NaNs
                    for row, column in zip(window, block, strict=True):
                        row[filled : filled + size] = column[taken : taken + size]
                taken, filled = taken + size, filled + size
                if filled == window.shape[1]:
                    yield self._traces(window)
                    window, filled = np.empty_like(window), 0
        if filled:
            yield self._traces(window[:, :filled])

    def _traces(self, window: NDArray[np.float64]) -> list[Trace]:
        columns = (sane_floats(held_at_range(column)[0]) for column in window)
        return [Trace(index, self.source.channels[index], each, self.options) for index, each in enumerate(columns)]

    def _is_live(self, traces: list[Trace]) -> bool:
        unscaled = self.options.volts_scale is None
        signals = (trace for trace in traces if trace.index not in self._clock_indices)
        return any(trace.volts >= LOWEST_VOLTS or (unscaled and trace.channel.bare and trace.tone) for trace in signals)

    def _keeps_time(self, trace: Trace) -> bool:
        quantity = trace.meaning.quantity
        if quantity == "time" and rises_steadily(trace.samples[::-1]):
            raise InputError(
                f"In {self.path.name} the time in {trace.label} runs backwards. Sort the rows with the oldest first."
            )
        # R calls any column V1, and a lone "i" is as often a row's number as a current.
        may_count = not (trace.channel.bare or trace.meaning.unit) and quantity in (None, "voltage", "current")
        return quantity in ("time", "count") or (may_count and rises_steadily(trace.samples))

    def _timing_in_bursts(self, clock: Trace) -> Timing | None:
        """None unless this time, or count of samples, leaves out the pauses between bursts."""
        rate = self.options.rate or self.source.rate
        found: list[tuple[Bursts, float]] = []
        for unit_s in (*time_units_s(clock), *([1 / rate] if rate else [])):
            times_s = clock.column * unit_s
            bursts = find_bursts(times_s, (each.column for each in self.signals), rate)
            if bursts and not times_s[bursts.starts[0]] - times_s[bursts.starts[0] - 1] < SHORTEST_PAUSE_S:
                found.append((bursts, unit_s))
        if not found:
            return None
        bursts, unit_s = max(found, key=lambda each: are_usable_bursts(each[0].length_s, each[0].every_s))
        bursts.check(self.path)
        fit = fit_burst_times(clock.column, bursts.row_s / unit_s, bursts.starts)
        rate, basis = (self.options.rate, "--rate") if self.options.rate else (fit.rate(unit_s), "The time column")
        return Timing(rate, basis, clock.index, replace(fit, step=1 / (rate * unit_s)), unit_s, bursts)

    def _mark_one_burst(self, timing: Timing | None) -> None:
        """The mains changes its phase from burst to burst, so its tone is found within one."""
        burst = timing.bursts.one if timing and timing.bursts else None
        if not burst and self.options.burst_s:
            if not (rate := self.options.rate or self.source.rate):
                raise InputError(
                    f"--burst-s needs the sample rate, which {self.path.name} does not state. Give --rate."
                )
            burst = slice(round(self.options.burst_s * rate))
        if burst:
            self.traces = [replace(trace, burst=burst) for trace in self.traces]

    def _timing_by(self, clock: Trace) -> Timing | None:
        if not (fit := fit_times(clock.column)):
            return None
        if unit_s := self._unit_of(clock, fit):
            return Timing(fit.rate(unit_s), "The time column", clock.index, fit, unit_s)
        return Timing(self.source.rate, "The file's header", clock.index, fit)

    def _choose_timing(self) -> Timing:
        stated = Timing(self.source.rate, "The file's header")
        found = min(self._timings, key=lambda timing: timing.unit_s is None, default=stated)
        if self.options.rate is None:
            return found
        # A user may give the rate because the time stamps are wrong.
        if found.fit and found.fit.jumps > _MOST_JUMPS_WITH_RATE:
            found = stated
        return replace(found, rate=self.options.rate, basis="--rate")

    def _unit_of(self, trace: Trace, fit: TimeFit) -> float | None:
        if trace.meaning.measured == "time":
            return trace.meaning.factor
        counts_rows = abs(fit.step - 1) < 1e-9 and not from_unix(fit.first)
        if trace.meaning.quantity == "count" or (counts_rows and (self.source.rate or self.options.rate)):
            return None
        if self._like:
            return self._like.timing.unit_s
        tone = next((signal.tone for signal in self.signals if signal.tone), None)
        if tone is None:
            return 1.0
        # The units lie so far apart that at most one of them makes the sinusoid mains.
        fitting = (unit_s for unit_s in _TIME_UNITS_S if is_mains_hz(tone.hz / (fit.step * unit_s)))
        return next(fitting, None if counts_rows else 1.0)
