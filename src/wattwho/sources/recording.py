"""The files of one meter as one stream of chunks."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.records import Chunk, Waveform


@dataclass(frozen=True)
class Recording:
    paths: tuple[Path, ...]
    name: str
    rate: float
    phases: int
    start: datetime | None
    duration_s: float | None
    scales: tuple[float, float]

    def chunks(self) -> Iterator[Chunk]:
        for path in self.paths:
            for block in soundfile.blocks(path, 1 << 17, dtype="float32"):
                yield Waveform(block[:, 0] * self.scales[0], block[:, 1] * self.scales[1], self.rate)


def open_recording(paths: Any, options: InputOptions | None = None) -> Recording:
    options = options or InputOptions()
    files = tuple(map(Path, paths if isinstance(paths, list | tuple) else [paths]))
    if options.volts_scale is None or options.amps_scale is None:
        raise InputError("Audio has no units. Give --volts-scale and --amps-scale.")
    infos = [soundfile.info(path) for path in files]
    rate = options.rate or infos[0].samplerate
    duration_s = sum(info.frames for info in infos) / rate
    return Recording(files, files[0].name, rate, 1, None, duration_s, (options.volts_scale, options.amps_scale))


def read(path: Any, **options: Any) -> Waveform:
    recording = open_recording(path, InputOptions(**options))
    parts = [chunk for chunk in recording.chunks() if isinstance(chunk, Waveform)]
    return Waveform(np.hstack([p.volts for p in parts]), np.hstack([p.amps for p in parts]), recording.rate)
