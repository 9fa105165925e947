"""MATLAB files: version 7.3 is HDF5, and SciPy reads the older ones."""

import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from wattwho.options import InputOptions
from wattwho.sources.formats import hdf5
from wattwho.sources.formats.arrays import array_source
from wattwho.sources.source import Source, check_loaded_size

_HEADER_BYTES = 128
_COMPRESSED = 15


def open_source(path: Path, options: InputOptions) -> Source:
    with path.open("rb") as file:
        version, _ = matfile_version(file)
        if version == 2:
            return replace(hdf5.open_source(path, options), format="MAT 7.3")
        check_loaded_size(path, _unpacked_bytes(file) if version == 1 else path.stat().st_size)
        with warnings.catch_warnings(action="ignore"):
            arrays = dict(_flattened(loadmat(file, simplify_cells=True)))
    return array_source(path, "MAT", lambda: nullcontext(arrays))


def _unpacked_bytes(file: IO[bytes]) -> int:
    """The sum of the sizes that the variables state, without unpacking them."""
    file.seek(_HEADER_BYTES - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    total = 0
    while len(header := file.read(tag.size)) == tag.size:
        kind, size = tag.unpack(header)
        end = file.tell() + size
        if kind == _COMPRESSED:
            _, size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))
        total += size
        file.seek(end)
    return total


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | int | float | str) and not name.startswith("__"):
            yield prefix + name, np.asarray(value)
