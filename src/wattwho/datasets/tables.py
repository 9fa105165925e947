"""Label tables as people save them: any delimiter, titles above the header, decimal commas, or a workbook."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from string import ascii_letters
from typing import NamedTuple

from wattwho.errors import InputError, needs_extra

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

_SPELLINGS = {
    "path": "file filename file_name file_path filepath recording",
    "site": "house home",
    "appliance": "device",
    "type": "class label category",
    "batch": "",
    "volts_scale": "voltage_scale volt_scale",
    "amps_scale": "current_scale amp_scale",
    "rate": "sample_rate",
    "voltage": "",
    "current": "",
    "phase": "",
    "direction": "event state",
    "time": "timestamp event_time datetime",
    "on": "switch_on start",
    "off": "switch_off end stop",
}
_COLUMNS = {
    spelling.replace("_", ""): column for column, others in _SPELLINGS.items() for spelling in (column, *others.split())
}
_UNITS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "min": 60, "minutes": 60, "hz": 1, "khz": 1e3}
_MEASURED = ("time", "on", "off", "rate")
_NUMERIC = (*_MEASURED, "volts_scale", "amps_scale")
_NO_VALUE = {"", "-", "–", "na", "n/a", "#n/a", "nan", "null", "none"}
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)(?:[{mark}]\d*)?(?<=[\d{mark}])(?:[eE][+-]?\d{{1,2}})?"
    )
    for mark, group in (".,", ",.")
}


class Column(NamedTuple):
    position: int
    heading: str
    unit: float


@dataclass(frozen=True, slots=True)
class Row:
    origin: str
    cells: Mapping[str, str]
    """By our name for the column."""
    columns: Mapping[str, Column]
    decimal_mark: str | None
    """None where no number in the table settles it."""

    def problem(self, message: str) -> InputError:
        return InputError(f"{self.origin}: {message}")

    def text(self, column: str, otherwise: str = "") -> str:
        """A column may be left out, but a gap in one that names things would put the row in the wrong group."""
        if self.cells.get(column) == "":
            raise self.problem(f"The {column} is empty. Fill it in on every row, or remove the row.")
        return self.cells.get(column, otherwise)

    def has(self, column: str) -> bool:
        return self.cells.get(column, "").lower() not in _NO_VALUE

    def number(self, column: str) -> float | None:
        if not self.has(column):
            return None
        text, (_, heading, unit) = self.cells[column], self.columns[column]
        figures, own_unit = _split_unit(text) if column in _MEASURED else (text, None)
        readings = _readings(figures)
        if not readings:
            raise self.problem(f'"{text}" under {heading} is not a number. Write one such as 12.5.')
        if self.decimal_mark not in readings and len(set(readings.values())) > 1:
            raise self.problem(
                f"{text} under {heading} may be {readings['.']:g} or {readings[',']:g}. "
                "Write it with no thousands separator, or with a fourth decimal."
            )
        return readings.get(self.decimal_mark or "", next(iter(readings.values()))) * (own_unit or unit)


def _split_unit(text: str) -> tuple[str, float | None]:
    figures = text.rstrip(ascii_letters)
    unit = _UNITS.get(text[len(figures) :].lower())
    return (figures.strip(), unit) if unit else (text, None)


def _readings(text: str) -> dict[str, float]:
    """The number's value with each decimal mark that it can have."""
    text = text.replace("−", "-").replace("’", "'")
    return {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if len(text) < 40 and pattern.fullmatch(text) and re.match(r"[^eE]*\d", text)
    }


def _column(heading: str) -> tuple[str, float] | None:
    """Our name for a heading such as "Switch on (ms)", and its unit."""
    *words, last = re.findall(r"[^\W_]+", heading.lower()) or [""]
    if (column := _COLUMNS.get("".join(words))) in _MEASURED and last in _UNITS:
        return column, _UNITS[last]
    return (column, 1) if (column := _COLUMNS.get("".join(words) + last)) else None


def _known(cells: Iterable[str]) -> int:
    return len({column[0] for cell in cells if (column := _column(cell))})


