"""Runs into uses. A use is one programme or sitting: a wash, a boil, an evening's television.

A use is never stored. It is worked out from the runs, so it follows every rename, merge and correction.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from wattwho.records import OTHER, Appliance, Run


class UseRule(NamedTuple):
    longest_pause_s: float
    """Runs that lie this close together are one use."""
    least_wh: float = -math.inf
    """Runs that end with less energy in all are not a use."""
    least_w: float = -math.inf
    """A use does not last until the stop of a weaker run."""


# In the tracebase traces (Reinhardt et al. 2012) a dishwasher dries with almost no power for 35 minutes, the lightest
# whole programme takes 217 Wh, and the largest activity outside a programme 22 Wh. A machine that has finished can
# draw tens of watts until it is opened, so the stop of a pump is less sure than its start.
PROGRAMME = UseRule(longest_pause_s=2400.0, least_wh=100.0, least_w=60.0)
# A choice, not a measurement: longer than a thermostat's rest, or a pause to stir the food.
SITTING = UseRule(longest_pause_s=300.0)
# A compressor rests for minutes between cycles, so each of its runs is a use.
CYCLE = UseRule(longest_pause_s=0.0)

PROGRAMMES = ("dishwasher", "washing_machine", "dryer")
"""The kinds that run a programme."""
_RULES = dict.fromkeys(PROGRAMMES, PROGRAMME) | {"fridge": CYCLE}


@dataclass(frozen=True, slots=True, kw_only=True)
class ApplianceUse:
    id: int
    """The id of its first run."""
    appliance: str
    kind: str | None
    on_s: float
    off_s: float | None
    """None while one of its runs is on. A new run within the longest pause opens it again."""
    energy_wh: float
    runs: int
    appliance_id: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def use_rule(kind: str | None) -> UseRule:
    return _RULES.get(kind or "", SITTING)


def uses_of(runs: Iterable[Run], appliances: Iterable[Appliance]) -> list[ApplianceUse]:
    """The uses of these runs, earliest first. A run whose appliance is not given counts as of no known kind."""
    known = {appliance.id: appliance for appliance in appliances}
    runs_of: defaultdict[int, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.on_s, run.id)):
        runs_of[run.appliance_id].append(run)
    uses: list[ApplianceUse] = []
    for appliance_id, own in runs_of.items():
        appliance = known.get(appliance_id) or Appliance(id=appliance_id, name=own[-1].appliance, type=own[-1].type)
        if appliance.kind != OTHER:
            uses += (use for use, _ in uses_with_runs(own, appliance))
    return sorted(uses, key=lambda use: (use.on_s, use.id))


def uses_with_runs(runs: list[Run], appliance: Appliance) -> Iterator[tuple[ApplianceUse, list[Run]]]:
    """From one appliance's runs, earliest first."""
    rule = use_rule(appliance.kind)
    for group in _groups(runs, rule.longest_pause_s):
        use = _joined(group, appliance, rule.least_w)
        if use.off_s is None or use.energy_wh >= rule.least_wh:
            yield use, group


def _groups(runs: list[Run], longest_pause_s: float) -> Iterator[list[Run]]:
    group: list[Run] = []
    end_s = -math.inf
    for run in runs:
        if group and run.on_s - end_s > longest_pause_s:
            yield group
            group = []
        group.append(run)
        end_s = max(end_s, _end_s(run))
    if group:
        yield group


def _joined(runs: list[Run], appliance: Appliance, least_w: float) -> ApplianceUse:
    off_s = max([run for run in runs if run.off_s is None or run.power_w >= least_w] or runs, key=_end_s).off_s
    return ApplianceUse(
        id=runs[0].id,
        appliance=appliance.name,
        kind=appliance.kind,
        on_s=runs[0].on_s,
        off_s=None if off_s is None else max(off_s, runs[-1].on_s),
        energy_wh=sum(run.energy_wh for run in runs),
        runs=len(runs),
        appliance_id=appliance.id,
    )


def _end_s(run: Run) -> float:
    return math.inf if run.off_s is None else run.off_s
