"""Delivers one target's messages in order, each until it gets through."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from wattwho.store.outbox import Message

log = logging.getLogger("wattwho")

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 30.0


class Courier:
    """Has a thread of its own, so that a target that hangs holds up no other."""

    def __init__(self, label: str, send: Callable[[Message], bool], on_sent: Callable[[Message], None]) -> None:
        self.label = label
        self.failures = 0
        self._send, self._on_sent = send, on_sent
        self._waiting: deque[Message] = deque()
        self._changed = threading.Condition()
        self._hurried = self._stopping = False
        threading.Thread(target=self._run, name="wattwho-courier", daemon=True).start()

    def __len__(self) -> int:
        return len(self._waiting)

    def post(self, message: Message) -> None:
        with self._changed:
            self._waiting.append(message)
        self.hurry()

    def hurry(self) -> None:
        """Try now, rather than when the next retry is due."""
        with self._changed:
            self._hurried = True
            self._changed.notify_all()

    def stop(self, grace_s: float) -> None:
        """What is not delivered within `grace_s` stays in the stored outbox for the next start."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, grace_s)
            self._stopping = True
        self.hurry()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
                if self._stopping:
                    return
                self._hurried = False
            self._deliver(self._waiting[0])

    def _deliver(self, message: Message) -> None:
        try:
            delivered = self._send(message)
        except Exception as error:
            # Only its kind: the text of a network error often holds the address, and the address a password.
            log.warning("Sending to %s raised %s.", self.label, type(error).__name__)
            delivered = False
        if delivered:
            self._on_sent(message)
        elif not self.failures:
            log.warning("%s did not take a message. It is kept, and tried again until it arrives.", self.label)
        with self._changed:
            self.failures = 0 if delivered else self.failures + 1
            if delivered:
                self._waiting.popleft()
                self._changed.notify_all()
                return
            wait_s = min(FIRST_RETRY_S * 2 ** min(self.failures - 1, 10), LONGEST_RETRY_S)
            self._changed.wait_for(lambda: self._hurried, wait_s)
