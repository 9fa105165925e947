"""Labelled recordings: your own, and the public data sets as they are downloaded."""

from pathlib import Path

from wattwho.datasets.labelled import IDLE, NOT_CLASSES, Dataset, LabelledEvent, LabelledRecording
from wattwho.datasets.manifest import read_manifest
from wattwho.datasets.splits import Split, SplitBy, group_of, leave_one_out, split
from wattwho.options import InputOptions

__all__ = [
    "IDLE",
    "NOT_CLASSES",
    "Dataset",
    "LabelledEvent",
    "LabelledRecording",
    "Split",
    "SplitBy",
    "group_of",
    "leave_one_out",
    "open_dataset",
    "split",
]


def open_dataset(path: str | Path, options: InputOptions | None = None) -> Dataset:
    return Dataset(read_manifest(Path(path) / "manifest.csv", options or InputOptions()), Path(path).name)
