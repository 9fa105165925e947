"""What the runner asks of a source."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from wattwho.records import Chunk

log = logging.getLogger("wattwho")

STALL_S = 10.0
"""A connection that gives nothing for this long is taken for dead."""
FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 5.0


@dataclass(frozen=True)
class Break:
    """The next samples do not follow on from the last. Unless the source knows how much was lost, the clock tells."""

    cause: str
    lost_s: float | None = None


class Source(ABC):
    name: str
    waits = True
    """It can be held up with no loss, as a pipe or file can. A device cannot, and what it overruns is a gap."""
    live = True
    """Its samples are of the present."""
    head_start_s = 0.0
    """How far in the past it begins."""
    problem = ""
    """Why nothing is arriving, where that is known."""
    reconnects = 0
    duplicates = 0

    @abstractmethod
    def read(self, stop: threading.Event) -> Iterator[Chunk | Break]:
        """Runs on a thread of its own, until `stop` is set or the samples end."""


class Reconnecting(Source):
    """A source that is opened again whenever it fails or closes."""

    @abstractmethod
    def read_connection(self, stop: threading.Event) -> Iterator[Chunk | Break]:
        """Raises OSError when the connection is lost or cannot be made."""

    def read(self, stop: threading.Event) -> Iterator[Chunk | Break]:
        wait_s, was_connected = FIRST_RETRY_S, False
        while not stop.is_set():
            try:
                for item in self.read_connection(stop):
                    if self.problem:
                        log.info("Samples are arriving from %s.", self.name)
                        self.reconnects += was_connected
                    self.problem, wait_s, was_connected = "", FIRST_RETRY_S, True
                    yield item
            except OSError as error:
                problem = f"{self.name} cannot be read: {(error.strerror or str(error)).rstrip('.')}."
                if not self.problem:
                    log.warning("%s Trying again until it answers.", problem)
                    yield Break(f"The connection to {self.name} was lost.")
                self.problem = problem
                stop.wait(wait_s)
                wait_s = min(2 * wait_s, LONGEST_RETRY_S)
