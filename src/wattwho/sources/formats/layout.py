"""Where a table starts, what its columns hold and what they are called, from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

from wattwho.errors import InputError
from wattwho.sources.formats.cells import (
    CLOCK,
    EMPTY,
    NUMBER,
    TEXT,
    Row,
    cell_at,
    decimal_mark,
    is_number,
    kind_of,
    kinds_of,
)
from wattwho.sources.formats.strays import first_sample_row, may_be_sample, value_kinds
from wattwho.sources.naming import fold, is_unit, meaning_of
from wattwho.sources.source import Channel, NoSamplesError, check_channel_count

SAMPLED_ROWS = 200
_VALUES = NUMBER + CLOCK
_MOST_TITLE_ROWS = 1000


@dataclass(frozen=True)
class Layout:
    first_row: int
    kinds: str
    """One letter for each column."""
    channels: tuple[Channel, ...]
    decimals: tuple[str | None, ...]
    facts: dict[str, str]
    """What the rows above the table say."""
    title_words: frozenset[str]
    """The first cells of those rows, by which a header is known when it comes again."""
    side_columns: tuple[int, ...]
    """Columns that are filled only in rows of their own, such as RMS readings between the samples."""
    header_cells: int
    notes: tuple[str, ...]


def usual_kinds(rows: Sequence[Row]) -> tuple[str, float]:
    """The commonest pattern of cells among rows that hold values, and how much of a table it makes."""
    patterns = Counter(kinds_of(row) for row in rows)
    scores = {
        kinds: count * (sum(map(kinds.count, _VALUES)) - 0.6 * kinds.count(TEXT) / (1 + kinds.count(TEXT) / 8))
        for kinds, count in patterns.items()
        if NUMBER in kinds
    }
    best = max(scores, key=lambda kinds: (patterns[kinds], scores[kinds]), default="")
    return best, scores.get(best, float("-inf"))


def _is_data(row: Row, usual: str) -> bool:
    places = [place for place, kind in enumerate(usual) if kind in _VALUES]
    if len(row) <= places[-1]:
        return False
    kinds = [kind_of(row[place]) for place in places]
    if usual[0] != TEXT and kind_of(row[0]) == TEXT:
        return False
    return kinds.count(TEXT) < len(kinds) / 2 and any(kind in _VALUES for kind in kinds)


def _first_clean_row(rows: Sequence[Row], usual: str) -> int | None:
    filled = [number for number, row in enumerate(rows[: _MOST_TITLE_ROWS + 3]) if any(row)]
    for at, number in enumerate(filled):
        following = [rows[later] for later in filled[at : at + 4]]
        # Columns that pandas or an oscilloscope has numbered look like a row of samples.
        numbered = [cell for cell in rows[number] if cell] == [str(n) for n in range(sum(map(bool, rows[number])))]
        if numbered and at == 0 and any("." in cell for row in following for cell in row):
            continue
        # A dash marks a missing sample, but also a column with no unit.
        if at and _is_units_row(row := rows[number]) and not any(map(is_number, row)) and row not in following[1:]:
            continue
        if _is_data(rows[number], usual) and sum(_is_data(row, usual) for row in following) >= len(following) - 1:
            return number
    return None


def find_layout(path: Path, rows: Sequence[Row]) -> Layout:
    """`rows` are the stripped cells of the table's opening."""
    usual, _ = usual_kinds([row for row in rows if any(row)][-SAMPLED_ROWS:])
    first = _first_clean_row(rows, usual) if usual else None
    if first is None:
        raise NoSamplesError(
            f"{path.name} holds no rows of samples. Expected columns of numbers, such as time, voltage and current, "
            f"below at most {_MOST_TITLE_ROWS:,} title rows."
        )
    check_channel_count(path, len(usual))
    first = first_sample_row(rows, first, usual)
    above = [row for row in rows[:first] if any(row)]
    sample = [row for row in rows[first : first + 2 * SAMPLED_ROWS] if any(row)] + list(rows[first:][-SAMPLED_ROWS:])
    names, units = _header(above, usual)
    facts = _facts(above, names, units)
    named = [place + 1 for place, name in enumerate(names) if fold(name) not in ("", "start", "increment")]
    width = max([len(usual), *named])
    check_channel_count(path, width)
    kinds = usual.ljust(width)
    units = units or _labview_units(above)
    channels = tuple(
        Channel(cell_at(names, place), cell_at(units, place), clock=kind == CLOCK) for place, kind in enumerate(kinds)
    )
    words = frozenset(row[0] for row in above if kind_of(row[0]) == TEXT)
    sides, notes = _side_columns(sample, kinds), _doubts(path, rows[:first], names, usual)
    return Layout(first, kinds, channels, _decimals(sample, width), facts, words, sides, len(names), notes)


