"""BLUED (Anderson et al. 2012): a week of one split-phase home at 12 kHz, in thousands of compressed text files."""

import bz2
import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache, partial
from itertools import takewhile
from pathlib import Path
from typing import IO

from wattwho.datasets.clips import CLIP_S, pasted
from wattwho.datasets.labelled import Dataset, LabelledEvent, LabelledRecording
from wattwho.datasets.names import type_of
from wattwho.datasets.problems import each_or_complain
from wattwho.datasets.tables import Row, read_table
from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.records import Waveform
from wattwho.sources import read

RATE = 12_000
APPLIANCES = {
    "101": "desk lamp",
    "102": "tall desk lamp",
    "103": "garage door",
    "108": "kitchen chopper",
    "111": "refrigerator",
    "112": "living room av system",
    "118": "computer",
    "120": "laptop",
    "123": "basement receiver",
    "127": "air compressor",
    "128": "monitor 1",
    "129": "tv",
    "131": "printer",
    "132": "hair dryer",
    "134": "iron",
    "140": "monitor 2",
}
"""The labels from 147 up are lights of unstated make, and whole circuits."""
_DATA = re.compile(r"location_001_ivdata_(\d+)\.txt(?:\.bz2)?")
_RESTART_FILE, _RESTART = 5056, datetime(2011, 10, 26, 1, 20, 48, 545458, UTC)
"""Where the time column begins again. All times are the home's wall clock; UTC only keeps ours out of the sums."""


class Archive:
    """The files in order. A header is read only when a search passes it."""

    def __init__(self, numbered: dict[int, Path]) -> None:
        self._files = sorted(numbered.items())
        self._span = cache(_span)
        self._samples = lru_cache(maxsize=4)(_samples)

    def _latest_by(self, time_s: float) -> int:
        return bisect_right(self._files, time_s, key=lambda file: self._span(*file)[0]) - 1

    def holds(self, time_s: float) -> bool:
        return (index := self._latest_by(time_s)) >= 0 and time_s < self._span(*self._files[index])[1]

    def clip(self, time_s: float, phase: int) -> Waveform:
        from_s, pieces, end = time_s - CLIP_S, [], None
        for number, path in self._files[max(self._latest_by(from_s), 0) : self._latest_by(time_s + CLIP_S) + 1]:
            at = round((self._span(number, path)[0] - from_s) * RATE)
            # Rounded stamps must not open a hole between files that follow on.
            at = end if end is not None and abs(at - end) <= 2 else at
            piece = self._samples(path, phase)
            pieces.append((at, piece))
            end = at + piece.samples
        return pasted(pieces, 0, round(2 * CLIP_S * RATE), RATE)


def read_blued(files: Sequence[Path], options: InputOptions) -> Dataset | None:
    tables = [file for file in files if file.name == "location_001_eventslist.txt"]
    if not tables:
        return None
    archive = Archive({int(match[1]): file for file in files if (match := _DATA.fullmatch(file.name))})
    events: dict[tuple[float, int, str], str] = {}  # a set's last events may be listed again in the next
    for table in tables:
        rows = read_table(table)
        events |= {
            event: f"{table.parent.name}/{row.origin}"
            for event, row in zip(each_or_complain(rows, _event), rows, strict=True)
        }
    recordings = [
        LabelledRecording(
            name=f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M:%S.%f} {'AB'[phase]} {label}",
            origin=origin,
            site="blued",
            appliance=(name := APPLIANCES.get(label, f"label {label}")),
            type=type_of(name),
            category=name,
            batch=origin.partition("/")[0],
            events=(LabelledEvent(CLIP_S, "either"),),
            alone=False,
            loader=partial(archive.clip, time_s, phase),
        )
        for (time_s, phase, label), origin in sorted(events.items())
        if archive.holds(time_s)
    ]
    absent = len(events) - len(recordings)
    return Dataset(recordings, notes=[f"Events outside the files here: {absent:,}."] if absent else [])


def _event(row: Row) -> tuple[float, int, str]:
    try:
        stamp, _, fraction = row.text("time").partition(".")
        moment = datetime.strptime(stamp, "%m/%d/%Y %H:%M:%S").replace(tzinfo=UTC)
        return moment.timestamp() + float(f"0.{fraction}0"), ["A", "B"].index(row.text("phase")), row.text("type")
    except ValueError as error:
        raise row.problem("Expected a row such as 10/20/2011 12:21:17.473,111,A. Download the file again.") from error


def _open(path: Path) -> IO[bytes]:
    return bz2.open(path) if path.suffix == ".bz2" else path.open("rb")


def _read_header(file: IO[bytes]) -> dict[str, str]:
    """The first value under each key, leaving the file at its first sample."""
    header: dict[str, str] = {}
    for line in takewhile(lambda line: not line.startswith(b"X_Value"), file):
        key, value, *_ = [*line.decode("latin-1").strip().split(","), ""]
        header.setdefault(key, value)
    return header


def _span(number: int, path: Path) -> tuple[float, float]:
    try:
        with _open(path) as file:
            header, first_s = _read_header(file), float(file.readline().partition(b",")[0])
        reference = datetime.fromisoformat(f"{header['Date'].replace('/', '-')} {header['Time']}Z")
        start_s = (max(reference, _RESTART) if number >= _RESTART_FILE else reference).timestamp() + first_s
        return start_s, start_s + int(header["Samples"]) / RATE
    except (ValueError, KeyError, OSError, EOFError) as error:
        raise InputError(f"{path} does not begin as BLUED's files do ({error!r}). Download it again.") from error


def _samples(path: Path, phase: int) -> Waveform:
    # Only one voltage was recorded; the other leg's is its opposite.
    return read(path, rate=RATE, voltage="4", current=str(2 + phase), volts_scale=(1, -1)[phase], amps_scale=1)
