"""A meter's running totals, which never fall."""

import sqlite3
from dataclasses import dataclass

from wattwho.store.rows import IN_USE


@dataclass(frozen=True)
class ApplianceCounter:
    id: int
    name: str
    energy_wh: float


@dataclass(frozen=True)
class Counters:
    imported_wh: float
    exported_wh: float
    appliances: list[ApplianceCounter]
    retired_ids: list[int]
    """Appliances that were merged away or taken back."""


def read(db: sqlite3.Connection, meter: int) -> Counters:
    imported_wh, exported_wh = db.execute(
        "SELECT imported_wh, exported_wh FROM meters WHERE id = ?", [meter]
    ).fetchone()
    found = db.execute(
        f"SELECT id, name, counter_wh, {IN_USE} AS shown FROM appliances WHERE meter = ?",
        [meter],
    ).fetchall()
    return Counters(
        imported_wh,
        exported_wh,
        [ApplianceCounter(*row[:3]) for row in found if row["shown"]],
        [row["id"] for row in found if not row["shown"]],
    )
