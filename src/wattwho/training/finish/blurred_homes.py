"""Homes whose runs are read from the truth and then blurred. They need no samples, so they bring many more machines."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from wattwho.news.history import HOUR_S, POWER_KEPT_S, POWER_STEP_S, RECENT_S, History
from wattwho.news.programmes import WATCHED_FOR_S
from wattwho.records import Appliance, Run
from wattwho.simulation.chance import Rng, spread
from wattwho.simulation.lived.home import LivedHome
from wattwho.simulation.lived.truth import truth_of
from wattwho.spans import Spans
from wattwho.uses import PROGRAMME, PROGRAMMES

_JOINED_S = 5.0, 200.0
"""The range of the longest pause that one run bridges, as a drum's does."""
_MISPLACED = 0.4, 1.5
"""The beta distribution of the share of a machine's weak runs that are provisional, and of those that are missed."""
_WEAK_W = 4 * PROGRAMME.least_w
_ASKED_EVERY_S = 200.0
_NEWCOMER = Appliance(id=0, name="newcomer", type="unknown", provisional=True)


class BlurredHome:
    def __init__(self, home: LivedHome, rng: Rng) -> None:
        watts = np.array([each.watts(home.start_s, int(home.duration_s)) for each in home.appliances])
        wh = watts.reshape(len(watts), -1, 60).sum(2) / HOUR_S
        self.truth, self._rng = truth_of(home.appliances, wh, home.start_s, home.duration_s), rng
        self._power_w = watts.sum(0).reshape(-1, POWER_STEP_S).mean(1)
        named = {
            each.name: Appliance(id=number, name=each.name, type="unknown", kind=each.kind)
            for number, each in enumerate(home.appliances, 1)
        }
        self._appliances = {each.id: each for each in (_NEWCOMER, *named.values())}
        ended = [run for run in self.truth["runs"] if (run["off_s"] or 0) > run["on_s"]]
        ended.sort(key=itemgetter("appliance"))
        runs = (run for name, own in groupby(ended, itemgetter("appliance")) for run in self._blurred(own, named[name]))
        self._runs = sorted(runs, key=attrgetter("on_s"))

    def histories(self) -> Iterator[tuple[History, Appliance]]:
        """For each machine, at some moments of each use and after it."""
        for machine in (each for each in self._appliances.values() if each.kind in PROGRAMMES):
            own = [run for run in self._runs if run.appliance_id == machine.id]
            watched = Spans((run.on_s, (run.off_s or 0) + WATCHED_FOR_S) for run in own)
            for first_s, last_s in watched.within(POWER_KEPT_S, self.truth["duration_s"]).pairs():
                for now_s in self._rng.uniform(first_s, last_s, int((last_s - first_s) / _ASKED_EVERY_S)).tolist():
                    step = int(now_s // POWER_STEP_S)
                    history = History(
                        now_s=now_s,
                        watched=watched,
                        appliances=self._appliances,
                        runs=_known(own, 0, now_s),
                        recent_runs=_known(self._runs, now_s - RECENT_S, now_s),
                        power_w=self._power_w[step - POWER_KEPT_S // POWER_STEP_S : step],
                    )
                    yield history, machine

    def _blurred(self, true_runs: Iterator[dict[str, Any]], owner: Appliance) -> Iterator[Run]:
        joined_s, latest = spread(self._rng, *_JOINED_S), dict[tuple[str, bool], dict[str, Any]]()
        parts: list[dict[str, Any]] = []
        for run in true_runs:
            part = run["type"], _mean_w(run) > PROGRAMME.least_w
            if part in latest and run["on_s"] - latest[part]["off_s"] < joined_s and run["type"] != "heater":
                latest[part]["off_s"] = max(latest[part]["off_s"], run["off_s"])
                latest[part]["energy_wh"] += run["energy_wh"]
            else:
                latest[part] = dict(run)
                parts.append(latest[part])
        provisional, missed = self._rng.beta(*_MISPLACED, 2)
        for number, run in enumerate(parts):
            is_weak = _mean_w(run) < _WEAK_W
            holder = _NEWCOMER if is_weak and self._rng.random() < provisional else owner
            if not is_weak or self._rng.random() > missed:
                fields = {name: run[name] for name in ("type", "on_s", "off_s", "energy_wh")}
                yield Run(
                    id=number, appliance=holder.name, appliance_id=holder.id, power_w=_mean_w(run), phase="A", **fields
                )


def _mean_w(run: dict[str, Any]) -> float:
    return float(run["energy_wh"] * HOUR_S / (run["off_s"] - run["on_s"]))


def _known(runs: list[Run], since_s: float, now_s: float) -> list[Run]:
    first, last = (bisect(runs, time_s, key=attrgetter("on_s")) for time_s in (since_s, now_s))
    return [run if (run.off_s or 0) <= now_s else _opened(run, now_s) for run in runs[first:last]]


def _opened(run: Run, now_s: float) -> Run:
    return replace(run, off_s=None, energy_wh=run.power_w * (now_s - run.on_s) / HOUR_S)
