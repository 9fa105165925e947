"""What a row of a manifest and a row of an event table say alike: the file, how to read it, and the names."""

import re
import unicodedata
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PureWindowsPath

from wattwho.datasets.labelled import NOT_CLASSES
from wattwho.datasets.tables import Row
from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.records import TYPES, UNKNOWN
from wattwho.sources.moments import clock_seconds

OWN_SITE = "home"
_DAY_S = 86400


def _key(name: str) -> str:
    return re.sub(r"[\s_-]|\.$", "", unicodedata.normalize("NFKC", name).casefold())


class Spellings:
    """Case, spaces and hyphens make no new name. Ours, or else the first spelling met, stands for all."""

    def __init__(self, ours: tuple[str, ...] = (*TYPES, UNKNOWN, *NOT_CLASSES)) -> None:
        self._first = {_key(name): name for name in ours}

    def __call__(self, name: str) -> str:
        return self._first.setdefault(_key(name), " ".join(name.split()))


def names_in(row: Row, spelt: Spellings) -> tuple[str, str, str]:
    """The site, appliance and type. With no appliance column a type is one appliance, which can leak nothing."""
    if "type" not in row.cells and "appliance" not in row.cells:
        raise row.problem("The table has no column named type or appliance. Add one with the label.")
    kind = row.text("type") or row.text("appliance")
    return spelt(row.text("site", OWN_SITE)), spelt(row.text("appliance", kind)), spelt(kind)


def file_in(row: Row, folder: Path) -> Path:
    if "path" not in row.cells:
        raise row.problem("The table has no column named path. Add one that gives each row's recording.")
    path = folder / PureWindowsPath(row.text("path")).as_posix()
    try:
        path.stat()
    except (OSError, ValueError) as error:
        raise row.problem(
            f'There is no recording "{row.text("path")}" in {folder}. '
            "Give the path from the table's folder, or remove the row."
        ) from error
    return path


def options_in(row: Row, options: InputOptions) -> InputOptions:
    """A row's own rate, scales and channels overrule those given for all."""
    numbers = {column: row.number(column) for column in ("rate", "volts_scale", "amps_scale") if row.has(column)}
    channels = {column: row.text(column) for column in ("voltage", "current") if row.has(column)}
    try:
        return replace(options, **numbers, **channels)  # type: ignore[arg-type]
    except InputError as error:
        raise row.problem(str(error)) from error


def seconds_in(row: Row, column: str, options: InputOptions, start: datetime | None, duration_s: float | None) -> float:
    """Seconds from the recording's start, from seconds, h:mm:ss, or a date and time."""
    text = row.text(column)
    if ":" not in text:
        if (value := row.number(column)) is None:
            raise row.problem(f'"{text}" is no time. Give seconds from the start of the recording.')
    elif re.fullmatch(r"\d+:\d\d", text):
        raise row.problem(f"The time {text} may be hours or minutes. Write h:mm:ss, or seconds.")
    else:
        try:
            value = clock_seconds(f"0:{text}" if re.fullmatch(r"\d+:\d\d[.,]\d+", text) else text, options.dates)
        except InputError as error:
            raise row.problem(str(error)) from error
        if value is None:
            raise row.problem(f'"{text}" is no time. Give seconds, h:mm:ss, or a date such as 2026-03-01 14:05:10.')
    if value > 10_000 * _DAY_S:
        if start is None:
            raise row.problem(f"{text} is a date, and the recording has no start time. Give seconds from its start.")
        return value - start.timestamp()
    if start and re.fullmatch(r"\d{5}[.,]\d{4,}", text) and abs(value - _day_number(start)) < 31:
        raise row.problem(f"{text} looks like a spreadsheet's day number. Format the column as a date and time.")
    if ":" in text and start and duration_s:
        return _elapsed_or_time_of_day(row, text, value, start.astimezone(), duration_s)
    return value


def _day_number(moment: datetime) -> float:
    return moment.timestamp() / _DAY_S + 25569  # 1 January 1970


def _elapsed_or_time_of_day(row: Row, text: str, value: float, start: datetime, duration_s: float) -> float:
    by_clock = (value - (start - start.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds()) % _DAY_S
    if by_clock >= duration_s or by_clock == value:
        return value
    if value < duration_s or duration_s > _DAY_S:
        raise row.problem(f"{text} may be a time of day or the time since the start. Add the date, or give seconds.")
    return by_clock
