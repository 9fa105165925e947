"""A folder of recordings with a manifest.csv that labels each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from wattwho.datasets.labelled import LabelledEvent, LabelledRecording
from wattwho.datasets.tables import read_table
from wattwho.options import InputOptions
from wattwho.sources import read


def read_manifest(manifest: Path, options: InputOptions) -> Iterator[LabelledRecording]:
    for row in read_table(manifest):
        on_s = row.number("switch_on_s")
        own = replace(options, volts_scale=row.number("volts_scale"), amps_scale=row.number("amps_scale"))
        yield LabelledRecording(
            name=row.text("path"),
            origin=row.origin,
            site=row.text("site"),
            appliance=row.text("appliance"),
            type=row.text("type"),
            batch=row.text("batch"),
            events=() if on_s is None else (LabelledEvent(on_s, tolerance_s=3.0),),
            loader=partial(read, manifest.parent / row.text("path"), **vars(own)),
        )
