"""A meter's news and its switches, and the history that news is decided from."""

import math
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np

from wattwho.news import HOME_TOPICS, Day, History, News, Switch, Topic, switches_of
from wattwho.news.history import DAY_S, DAYS_KEPT, LONG_RUN_S, POWER_KEPT_S, POWER_STEP_S, RECENT_S, RUNS_KEPT_S
from wattwho.news.topics import ON_BY_DEFAULT
from wattwho.records import Appliance, Floats, Run, with_utc
from wattwho.spans import Spans
from wattwho.store import coverage, rows, series, streams
from wattwho.store.ledger import QUARTER_HOUR_S, phase_of

if TYPE_CHECKING:
    from wattwho.store.tariff import Tariff

_SURVIVOR = (
    "coalesce((SELECT merged_into FROM appliances a WHERE a.meter = t.meter AND a.id = t.appliance_id), t.appliance_id)"
)
"""What was told or chosen for an appliance follows it through a merge."""


@dataclass(frozen=True)
class Told:
    """News as it is stored."""

    meter: str
    id: int
    epoch: float
    news: News

    def counted_from(self, zero_s: float) -> "Told":
        return replace(self, epoch=self.epoch + zero_s, news=replace(self.news, time_s=self.news.time_s - zero_s))

    def to_dict(self) -> dict[str, Any]:
        shown = with_utc(asdict(self.news), datetime.fromtimestamp(self.epoch, UTC))
        return {"record": "news", "id": self.id, **shown, "meter": self.meter, "epoch": self.epoch}


def switches(db: sqlite3.Connection, meter: int, appliances: Iterable[Appliance]) -> dict[Switch, bool]:
    query = f"SELECT topic, nullif({_SURVIVOR}, 0), is_on FROM news_switches t WHERE meter = ? ORDER BY rowid"
    return switches_of(appliances, {Switch(topic, id_): bool(on) for topic, id_, on in db.execute(query, [meter])})


def may_be_on(db: sqlite3.Connection, meter: int, topics: Collection[Topic]) -> bool:
    """False if no switch of these topics is on. It reads no appliance, and so is quick."""
    chosen = {topic for (topic,) in db.execute("SELECT topic FROM news_switches WHERE meter = ? AND is_on", [meter])}
    return not chosen.union(ON_BY_DEFAULT).isdisjoint(topics)


def set_switch(db: sqlite3.Connection, meter: int, switch: Switch, is_on: bool) -> None:
    db.execute("REPLACE INTO news_switches VALUES (?, ?, ?, ?)", [meter, switch.topic, switch.appliance_id or 0, is_on])


def add(db: sqlite3.Connection, meter: int, name: str, news: News) -> Told:
    query = "INSERT INTO news VALUES (NULL, :meter, :topic, :appliance_id, :time_s, :headline, :body) RETURNING id"
    (news_id,) = db.execute(query, {"meter": meter, **asdict(news)}).fetchone()
    return Told(name, news_id, streams.epoch_of(db, meter), news)


def latest(db: sqlite3.Connection, meter: int, name: str, limit: int) -> list[Told]:
    epoch = streams.epoch_of(db, meter)
    found = db.execute(
        f"SELECT id, topic, {_SURVIVOR}, time_s, headline, body FROM news t WHERE meter = ? ORDER BY id DESC LIMIT ?",
        [meter, limit],
    )
    return [
        Told(name, id_, epoch, News(topic=topic, appliance_id=owner, time_s=time_s, headline=headline, body=body))
        for id_, topic, owner, time_s, headline, body in found
    ]


def told_s(db: sqlite3.Connection, meter: int, now_s: float) -> dict[Switch, float]:
    """When each switch last gave news. What a fast clock dated more than a day ahead holds nothing back."""
    query = f"SELECT topic, {_SURVIVOR}, max(time_s) FROM news t WHERE meter = ? AND time_s < ? GROUP BY 1, 2"
    return {Switch(topic, id_): time_s for topic, id_, time_s in db.execute(query, [meter, now_s + DAY_S])}


