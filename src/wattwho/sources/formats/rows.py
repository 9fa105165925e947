"""A table's rows of text as samples: what is a missing value, what is no row at all, and what is refused."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wattwho.errors import InputError
from wattwho.options import DateOrder
from wattwho.sources.formats.cells import MISSING_MARKS, SPREADSHEET_ERROR, clock_column, number_column
from wattwho.sources.formats.layout import CLOCK, DATE, NUMBER, TEXT, Layout
from wattwho.sources.source import Block

_MOST_UNREADABLE_SHARE = 0.01
_MOST_SPACER_ROWS = 15
_MOST_JUDGED_HOLES = 200
_NEIGHBOURS = 8


class RowReader:
    """Takes a table's rows in order, as frames whose columns are named by their place."""

    def __init__(self, path: Path, layout: Layout, columns: Sequence[int], order: DateOrder | None) -> None:
        self._path, self._layout, self._columns, self._order = path, layout, columns, order
        self._row = layout.first_row
        self._empty_rows = 0
        """At the end of the last frame. They count only if samples follow."""

    @property
    def text_columns(self) -> set[int]:
        """Those that `from_numbers` needs as text."""
        kinds = self._layout.kinds
        clocks = {column for column in self._columns if kinds[column] == CLOCK}
        return clocks | ({kinds.index(DATE)} if clocks and DATE in kinds else set())

    @property
    def number_columns(self) -> set[int]:
        return {column for column in self._columns if self._layout.kinds[column] not in (CLOCK, DATE, TEXT)}

    def from_numbers(self, frame: pl.DataFrame) -> Block | None:
        """A frame that was parsed as numbers, unless it has holes that only its text explains."""
        if self._empty_rows or any(column.has_nulls() for column in frame):
            return None
        self._row += len(frame)
        return [self._values(frame, column).to_numpy() for column in self._columns]

    def from_text(self, frame: pl.DataFrame) -> Block:
        layout = self._layout
        frame = frame.select(pl.all().str.strip_chars(' \t\r"').replace("", None))
        frame = frame.with_row_index("row", self._row + 1)
        self._row += len(frame)
        frame = frame.filter(
            ~pl.col("0").is_in(layout.title_words).fill_null(False),
            *(pl.col(str(column)).is_null() for column in layout.side_columns),
        )
        if frame.is_empty():
            return [np.empty(0) for _ in self._columns]
        judged = {*self._columns, *(place for place, kind in enumerate(layout.kinds) if kind in (NUMBER, CLOCK))}
        values = {column: self._values(frame, column) for column in judged}
        for column in self._columns:
            if layout.kinds[column] in (NUMBER, CLOCK):
                self._check_readable(frame, column, values[column])
        cell = pl.col(str(min(judged))).str.to_lowercase()
        marked = frame.select(cell.is_in(MISSING_MARKS) | cell.str.contains(SPREADSHEET_ERROR)).to_series()
        empty = np.logical_and.reduce([column.is_null().to_numpy() for column in values.values()])
        empty &= ~marked.fill_null(False).to_numpy()
        return self._without_spacers([values[column].to_numpy() for column in self._columns], empty)

    def _values(self, frame: pl.DataFrame, column: int) -> pl.Series:
        kinds = self._layout.kinds
        if kinds[column] in (DATE, TEXT):
            return pl.repeat(None, len(frame), dtype=pl.Float64, eager=True)
        cells = frame[str(column)]
        if kinds[column] == CLOCK:
            return clock_column(frame[str(kinds.index(DATE))] + " " + cells if DATE in kinds else cells, self._order)
        return number_column(cells, self._layout.decimal) if cells.dtype == pl.String else cells

    def _check_readable(self, frame: pl.DataFrame, column: int, values: pl.Series) -> None:
        """A stray bad cell is a missing sample, but many mean a notation that would be misread."""
        cell = pl.col(str(column))
        failed = frame.filter(values.is_null()).filter(cell.str.contains(r"\d"), ~cell.str.starts_with("#"))
        if len(failed) > max(3, _MOST_UNREADABLE_SHARE * len(frame)):
            name = self._layout.channels[column].name or column + 1
            wanted = (
                "a time such as 2024-01-31 12:00:00.125"
                if self._layout.kinds[column] == CLOCK
                else "a plain number such as -1.25"
            )
            raise InputError(
                f'Row {failed["row"][0]:,} of {self._path.name} has "{failed[str(column)][0][:40]}" in column {name}, '
                f"and many rows are like it. Expected {wanted}; export the table again without its formatting."
            )

    def _without_spacers(self, block: Block, empty: NDArray[np.bool_]) -> Block:
        """An empty row may part the table, or stand for a sample that is missing; the waveform tells which."""
        if self._empty_rows:
            carried = min(self._empty_rows, 1 << 22)
            block = [np.concatenate([np.full(carried, np.nan), column]) for column in block]
            empty = np.concatenate([np.ones(carried, bool), empty])
        holes = np.flatnonzero(np.diff(empty, prepend=False, append=False)).reshape(-1, 2)
        self._empty_rows = len(empty) - int(holes[-1, 0]) if empty[-1] else 0
        keep = ~empty
        for first, end in holes[: -1 if empty[-1] else None]:
            if end - first > _MOST_SPACER_ROWS or (
                len(holes) <= _MOST_JUDGED_HOLES and _hides_samples(block, first, end)
            ):
                keep[first:end] = True
        return [column[keep] for column in block]


def _hides_samples(block: Block, first: int, end: int) -> bool:
    """Whether the smoothest column runs on more smoothly with the empty rows than without them."""
    rows = np.r_[first - _NEIGHBOURS : first, end : end + _NEIGHBOURS]
    if rows[0] < 0 or rows[-1] >= len(block[0]):
        return False
    errors = []
    for column in block:
        if np.isfinite(near := column[rows]).all() and 0 < (spread := near.std()) < 1e30:
            near = (near - near.mean()) / spread
            errors.append(
                [np.polyfit(at - at.mean(), near, 4, full=True)[1].sum() for at in (rows, np.arange(len(rows)))]
            )
    with_rows, without = min(errors, key=min, default=(1, 0))
    return bool(with_rows < without / 2)
