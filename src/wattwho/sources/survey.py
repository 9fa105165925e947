"""A first look at a file's samples: which column keeps the time, and at what rate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wattwho.errors import InputError
from wattwho.mains.measure import HIGHEST_HZ, LOWEST_HZ, LOWEST_VOLTS
from wattwho.options import InputOptions
from wattwho.records import Truncation
from wattwho.sources.moments import from_unix
from wattwho.sources.source import NoSamplesError, Source, block_rows, sane_floats
from wattwho.sources.timeline import TimeFit, fit_times, rises_steadily
from wattwho.sources.trace import Trace

_TIME_UNITS_S = (1.0, 1e-3, 1e-6, 1e-9, 86400.0)
_SEARCHED_WINDOWS = 32
"""How far into a file to look for mains, should it begin in an outage."""
_MOST_JUMPS_IN_DOUBT = 3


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

    @property
    def first_s(self) -> float | None:
        return self.fit.first * self.unit_s if self.fit and self.unit_s else None


class Survey:
    def __init__(self, path: Path, source: Source, options: InputOptions, like: "Survey | None" = None) -> None:
        """A file that is `like` one already surveyed need not hold mains."""
        self.path, self.source, self.options, self._like = path, source, options, like
        windows = self._windows()
        self.traces = next(windows, [])
        if not self.traces:
            raise NoSamplesError(f"{path.name} holds no samples. Expected a recording of voltage and current.")
        clocks = [trace for trace in self.traces if self._keeps_time(trace)]
        self._clock_indices = {trace.index for trace in clocks}
        if like is None and not self._is_live(self.traces):
            self.traces = next(filter(self._is_live, islice(windows, _SEARCHED_WINDOWS)), self.traces)
        self.timing = self._find_timing(clocks)

    @property
    def signals(self) -> list[Trace]:
        """The channels that are not times or counts."""
        return [trace for trace in self.traces if trace.index not in self._clock_indices]

    def _windows(self) -> Iterator[list[Trace]]:
        count = len(self.source.channels)
        rows, waiting = block_rows(count), np.empty((count, 0))
        for block in self.source.read(range(count)):
            if not isinstance(block, Truncation):
                waiting = np.concatenate([waiting, [sane_floats(column) for column in block]], axis=1)
            while waiting.shape[1] >= rows:
                yield self._traces(waiting[:, :rows].copy())
                waiting = waiting[:, rows:]
        if waiting.size:
            yield self._traces(waiting)

    def _traces(self, window: NDArray[np.float64]) -> list[Trace]:
        return [Trace(index, each, window[index], self.options) for index, each in enumerate(self.source.channels)]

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

    def _find_timing(self, clocks: list[Trace]) -> Timing:
        stated = Timing(self.source.rate, "The file's header")
        timings = []
        for trace in clocks:
            if fit := fit_times(trace.column):
                unit_s = self._unit_of(trace, fit)
                timing = Timing(fit.rate(unit_s), "The time column") if unit_s else stated
                timings.append(replace(timing, column=trace.index, fit=fit, unit_s=unit_s))
        found = min(timings, key=lambda timing: timing.unit_s is None, default=stated)
        if self.options.rate is None:
            return found
        # Whoever gives a rate may do so because the stamps are poor.
        if found.fit and found.fit.jumps > _MOST_JUMPS_IN_DOUBT:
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
