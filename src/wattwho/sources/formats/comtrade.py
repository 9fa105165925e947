"""COMTRADE (IEEE C37.111), as a .cfg and .dat pair or one .cff.

The comtrade package reads the configuration. The samples are read here in blocks, because it loads them whole and
pads a short file with zeros.
"""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from wattwho.errors import InputError, needs_extra
from wattwho.options import InputOptions
from wattwho.records import Truncation
from wattwho.sources.files import companion
from wattwho.sources.moments import from_stated, parse_zone
from wattwho.sources.source import Blocks, Channel, Source, block_rows, check_channel_count, counts_disagree

_LONGEST_CFG_BYTES = 1 << 20
_MOST_STATUS_CHANNELS = 20_000
_BINARY_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
_MISSING = {"ASCII": 99999, "BINARY": -(2**15), "BINARY32": -(2**31), "FLOAT32": np.nan}
_CFF_SECTION = re.compile(rb"(?im)^--- *file type: *([a-z]+)[^\n]*---\s*?\n")

Table = np.ndarray[Any, Any]
"""Rows of the time stamp and then each analog value, as stored."""


def open_source(path: Path, options: InputOptions) -> Source:
    text, data_path, offset = _locate(path)
    cfg = _read_cfg(path, text)
    kind, analog = cfg.ft.strip("\x1a ").upper(), cfg.analog_channels
    if kind not in _MISSING:
        raise InputError(f'{path.name} gives its data type as "{kind}". Expected one of {", ".join(_MISSING)}.')
    rate, promised = cfg.sample_rates[0][0], cfg.sample_rates[-1][1]
    change = next((last for (before, last), (after, _) in pairwise(cfg.sample_rates) if before != after), None)
    stamped = cfg.timestamp_critical or not rate

    def values(table: Table, column: int) -> Table:
        if column == len(analog):
            return table[:, 0] * float(cfg.time_base * cfg.timemult)
        channel, stored = analog[column], table[:, column + 1]
        secondary = channel.pors.upper() == "S" and channel.primary > 0 and channel.secondary > 0
        ratio = channel.primary / channel.secondary if secondary else 1.0
        return np.where(stored == _MISSING[kind], np.nan, (channel.a * stored + channel.b) * ratio)

    def read(columns: Sequence[int]) -> Blocks:
        done = 0
        with data_path.open("rb") as file:
            file.seek(offset)
            for table in _ascii_tables(data_path, file, cfg) if kind == "ASCII" else _binary_tables(file, cfg, kind):
                yield [values(table[: None if change is None else change - done], column) for column in columns]
                done += len(table)
                if change is not None and done >= change:
                    yield Truncation(f"{path.name} changes its rate after sample {change:,}; the rest was not read.")
                    return
        if done != promised:
            yield counts_disagree(data_path, promised, done)

    # The 2013 revision gives the zone, as in -5h30; the package has no public name for it.
    zone = parse_zone(re.sub(r"^(?=\d)", "+", str(cfg._time_code).replace("h", ""))) if cfg._time_code != 0 else None
    return Source(
        format=f"COMTRADE {cfg.rev_year}, {kind.lower()}",
        channels=tuple(Channel(channel.name, channel.uu) for channel in analog) + (Channel("time", "s"),) * stamped,
        read=read,
        rate=None if stamped else rate,
        rows=change or promised,
        start=from_stated(cfg.start_timestamp.replace(tzinfo=zone)),
    )


def _locate(path: Path) -> tuple[str, Path, int]:
    """The configuration's text, and the file and offset of the samples."""
    with path.open("rb") as file:
        head = file.read(_LONGEST_CFG_BYTES)
    if path.suffix.lower() == ".cff":
        sections = {match[1].upper(): match.end() for match in _CFF_SECTION.finditer(head)}
        return _CFF_SECTION.split(head[sections[b"CFG"] :])[0].decode(errors="replace"), path, sections[b"DAT"]
    if (data_path := companion(path, ".dat")) is None:
        raise InputError(f"{path.name} has no {path.stem}.dat beside it. COMTRADE needs both files in one folder.")
    return head.decode("utf-8-sig", errors="replace"), data_path, 0


def _read_cfg(path: Path, text: str) -> Any:
    with needs_extra("formats", "Reading COMTRADE"):
        import comtrade
    # The package makes room for as many channels as the second line claims.
    if not (counts := re.match(r"[^\n]*\n *\d+ *, *(\d+)A *, *(\d+)D", text, re.IGNORECASE)):
        raise ValueError("its second line does not count the channels")
    check_channel_count(path, int(counts[1]))
    if int(counts[2]) > _MOST_STATUS_CHANNELS:
        check_channel_count(path, int(counts[2]))
    cfg = comtrade.Cfg(ignore_warnings=True)
    cfg.read(io.StringIO(text, newline=None))
    return cfg


def _binary_tables(file: IO[bytes], cfg: Any, kind: str) -> Iterator[Table]:
    analog = (_BINARY_TYPES[kind], (cfg.analog_count,))
    row = np.dtype(
        [("number", "<u4"), ("time", "<u4"), ("analog", *analog), ("status", "<u2", (-(-cfg.status_count // 16),))]
    )
    while data := file.read(block_rows(row.itemsize // 2) * row.itemsize):
        rows = np.frombuffer(data, row, len(data) // row.itemsize)
        yield np.column_stack([rows["time"].astype(np.float64), rows["analog"]])


def _ascii_tables(path: Path, file: IO[bytes], cfg: Any) -> Iterator[Table]:
    from wattwho.sources.formats.lines import parse_lines, whole_lines

    width = 2 + cfg.analog_count
    for lines in whole_lines(path, file, b"\n", width):
        if isinstance(lines, bytes):
            frame = parse_lines(lines.replace(b" ", b""), width, ",", range(width), numeric=range(width))
            table = frame.to_numpy()
            yield table[~np.isnan(table[:, 0]), 1:]
