"""WHITED (Kahl et al. 2016): starts at 44.1 kHz, whose file names hold the labels."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from wattwho.datasets.labelled import Dataset, LabelledRecording
from wattwho.datasets.names import type_of
from wattwho.options import InputOptions
from wattwho.sources import read

KITS = {"MK1": (1033.64, 61.4835), "MK2": (861.15, 60.200), "MK3": (988.926, 60.9562)}
"""The volts and amperes of a sample of 1."""
_NAME = re.compile(r"([^_]+)_(.+)_(r\d+)_(MK[123])_\d{14}\.flac")
_NOT_THE_CORPUS = {"Experiments", "notUsed", "MIXED"}


def read_whited(files: Sequence[Path], options: InputOptions) -> Dataset | None:
    recordings = []
    for file in files:
        if (match := _NAME.fullmatch(file.name)) and _NOT_THE_CORPUS.isdisjoint(file.parts[-3:]):
            category, model, region, kit = match.groups()
            volts, amps = KITS[kit]
            recording = LabelledRecording(
                name=file.stem,
                origin=file.name,
                site=region,
                appliance=f"{category}_{model}",
                type=type_of(category),
                category=category,
                loader=partial(read, file, voltage="1", current="2", volts_scale=volts, amps_scale=amps),
            )
            recordings.append(recording)
    return Dataset(recordings) if recordings else None