def _doubts(path: Path, above: Sequence[Row], names: Row, usual: str) -> tuple[str, ...]:
    """Numbers between the header and the samples may be a sample too, though the waveform does not show it."""
    for number, row in reversed(list(enumerate(above, 1))):
        if may_be_sample(row, usual):
            return (
                f'Row {number:,} of {path.name}, "{" ".join(row).strip()[:60]}", is taken for a title and left out. '
                "If it is a sample, give it one number in each column and no words.",
            )
        if names and row[1:] == names[1:]:
            break
    return ()


def _header(above: list[Row], usual: str) -> tuple[Row, Row]:
    """The names and the units of the columns; either may be missing."""
    rows = [
        [re.sub(r"^[#%]+\s*", "", row[0]), *row[1:]] for row in above[-4:] if sum(map(bool, row)) > 1 or len(usual) == 1
    ]
    units: Row = []
    if len(rows) > 1 and _is_units_row(rows[-1][: len(usual)]):
        units = rows.pop()
    meanings = [sum(meaning_of(Channel(cell[:200])).quantity is not None for cell in row) for row in rows]
    wide = [len(row) >= len(usual.rstrip(TEXT)) for row in rows]
    # The last row that spans the table names it, unless it says nothing and one just above does.
    for row, meaning, spans in reversed(list(zip(rows, meanings, wide, strict=True))):
        if meaning >= 2 or (spans and not any(count >= 2 for count in meanings[-2:])):
            return row, units
    return [], units


def _is_units_row(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip("-[]()")]
    return 2 * sum(is_unit(cell) or fold(cell) in ("sequence", "unit", "units") for cell in cells) >= len(cells)


def _labview_units(above: list[Row]) -> Row:
    return next((["", *row[1:]] for row in above if row[0] == "Y_Unit_Label"), [])


def _facts(above: list[Row], names: Row, units: Row) -> dict[str, str]:
    facts = {}
    for row in above:
        # Spaces that part the columns also part the words of "Sample rate: 6400".
        phrase = any(cell.endswith((":", "=")) for cell in row[1:3])
        if sum(map(bool, row)) > 1 and ":" not in row[0].rstrip(":") and "=" not in row[0] and not phrase:
            facts[row[0]] = next(cell for cell in row[1:] if cell)
        elif len(pair := re.split(r"\s*[:=]\s*", " ".join(row).strip(), maxsplit=1)) == 2:
            facts[pair[0]] = pair[1]
    # Rigol puts the step under a column name of its own.
    return facts | {name: unit for name, unit in zip(names, units, strict=False) if fold(name) == "increment"}


def _decimals(sample: list[Row], width: int) -> tuple[str | None, ...]:
    marks = [decimal_mark([cell_at(row, place) for row in sample]) for place in range(width)]
    usual = mode(filter(None, marks)) if any(marks) else None
    return tuple(mark or usual for mark in marks)


def _side_columns(sample: list[Row], kinds: str) -> tuple[int, ...]:
    main = [place for place, kind in enumerate(kinds) if kind == NUMBER][1:]
    apart = [row for row in sample if not any(cell_at(row, place) for place in main)]
    return tuple(
        place
        for place, kind in enumerate(kinds)
        if kind == EMPTY and any(is_number(cell_at(row, place)) for row in apart)
    )


def check_header_fits(path: Path, layout: Layout) -> None:
    cells = len(value_kinds(layout.kinds))
    if 0 < layout.header_cells < cells:
        raise InputError(
            f"The header of {path.name} names {layout.header_cells} columns, but its rows have {cells} values. "
            "If commas both part the columns and mark the decimals, export it again with semicolons or with decimal "
            "points; otherwise give each column a name."
        )
