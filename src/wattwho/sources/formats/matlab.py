"""MATLAB files: version 7.3 is HDF5, and SciPy reads the older ones but for their large arrays."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from wattwho.options import InputOptions
from wattwho.sources.formats import hdf5
from wattwho.sources.formats.arrays import array_source
from wattwho.sources.formats.stored_arrays import ByteStream, OpenAt, StoredArray, file_at, opened, skipped
from wattwho.sources.source import RawFile, check_loaded_size, check_unpacking

_HEADER_BYTES, _TAG_BYTES = 128, 8
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_TYPES = {*_NUMBER_TYPES, _MATRIX, _COMPRESSED, 16, 17, 18}
_NUMBER_CLASSES = range(6, 16)
_PLAIN_CLASSES = {4, *_NUMBER_CLASSES}
"""Text and numbers, whose matrix holds flags, dimensions, a name and the values."""
_COMPLEX_FLAG = 0x800
_MATRIX_HEAD_BYTES = 256
"""Enough for all of a numeric matrix that comes before its values."""


def open_source(path: Path, options: InputOptions) -> RawFile:
    with path.open("rb") as file:
        version, _ = matfile_version(file)
        if version == 2:
            return replace(hdf5.open_source(path, options), format="MAT 7.3")
        if version == 0:
            check_loaded_size(path, path.stat().st_size)
        arrays = dict(_variables(path, file) if version else _loaded(file))
    return array_source(path, "MAT", partial(opened, arrays), options)


def _loaded(file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    with warnings.catch_warnings(action="ignore"):
        return _flattened(loadmat(file, simplify_cells=True))


def _variables(path: Path, file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    """Those of a MAT 5 file. SciPy trusts its tags, and a damaged one would crash the process."""
    header, end, unpacked, loaded = file.read(_HEADER_BYTES), _HEADER_BYTES, 0, 0
    order = "<" if header.endswith(b"IM") else ">"
    file_size = path.stat().st_size
    while file.seek(end) < file_size:
        kind, stored = struct.unpack(f"{order}II", file.read(_TAG_BYTES))
        start, end = end + _TAG_BYTES, end + _TAG_BYTES + stored
        if end > file_size:
            raise EOFError("a variable runs past the end of the file")
        open_at = partial(_matrix_at, path, start, kind == _COMPRESSED)
        with open_at(0) as matrix:
            kind, size = struct.unpack(f"{order}II", tag := matrix.read(_TAG_BYTES))
            if kind != _MATRIX:
                raise ValueError(f"a variable has the type {kind}")
            check_unpacking(path, unpacked := unpacked + size)
            body = matrix.read(min(size, _MATRIX_HEAD_BYTES))
            if named := _large_array(memoryview(body), size, order, open_at):
                if isinstance(matrix, _Unpacking):
                    skipped(matrix, size)  # to its checksum, before any sample is used
                yield named
                continue
            check_loaded_size(path, loaded := loaded + size)
            data = b"".join([header, tag, body, matrix.read(size - len(body))])
        _check_matrix(memoryview(data)[_HEADER_BYTES + _TAG_BYTES :], order)
        yield from _loaded(io.BytesIO(data))


def _large_array(head: memoryview, size: int, order: str, open_at: OpenAt) -> tuple[str, StoredArray] | None:
    """From the first bytes of a matrix of `size` bytes. None unless it is a long list or table of real numbers."""
    if size <= len(head):
        return None
    parts = _elements(head, order)
    (flags,) = struct.unpack_from(f"{order}I", next(parts)[1])
    if flags & 0xFF not in _NUMBER_CLASSES or flags & _COMPLEX_FLAG or len(rest := list(islice(parts, 3))) < 3:
        return None
    (_, dimensions), (_, name), (kind, first_values) = rest
    if kind not in _NUMBER_TYPES or not name:
        return None
    shape = tuple(each for each in np.frombuffer(dimensions, f"{order}u4").tolist() if each != 1)
    dtype, start = np.dtype(order + _NUMBER_TYPES[kind]), len(head) - len(first_values)
    if not 0 <= size - start - prod(shape) * dtype.itemsize < 8:
        return None
    array = StoredArray(lambda offset: open_at(_TAG_BYTES + start + offset), size - start, shape, True, dtype)
    return (bytes(name).decode("latin-1"), array) if array.is_worth_streaming else None


@contextmanager
def _matrix_at(path: Path, start: int, is_packed: bool, offset: int) -> Iterator[ByteStream]:
    """A variable's matrix with its tag, from `offset` on. `start` is where the variable's own tag ends."""
    with file_at(path, start if is_packed else start - _TAG_BYTES + offset) as file:
        yield skipped(_Unpacking(file), offset) if is_packed else file


class _Unpacking:
    def __init__(self, file: ByteStream) -> None:
        self._file, self._zlib = file, zlib.decompressobj()

    def read(self, size: int) -> bytes:
        pieces = []
        while size and not self._zlib.eof and (packed := self._zlib.unconsumed_tail or self._file.read(1 << 16)):
            pieces.append(self._zlib.decompress(packed, size))
            size -= len(pieces[-1])
        return b"".join(pieces)


def _check_matrix(body: memoryview, order: str) -> None:
    parts = list(_elements(body, order))
    inner = [part for kind, part in parts if kind in (_MATRIX, _COMPRESSED)]
    (flags,) = struct.unpack_from(f"{order}I", parts[0][1]) if parts else (0,)
    if flags & 0xFF in _PLAIN_CLASSES and (inner or len(parts) != 4 + bool(flags & _COMPLEX_FLAG)):
        raise ValueError("a variable's parts do not match its kind")
    for part in inner:
        _check_matrix(part, order)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # up to four bytes share their tag's eight
            kind, body, at = kind & 0xFFFF, data[at + 4 : at + 8], at + 8
        else:
            body, at = data[at + 8 : at + 8 + size], at + 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if kind not in _TYPES:
            raise ValueError(f"an element has the unknown type {kind}")
        yield kind, body


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | int | float | str) and not name.startswith("__"):
            yield prefix + name, np.asarray(value)
