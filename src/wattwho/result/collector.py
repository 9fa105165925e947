"""A monitor's records into a result."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from wattwho.records import Alarm, Appliance, Event, QualityIssue, Record, Run, Usage, Withdrawal
from wattwho.result.result import Result
from wattwho.result.usage import MINUTE_S, UsageTable

_USAGE_BATCH = 1024
_MOST_FINE_BATCHES = 128
"""Beyond this, about a week of one phase, all usage is summed by the minute."""


class Collector:
    """Folds a monitor's records into a result: the last of each id stands, unless it was withdrawn."""

    def __init__(self, keep_shapes: bool = True) -> None:
        self._keep_shapes = keep_shapes
        self._latest: dict[type, dict[int, Any]] = {kind: {} for kind in (Event, Run, Alarm, QualityIssue, Appliance)}
        self._withdrawn_runs: set[int] = set()
        self._usage: list[Usage] = []
        self._batches: list[UsageTable] = []

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            match record:
                case Usage():
                    self._add_usage(record)
                case Withdrawal(of="run"):
                    self._latest[Run].pop(record.id, None)
                    self._withdrawn_runs.add(record.id)
                case Withdrawal():
                    self._latest[Event].pop(record.id, None)
                case Event() if not self._keep_shapes:
                    self._latest[Event][record.id] = replace(record, shape=None)
                case Event(shape=None) if record.id in self._latest[Event]:
                    self._latest[Event][record.id] = replace(record, shape=self._latest[Event][record.id].shape)
                case _:
                    self._latest[type(record)][record.id] = record

    def _add_usage(self, usage: Usage) -> None:
        self._usage.append(usage)
        if len(self._usage) == _USAGE_BATCH:
            self._batches.append(self._last_batch())
            self._usage = []
            if len(self._batches) == _MOST_FINE_BATCHES:
                self._batches = [batch.summed(MINUTE_S) for batch in self._batches]

    def _last_batch(self) -> UsageTable:
        batch = UsageTable.of(self._usage)
        return batch if len(self._batches) < _MOST_FINE_BATCHES else batch.summed(MINUTE_S)

    def result(self, duration_s: float, start: datetime | None = None) -> Result:
        appliances = self._latest[Appliance]
        owners = {appliance_id: _survivor(appliance, appliances) for appliance_id, appliance in appliances.items()}
        withdrawn = self._withdrawn_runs - self._latest[Run].keys()
        events = [_renamed(event, owners) for event in self._latest[Event].values() if event.run_id not in withdrawn]
        runs = [_renamed(run, owners) for run in self._latest[Run].values()]
        with_runs = {each.appliance_id for each in (*runs, *self._latest[Alarm].values())}
        usage = UsageTable.joined([*self._batches, self._last_batch()])
        energy_wh, always_on_wh = usage.records[:, 2:].sum(axis=0).tolist()
        end_s = round(duration_s, 3)
        quality = self._latest[QualityIssue].values()
        return Result(
            duration_s=duration_s,
            energy_wh=energy_wh,
            always_on_wh=always_on_wh,
            unassigned_wh=energy_wh - always_on_wh - sum(run.energy_wh for run in runs),
            start=start,
            events=sorted(events, key=lambda event: event.time_s),
            runs=sorted(runs, key=lambda run: run.on_s),
            alarms=[_relinked(alarm, owners, withdrawn) for alarm in self._latest[Alarm].values()],
            quality=sorted(
                (replace(issue, end_s=end_s) if issue.end_s is None else issue for issue in quality),
                key=lambda issue: issue.start_s,
            ),
            appliances=[each for each in appliances.values() if each.id in with_runs or _is_worth_keeping(each)],
            usage=usage,
        )


def _is_worth_keeping(appliance: Appliance) -> bool:
    """False for a first guess that was taken back."""
    edited = appliance.taught or appliance.silenced or appliance.charger
    return edited or appliance.starts > 0 or appliance.merged_into is not None


def _survivor(appliance: Appliance, appliances: Mapping[int, Appliance]) -> Appliance:
    """The appliance that holds this one's runs, after any number of merges."""
    while appliance.merged_into is not None and appliance.merged_into in appliances:
        appliance = appliances[appliance.merged_into]
    return appliance


_Named = TypeVar("_Named", Event, Run)


def _renamed(record: _Named, owners: Mapping[int, Appliance]) -> _Named:
    owner = owners.get(record.appliance_id)
    if owner is None or (owner.id, owner.name) == (record.appliance_id, record.appliance):
        return record
    return replace(record, appliance_id=owner.id, appliance=owner.name)


def _relinked(alarm: Alarm, owners: Mapping[int, Appliance], withdrawn_runs: set[int]) -> Alarm:
    owner = None if alarm.appliance_id is None else owners.get(alarm.appliance_id)
    run_id = None if alarm.run_id in withdrawn_runs else alarm.run_id
    return replace(alarm, appliance_id=owner.id if owner else alarm.appliance_id, run_id=run_id)
