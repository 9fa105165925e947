"""The final form of every record of one stream."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, get_args

from wattwho.records import Alarm, Appliance, Event, QualityIssue, Record, Run, Usage, with_utc

if TYPE_CHECKING:
    import polars as pl

_TABLES = {"events": Event, "runs": Run, "alarms": Alarm, "quality": QualityIssue}
_MOST_USAGE = 8192


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The runs' energy, `always_on_wh` and `unassigned_wh` add up to `energy_wh`."""

    duration_s: float
    energy_wh: float
    always_on_wh: float
    unassigned_wh: float
    start: datetime | None
    events: list[Event]
    runs: list[Run]
    alarms: list[Alarm]
    quality: list[QualityIssue]
    appliances: list[Appliance]
    usage: list[Usage]

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(getattr(self, name))} {name}" for name in ("events", "runs", "alarms"))
        return f"<Result: {self.duration_s:.0f} s, {self.energy_wh:.1f} Wh, {counts}>"

    def to_dict(self) -> dict[str, Any]:
        totals = {name: getattr(self, name) for name in ("duration_s", "energy_wh", "always_on_wh", "unassigned_wh")}
        start = {"start_utc": self.start.astimezone(UTC).isoformat(timespec="milliseconds")} if self.start else {}
        return totals | start | {name: self._rows(name) for name in _TABLES}

    def tables(self) -> "dict[str, pl.DataFrame]":
        """Events, runs, alarms and quality as Polars tables, whose columns are the same however few rows they have."""
        import polars as pl

        return {name: pl.DataFrame(self._rows(name), schema=columns) for name, columns in self.columns().items()}

    def columns(self) -> dict[str, dict[str, type]]:
        """The name and type of each column of each of the `tables`."""
        tables = {}
        for name, record in _TABLES.items():
            kinds = {each.name: _plain_type(each.type) for each in fields(record) if each.repr}
            tables[name] = {key: kinds.get(key, str) for key in with_utc(dict.fromkeys(kinds), self.start)}
        return tables

    def _rows(self, name: str) -> list[dict[str, Any]]:
        return [with_utc(record.to_dict(), self.start) for record in getattr(self, name)]


def _plain_type(annotation: Any) -> type:
    return next((kind for kind in (int, float) if annotation is kind or kind in get_args(annotation)), str)


class Collector:
    """Folds a monitor's records into a result: the last of each id stands."""

    def __init__(self) -> None:
        self._latest: dict[type, dict[int, Any]] = {kind: {} for kind in (*_TABLES.values(), Appliance)}
        self._usage: list[Usage] = []
        self._most_usage = _MOST_USAGE

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, Usage):
                self._usage.append(record)
                if len(self._usage) > self._most_usage:
                    self._usage = _coarser(self._usage)
                    self._most_usage = max(self._most_usage, 2 * len(self._usage))
            else:
                self._latest[type(record)][record.id] = record

    def result(self, duration_s: float, start: datetime | None = None) -> Result:
        events, runs, alarms, quality, appliances = (list(each.values()) for each in self._latest.values())
        energy_wh = sum(usage.energy_wh for usage in self._usage)
        always_on_wh = sum(usage.always_on_wh for usage in self._usage)
        end_s = round(duration_s, 3)
        return Result(
            duration_s=duration_s,
            energy_wh=energy_wh,
            always_on_wh=always_on_wh,
            unassigned_wh=energy_wh - always_on_wh - sum(run.energy_wh for run in runs),
            start=start,
            events=sorted(events, key=lambda event: event.time_s),
            runs=sorted(runs, key=lambda run: run.on_s),
            alarms=alarms,
            quality=sorted(
                (replace(issue, end_s=end_s) if issue.end_s is None else issue for issue in quality),
                key=lambda issue: issue.start_s,
            ),
            appliances=[each for each in appliances if each.starts or each.taught or each.silenced],
            usage=self._usage,
        )


def _coarser(usage: list[Usage]) -> list[Usage]:
    """Join neighbours that have the same runs, the shortest first, so that a long stream's trace stays small."""
    longest_s = 3 * sum(each.end_s - each.start_s for each in usage if each.energy_wh) / len(usage)
    joined: list[Usage] = []
    ending_at: dict[float, int] = {}
    for each in usage:
        index = ending_at.pop(each.start_s, None)
        last = None if index is None else joined[index]
        if (
            index is None
            or last is None
            or last.runs_wh.keys() != each.runs_wh.keys()
            or each.end_s - last.start_s > longest_s
        ):
            ending_at[each.end_s] = len(joined)
            joined.append(each)
            continue
        ending_at[each.end_s] = index
        joined[index] = replace(
            last,
            end_s=each.end_s,
            energy_wh=last.energy_wh + each.energy_wh,
            always_on_wh=last.always_on_wh + each.always_on_wh,
            runs_wh={run: wh + each.runs_wh[run] for run, wh in last.runs_wh.items()},
        )
    return joined
