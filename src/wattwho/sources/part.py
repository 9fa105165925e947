"""One file of a recording: where it lies in time, and its samples in volts and amperes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wattwho.errors import InputError
from wattwho.mains.measure import LOWEST_HZ
from wattwho.options import InputOptions
from wattwho.records import PHASES, Chunk, Gap, OverRange, Truncation, Waveform
from wattwho.sources.alignment import resampled
from wattwho.sources.bursts import Spacer, spaced_by_time
from wattwho.sources.files import open_source
from wattwho.sources.moments import DAY_S, SPREADSHEET_EPOCH_DAYS, changes_summer_time, from_file_name, from_unix
from wattwho.sources.naming import fold
from wattwho.sources.over_range import held_at_range
from wattwho.sources.source import Block, Channel, RawFile
from wattwho.sources.survey import Survey, Timing
from wattwho.sources.timeline import Jump, StepChangedError, split_at_jumps
from wattwho.sources.trace import Role, listed, scale_of
from wattwho.sources.wiring import ChannelMap, Mix

MAX_GAP_S = 10 * 366 * 86400.0
_HOUR_S = 3600
_SAME_TIME_S = 0.002
_HALF_CYCLE_S = 0.5 / LOWEST_HZ
"""Mains passes through zero this often, so samples that are marked for longer are missing, not over range."""
_SAME_OVERLOAD_S = 1.0
_LONGEST_SKEW_S = 0.002
"""A channel that starts later than this after another leaves a gap."""


def checked_gap(path: Path, duration_s: float, cause: str) -> Gap:
    if duration_s > MAX_GAP_S:
        raise InputError(
            f"In or before {path.name} the time jumps by {duration_s / 31_557_600:,.3g} years, and the limit is 10. "
            "If the recorder's clock was set part-way, analyse the two parts apart."
        )
    return Gap(duration_s, cause)


@dataclass(frozen=True)
class Part:
    path: Path
    options: InputOptions
    timing: Timing
    rate: float
    volts: tuple[Mix, ...]
    """The weights give volts."""
    amps: tuple[Mix, ...]
    start: datetime | None
    start_error_s: float
    has_clock: bool
    duration_s: float | None
    delays_s: Mapping[int, float]
    """For each channel that is used, how long after `start` its first sample was taken."""

    @classmethod
    def from_survey(cls, survey: Survey, wiring: ChannelMap, wired: Survey) -> Self:
        """The file of `survey`, with the wiring that was chosen on `wired`."""
        source, timing = survey.source, survey.timing
        rate = float(timing.rate or wired.timing.rate or 0)

        def scaled(mix: Mix, role: Role) -> Mix:
            places = [(_same_channel(survey, wired, index), weight) for index, weight in mix]
            return tuple((at, weight * _factor(survey, source.channels[at], role)) for at, weight in places)

        volts = tuple(scaled(mix, "voltage") for mix in wiring.volts)
        amps = tuple(scaled(mix, "current") for mix in wiring.amps)
        has_clock = timing.column is not None and source.channels[timing.column].clock
        duration_s = None if source.rows is None else source.rows / rate * _time_over_samples(survey)
        delays_s = {index: survey.delay_s(index) for mix in volts + amps for index, _ in mix}
        earliest_s = min(delays_s.values())
        delays_s = {index: delay_s - earliest_s for index, delay_s in delays_s.items()}
        if not (apart_s := max(delays_s.values())) <= (duration_s or _HOUR_S) or not abs(earliest_s) < MAX_GAP_S:
            raise InputError(
                f"The channels of {survey.path.name} start {apart_s:.4g} s apart, so they share no time. "
                "Choose channels that were recorded together with --voltage and --current."
            )
        start, error_s = start_of(survey)
        start = start and start + timedelta(seconds=earliest_s)
        return cls(
            survey.path, survey.options, timing, rate, volts, amps, start, error_s, has_clock, duration_s, delays_s
        )

    def chunks(self, rate: float, source: RawFile | None = None) -> Iterator[Chunk]:
        """At `rate`, which is that of the whole recording."""
        columns = sorted(self.delays_s)
        for block in self._blocks(source or open_source(self.path, self.options), columns, rate):
            if isinstance(block, Truncation):
                yield block
            elif isinstance(block, Jump):
                yield from self._gap(block)
            elif len(block[0]):
                yield from self._waveforms(dict(zip(columns, block, strict=True)), rate)

    def _blocks(self, source: RawFile, columns: list[int], rate: float) -> Iterator[Block | Jump | Truncation]:
        timing = self.timing
        # A rate that was fitted to a time column is an estimate of the recording's, and a stated one is exact.
        ratio = 1.0 if timing.unit_s else self.rate / rate

        def positions(column: int, rows: NDArray[np.intp]) -> NDArray[np.float64]:
            return rows * ratio - self.delays_s.get(column, 0.0) * self.rate

        is_aligned = ratio == 1 and not any(self.delays_s.values())
        read = source.read if is_aligned else resampled(self.path, source.read, positions, _LONGEST_SKEW_S * rate)
        if timing.bursts and timing.fit and timing.column is not None:
            yield from spaced_by_time(read([timing.column, *columns]), timing.fit.step * ratio, rate)
            return
        if self.options.burst_s and self.options.burst_every_s:
            spacer = Spacer(self.options.burst_s, self.options.burst_every_s, rate)
            for block in read(columns):
                yield from [block] if isinstance(block, Truncation) else spacer.spaced(block)
            return
        if not timing.fit or timing.column is None:
            yield from read(columns)
            return
        try:
            is_strict = bool(timing.unit_s) and self.options.rate is None
            yield from split_at_jumps(read([timing.column, *columns]), timing.fit.step * ratio, is_strict)
        except StepChangedError as change:
            raise InputError(
                f"In {self.path.name} the rate is not steady: near the time {change.time:.10g} it is "
                f"{self.rate / change.ratio:,.0f} samples a second, and elsewhere {self.rate:,.0f}. "
                "Split the file where it changes. If only the times are wrong, give --rate."
            ) from change

    def _waveforms(self, columns: dict[int, NDArray[Any]], rate: float) -> Iterator[Waveform | OverRange]:
        held = {index: held_at_range(column, _HALF_CYCLE_S * rate) for index, column in columns.items()}
        samples = {index: values for index, (values, _) in held.items()}
        volts, amps = _mixed(self.volts, samples), _mixed(self.amps, samples)
        overloads: list[tuple[int, OverRange | None]] = [(0, None)]
        for phase, *mixes in zip(PHASES, self.volts, self.amps, strict=False):
            if len(rows := np.sort(np.concatenate([held[index][1] for mix in mixes for index, _ in mix]))):
                spans = np.split(rows, np.flatnonzero(np.diff(rows) > _SAME_OVERLOAD_S * rate) + 1)
                overloads += [(int(span[0]), OverRange(phase, float(span[-1] + 1 - span[0]) / rate)) for span in spans]
        overloads.sort(key=lambda each: each[0])
        for (first, overload), (end, _) in pairwise([*overloads, (volts.shape[-1], None)]):
            if overload:
                yield overload
            if end > first:
                yield Waveform(volts[..., first:end], amps[..., first:end], rate)

    def _gap(self, jump: Jump) -> Iterator[Gap]:
        assert self.timing.fit
        jump_s = jump.rows / self.rate
        if self.has_clock:
            stamped_s = jump.rows * self.timing.fit.step
            jump_s = _without_clock_change(jump.time, stamped_s)
            if jump_s != stamped_s and abs(jump_s) < _SAME_TIME_S:
                return
        if jump_s > 0:
            yield checked_gap(self.path, jump_s, f"The time in {self.path.name} jumps ahead by {jump_s:.4g} s.")
        else:
            yield Gap(0.0, f"The time in {self.path.name} steps back by {-jump_s:.4g} s.")


def _time_over_samples(survey: Survey) -> float:
    """More than 1 if the file leaves out the pauses between bursts."""
    if bursts := survey.timing.bursts:
        return bursts.every_s / bursts.length_s
    return (survey.options.burst_every_s or 1.0) / (survey.options.burst_s or 1.0)


def _without_clock_change(time_s: float, jump_s: float) -> float:
    """Summer time changes a wall clock. One with no date starts again at midnight, and one with no hours each hour."""
    if from_unix(time_s):
        return 0.0 if abs(abs(jump_s) - _HOUR_S) < _SAME_TIME_S and changes_summer_time(time_s) else jump_s
    period_s = _HOUR_S if time_s - jump_s < _HOUR_S + 1 else DAY_S
    return jump_s + period_s if jump_s < -period_s / 2 else jump_s


def start_of(survey: Survey) -> tuple[datetime | None, float]:
    """The time of a file's first sample, and how far off it may be."""
    source, timing = survey.source, survey.timing
    first_s, in_days = timing.first_s, timing.unit_s == DAY_S
    if first_s is not None and (start := from_unix(first_s - in_days * SPREADSHEET_EPOCH_DAYS * DAY_S)):
        # A spreadsheet's days are on the wall clock.
        return (start.replace(tzinfo=None).astimezone() if in_days else start), 0.0
    if source.trigger and abs(first_s or 0) < MAX_GAP_S:
        return source.trigger + timedelta(seconds=first_s or 0), 0.001
    if source.start:
        return source.start, 0.001
    return from_file_name(survey.path.name) or (None, 0.0)


