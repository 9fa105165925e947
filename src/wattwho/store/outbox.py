"""Messages that must reach someone, stored in the transaction that stores their cause."""

import sqlite3
from collections.abc import Iterable
from dataclasses import astuple, dataclass

KEEP_SENT_S = 60 * 86_400


@dataclass(frozen=True)
class Message:
    key: str
    """What it tells of. One key goes to one target once."""
    target: str
    """A name for the receiver that holds no secret."""
    meter: str
    title: str
    body: str
    created: float


def holds(db: sqlite3.Connection, key: str, target: str) -> bool:
    return bool(db.execute("SELECT 1 FROM outbox WHERE key = ? AND target = ?", [key, target]).fetchone())


def put(db: sqlite3.Connection, messages: Iterable[Message], sent: bool) -> None:
    db.executemany(
        "INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET sent = max(sent, excluded.sent)",
        [(*astuple(message), sent) for message in messages],
    )


def waiting(db: sqlite3.Connection) -> list[Message]:
    return [Message(*row[:-1]) for row in db.execute("SELECT * FROM outbox WHERE NOT sent ORDER BY rowid")]


def prune(db: sqlite3.Connection, now: float) -> None:
    db.execute("DELETE FROM outbox WHERE sent AND created < ?", [now - KEEP_SENT_S])
