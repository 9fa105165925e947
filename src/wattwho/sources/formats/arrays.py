"""Named arrays as channels: what NPY, NPZ, MAT and HDF5 files have in common."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wattwho.errors import InputError
from wattwho.options import MAX_CHANNELS
from wattwho.records import Truncation
from wattwho.sources.facts import stated_rate, stated_start
from wattwho.sources.naming import meaning_of
from wattwho.sources.source import BARE_INT16, Blocks, Channel, Source, block_rows, check_channel_count

Arrays = Callable[[], AbstractContextManager[Mapping[str, Any]]]
"""Opens the file and gives its arrays, which have `shape` and `dtype` and can be sliced."""

_LEAST_ROWS = 16
_NAMELESS = re.compile(r"arr_\d+|")


@dataclass(frozen=True)
class _Column:
    array: str
    field: str | None
    axis: int | None
    """Of the samples, in a table."""
    index: int
    rows: int


@dataclass(frozen=True)
class ArrayNotes:
    """What a file says of one array."""

    unit: str = ""
    gain: float | None = None
    names: Sequence[str] = field(default=())


def array_source(
    path: Path,
    kind: str,
    opened: Arrays,
    facts: Mapping[str, Any] | None = None,
    notes: Mapping[str, ArrayNotes] | None = None,
    start: datetime | None = None,
) -> Source:
    """The longest arrays are the channels; a lone value, such as `fs`, is a fact about them."""
    facts = dict(facts or {})
    found: list[tuple[_Column, Channel]] = []
    with opened() as arrays:
        for name, array in arrays.items():
            if np.prod(array.shape, dtype=float) == 1 and not array.dtype.names:
                facts.setdefault(name.rpartition("/")[2], np.asarray(array[()]).item())
            else:
                found += _columns(path, name, array, (notes or {}).get(name, ArrayNotes()))
    found = _without_side_arrays(found)
    check_channel_count(path, len(found))
    places, channels = [column for column, _ in found], [channel for _, channel in found]
    short_names = [channel.name.rpartition("/")[2] for channel in channels]
    if len(set(short_names)) == len(channels) or len({place.array for place in places}) == 1:
        channels = [replace(channel, name=name) for channel, name in zip(channels, short_names, strict=True)]

    def read(columns: Sequence[int]) -> Blocks:
        wanted = [places[column] for column in columns]
        lengths = {column.rows for column in wanted}
        step = block_rows(len(places))
        with opened() as arrays:
            for first in range(0, min(lengths), step):
                yield _block(arrays, wanted, slice(first, min(first + step, *lengths)))
        if len(lengths) > 1:
            yield _uneven_channels(path, lengths)

    return Source(
        format=kind,
        channels=tuple(channels),
        read=read,
        rate=stated_rate(facts),
        rows=min((place.rows for place in places), default=0),
        start=start or stated_start(facts),
        voltage_first=all(channel.bare for channel in channels),
    )


def _without_side_arrays(found: list[tuple[_Column, Channel]]) -> list[tuple[_Column, Channel]]:
    """A short array is a note beside the samples, unless it is the only voltage or current: then it was cut."""
    longest = max((column.rows for column, _ in found), default=0)
    least = max(longest / 2, _LEAST_ROWS)
    lacking = {"voltage", "current"} - {
        meaning_of(channel).quantity for column, channel in found if column.rows >= least
    }
    return [
        (column, channel)
        for column, channel in found
        if column.rows >= (_LEAST_ROWS if meaning_of(channel).quantity in lacking else least)
    ]


def _uneven_channels(path: Path, lengths: set[int]) -> Truncation:
    return Truncation(
        f"The channels of {path.name} hold from {min(lengths):,} to {max(lengths):,} samples; "
        "only what they all cover was read."
    )


def _columns(path: Path, name: str, array: Any, notes: ArrayNotes) -> Iterator[tuple[_Column, Channel]]:
    shape = tuple(array.shape)
    if len(shape) == 1 and array.dtype.names:
        for member in array.dtype.names:
            if channel := _channel(member, array.dtype[member], ArrayNotes()):
                yield _Column(name, member, None, 0, shape[0]), channel
    elif channel := _channel("" if _NAMELESS.fullmatch(name) else name, array.dtype, notes):
        if len(shape) == 1:
            yield _Column(name, None, None, 0, shape[0]), channel
        elif len(shape) == 2:
            if min(shape) > MAX_CHANNELS:
                check_channel_count(path, min(shape))
            count, axis = min(shape), int(shape[1] > shape[0])
            for index in range(count):
                own = notes.names[index] if len(notes.names) == count else channel.name and f"{name}[{index + 1}]"
                yield (
                    _Column(name, None, axis, index, max(shape)),
                    channel if count == 1 else replace(channel, name=own),
                )
        elif len(shape) > 2 and not name:
            raise InputError(f"{path.name} holds an array of shape {shape}. Expected (samples, channels).")


def _channel(name: str, dtype: np.dtype[Any], notes: ArrayNotes) -> Channel | None:
    if dtype.kind == "M":
        return Channel(name, clock=True)
    if dtype.kind not in "iuf":
        return None
    if dtype.kind == "i" and dtype.itemsize == 2 and notes.gain is None:
        return replace(BARE_INT16, name=name)
    return Channel(name, notes.unit, notes.gain or 1.0)


def _block(arrays: Mapping[str, Any], wanted: list[_Column], rows: slice) -> list[NDArray[Any]]:
    axes = {column.array: column.axis for column in wanted}
    pieces = {name: arrays[name][:, rows].T if axis else arrays[name][rows] for name, axis in axes.items()}
    block = []
    for column in wanted:
        piece = pieces[column.array]
        values = piece[column.field] if column.field else piece if column.axis is None else piece[:, column.index]
        block.append((values - np.datetime64(0, "s")) / np.timedelta64(1, "s") if values.dtype.kind == "M" else values)
    return block
