"""Dates and times as files and their names spell them. One with no zone is in this computer's."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from email.utils import parsedate_tz

from wattwho.errors import InputError
from wattwho.options import DateOrder

_YEARS = range(1971, 2200)
"""Recorders write a year outside these when their clock was never set."""
_PLAIN_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_NUMERIC_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)")
_MOMENT = re.compile(r"(.*?)(\d\d?):(\d\d)(?::(\d\d?(?:[.,]\d+)?))?(.*)")
_UNIX_NAME = re.compile(r"(?<!\d)(1\d{9})(?:[_.](\d{6}))?(?!\d)")
_CALENDAR_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?(\d\d)"
    r"(?!\d\d(?!\d))"  # four digits after a date are a file's number, not its hour and minute
    r"[-_:.h]?(\d\d)(?:[-_:.m]?(\d\d)(\.\d{3,6})?)?(?!\d)(Z|\+\d{4}|T[+-]\d{4})?"
)


class AmbiguousDateError(InputError):
    """Day and month could be either way round."""


def parse_date(text: str, order: DateOrder | None) -> date | None:
    if match := _NUMERIC_DATE.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        readings: dict[str, date] = {}
        for name, (month, day) in {"day-first": (second, first), "month-first": (first, second)}.items():
            with suppress(ValueError):
                readings[name] = date(year if year > 99 else 2000 + year, month, day)
        if settled := readings.get(order or ("day-first" if match[2] == "." else "")):
            return settled
        if len(set(readings.values())) == 2:
            raise AmbiguousDateError(
                f"The date {text} may be {readings['day-first']:%d %B %Y} or {readings['month-first']:%d %B %Y}. "
                "Give --dates day-first or --dates month-first."
            )
        return next(iter(readings.values()), None)
    for form in _PLAIN_DATES:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[\s,./-]+", " ", text), form).date()
    return None


def parse_zone(text: str) -> tzinfo | None:
    """Z, +01:00, or an abbreviation that e-mail knows, such as UTC or PDT."""
    text = re.sub(r"^(?:UTC|GMT)(?=[+-])|:", "", text.strip())
    if match := re.fullmatch(r"([+-])(\d\d?)(\d\d)?", text):
        offset = timedelta(hours=int(match[2]) % 24, minutes=int(match[3] or 0) % 60)
        return timezone(offset if match[1] == "+" else -offset)
    fields = parsedate_tz(f"1 Jan 2000 00:00 {text}")
    if fields and fields[9]:
        return timezone(timedelta(seconds=fields[9] % 86400 - (86400 if fields[9] < 0 else 0)))
    return UTC if text in ("Z", "UTC", "GMT") else None


def clock_seconds(text: str, order: DateOrder | None) -> float | None:
    """Seconds since 1970 for a date and time, and since midnight for a time alone."""
    if not (match := _MOMENT.fullmatch(text[:100].strip())):
        return None
    day_text, hour, tail = match[1].strip(" \tT,_-"), int(match[2]), match[5].strip().upper()
    if tail.startswith(("AM", "PM")):
        hour, tail = hour % 12 + (12 if tail[0] == "P" else 0), tail[2:]
    seconds = 60 * int(match[3]) + float((match[4] or "0").replace(",", "."))
    if elapsed_days := re.fullmatch(r"(?:(\d{1,5}) ?d(?:ays?)?)?", day_text):
        return 86400 * int(elapsed_days[1] or 0) + 3600 * hour + seconds
    if (day := parse_date(day_text, order)) is None or hour > 23:
        return None
    if day.year not in _YEARS:
        return 86400 * (day.toordinal() - date(day.year, 1, 1).toordinal()) + 3600 * hour + seconds
    return datetime.combine(day, time(hour), parse_zone(tail)).timestamp() + seconds


def from_unix(seconds: float | None) -> datetime | None:
    """The moment, unless the number is too small or large to count from 1970."""
    return datetime.fromtimestamp(seconds, UTC) if seconds and 6e8 < seconds < 7e9 else None


def from_stated(moment: datetime) -> datetime | None:
    return moment.astimezone(UTC) if moment.year in _YEARS else None


def from_text(text: str, order: DateOrder | None) -> datetime | None:
    """A date and time in a file's notes, which is left out rather than guessed."""
    with suppress(AmbiguousDateError):
        return from_unix(clock_seconds(text, order))
    return None


def from_file_name(name: str) -> tuple[datetime, float] | None:
    """The start time in a file's name, and the seconds that it is rounded to."""
    if match := _CALENDAR_NAME.search(name):
        year, month, day, hour, minute, second = (int(group or 0) for group in match.groups()[:6])
        with suppress(ValueError):
            moment = datetime(year, month, day, hour, minute, second, tzinfo=parse_zone((match[8] or "").lstrip("T")))
            step_s = 0.001 if match[7] else 1.0 if match[6] else 60.0
            return moment.astimezone(UTC) + timedelta(seconds=float(match[7] or 0)), step_s
    if match := _UNIX_NAME.search(name):
        moment = datetime.fromtimestamp(int(match[1]), UTC) + timedelta(microseconds=int(match[2] or 0))
        return moment, 0.001 if match[2] else 1.0
    return None