def history(
    db: sqlite3.Connection,
    stream: sqlite3.Row,
    appliances: dict[int, Appliance],
    wanted: Collection[Switch],
    zone: tzinfo | None,
    tariff: "Tariff | None",
) -> History:
    """As much as the `wanted` switches need, up to the time that `stream` has booked."""
    meter, now_s = stream["meter"], stream["end_s"] - max(stream["time_s"] - stream["counted_s"], 0.0)
    epoch, topics = streams.epoch_of(db, meter), {switch.topic for switch in wanted}
    ids = {switch.appliance_id for switch in wanted if switch.appliance_id}
    ids |= {each.id for each in appliances.values() if each.kind == "fridge" and topics & {"stopped", "runs_more"}}
    runs = db.execute(
        f"{rows.select(Run, 'runs_by_appliance')} WHERE meter = ? AND appliance_id IN ({','.join(map(str, ids))}) "
        "AND on_s BETWEEN ? AND ? AND (off_s NOT NULL OR stream = ?) ORDER BY on_s",
        [meter, now_s - RUNS_KEPT_S, stream["end_s"], stream["id"]],
    )
    needs_days = not topics.isdisjoint(HOME_TOPICS)
    return History(
        now_s=now_s,
        watched=_watched(db, meter, now_s - ((DAYS_KEPT + 2) * DAY_S if needs_days else RUNS_KEPT_S), now_s),
        appliances=appliances,
        runs=[rows.from_row(Run, row) for row in runs],
        long_runs=_latest_runs(db, stream, now_s, RUNS_KEPT_S, LONG_RUN_S) if "stopped" in topics else (),
        recent_runs=_latest_runs(db, stream, now_s, RECENT_S, 0) if "finished" in topics else (),
        power_w=_power_w(db, meter, now_s) if "finished" in topics else np.zeros(0),
        days=_days(db, meter, epoch, now_s, zone, tariff) if needs_days else (),
        epoch=epoch,
        zone=zone,
        currency=tariff.currency if tariff else "",
    )


def _latest_runs(db: sqlite3.Connection, stream: sqlite3.Row, now_s: float, span_s: float, least_s: float) -> list[Run]:
    found = db.execute(
        f"{rows.select(Run, 'runs_by_time')} WHERE meter = :meter AND on_s BETWEEN :first AND :now "
        "AND coalesce(off_s, :now) - on_s >= :least AND (off_s NOT NULL OR stream = :stream) ORDER BY on_s",
        {"meter": stream["meter"], "stream": stream["id"], "first": now_s - span_s, "now": now_s, "least": least_s},
    )
    return [rows.from_row(Run, row) for row in found]


def _watched(db: sqlite3.Connection, meter: int, start_s: float, end_s: float) -> Spans:
    """Not the gaps, nor a phase's time with no voltage or no current, nor the time that an edge kept to itself."""
    blind = db.execute(
        "SELECT q.start_s, coalesce(q.end_s, s.end_s) FROM streams s JOIN quality q ON q.stream = s.id "
        "WHERE s.meter = ? AND s.end_s > ? AND q.kind IN ('outage', 'no_current')",
        [meter, start_s],
    )
    phase_s = phase_of(db, meter)
    # Buckets that follow each other have the same difference from their row number.
    booked = db.execute(
        "SELECT min(bucket) * :step - :phase, (max(bucket) + 1) * :step - :phase FROM ("
        "SELECT bucket, bucket - row_number() OVER (ORDER BY bucket) AS stretch FROM line_usage "
        "WHERE meter = :meter AND step_s = :step AND bucket >= :first AND seconds > 0 GROUP BY bucket"
        ") GROUP BY stretch",
        {"meter": meter, "step": QUARTER_HOUR_S, "phase": phase_s, "first": math.floor(start_s / QUARTER_HOUR_S)},
    )
    unseen = [(first_s, last_s) for first_s, last_s in blind]
    for seen in (Spans(map(tuple, booked)), coverage.of_meter(db, meter, f"s.end_s > {start_s}")):
        unseen += seen.complement(start_s, end_s).pairs()
    return Spans(unseen).complement(start_s, end_s)


def _power_w(db: sqlite3.Connection, meter: int, now_s: float) -> Floats:
    """A straight line bridges a gap."""
    buckets = (now_s + phase_of(db, meter)) // POWER_STEP_S + np.arange(-POWER_KEPT_S // POWER_STEP_S, 0)
    query = (
        "SELECT bucket, 3600 * total(energy_wh) / total(seconds) FROM line_usage "
        "WHERE meter = ? AND step_s = ? AND bucket BETWEEN ? AND ? AND seconds > 1 GROUP BY bucket ORDER BY bucket"
    )
    measured = db.execute(query, [meter, POWER_STEP_S, buckets[0], buckets[-1]]).fetchall()
    return np.interp(buckets, *np.transpose(measured)) if measured else np.zeros(len(buckets))


def _days(
    db: sqlite3.Connection, meter: int, epoch: float, now_s: float, zone: tzinfo | None, tariff: "Tariff | None"
) -> list[Day]:
    today = datetime.fromtimestamp(epoch + now_s, zone).date()
    if today.year <= 1971:  # the clock has not been set
        return []
    daily = series.days(db, meter, epoch, today - timedelta(DAYS_KEPT), today - timedelta(1), zone, tariff)
    midnights_s = [datetime.combine(day, time(), zone).timestamp() - epoch for day in [*daily.days, today]]
    return [
        Day(
            date=day,
            start_s=midnights_s[index],
            end_s=midnights_s[index + 1],
            energy_wh=float(daily.energy_wh[index]),
            always_on_wh=float(daily.always_on_wh[index]),
            appliances_wh={each.id: float(energy_wh[index]) for each, energy_wh in daily.appliances},
            cost=float(daily.costs.total[index]) if daily.costs else None,
            always_on_cost=float(daily.costs.always_on[index]) if daily.costs else None,
        )
        for index, day in enumerate(daily.days)
    ]
