"""NumPy's NPY and NPZ. Neither is ever unpickled."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from numpy.lib import format as npy

from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.sources.formats.arrays import array_source
from wattwho.sources.formats.stored_arrays import ByteStream, OpenAt, StoredArray, file_at, opened, skipped
from wattwho.sources.source import Blocks, RawFile, check_loaded_size, check_unpacking, counts_disagree


def open_source(path: Path, options: InputOptions) -> RawFile:
    return _open_npz(path, options) if path.suffix.lower() == ".npz" else _open_npy(path, options)


def _stored_array(file: IO[bytes], size: int, open_at: OpenAt) -> StoredArray | None:
    """The array of an NPY file of `size` bytes. None if it holds pickled objects."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(file)
    start = file.tell()
    if dtype.hasobject:
        return None
    return StoredArray(lambda offset: open_at(start + offset), size - start, shape, fortran_order, dtype)


def _open_npy(path: Path, options: InputOptions) -> RawFile:
    with path.open("rb") as file:
        array = _stored_array(file, path.stat().st_size, partial(file_at, path))
    if array is None:
        raise InputError(f"{path.name} holds pickled Python objects, which are never loaded. Save plain numbers.")
    source = array_source(path, "NPY", partial(opened, {"": array} if array.shape[0] > 1 else {}), options)

    def read(columns: Any) -> Blocks:
        yield from source.read(columns)
        if array.shape[0] < array.promised:
            yield counts_disagree(path, array.promised, array.shape[0])

    return replace(source, read=read)


def _open_npz(path: Path, options: InputOptions) -> RawFile:
    arrays: dict[str, Any] = {}
    loaded = 0
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        check_unpacking(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            size = archive.getinfo(name).file_size
            with archive.open(name) as member:
                array: Any = _stored_array(member, size, partial(_member_at, path, name))
                if array is None:  # pickled notes beside the samples are passed over
                    continue
                if array.is_worth_streaming:
                    skipped(member, size)  # to its checksum, before any sample is used
                else:
                    check_loaded_size(path, loaded := loaded + size)
                    member.seek(0)
                    array = npy.read_array(member, allow_pickle=False)
            arrays[name.removesuffix(".npy")] = array
    return array_source(path, "NPZ", partial(opened, arrays), options)


@contextmanager
def _member_at(path: Path, name: str, offset: int) -> Iterator[ByteStream]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive, archive.open(name) as member:
        yield skipped(member, offset)
