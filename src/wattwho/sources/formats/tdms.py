"""National Instruments TDMS, through npTDMS, which applies each channel's scaling."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wattwho.errors import needs_extra
from wattwho.options import InputOptions
from wattwho.records import Truncation
from wattwho.sources.formats.arrays import ArrayNotes, array_source
from wattwho.sources.moments import from_unix
from wattwho.sources.source import Blocks, Source


class _Channel:
    """A TDMS channel in the shape of an array."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self.shape, self.dtype, self.properties = (len(channel),), channel.dtype, channel.properties

    def __getitem__(self, rows: Any) -> Any:
        return self._channel[rows if isinstance(rows, slice) else 0]


def open_source(path: Path, options: InputOptions) -> Source:
    with needs_extra("formats", "Reading TDMS"):
        from nptdms import TdmsFile
        from nptdms.log import log_manager
    log_manager.set_level(logging.CRITICAL)  # what it would print is reported as a truncation

    @contextmanager
    def opened() -> Iterator[dict[str, Any]]:
        with path.open("rb") as file, TdmsFile.open(file) as tdms:
            yield _channels(tdms)

    with path.open("rb") as file, TdmsFile.open(file) as tdms:
        channels, facts = _channels(tdms), dict(tdms.properties)
        for group in tdms.groups():
            facts |= group.properties
        unfinished = tdms.file_status.incomplete_final_segment or tdms.file_status.channel_statuses
    longest = max(channels.values(), key=lambda channel: channel.shape).properties if channels else {}
    facts = {"dt": longest.get("wf_increment"), **longest, **facts}
    start = None
    if isinstance(moment := longest.get("wf_start_time"), np.datetime64):
        start_s = float((moment - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        start = from_unix(start_s + longest.get("wf_start_offset", 0.0))
    notes = {name: ArrayNotes(str(channel.properties.get("unit_string", ""))) for name, channel in channels.items()}
    source = array_source(path, "TDMS", opened, facts, notes, start)

    def read(columns: Sequence[int]) -> Blocks:
        told = False
        for block in source.read(columns):
            told = isinstance(block, Truncation)
            yield block
        if unfinished and not told:
            yield Truncation(f"The last segment of {path.name} is short: it was cut or is still being written.")

    return replace(source, read=read)


def _channels(tdms: Any) -> dict[str, Any]:
    return {
        f"{group.name}/{channel.name.replace('/', ' ')}": _Channel(channel)
        for group in tdms.groups()
        for channel in group.channels()
        if len(channel)
    }
