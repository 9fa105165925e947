"""Arrays that lie in a file, packed or not, and are read a slice at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import copy
from math import prod
from pathlib import Path
from typing import IO, Any, Protocol, Self

import numpy as np

_SMALL_BYTES = 1_000_000
_MOST_PASSES = 8
"""Channels that lie one after the other are each unpacked from the array's start."""


class ByteStream(Protocol):
    def read(self, size: int, /) -> bytes: ...


OpenAt = Callable[[int], AbstractContextManager[ByteStream]]
"""Opens an array's bytes at an offset."""


class StoredArray:
    """A table is shown with its samples down the rows, however it lies. `size` may be less than `shape` promises."""

    def __init__(
        self, open_at: OpenAt, size: int, shape: tuple[int, ...], fortran_order: bool, dtype: np.dtype[Any]
    ) -> None:
        self._open_at, self.dtype = open_at, dtype
        stored = shape[::-1] if fortran_order else shape
        self._by_channel = len(stored) == 2 and stored[1] > stored[0]
        self.promised = stored[-1] if self._by_channel else stored[0] if stored else 0
        self._width = prod(stored) // max(self.promised, 1)
        values = size // dtype.itemsize
        rows = values - (self._width - 1) * self.promised if self._by_channel else values // max(self._width, 1)
        if rows <= 0 < self.promised:
            raise EOFError("a whole channel is missing")
        self.shape = (min(rows, self.promised), *(stored[:1] if self._by_channel else stored[1:]))
        self._stack = ExitStack()
        self._streams: dict[int, ByteStream] = {}
        """By the number of the value that each has reached."""

    @property
    def is_worth_streaming(self) -> bool:
        """Whether it is a large and whole list or table, with few enough channels to unpack each on its own."""
        is_large = prod(self.shape) * self.dtype.itemsize > _SMALL_BYTES and self.shape[0] == self.promised > 1
        return is_large and len(self.shape) <= 2 and not (self._by_channel and self._width > _MOST_PASSES)

    def within(self, stack: ExitStack) -> Self:
        """A copy whose streams `stack` closes."""
        reader = copy(self)
        reader._stack, reader._streams = stack, {}
        return reader

    def __getitem__(self, rows: slice) -> Any:
        count = rows.stop - rows.start
        if self._by_channel:
            return np.array([self._values(k * self.promised + rows.start, count) for k in range(self._width)]).T
        return self._values(rows.start * self._width, count * self._width).reshape(count, *self.shape[1:])

    def _values(self, first: int, count: int) -> Any:
        size = self.dtype.itemsize
        stream = self._streams.pop(first, None) or self._stack.enter_context(self._open_at(first * size))
        self._streams[first + count] = stream
        return np.frombuffer(stream.read(count * size), self.dtype, count)


@contextmanager
def opened(arrays: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    with ExitStack() as stack:
        yield {name: each.within(stack) if isinstance(each, StoredArray) else each for name, each in arrays.items()}


@contextmanager
def file_at(path: Path, offset: int) -> Iterator[ByteStream]:
    with path.open("rb") as file:
        yield _OwnPosition(file, offset)


class _OwnPosition:
    """Some file systems give every reader of a file the same object."""

    def __init__(self, file: IO[bytes], offset: int) -> None:
        self._file, self._offset = file, offset

    def read(self, size: int) -> bytes:
        self._file.seek(self._offset)
        data = self._file.read(size)
        self._offset += len(data)
        return data


def skipped(stream: ByteStream, size: int) -> ByteStream:
    """A packed stream, `size` bytes further on."""
    for done in range(0, size, _SMALL_BYTES):
        stream.read(min(_SMALL_BYTES, size - done))
    return stream
