"""A table's rows of text as samples: what is a missing value, what is no row at all, and what is refused."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wattwho.errors import InputError
from wattwho.options import DateOrder
from wattwho.sources.formats.cells import (
    CLOCK,
    DATE,
    MISSING_MARKS,
    NUMBER,
    SPREADSHEET_ERROR,
    TEXT,
    clock_column,
    number_column,
)
from wattwho.sources.formats.layout import Layout
from wattwho.sources.formats.strays import value_kinds, without_words
from wattwho.sources.naming import meaning_of
from wattwho.sources.source import Block

Rows = NDArray[np.intp]

_MOST_UNREADABLE_SHARE = 0.01
_MOST_SPACER_ROWS = 15
_MOST_JUDGED_HOLES = 200
_NEIGHBOURS = 8
_PADDING = ' \t\r"'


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
        """Those that it needs as numbers. The first always counts: a word there marks a row that is no sample."""
        kinds = self._layout.kinds
        first = {0} if kinds[0] == NUMBER else set()
        return first | {column for column in self._columns if kinds[column] not in (CLOCK, DATE, TEXT)}

    def from_numbers(self, frame: pl.DataFrame, text_of: Callable[[Rows], pl.DataFrame | None]) -> Block | None:
        """A frame that was parsed as numbers, and the text of its rows that have holes. None if it has too many."""
        odd = np.empty(0, np.intp)
        if any(column.has_nulls() for column in frame):
            odd = (
                frame.select(pl.arg_where(pl.any_horizontal(pl.all().is_null()))).to_series().to_numpy().astype(np.intp)
            )
        text = text_of(odd) if 0 < len(odd) <= len(frame) / 20 else None
        # A header that comes again may have rows that pass for samples.
        if len(odd) and (text is None or text["0"].is_in(list(self._layout.title_words)).any()):
            return None
        numbers = [self._values(frame, column) for column in self._columns]
        if any(values.null_count() > len(odd) for values in numbers):  # a clock that does not parse
            return None
        block = [values.to_numpy(writable=bool(len(odd))) for values in numbers]
        return self._finish(block, odd, text)

    def from_text(self, frame: pl.DataFrame) -> Block:
        return self._finish([np.empty(len(frame)) for _ in self._columns], np.arange(len(frame)), frame)

    def _finish(self, block: Block, rows: Rows, text: pl.DataFrame | None) -> Block:
        """Fill these rows of the block from their text, and take out those that are no samples."""
        count = len(block[0])
        foreign, empty = np.zeros(count, bool), np.zeros(count, bool)
        if text is not None and len(text):
            text = self._in_their_columns(text).select(
                pl.all().str.strip_chars(_PADDING).replace("", None), row=pl.Series(self._row + 1 + rows)
            )
            own = text.select(self._is_own_row()).to_series()
            foreign[rows] = ~own.to_numpy()
            if own.any():
                rows = rows[own.to_numpy()]
                values, empty[rows] = self._read(text.filter(own), count)
                for column, filled in zip(block, values, strict=True):
                    column[rows] = filled
        self._row += count
        if foreign.any():
            block, empty = [column[~foreign] for column in block], empty[~foreign]
        return self._without_spacers(block, empty) if len(empty) and (self._empty_rows or empty.any()) else block

    def _in_their_columns(self, text: pl.DataFrame) -> pl.DataFrame:
        """The table's columns. `text` has more, for the values that words have pushed along their row."""
        kinds = self._layout.kinds
        table, end = text[:, : len(kinds)], len(value_kinds(kinds))
        if end == text.width or text[str(end)].null_count() == len(text):
            return table
        pushed = (
            pl.any_horizontal(pl.nth(range(end)).str.contains(r"^\W*\pL|^[^\d]+$"))
            & pl.any_horizontal(pl.nth(range(end, text.width)).str.contains(r"\d"))
            & ~pl.col("0").str.strip_chars(_PADDING).is_in(list(self._layout.title_words))
        )
        if (at := text.select(pl.arg_where(pushed)).to_series()).is_empty():
            return table
        rows = ([(cell or "").strip(_PADDING) for cell in row] for row in text[at].iter_rows())
        mended = zip(*([*without_words(row, kinds), *[""] * len(kinds)] for row in rows), strict=False)
        return pl.DataFrame([column.scatter(at, cells) for column, cells in zip(table, mended, strict=False)])

    def _is_own_row(self) -> pl.Expr:
        """Neither a header that comes again, nor a row of other readings."""
        titled = pl.col("0").is_in(list(self._layout.title_words)).fill_null(False)
        return pl.all_horizontal(~titled, *(pl.col(str(column)).is_null() for column in self._layout.side_columns))

    def _read(self, text: pl.DataFrame, among_rows: int) -> tuple[Block, NDArray[np.bool_]]:
        """The values of these rows, and which rows hold neither a value nor a mark that one is missing."""
        filled = [place for place, kind in enumerate(self._layout.kinds) if kind in (NUMBER, CLOCK)]
        values = {column: self._values(text, column) for column in {*self._columns, *filled}}
        for column in sorted({*self._columns} & {*filled}):
            self._check_readable(text.filter(values[column].is_null()), column, among_rows)
        empty = np.logical_and.reduce([column.is_null().to_numpy() for column in values.values()])
        cells = text.filter(empty).select(str(place) for place in filled)
        first = cells.to_series().str.to_lowercase()
        marked = first.is_in(MISSING_MARKS) | first.str.contains(SPREADSHEET_ERROR)
        # Unlike a remark, a sample with a word in each cell has a number in each too.
        worded = cells.select(pl.all_horizontal(pl.all().str.contains(r"\d[.,]\d|\s-?\d"))).to_series()
        marked |= worded & ~first.str.starts_with("#") & (len(filled) > 1)
        empty[empty] = ~marked.fill_null(False).to_numpy()
        return [values[column].to_numpy() for column in self._columns], empty

    def _values(self, frame: pl.DataFrame, column: int) -> pl.Series:
        kinds = self._layout.kinds
        if kinds[column] in (DATE, TEXT):
            return pl.repeat(None, len(frame), dtype=pl.Float64, eager=True)
        cells = frame[str(column)]
        if kinds[column] == CLOCK:
            return clock_column(frame[str(kinds.index(DATE))] + " " + cells if DATE in kinds else cells, self._order)
        if cells.dtype != pl.String:
            return cells
        return number_column(cells, self._layout.decimals[column], meaning_of(self._layout.channels[column]).unit)

    def _check_readable(self, unread: pl.DataFrame, column: int, among_rows: int) -> None:
        """A stray bad cell is a missing sample, but many mean a notation that would be misread."""
        cell = pl.col(str(column))
        failed = unread.filter(cell.str.contains(r"\d"), ~cell.str.starts_with("#"))
        if len(failed) > max(3, _MOST_UNREADABLE_SHARE * among_rows):
            name = self._layout.channels[column].name or column + 1
            wanted = "a time such as 12:00:00.125" if self._layout.kinds[column] == CLOCK else "a number such as -1.25"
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
