"""Teaching by switching the appliance on."""

import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from wattwho.errors import InputError
from wattwho.live.status import Teaching
from wattwho.recognition.roster import checked_name
from wattwho.records import Event
from wattwho.store import Entry, MeterStore

SETTLE_S = 4.0
"""How long a start must stand unrevised. A microwave's lamp comes on seconds before its magnetron."""
LONGEST_WAIT_S = 3600


class Lesson:
    """One meter's wait for its next start. Times are on the meter's clock."""

    def __init__(self, store: MeterStore) -> None:
        self.state: Teaching | None = None
        self._store = store
        self._lock = threading.Lock()
        self._after_s = self._settled_s = self._deadline = 0.0

    def begin(self, name: str, now_s: float, timeout_s: float) -> None:
        if not 0 < timeout_s <= LONGEST_WAIT_S:
            raise InputError(f"The wait is {timeout_s} s. Give up to {LONGEST_WAIT_S}.")
        with self._lock:
            self.state, self._after_s, self._deadline = (
                Teaching(checked_name(name)),
                now_s,
                time.monotonic() + timeout_s,
            )

    def cancel(self) -> None:
        with self._lock:
            self.state = None

    def hear(self, entries: Iterable[Entry[Any]]) -> None:
        with self._lock:
            for event in (entry.record for entry in entries if isinstance(entry.record, Event)):
                if self.state is None or event.direction != "on":
                    continue
                first = self.state.state == "waiting" and event.time_s >= self._after_s
                if first or (self.state.state == "settling" and event.id == self.state.event_id):
                    detail = f"Something of {event.delta_w:.0f} W switched on."
                    self.state = replace(self.state, state="settling", event_id=event.id, detail=detail)
                    self._settled_s = event.decided_s + SETTLE_S

    def advance(self, now_s: float) -> None:
        with self._lock:
            state, overdue = self.state, time.monotonic() > self._deadline
            if state and state.state == "waiting" and overdue:
                self.state = replace(
                    state, state="timed_out", detail="Nothing switched on. Switch it off, and try again."
                )
            elif state and state.state == "settling" and state.event_id and (now_s >= self._settled_s or overdue):
                try:
                    self.state = replace(
                        state, state="taught", appliance_id=self._store.teach(state.name, state.event_id).id
                    )
                except InputError as error:
                    self.state = replace(state, state="failed", detail=str(error))
