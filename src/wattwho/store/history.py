"""A meter's stored records, read back in the form that a monitor gives them."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from wattwho.records import Alarm, Event, QualityIssue, Record, Run, Usage
from wattwho.store import rows, streams
from wattwho.store.ledger import QUARTER_HOUR_S, STEPS_S, origin_of
from wattwho.store.rows import TABLES, T, Timed

MOST_BUCKETS = 4_000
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
    from_s = math.floor((max(start - epoch, first_s) + phase_s) / QUARTER_HOUR_S) * QUARTER_HOUR_S
    to_s = math.ceil((min(end - epoch, last_s + QUARTER_HOUR_S) + phase_s) / QUARTER_HOUR_S) * QUARTER_HOUR_S
    first_s = max(first_s, from_s - phase_s)
    duration_s = max(min(last_s, to_s - phase_s) - first_s, 0.0)
    usage = list(_usage(db, meter, from_s, to_s, phase_s + first_s, duration_s))
    runs_wh: dict[int, float] = defaultdict(float)
    for each in usage:
        for run_id, energy_wh in each.runs_wh.items():
            runs_wh[run_id] += energy_wh
    span = {"meter": meter, "start": first_s if start > -math.inf else start, "end": to_s - phase_s}
    superseded = "SELECT id, end_s FROM streams WHERE meter = ? AND finished AND end_s < ?"
    stopped_s = dict(db.execute(superseded, [meter, last_s]).fetchall())

    def of_kind(kind: type[T]) -> Iterator[T]:
        for row in db.execute(f"{rows.select(kind)} WHERE {touching(kind)} ORDER BY t.{TABLES[kind].times[0]}", span):
            values = {**row, "energy_wh": runs_wh[row["id"]]} if kind is Run else dict(row)
            if values[ENDS[kind]] is None and row["stream"] in stopped_s:
                # Left open, it would seem to last through all the later recordings and the time between them.
                values |= {ENDS[kind]: stopped_s[row["stream"]], "state": "ended"}
            record = rows.from_row(kind, values)
            record = rows.with_picture(db, meter, record) if pictures else record
            yield rows.retimed(record, lambda time_s: time_s - first_s) if first_s else record

    appliances = rows.read_appliances(db, meter).values()
    return History(
        datetime.fromtimestamp(epoch + first_s, UTC) if dated else None,
        duration_s,
        [*appliances, *of_kind(Run), *of_kind(Event), *of_kind(Alarm), *of_kind(QualityIssue), *usage],
    )


def _usage(
    db: sqlite3.Connection, meter: int, from_s: int, to_s: int, zero_s: float, duration_s: float
) -> Iterator[Usage]:
    """In the finest step that is whole and not too long. Arguments count from bucket 0, and records from `zero_s`."""
    within = "meter = ? AND step_s = ? AND bucket >= ? AND bucket < ?"

    def buckets(step_s: int) -> tuple[int, ...]:
        return meter, step_s, from_s // step_s, to_s // step_s

    def measured_s(step_s: int) -> float:
        return float(db.execute(f"SELECT total(seconds) FROM line_usage WHERE {within}", buckets(step_s)).fetchone()[0])

    whole_s = measured_s(QUARTER_HOUR_S)
    fitting = (step for step in STEPS_S if whole_s / step <= MOST_BUCKETS and abs(measured_s(step) - whole_s) < 1e-3)
    step_s = next(fitting, QUARTER_HOUR_S)
    runs_wh: dict[int, dict[int, float]] = defaultdict(dict)
    for row in db.execute(f"SELECT bucket, run_id, energy_wh FROM run_usage WHERE {within}", buckets(step_s)):
        runs_wh[row["bucket"]][row["run_id"]] = row["energy_wh"]
    for bucket, energy_wh, always_on_wh in db.execute(
        f"SELECT bucket, total(energy_wh), total(always_on_wh) FROM line_usage WHERE {within} GROUP BY bucket",
        buckets(step_s),
    ):
        yield Usage(
            start_s=max(bucket * step_s - zero_s, 0.0),
            end_s=min((bucket + 1) * step_s - zero_s, duration_s),
            energy_wh=energy_wh,
            always_on_wh=always_on_wh,
            runs_wh=runs_wh[bucket],
        )
