"""One file of a recording: where it lies in time, and its samples in volts and amperes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.records import Chunk, Gap, Truncation, Waveform
from wattwho.sources.files import open_source
from wattwho.sources.moments import from_file_name, from_unix
from wattwho.sources.naming import fold
from wattwho.sources.source import Block, Channel, Source
from wattwho.sources.survey import Survey, Timing
from wattwho.sources.timeline import Jump, split_at_jumps
from wattwho.sources.trace import Role, listed, scale_of
from wattwho.sources.wiring import Mix, Wiring

MAX_GAP_S = 10 * 366 * 86400.0
_EXCEL_EPOCH_S = 25569 * 86400
_CLOCK_CHANGES_S = (3600, -3600, -86400)
"""Summer time, and midnight in a column that has no date."""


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
    start_doubt_s: float
    has_clock: bool
    duration_s: float | None

    @classmethod
    def from_survey(cls, survey: Survey, wiring: Wiring, wired: Survey) -> Self:
        """The file of `survey`, with the wiring that was chosen on `wired`."""
        source, timing = survey.source, survey.timing
        rate = float(timing.rate or wired.timing.rate or 0)

        def scaled(mix: Mix, role: Role) -> Mix:
            places = [(_same_channel(survey, wired, index), weight) for index, weight in mix]
            return tuple((at, weight * _factor(survey, source.channels[at], role)) for at, weight in places)

        volts = tuple(scaled(mix, "voltage") for mix in wiring.volts)
        amps = tuple(scaled(mix, "current") for mix in wiring.amps)
        has_clock = timing.column is not None and source.channels[timing.column].clock
        duration_s = None if source.rows is None else source.rows / rate
        return cls(survey.path, survey.options, timing, rate, volts, amps, *start_of(survey), has_clock, duration_s)

    def chunks(self, rate: float, source: Source | None = None) -> Iterator[Chunk]:
        source = source or open_source(self.path, self.options)
        columns = sorted({index for mix in self.volts + self.amps for index, _ in mix})
        blocks: Iterator[Block | Jump | Truncation]
        if self.timing.fit and self.timing.column is not None:
            blocks = split_at_jumps(source.read([self.timing.column, *columns]), self.timing.fit.step)
        else:
            blocks = source.read(columns)
        for block in blocks:
            if isinstance(block, Truncation):
                yield block
            elif isinstance(block, Jump):
                yield from self._gap(block.rows)
            elif len(block[0]):
                by_index = dict(zip(columns, block, strict=True))
                yield Waveform(_mixed(self.volts, by_index), _mixed(self.amps, by_index), rate)

    def _gap(self, rows: int) -> Iterator[Gap]:
        assert self.timing.fit
        jump_s, stamped_s = rows / self.rate, rows * self.timing.fit.step
        if self.has_clock and any(abs(stamped_s - change_s) < 0.002 for change_s in _CLOCK_CHANGES_S):
            return
        if jump_s > 0:
            yield checked_gap(self.path, jump_s, f"The time in {self.path.name} jumps ahead by {jump_s:.4g} s.")
        else:
            yield Gap(0.0, f"The time in {self.path.name} steps back by {-jump_s:.4g} s.")


def start_of(survey: Survey) -> tuple[datetime | None, float]:
    """The time of a file's first sample, and how far off it may be."""
    source, timing = survey.source, survey.timing
    first_s = timing.first_s
    if first_s is not None and (start := from_unix(first_s - (_EXCEL_EPOCH_S if timing.unit_s == 86400 else 0))):
        # A spreadsheet's days are on the wall clock.
        return (start.replace(tzinfo=None).astimezone() if timing.unit_s == 86400 else start), 0.0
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
    # Infinity, and the 9.9e37 by which instruments mark an overload, are missing samples.
    if any(column.dtype.kind == "f" for column in columns.values()) and not -1e9 < signals.min() <= signals.max() < 1e9:
        signals[~(np.abs(signals) < 1e9)] = np.nan
    return signals[0] if len(mixes) == 1 else signals
