"""Joining what a monitor has learned of the appliances with what others have stored since it last looked."""

import re
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from itertools import count

from wattwho.records import Appliance
from wattwho.store.rows import read_appliances, write_appliances


class Merger:
    """Lasts for one transaction. `seen` is what the monitor knew before the changes that it now reports."""

    def __init__(self, db: sqlite3.Connection, meter: int, seen: Mapping[int, Appliance]) -> None:
        self._db, self._meter, self._seen = db, meter, seen
        self._ids = dict(
            db.execute(
                "SELECT id, merged_into FROM appliances WHERE meter = ? AND merged_into NOT NULL", [meter]
            ).fetchall()
        )
        self._stored: dict[int, Appliance] | None = None
        self.diverged = False
        """The monitor's appliances differ from the stored ones, and it must be told."""

    @property
    def stored(self) -> dict[int, Appliance]:
        if self._stored is None:
            self._stored = read_appliances(self._db, self._meter, "merged_into IS NULL")
        return self._stored

    def id_of(self, reported_id: int) -> int:
        return int(self._ids.get(reported_id, reported_id))

    def add(self, reported: Iterable[Appliance]) -> list[Appliance]:
        """Store the changes, and give the appliances that they changed."""
        changed = []
        for _, mine in sorted({each.id: each for each in reported}.items()):
            if mine.id not in self._seen:
                merged = self._as_new(mine)
            elif mine != self._seen[mine.id]:
                merged = _three_way(self._seen[mine.id], self.stored[self.id_of(mine.id)], mine)
            else:
                continue
            merged = replace(merged, name=self._free_name(merged))
            self.diverged |= merged != mine
            self.stored[merged.id] = merged
            write_appliances(self._db, self._meter, [merged])
            changed.append(merged)
        return changed

    def _as_new(self, mine: Appliance) -> Appliance:
        query = "SELECT coalesce(max(id), -1) + 1 FROM appliances WHERE meter = ?"
        self._ids[mine.id] = max(mine.id, self._db.execute(query, [self._meter]).fetchone()[0])
        return replace(mine, id=self._ids[mine.id])

    def _free_name(self, appliance: Appliance) -> str:
        taken = {
            other.name.casefold()
            for other in self.stored.values()
            if other.id != appliance.id and (other.starts or other.taught)
        }
        if appliance.name.casefold() not in taken:
            return appliance.name
        stem = re.sub(r" \d+$", "", appliance.name)
        return next(name for number in count(2) if (name := f"{stem} {number}").casefold() not in taken)


def _three_way(seen: Appliance, theirs: Appliance, mine: Appliance) -> Appliance:
    """Where both changed a field, the stored change stands, as it may be a user's."""
    starts = max(theirs.starts + mine.starts - seen.starts, 0)
    if theirs.id != mine.id:
        return replace(theirs, starts=starts)
    untouched = {
        each.name: getattr(mine, each.name)
        for each in fields(Appliance)
        if getattr(theirs, each.name) == getattr(seen, each.name)
    }
    if theirs.taught and not seen.taught:
        untouched.pop("name", None)
    return replace(theirs, **{**untouched, "starts": starts})
