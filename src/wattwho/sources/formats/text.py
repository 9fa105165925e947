"""CSV, TSV and space-separated text, plain or compressed, as people, oscilloscopes and LabVIEW save it."""

import bz2
import csv
import gzip
import lzma
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.records import Truncation
from wattwho.sources.facts import stated_rate, stated_start, stated_trigger
from wattwho.sources.formats.cells import CLOCK, NUMBER
from wattwho.sources.formats.layout import SAMPLED_ROWS, Layout, check_header_fits, find_layout, usual_kinds
from wattwho.sources.formats.lines import (
    MAX_LINE_BYTES,
    line_too_long,
    parse_lines,
    pick_lines,
    read_block,
    whole_lines,
)
from wattwho.sources.formats.rows import RowReader, Rows
from wattwho.sources.formats.strays import MOST_WORDS
from wattwho.sources.moments import from_text
from wattwho.sources.source import Block, Blocks, Source

_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = {"\t": "TSV", ";": "CSV with semicolons", "|": "text with bars", ",": "CSV", " ": "space-separated text"}
_HEAD_BYTES = 4 * MAX_LINE_BYTES
_HEAD_LINES = 1500
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class _Dialect:
    line_end: bytes
    separator: str
    comma_in_clock: bool = False
    """12:00:00,125 in a file whose columns commas also part."""

    def tidy(self, lines: bytes) -> bytes:
        """The same number of lines, in a form that Polars reads."""
        if self.line_end != b"\n":
            lines = lines.replace(self.line_end, b"\n")
        if self.comma_in_clock:
            lines = re.sub(rb"(:\d\d),(?=\d)", rb"\1.", lines)
        if self.separator == " " and _is_padded(lines):
            lines = lines.replace(b"\t", b" ")
            while b"  " in lines:
                lines = lines.replace(b"  ", b" ")
            lines = lines.replace(b"\n ", b"\n").lstrip(b" ")
        return lines

    def cells(self, line: str) -> list[str]:
        if self.separator == " ":
            # A unit in brackets stays with the name before it.
            return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+(?: [(\[][^)\]\s]*[)\]])?', line.lstrip("#% "))]
        with suppress(csv.Error):
            return [
                cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
            ]
        return [line]

    def rows(self, lines: Sequence[bytes]) -> list[list[str]]:
        texts = self.tidy(self.line_end.join(lines)).decode(errors="replace").split("\n")
        return [self.cells(text.replace("\r", "")) for text in texts]


def _is_padded(lines: bytes) -> bool:
    codes = np.frombuffer(lines, np.uint8)
    return lines[:1] == b" " or b"\t" in lines or bool(((codes[1:] == 32) & (codes[:-1] <= 32)).any())


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        yield _UNPACKERS[suffix](file) if (suffix := path.suffix.lower()) in _UNPACKERS else file


def open_source(path: Path, options: InputOptions) -> Source:
    with _opened(path) as file:
        head, _ = read_block(file, _HEAD_BYTES)
    line_end, lines = _head_lines(path, head[:_HEAD_BYTES])
    dialect, layout = _find_table(path, line_end, lines)
    check_header_fits(path, layout)
    offset = sum(len(line) + len(line_end) for line in lines[: layout.first_row]) + len(_BOM) * head.startswith(_BOM)

    def read(columns: Sequence[int]) -> Blocks:
        reader = RowReader(path, layout, columns, options.dates)
        with _opened(path) as file:
            file.seek(offset)
            for block in whole_lines(path, file, line_end, len(layout.kinds) + MOST_WORDS):
                yield block if isinstance(block, Truncation) else _parse(dialect, layout, reader, block)

    facts, body = layout.facts, lines[layout.first_row :]
    rows = round((path.stat().st_size - offset) / (sum(map(len, body)) / len(body) + len(line_end)))
    kind, start = _SEPARATORS[dialect.separator], stated_start(facts, options.dates)
    if "Delta_X" in facts:
        kind, start = "LabVIEW text", from_text(f"{facts.get('Date')} {facts.get('Time')}", options.dates)
    return Source(
        format=kind,
        channels=layout.channels,
        read=read,
        rate=stated_rate(facts),
        rows=None if path.suffix.lower() in _UNPACKERS else rows,
        start=start,
        trigger=stated_trigger(facts, options.dates),
        notes=layout.notes,
    )


def _parse(dialect: _Dialect, layout: Layout, reader: RowReader, lines: bytes) -> Block:
    """Straight into numbers where the lines are clean; else as text, which is a few times slower."""
    lines, width, separator = dialect.tidy(lines), len(layout.kinds), dialect.separator
    commas = "," in layout.decimals

    def as_text(chosen: bytes) -> pl.DataFrame:
        return parse_lines(chosen, width + MOST_WORDS, separator, range(width + MOST_WORDS))

    def text_of(rows: Rows) -> pl.DataFrame | None:
        text = as_text(pick_lines(lines, rows, len(frame)))
        return text if len(text) == len(rows) else None

    # Polars would take a point for a decimal mark even where it parts the thousands.
    if not (commas and b"." in lines):
        numeric = reader.number_columns
        frame = parse_lines(
            lines, width, separator, numeric | reader.text_columns, numeric=numeric, decimal_comma=commas
        )
        if block := reader.from_numbers(frame, text_of):
            return block
    return reader.from_text(as_text(lines))


def _head_lines(path: Path, head: bytes) -> tuple[bytes, list[bytes]]:
    if b"\0" in head[:1024].rstrip(b"\0"):
        raise InputError(
            f"{path.name} is not UTF-8 text. If it is a table, save it again as CSV UTF-8. If it is another format, "
            "give it that format's suffix, such as .wav, or .raw for int16 samples. If it is an archive, unpack it."
        )
    line_end = b"\r" if b"\n" not in head else b"\r\r\n" if b"\r\r\n" in head else b"\n"
    lines = head.removeprefix(_BOM).rstrip(b"\0").split(line_end)
    if max(map(len, lines)) > MAX_LINE_BYTES:
        raise line_too_long(path)
    return line_end, lines[: min(len(lines) - 1, _HEAD_LINES)] or lines


def _find_table(path: Path, line_end: bytes, lines: list[bytes]) -> tuple[_Dialect, Layout]:
    last = [line for line in lines if line.strip()][-SAMPLED_ROWS // 4 :]
    dialects = [_Dialect(line_end, mark) for mark in _SEPARATORS if any(mark.encode() in line for line in last)]
    dialect = max(dialects, key=lambda each: usual_kinds(each.rows(last))[1], default=_Dialect(line_end, ","))
    rows = dialect.rows(lines)
    layout = find_layout(path, rows)
    if (
        dialect.separator == ","
        and CLOCK + NUMBER in layout.kinds
        and 0 < layout.header_cells < len(rows[layout.first_row])
    ):
        after = layout.kinds.index(CLOCK) + 1
        fractions = [row[after] for row in dialect.rows(last) if len(row) > after]
        if all(map(str.isdigit, fractions)) and set(map(len, fractions)) in ({3}, {6}, {9}):
            dialect = _Dialect(line_end, ",", comma_in_clock=True)
            layout = find_layout(path, dialect.rows(lines))
    return dialect, layout
