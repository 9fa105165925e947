"""COMTRADE (IEEE C37.111), as a .cfg and .dat pair or one .cff. The samples are read in blocks."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np

from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.records import Truncation
from wattwho.sources.alignment import resampled
from wattwho.sources.files import companion
from wattwho.sources.formats.comtrade_cfg import Analog, Configuration, read_configuration
from wattwho.sources.naming import phase_of
from wattwho.sources.source import Blocks, Channel, RawFile, block_rows, counts_disagree

_LONGEST_CFG_BYTES = 1 << 20
_BINARY_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
_MISSING = {"ASCII": (99999, 999999), "BINARY": (-(2**15),), "BINARY32": (-(2**31),), "FLOAT32": ()}
_NO_STAMP = 0xFFFFFFFF
_PADDING = 0x1A1A1A1A
"""Some relays fill their last block with the end-of-file character."""
_SLOWEST_WAVEFORM_HZ = 400
"""Recorders follow a fault with slow RMS values, as a segment with a rate of its own."""
_MOST_RATE_RATIO = 1000
_SHORTER_BLOCKS = 4
"""Than other formats', since the values are scaled as float64."""
_CFF_SECTION = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?--- *file type: *([a-z]+)[^\n]*---\s*?\n")

Table = np.ndarray[Any, Any]
"""Rows of the sample number, the time stamp and each analog value, as stored."""


def open_source(path: Path, options: InputOptions) -> RawFile:
    text, data_path, offset = _locate(path)
    cfg = read_configuration(path, text, options.dates)
    rates = [*cfg.rates[:1], *takewhile(lambda each: each[0] >= _SLOWEST_WAVEFORM_HZ, cfg.rates[1:])]
    promised, end = cfg.rates[-1][1], rates[-1][1] if len(rates) < len(cfg.rates) else None
    is_stamped, is_steady = cfg.is_stamped, len({rate for rate, _ in rates}) == 1

    def values(table: Table, column: int) -> Table:
        if column < len(cfg.analog):
            return _analog_values(cfg.analog[column], cfg.data_type, table[:, column + 2])
        return np.where(table[:, 1] == _NO_STAMP, np.nan, table[:, 1] * cfg.stamp_s) if is_stamped else table[:, 0]

    def read(columns: Sequence[int]) -> Blocks:
        done = last_number = 0
        with data_path.open("rb") as file:
            file.seek(offset)
            for table in _ascii_tables(data_path, file, cfg) if cfg.data_type == "ASCII" else _binary_tables(file, cfg):
                yield [values(table[: None if end is None else end - done], column) for column in columns]
                done, last_number = done + len(table), table[-1, 0] if len(table) else last_number
                if end is not None and done >= end:
                    slow = cfg.rates[len(rates)][0]
                    yield Truncation(f"After sample {end:,}, {path.name} slows to {slow:g} a second: too few to read.")
                    return
        if promised not in (0, done, last_number):
            yield counts_disagree(data_path, promised, done)

    # Rows that are missing show as a jump in the stamps or in the sample numbers.
    clock = [Channel("time", "s")] if is_stamped else [Channel("sample number")] if is_steady else []
    source = RawFile(
        format=f"COMTRADE {cfg.revision}, {cfg.data_type.lower()}",
        channels=(*_channels(cfg), *clock),
        read=read,
        rate=rates[0][0] or None,
        rows=end or promised or None,
        start=cfg.start,
    )
    return source if is_stamped or is_steady else _at_one_rate(path, source, rates)


def _channels(cfg: Configuration) -> Iterator[Channel]:
    phases = [channel.phase.upper() for channel in cfg.analog]
    if "Y" in phases:  # red, yellow and blue
        phases = [phase.translate(str.maketrans("RYB", "ABC")) for phase in phases]
    says_nothing = len(set(phases)) == 1  # some recorders write the same on every channel
    for channel, phase in zip(cfg.analog, phases, strict=True):
        yield Channel(
            channel.name,
            channel.unit,
            phase="" if says_nothing else phase_of(phase),
            delay_s=channel.skew_s,
            unscaled=_why_unscaled(channel),
        )


def _why_unscaled(channel: Analog) -> str:
    if not channel.gain:
        return "its factor is 0"
    return "it is measured behind a transformer whose ratio is not stated" if math.isnan(channel.ratio) else ""


def _analog_values(channel: Analog, data_type: str, stored: Table) -> Table:
    with np.errstate(invalid="ignore"):
        values: Table = (stored * (channel.gain or 1.0) + channel.offset) * np.nan_to_num(channel.ratio, nan=1.0)
    for mark in _MISSING[data_type]:
        # The mark for a missing sample is a sample like any other within the stated range, and over range at its end.
        if not channel.lowest < mark < channel.highest:
            is_end = mark in (channel.lowest, channel.highest)
            values[stored == mark] = math.copysign(math.inf, mark * channel.gain) if is_end else math.nan
    return values


def _at_one_rate(path: Path, source: RawFile, rates: Sequence[tuple[float, int]]) -> RawFile:
    """At the highest of its rates."""
    each_rate, ends = np.array(rates).T
    rows = np.diff(ends, prepend=0)
    if rows.min() <= 0 or each_rate.max() > _MOST_RATE_RATIO * each_rate.min():
        raise ValueError("its rates do not divide its samples into segments")
    # Each sample comes one step of its own segment after the one before. Samples past the count keep the last rate.
    rows[0], rows[-1] = rows[0] - 1, rows[-1] + 1e12
    own_rows, grid_rows = (np.append(0, np.cumsum(each)) for each in (rows, rows * each_rate.max() / each_rate))
    read = resampled(path, source.read, lambda _, grid: np.interp(grid, grid_rows, own_rows))
    total = round(np.interp(ends[-1], own_rows, grid_rows))
    return replace(source, read=read, rate=float(each_rate.max()), rows=total)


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


def _binary_tables(file: IO[bytes], cfg: Configuration) -> Iterator[Table]:
    analog, status_words = (_BINARY_TYPES[cfg.data_type], (len(cfg.analog),)), math.ceil(cfg.status_channels / 16)
    row = np.dtype([("clock", "<u4", (2,)), ("analog", *analog), ("status", "<u2", (status_words,))])
    while data := file.read(block_rows(row.itemsize // 2) // _SHORTER_BLOCKS * row.itemsize):
        rows = np.frombuffer(data, row, len(data) // row.itemsize)
        rows = rows[(rows["clock"] != _PADDING).any(axis=1)] if data.endswith(b"\x1a") else rows
        with np.errstate(invalid="ignore"):
            table = np.concatenate([rows["clock"], rows["analog"]], axis=1, dtype=np.float64)
        yield table


def _ascii_tables(path: Path, file: IO[bytes], cfg: Configuration) -> Iterator[Table]:
    from wattwho.sources.tables.columns import parse_lines
    from wattwho.sources.tables.lines import whole_lines

    width = 2 + len(cfg.analog)
    for lines in whole_lines(path, file, b"\n", width):
        if isinstance(lines, bytes):
            table = parse_lines(lines.translate(None, b" \t\x1a"), width, ",", range(width), numeric=range(width))
            yield table.drop_nulls("0").to_numpy()
