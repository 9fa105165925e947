"""Excel workbooks, through fastexcel."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from wattwho.errors import InputError, needs_extra
from wattwho.options import InputOptions
from wattwho.sources.facts import stated_rate, stated_start, stated_trigger
from wattwho.sources.formats.layout import Layout, find_layout
from wattwho.sources.formats.rows import RowReader
from wattwho.sources.source import Blocks, NoSamplesError, Source, block_rows, check_channel_count, check_loaded_size

_MAX_UNPACKED_BYTES = 1_000_000_000
_HEAD_ROWS = 1500


def open_source(path: Path, options: InputOptions) -> Source:
    with needs_extra("formats", "Reading Excel workbooks"):
        import fastexcel
    _check_size(path)
    workbook = fastexcel.read_excel(path.read_bytes())
    tables: dict[str, tuple[pl.DataFrame, Layout]] = {}
    for name in workbook.sheet_names:
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        sheet.columns = [str(place) for place in range(sheet.width)]
        rows = [[(cell or "").strip() for cell in row] for row in sheet.head(_HEAD_ROWS).iter_rows()]
        with suppress(NoSamplesError):
            tables[name] = sheet, find_layout(path, rows)
    sheet, layout = tables[_choose_sheet(path, {name: len(sheet) for name, (sheet, _) in tables.items()})]
    body = sheet.slice(layout.first_row)

    def read(columns: Sequence[int]) -> Blocks:
        return map(RowReader(path, layout, columns, options.dates).from_text, body.iter_slices(block_rows(body.width)))

    return Source(
        format="Excel workbook",
        channels=layout.channels,
        read=read,
        rate=stated_rate(layout.facts),
        rows=len(body),
        start=stated_start(layout.facts, options.dates),
        trigger=stated_trigger(layout.facts, options.dates),
        notes=layout.notes,
    )


def _check_size(path: Path) -> None:
    """A sheet is loaded as a full grid, so one stray cell far to the right costs as much as a filled table."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        check_loaded_size(path, sum(member.file_size for member in archive.infolist()), _MAX_UNPACKED_BYTES)
        for name in archive.namelist():
            with archive.open(name) as member:
                if extent := re.search(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"', member.read(4096)):
                    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(extent[1])))
                    check_channel_count(path, columns)
                    check_loaded_size(path, 32 * columns * int(extent[2]), _MAX_UNPACKED_BYTES)


def _choose_sheet(path: Path, rows: dict[str, int]) -> str:
    """The sheet with the samples; the others may hold settings or a summary."""
    if not rows:
        raise NoSamplesError(f"No sheet of {path.name} holds rows of samples. Expected time, voltage and current.")
    long = [name for name, count in rows.items() if count > max(rows.values()) / 4]
    if len(long) > 1:
        raise InputError(
            f'The sheets "{long[0]}" and "{long[1]}" of {path.name} both hold samples. '
            "Save the one to analyse, or each in turn, as a file of its own."
        )
    return long[0]
