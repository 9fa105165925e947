"""Rows of samples that somebody has typed a word into, and how they differ from titles."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from wattwho.sources.facts import stated_rate
from wattwho.sources.formats.cells import (
    CLOCK,
    EMPTY,
    NUMBER,
    TEXT,
    Row,
    cell_at,
    decimal_mark,
    is_clock,
    is_number,
    kind_of,
    kinds_of,
    number_column,
)
from wattwho.sources.naming import meaning_of
from wattwho.sources.source import Channel
from wattwho.sources.timeline import JUDGED_ROWS, next_value

MOST_WORDS = 8
"""How far along its row words may push a value."""
_MOST_REMARKS = 8
_FRACTION = re.compile(r"[+\-−]?\d*[.,]\d+(?:e[+-]?\d+)?", re.IGNORECASE)
# A whole number that touches letters is part of a name, as in CH1.
_AMONG_WORDS = re.compile(rf"{_FRACTION.pattern}|(?<!\S)[+\-−]?\d+(?!\S)", re.IGNORECASE)


def value_kinds(kinds: str) -> str:
    """Up to the last column that has a value in every row."""
    return kinds.rstrip(TEXT + EMPTY)


def without_words(row: Row, kinds: str) -> Row:
    """A row in which words have pushed the values into other columns, with the values back in their own."""
    wanted = value_kinds(kinds)
    if len(row) <= len(wanted):
        return row
    found = kinds_of(row).rstrip(TEXT + EMPTY)
    if found == wanted or found.replace(TEXT, "") != wanted:
        return row
    # A sentence may have as many numbers in it as the table has columns.
    if found.count(TEXT) > 1 and (row[0].startswith(("#", "%")) or not any(map(_FRACTION.search, row))):
        return row
    return [cell for cell, kind in zip(row, found, strict=False) if kind != TEXT] + list(row[len(found) :])


def _values_in(row: Row, kinds: str) -> dict[int, str]:
    """What could be samples in a row, by column. A header has none, nor has a title that is understood."""
    if _is_header(row) or (len(row) < len(value_kinds(kinds)) and TEXT in kinds_of(row)):
        return {}
    if len(row) > 1 and stated_rate({row[0]: row[1]}):
        return {}
    values = {}
    for place, (cell, kind) in enumerate(zip(without_words(row, kinds), kinds, strict=False)):
        if (kind == NUMBER and is_number(cell)) or (kind == CLOCK and is_clock(cell)):
            values[place] = cell
        elif kind == NUMBER and kind_of(cell) == TEXT and (number := _AMONG_WORDS.search(cell[:200])):
            values[place] = number[0]
    numbered = [[str(first + n) for n in range(max(len(values), 2))] for first in (0, 1)]
    return {} if list(values.values()) in numbered else values


def may_be_sample(row: Row, kinds: str) -> bool:
    """Also a sentence with a number for each column, which nothing tells from a sample with words in it."""
    fills_columns = TEXT in (found := kinds_of(row)) and found.replace(TEXT, "") == value_kinds(kinds)
    return bool(_values_in(row, kinds)) or (fills_columns and not _is_header(row))


def _is_header(row: Row) -> bool:
    return sum(_names_a_column(cell[:200]) for cell in row) > 1


def _names_a_column(word: str) -> bool:
    return not _FRACTION.search(word) and meaning_of(Channel(word)).quantity in ("time", "count", "voltage", "current")


def first_sample_row(rows: Sequence[Row], first_clean: int, kinds: str) -> int:
    """A row above the clean ones is a sample too if the waveform runs on into it, which it does not into a title."""
    first, remarks = first_clean, 0
    for number in reversed(range(first_clean)):
        if not any(row := rows[number]):
            continue
        if not (values := _values_in(row, kinds)):
            if (remarks := remarks + 1) > _MOST_REMARKS:
                break
        # What lies above a remark may lie above the header, where only a flawless row is a sample.
        elif (not remarks or kinds_of(row) == kinds) and _lead_into(values, rows[first:], kinds):
            first, remarks = number, 0
        else:
            break
    return first


def _lead_into(values: dict[int, str], rows: Sequence[Row], kinds: str) -> bool:
    """Whether most of the values are what the rows below, read upwards, lead one to expect."""
    below = [without_words(row, kinds) for row in rows[:JUDGED_ROWS] if any(map(is_number, row))]
    votes = 0
    for place, value in values.items():
        cells = [cell_at(row, place) for row in reversed(below)]
        if kinds[place] == CLOCK:
            votes += 1
        # A whole number over a column of fractions, as in "Channels,2", tells nothing.
        elif _FRACTION.search(value) or not all(map(_FRACTION.search, cells)):
            *known, number = number_column(pl.Series([*cells, value]), decimal_mark(cells), "").to_numpy()
            expected, doubt = next_value(np.array(known))
            votes += 1 if abs(number - expected) <= doubt else -1
    return votes > 0
