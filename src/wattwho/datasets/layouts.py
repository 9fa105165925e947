"""Tell a folder's layout from the files in it."""

import os
from pathlib import Path

from wattwho.datasets.event_table import read_event_table
from wattwho.datasets.labelled import UNMAPPED, Dataset
from wattwho.datasets.own import read_folders, read_manifest
from wattwho.datasets.public import READERS
from wattwho.datasets.tables import TABLE_SUFFIXES, read_table
from wattwho.errors import InputError
from wattwho.options import InputOptions

_TABLES = ("manifest", "events")


def open_dataset(path: str | os.PathLike[str], options: InputOptions | None = None) -> Dataset:
    """A folder of labelled recordings, or its table. `options` tell how to read your own files."""
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"There is nothing at {path}. Give a folder of labelled recordings, or its manifest.")
    try:
        name, dataset = _read(path, options or InputOptions())
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror or error}.") from error
    if not dataset:
        raise InputError(
            " ".join([f"{path} holds no labelled recordings.", *dataset.notes])
            + " Expected a manifest.csv, an events.csv, a folder of recordings for each appliance, "
            f"or an unpacked download of {', '.join(READERS)}."
        )
    unmapped = sorted({each.category or each.appliance for each in dataset if each.type == UNMAPPED})
    notes = [f"These names tell none of our types: {', '.join(unmapped)}."] if unmapped else []
    return Dataset(dataset, name, [*dataset.notes, *notes])


def _read(path: Path, options: InputOptions) -> tuple[str, Dataset]:
    if table := (path if path.is_file() else _table_in(path)):
        rows = read_table(table)
        name = table.resolve().parent.name
        if "time" in rows[0].cells or table.stem.lower() == "events":
            return name, read_event_table(table, rows, options)
        return name, read_manifest(table.parent, rows, options)
    files = _files_under(path)
    for name, reader in READERS.items():
        if (dataset := reader(files, options)) is not None:
            return name, dataset
    return path.resolve().name, read_folders(path, options)


def _table_in(folder: Path) -> Path | None:
    tables = sorted(
        file for file in folder.iterdir() if file.stem.lower() in _TABLES and file.suffix.lower() in TABLE_SUFFIXES
    )
    if len(tables) > 1:
        raise InputError(f"{folder} holds {' and '.join(table.name for table in tables)}. Give the path of one.")
    return tables[0] if tables else None


def _files_under(root: Path) -> list[Path]:
    """Through links, as large downloads often lie on another disk, but into no folder twice."""
    files: list[Path] = []
    visited = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    return files