def _same_channel(survey: Survey, wired: Survey, index: int) -> int:
    names, wanted = ([fold(channel.name) for channel in each.source.channels] for each in (survey, wired))
    if names == wanted:
        return index
    if wanted[index] and names.count(wanted[index]) == 1:
        return names.index(wanted[index])
    raise InputError(
        f"{survey.path.name} has {listed(survey.traces)}, but {wired.path.name} has {listed(wired.traces)}. "
        "Files that are read together must come from one meter; give the others apart."
    )


def _factor(survey: Survey, channel: Channel, role: Role) -> float:
    if (scale := scale_of(channel, role, survey.options)) is None:
        raise InputError(
            f"The {role} in {survey.path.name} has no unit, unlike the files read with it. Give this file apart."
        )
    return scale * channel.gain


def _mixed(mixes: tuple[Mix, ...], columns: dict[int, NDArray[np.generic]]) -> NDArray[np.float32]:
    signals = np.empty((len(mixes), len(next(iter(columns.values())))), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for signal, ((index, weight), *others) in zip(signals, mixes, strict=True):
            np.multiply(columns[index], weight, out=signal, dtype=np.float32, casting="unsafe")
            for index, weight in others:
                signal += np.multiply(columns[index], weight, dtype=np.float32, casting="unsafe")
    # Only damage makes numbers so large.
    if any(column.dtype.kind == "f" for column in columns.values()) and not -1e9 < signals.min() <= signals.max() < 1e9:
        signals[~(np.abs(signals) < 1e9)] = np.nan
    return signals[0] if len(mixes) == 1 else signals
