"""Decides who is told what, and sees that it reaches them."""

import json
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from wattwho.live.config import SiteConfig
from wattwho.live.status import MeterStatus
from wattwho.publish.courier import Courier
from wattwho.publish.home_assistant import Reading
from wattwho.publish.wording import alarm_words
from wattwho.records import Alarm, Event
from wattwho.store import Entry, Site, outbox
from wattwho.store.counters import Counters
from wattwho.store.outbox import Message

if TYPE_CHECKING:
    from wattwho.publish.mqtt import Broker

log = logging.getLogger("wattwho")

MQTT = "mqtt"
GRACE_S = 5.0
"""How long a stopping program waits for messages to go out."""


class Announcer:
    """A message is composed, saved in the transaction of its cause, and then released to its courier."""

    def __init__(
        self, site: Site, config: SiteConfig, meters: Sequence[str], program: str, wake: Callable[[], None]
    ) -> None:
        self._site, self._config, self._wake = site, config, wake
        self._couriers: dict[str, Courier] = {}
        self._unsaved: dict[tuple[str, str], Message] = {}
        self._delivered: deque[Message] = deque()
        self._targets = {meter: self._receivers_of(meter) for meter in meters}
        self._broker: Broker | None = None
        if config.mqtt:
            from wattwho.publish import mqtt

            self._broker = mqtt.Broker(config.mqtt, site.id, program, {name: config.label_of(name) for name in meters})
            self._couriers[MQTT] = Courier("The MQTT broker", self._broker.send_alarm, self._on_sent)
            self._broker.on_connected = self._couriers[MQTT].hurry

    @property
    def pending(self) -> int:
        return sum(map(len, self._couriers.values()))

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved or self._delivered)

    def problems(self) -> list[str]:
        away = ["The MQTT broker is not connected."] if self._broker and not self._broker.connected else []
        failing = [each.label for target, each in self._couriers.items() if each.failures and target != MQTT]
        return away + [f"{label} is not taking messages." for label in failing]

    def start(self) -> None:
        """Send what an earlier program left. What was meant for an address that has since been changed goes to all."""
        with self._site.database.reading() as db:
            left = [message for message in outbox.waiting(db) if message.meter in self._targets]
        for message in left:
            if message.target in self._couriers:
                self._couriers[message.target].post(message)
            elif message.target != MQTT and self._targets[message.meter]:
                self.tell(message.meter, message.key, message.title, message.body)
                self._delivered.append(message)
        if self._broker:
            self._broker.start()

    def stop(self) -> None:
        deadline = time.monotonic() + GRACE_S
        for courier in self._couriers.values():
            courier.stop(max(deadline - time.monotonic(), 0))
        if self._broker:
            self._broker.stop()

    def compose(self, db: sqlite3.Connection, entries: Iterable[Entry[Any]], stream: int) -> list[Message]:
        """The messages that these records call for, and that nobody has had."""
        messages = []
        for entry in entries:
            if not isinstance(alarm := entry.record, Alarm):
                continue
            key = f"alarm/{stream}/{alarm.id}"
            if self._broker:
                step = f"{key}/{alarm.state}/{alarm.stage}/{alarm.overdue_s is not None}"
                messages.append(Message(step, MQTT, entry.meter, "", json.dumps(entry.to_dict()), time.time()))
            if words := alarm_words(entry, self._config.label_of(entry.meter), self._config.zone):
                messages += self._for_people(entry.meter, f"{key}/{words[0]}", *words[1:])
        return self._new(db, messages)

    def tell(self, meter: str, key: str, title: str, body: str) -> None:
        """Notify of something that is no record."""
        with self._site.database.reading() as db:
            self.release(self._new(db, self._for_people(meter, key, title, body)), saved=False)

    def save(self, db: sqlite3.Connection, messages: list[Message]) -> int:
        """Gives the count of deliveries saved, for `saved`."""
        delivered = list(self._delivered.copy())
        outbox.put(db, [*self._unsaved.values(), *messages], sent=False)
        outbox.put(db, delivered, sent=True)
        return len(delivered)

    def saved(self, deliveries: int) -> None:
        self._unsaved.clear()
        for _ in range(deliveries):
            self._delivered.popleft()

    def release(self, messages: Iterable[Message], saved: bool) -> None:
        for message in messages:
            if not saved:
                self._unsaved[message.key, message.target] = message
            self._couriers[message.target].post(message)

    def show(self, status: MeterStatus, counters: Counters, entries: Iterable[Entry[Any]] = ()) -> None:
        if self._broker:
            running, alarms = [each.record for each in status.running], [each.record for each in status.alarms]
            self._broker.show(status.name, Reading(status.state == "live", status.power_w, running, alarms, counters))
            for entry in entries:
                if isinstance(entry.record, Event):
                    self._broker.tell_event(entry)

    def _for_people(self, meter: str, key: str, title: str, body: str) -> list[Message]:
        return [Message(key, target, meter, title, body, time.time()) for target in self._targets[meter]]

    def _new(self, db: sqlite3.Connection, messages: list[Message]) -> list[Message]:
        first: dict[tuple[str, str], Message] = {}
        for message in messages:
            first.setdefault((message.key, message.target), message)
        return [message for name, message in first.items() if name not in self._unsaved and not outbox.holds(db, *name)]

    def _receivers_of(self, meter: str) -> list[str]:
        own = self._config.meters[meter].notify if meter in self._config.meters else []
        targets = []
        for url in dict.fromkeys(secret.get_secret_value() for secret in [*self._config.notify.urls, *own]):
            from wattwho.publish.notify import Receiver

            receiver = Receiver(url)
            if receiver.target not in self._couriers:
                self._couriers[receiver.target] = Courier(receiver.label, receiver.send, self._on_sent)
            targets.append(receiver.target)
        return targets

    def _on_sent(self, message: Message) -> None:
        self._delivered.append(message)
        self._wake()
