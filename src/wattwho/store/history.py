"""A meter's stored records, read back in the form that a monitor gives them."""

import math
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from wattwho.records import Alarm, Event, QualityIssue, Record, Run, Usage
from wattwho.store import rows, streams
from wattwho.store.ledger import QUARTER_HOUR_S, origin_of
from wattwho.store.rows import TABLES, T, Timed

ENDS: dict[type[Timed], str] = {Event: "time_s", Run: "off_s", Alarm: "cleared_s", QualityIssue: "end_s"}


@dataclass(frozen=True)
class History:
    start: datetime | None
    """The time from which the records count, if any of them came with a date."""
    duration_s: float
    records: list[Record]


def touching(kind: type[Timed]) -> str:
    """A condition for records that touch the span from :start to :end. What never ended stops with its stream."""
    stream_end = "SELECT end_s FROM streams s WHERE s.id = t.stream"
    end = "t.time_s" if kind is Event else f"coalesce(t.{ENDS[kind]}, ({stream_end}))"
    return f"t.meter = :meter AND t.{TABLES[kind].times[0]} < :end AND {end} >= :start"


def read(db: sqlite3.Connection, meter: int, start: float, end: float, pictures: bool) -> History:
    """All that touches a span of Unix time, which is widened to quarters of an hour so that its energy adds up."""
    epoch = streams.epoch_of(db, meter)
    phase_s = epoch - origin_of(epoch)
    dated, first_s, last_s = db.execute(
        "SELECT total(dated), coalesce(min(start_s), 0), coalesce(max(end_s), 0) FROM streams WHERE meter = ?", [meter]
    ).fetchone()
    first = math.floor((max(start - epoch, first_s) + phase_s) / QUARTER_HOUR_S)
    stop = math.ceil((min(end - epoch, last_s + QUARTER_HOUR_S) + phase_s) / QUARTER_HOUR_S)
    first_s = max(first_s, first * QUARTER_HOUR_S - phase_s)
    last_s = max(min(last_s, stop * QUARTER_HOUR_S - phase_s), first_s)
    span = {
        "meter": meter,
        "start": first_s if start > -math.inf else start,
        "end": stop * QUARTER_HOUR_S - phase_s,
        "step": QUARTER_HOUR_S,
        "first": first,
        "stop": stop,
    }
    within = "meter = :meter AND step_s = :step AND bucket >= :first AND bucket < :stop"
    runs_wh: dict[int, dict[int, float]] = defaultdict(dict)
    in_span_wh: dict[int, float] = defaultdict(float)
    for bucket, run_id, energy_wh in db.execute(
        f"SELECT bucket, run_id, energy_wh FROM run_usage WHERE {within}", span
    ):
        runs_wh[bucket][run_id] = energy_wh
        in_span_wh[run_id] += energy_wh

    def of_kind(kind: type[T]) -> list[T]:
        found = []
        for row in db.execute(f"{rows.select(kind)} WHERE {touching(kind)} ORDER BY t.{TABLES[kind].times[0]}", span):
            record = rows.from_row(kind, {**row, "energy_wh": in_span_wh[row["id"]]} if kind is Run else row)
            record = rows.with_picture(db, meter, record) if pictures else record
            found.append(rows.retimed(record, lambda time_s: time_s - first_s) if first_s else record)
        return found

    usage = [
        Usage(
            start_s=max(bucket * QUARTER_HOUR_S - phase_s, first_s) - first_s,
            end_s=min((bucket + 1) * QUARTER_HOUR_S - phase_s, last_s) - first_s,
            energy_wh=energy_wh,
            always_on_wh=always_on_wh,
            runs_wh=runs_wh[bucket],
        )
        for bucket, energy_wh, always_on_wh in db.execute(
            f"SELECT bucket, total(energy_wh), total(always_on_wh) FROM line_usage WHERE {within} GROUP BY bucket", span
        )
    ]
    appliances = rows.read_appliances(db, meter).values()
    return History(
        datetime.fromtimestamp(epoch + first_s, UTC) if dated else None,
        last_s - first_s,
        [*appliances, *of_kind(Run), *of_kind(Event), *of_kind(Alarm), *of_kind(QualityIssue), *usage],
    )
