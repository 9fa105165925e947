"""Blocks of samples that a sensor posts, numbered so that a retry counts once."""

import threading
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from wattwho.errors import InputError
from wattwho.live.sources.base import Break, Source
from wattwho.live.sources.wiring import Int16Frames
from wattwho.options import InputOptions
from wattwho.records import Chunk

MAX_UPLOAD_BYTES = 4 * 1024 * 1024
MAX_SEQUENCE = 2**53
RECENT_BLOCKS = 64
RESTART_AFTER_S = 60.0


class Busy(Exception):
    """The meter's queue is full. Send the same block again shortly."""


@dataclass(frozen=True)
class Receipt:
    sequence: int
    duplicate: bool


@dataclass(frozen=True)
class Position:
    """How far a sensor's numbering has come. It is stored with the samples that it counts."""

    first: int
    first_checksum: int
    last: int


class Upload(Source):
    name = "upload"

    def __init__(self, options: InputOptions) -> None:
        self.position: Position | None = None
        self.lock = threading.Lock()
        self._accepted_at = time.monotonic()
        self._frames = Int16Frames(options)

    def read(self, stop: threading.Event) -> Iterator[Chunk]:
        """Gives nothing: blocks arrive on the web server's threads."""
        stop.wait()
        yield from ()

    def take(self, sequence: int, body: bytes) -> tuple[list[Chunk | Break], Position] | None:
        """What a block adds, and the position after it. None if it has been counted already."""
        if not 0 <= sequence < MAX_SEQUENCE:
            raise InputError(f"The sequence number is {sequence}. Count the blocks from 0.")
        if not 0 < len(body) <= MAX_UPLOAD_BYTES or len(body) % self._frames.frame_bytes:
            raise InputError(
                f"The block has {len(body):,} bytes. Send whole frames of {self._frames.frame_bytes} bytes "
                f"(little-endian int16 for each channel), up to {MAX_UPLOAD_BYTES:,} bytes at a time."
            )
        before, checksum, waveform = self.position, zlib.crc32(body), self._frames.decode(body)
        if before is None or self._has_restarted(before, sequence, checksum):
            return [Break("The sensor started again."), waveform], Position(sequence, checksum, sequence)
        if sequence <= before.last:
            return None
        missing = sequence - before.last - 1
        lost = [Break(f"{missing} uploaded blocks never arrived.", missing * waveform.duration_s)] if missing else []
        return [*lost, waveform], Position(before.first, before.first_checksum, sequence)

    def accept(self, position: Position) -> None:
        self.position, self._accepted_at = position, time.monotonic()

    def _has_restarted(self, before: Position, sequence: int, checksum: int) -> bool:
        """It counts from where it first did, with other samples; or it lost those blocks, and stays far back."""
        if sequence == before.first:
            return checksum != before.first_checksum
        stays_back = sequence < before.last - RECENT_BLOCKS and time.monotonic() - self._accepted_at > RESTART_AFTER_S
        return sequence < before.first or stays_back
