"""The bounded queue between a meter's source and its monitor."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wattwho.live.sources.base import Break
from wattwho.live.sources.upload import Position
from wattwho.records import Chunk, Waveform

MAX_QUEUED_S = 30.0
MAX_QUEUED_SAMPLES = 4_000_000
MAX_QUEUED_ITEMS = 5_000


@dataclass(frozen=True)
class End:
    """The source has no more, or has failed."""

    error: Exception | None = None


Item = Chunk | Break | End | Position


class Inbox:
    def __init__(self, on_put: Callable[[], None]) -> None:
        self.queued_s = self.dropped_s = 0.0
        self._on_put = on_put
        self._items: list[tuple[Item, float]] = []
        self._samples = 0
        self._overrun_s = 0.0
        self._closed = False
        self._room = threading.Condition()

    def put(self, item: Item) -> None:
        """Wait for room, as a pipe or a file can."""
        with self._room:
            self._room.wait_for(lambda: self._closed or not self._full)
            self.offer([item])

    def put_or_drop(self, item: Item) -> None:
        """A device cannot wait. What finds no room is counted, and becomes a gap of just that length."""
        with self._room:
            lost = [Break("The monitor fell behind its sensor.", self._overrun_s)] if self._overrun_s else []
            if self.offer([*lost, item]):
                self._overrun_s = 0.0
            elif isinstance(item, Waveform):
                self._overrun_s += item.duration_s
                self.dropped_s += item.duration_s
            elif isinstance(item, Break):
                self._overrun_s += item.lost_s or 0.0

    def offer(self, items: Sequence[Item]) -> bool:
        """All of them if there is room, or else none."""
        with self._room:
            if self._closed or self._full:
                return False
            for item in items:
                self._items.append((item, time.time()))
                if isinstance(item, Waveform):
                    self.queued_s += item.duration_s
                    self._samples += item.volts.size
        self._on_put()
        return True

    def take(self) -> list[tuple[Item, float]]:
        """Everything that waits, each with the Unix time of its arrival."""
        with self._room:
            items, self._items, self.queued_s, self._samples = self._items, [], 0.0, 0
            self._room.notify_all()
        return items

    def close(self) -> None:
        with self._room:
            self._closed = True
            self._room.notify_all()

    @property
    def _full(self) -> bool:
        return (
            self.queued_s >= MAX_QUEUED_S or self._samples >= MAX_QUEUED_SAMPLES or len(self._items) >= MAX_QUEUED_ITEMS
        )