def _lines(path: Path) -> tuple[list[list[str]], str]:
    """Every row's cells, split by the delimiter under which a row has the most headings that we know."""
    if path.suffix.lower() == ".xlsx":
        with needs_extra("formats", "A workbook"):
            import fastexcel
        try:
            sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
        except fastexcel.FastExcelError as error:
            raise InputError(f"{path.name} cannot be read as a workbook ({error}). Save it again.") from error
        return [[cell or "" for cell in row] for row in sheet.to_polars().iter_rows()], ","

    def split(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)

    try:
        text = path.read_text(encoding="utf-8-sig")
        delimiter = max(_DELIMITERS, key=lambda each: max(map(_known, islice(split(each), _HEADER_WITHIN)), default=0))
        return list(split(delimiter)), delimiter
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{path.name} is not a table in UTF-8 ({error}). Save it as "CSV UTF-8".') from error


def read_table(path: Path) -> list[Row]:
    """Rows are numbered as a spreadsheet shows them. Columns that we do not know are left alone."""
    lines, delimiter = _lines(path)
    lines = [[re.sub("[\xa0\u202f]", " ", cell).strip() for cell in line] for line in lines]
    header = max(lines[:_HEADER_WITHIN], key=_known, default=[])
    if _known(header) < 2:
        raise InputError(
            f"{path.name} has no header that names its columns. Expected a row such as path,appliance,type, "
            "with commas, semicolons or tabs between the names."
        )
    first = lines.index(header) + 1
    under = [cell.strip("()[]").lower() for cell in next(iter(lines[first:]), [])]
    is_units_row = not _UNITS.keys().isdisjoint(under) and not re.search(r"\d|\w{8}", " ".join(under))
    columns = _columns(path, header, under if is_units_row else [])
    first += is_units_row
    body = {
        f"{path.name}, row {number}": line
        for number, line in enumerate(lines[first:], first + 1)
        if any(line) and line != header and not _is_remark(line)
    }
    if not body:
        raise InputError(f"{path.name} has a header and no rows. Add one row for each recording or event.")
    cells = {origin: _cells(origin, line, len(header), columns) for origin, line in body.items()}
    mark = _decimal_mark([row[column] for row in cells.values() for column in _NUMERIC if column in row], delimiter)
    return [Row(origin, row, columns, mark) for origin, row in cells.items()]


def _is_remark(line: list[str]) -> bool:
    return line[0].lower() == "total" or (line[0].startswith("#") and not any(line[1:]))


def _columns(path: Path, header: list[str], units: list[str]) -> dict[str, Column]:
    """Our own spelling wins over another for the same thing."""
    found: dict[str, list[Column]] = {}
    for position, (heading, unit) in enumerate(zip_longest(header, units, fillvalue="")):
        if known := _column(heading):
            found.setdefault(known[0], []).append(Column(position, heading, _UNITS.get(unit, known[1])))
    for name, rivals in found.items():
        if len(rivals) > 1:
            ours = [column for column in rivals if re.match(rf"{name}(?![a-z])", column.heading.lower())]
            if len(ours) != 1:
                both = " and ".join(f'"{column.heading}"' for column in rivals)
                raise InputError(f"In {path.name} the columns {both} each give the {name}. Rename or remove one.")
            rivals[:] = ours
    return {name: rivals[0] for name, rivals in found.items()}


def _cells(origin: str, line: list[str], width: int, columns: Mapping[str, Column]) -> dict[str, str]:
    if any(line[width:]):
        raise InputError(
            f"{origin}: It has {len(line)} cells, and the header has {width}. "
            "Put quotes round a cell with a comma in it."
        )
    return {name: line[position] if position < len(line) else "" for name, (position, *_) in columns.items()}


def _decimal_mark(numbers: list[str], delimiter: str) -> str | None:
    settled = {next(iter(readings)) for number in numbers if len(readings := _readings(_split_unit(number)[0])) == 1}
    if not settled and delimiter != ";" and not any("," in number for number in numbers):
        return "."
    return settled.pop() if len(settled) == 1 else None
