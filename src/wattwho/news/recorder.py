"""A monitor's records into the history that a site would give, for training and scoring with no site."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, date, timedelta

import numpy as np

from wattwho.news.history import DAY_S, HOUR_S, LONG_RUN_S, POWER_KEPT_S, POWER_STEP_S, RECENT_S, Day, History
from wattwho.records import Appliance, Record, Run, Usage, Withdrawal
from wattwho.spans import Spans


class HistoryRecorder:
    """Of one phase with no gaps, from midnight. It forgets nothing, so it is for some days."""

    def __init__(self) -> None:
        self._appliances: dict[int, Appliance] = {}
        self._runs: dict[int, Run] = {}
        self._runs_wh: defaultdict[int, float] = defaultdict(float)
        self._days_wh: defaultdict[float, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._times_s, self._totals_wh = array("d", [0]), array("d", [0])
        """The energy until each time."""

    @property
    def shown(self) -> list[Appliance]:
        return [each for each in self._appliances.values() if not (each.provisional or each.merged_into)]

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            match record:
                case Run():
                    self._runs[record.id] = record
                case Withdrawal(of="run"):
                    self._runs.pop(record.id, None)
                case Usage():
                    self._add_usage(record)
                case Appliance():
                    self._appliances[record.id] = record
                    if survivor := record.merged_into:
                        moved = [run for run in self._runs.values() if run.appliance_id == record.id]
                        self._runs |= {run.id: replace(run, appliance_id=survivor) for run in moved}

    def _add_usage(self, usage: Usage) -> None:
        for run_id, energy_wh in usage.runs_wh.items():
            self._runs_wh[run_id] += energy_wh
        if usage.energy_wh:
            self._times_s.append(usage.end_s)
            self._totals_wh.append(self._totals_wh[-1] + usage.energy_wh)
        day = self._days_wh[(usage.start_s + usage.end_s) / 2 // DAY_S]
        day[:] = day[0] + usage.energy_wh, day[1] + usage.always_on_wh

    def history(self, now_s: float, appliance_ids: Collection[int | None]) -> History:
        runs = sorted(self._runs.values(), key=lambda run: run.on_s)
        days = [
            Day(
                date=date(1970, 1, 1) + timedelta(day),
                start_s=day * DAY_S,
                end_s=(day + 1) * DAY_S,
                energy_wh=self._days_wh[day][0],
                always_on_wh=self._days_wh[day][1],
            )
            for day in range(int(now_s // DAY_S))
        ]
        edges_s = self._times_s[-1] // POWER_STEP_S * POWER_STEP_S + np.arange(-POWER_KEPT_S, 1, POWER_STEP_S)
        return History(
            now_s=now_s,
            watched=Spans([(0, now_s)]),
            appliances=self._appliances,
            runs=[
                replace(run, energy_wh=self._runs_wh[run.id]) if run.off_s is None else run
                for run in runs
                if run.appliance_id in appliance_ids
            ],
            long_runs=[run for run in runs if (run.off_s or now_s) - run.on_s >= LONG_RUN_S],
            recent_runs=[run for run in runs if run.on_s >= now_s - RECENT_S],
            power_w=np.diff(np.interp(edges_s, self._times_s, self._totals_wh)) * HOUR_S / POWER_STEP_S,
            days=days,
            zone=UTC,
        )
