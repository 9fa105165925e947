"""Chunks that are ready, given out as though they were being measured."""

import threading
import time
from collections.abc import Iterable, Iterator

from wattwho.live.sources.base import Source, log
from wattwho.options import InputOptions
from wattwho.records import Chunk, Waveform
from wattwho.sources import open_recording

PIECE_S = 0.2


class Paced(Source):
    """At `speed` times life, or as fast as it will go. The first `head_start_s` are in the past, and do not wait."""

    name = "a simulation"

    def __init__(self, chunks: Iterable[Chunk], speed: float | None = 1.0, head_start_s: float = 0.0) -> None:
        self.speed, self.head_start_s, self.live = speed, head_start_s, speed == 1
        self._chunks = chunks

    def read(self, stop: threading.Event) -> Iterator[Chunk]:
        due, hurried_s = time.monotonic(), self.head_start_s
        for chunk in self._chunks:
            if stop.is_set():
                return
            if self.speed is None or not isinstance(chunk, Waveform) or chunk.duration_s <= hurried_s:
                hurried_s -= getattr(chunk, "duration_s", 0.0)
                yield chunk
                continue
            size = max(round(PIECE_S * self.speed * chunk.rate), 1)
            for first in range(0, chunk.samples, size):
                piece = cut(chunk, first, first + size)
                hurried_s -= piece.duration_s
                if hurried_s < 0:
                    due += piece.duration_s / self.speed
                    if stop.wait(due - time.monotonic()):
                        return
                yield piece


class Replay(Paced):
    """A recording. It counts once in a site, however often it is stopped and started."""

    def __init__(self, path: str, options: InputOptions, speed: float | None) -> None:
        self.recording = open_recording(path, options)
        for note in self.recording.notes:
            log.info("%s", note)
        super().__init__(self.recording.chunks(), speed)
        self.name, self.live = self.recording.name, False


def cut(waveform: Waveform, first: int, stop: int | None) -> Waveform:
    return Waveform(waveform.volts[..., first:stop], waveform.amps[..., first:stop], waveform.rate)
