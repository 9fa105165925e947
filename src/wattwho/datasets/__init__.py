"""Labelled recordings: your own, and the public data sets as they are downloaded."""

from wattwho.datasets.labelled import IDLE, NOT_CLASSES, UNMAPPED, Dataset, Label, LabelledEvent, LabelledRecording
from wattwho.datasets.layouts import open_dataset
from wattwho.datasets.problems import check_for_training
from wattwho.datasets.splits import Split, SplitBy, group_of, leave_one_out, split

__all__ = [
    "IDLE",
    "NOT_CLASSES",
    "UNMAPPED",
    "Dataset",
    "Label",
    "LabelledEvent",
    "LabelledRecording",
    "Split",
    "SplitBy",
    "check_for_training",
    "group_of",
    "leave_one_out",
    "open_dataset",
    "split",
]
