"""What the finish model reads of a machine's latest use: its course, its earlier uses, and the home's last hours.

Until a learning has read them, some of a programme's runs belong to other appliances, and a drum's turns may be no
runs at all. So it also reads the other appliances' runs and the home's power.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattwho.news.history import HOUR_S, POWER_KEPT_S, POWER_STEP_S, History
from wattwho.records import OTHER, Appliance, Floats, Run
from wattwho.uses import PROGRAMME, PROGRAMMES, ApplianceUse

Uses = Sequence[tuple[ApplianceUse, list[Run]]]

AGES_S = 60.0 * np.array([0, 2, 4, 6, 8, 10, 13, 17, 22, 30, 42, 60, 90, 150])
"""The bounds of the spans into which the past is cut. Older spans are longer."""
HEATER_W = 800.0
"""No pump or drum in the tracebase traces (Reinhardt et al. 2012) averages this much, and each heater does."""
_STEPS_W = np.array([8.0, 20.0, 60.0])
"""About what a valve, a pump and a drum draw."""
_MACHINE_TYPES = ("heater", "motor", "brushed_motor", "compressor", "unknown")
_EARLIER_USES = 8


class UseCourse(NamedTuple):
    """One use, in kWh, hours and logarithms, so that each field is about 1."""

    heating: float
    energy: float
    length: float
    after_heating: float
    """From its last heat to its end."""
    last_start: float
    """From its last heat to its last start."""
    rest: float
    """The longest after its last heat, such as a drying."""
    heats: float
    runs: float
    last_power: float


class ProgrammeEvidence(NamedTuple):
    spans: NDArray[np.float32]
    """A column for each span, latest first."""
    facts: NDArray[np.float32]


def evidence_of(history: History, machine: Appliance, uses: Uses) -> ProgrammeEvidence:
    groups: list[list[Run]] = [[], [], [], []]
    for run in history.recent_runs:
        if (group := _group_of(run, history.appliances.get(run.appliance_id), machine)) is not None:
            groups[group].append(run)
    spans = [*(_run_spans(runs, history.now_s) for runs in groups), _power_spans(history.power_w)]
    facts = np.concatenate([[machine.kind == kind for kind in PROGRAMMES], *_use_facts(uses, history.now_s)])
    return ProgrammeEvidence(np.vstack(spans, dtype=np.float32), facts.astype(np.float32))


def _group_of(run: Run, owner: Appliance | None, machine: Appliance) -> int | None:
    """Its own runs, those not yet placed, other machines', and any others that could be a machine's."""
    if run.appliance_id == machine.id:
        return 0
    if owner is None or owner.provisional or owner.kind == OTHER:
        return 1
    if owner.kind in PROGRAMMES:
        return 2
    return 3 if owner.kind != "fridge" and run.type in _MACHINE_TYPES else None


def _run_spans(runs: list[Run], now_s: float) -> Floats:
    """For weak runs, motors and heaters: how many were on in each span, and how often they started and stopped."""
    ages_s = now_s - np.array([(run.on_s, run.off_s or math.inf) for run in runs]).reshape(-1, 2, 1)
    sizes = np.eye(3)[:, np.digitize([run.power_w for run in runs], [PROGRAMME.least_w, HEATER_W])]
    shares = np.diff(np.clip(AGES_S, ages_s[:, 1], ages_s[:, 0])) / np.diff(AGES_S)
    switchings = np.diff(ages_s < AGES_S).swapaxes(0, 1)
    return np.asarray(np.log1p(np.vstack(sizes @ [shares, *switchings])))


def _power_spans(power_w: Floats) -> Floats:
    """How often and how far the home's power stepped in each span, and its mean and least over the last minute's."""
    above_w = power_w[::-1] - power_w[-60 // POWER_STEP_S :].min()
    steps_w = abs(np.diff(above_w, append=above_w[-1]))
    firsts = (AGES_S[AGES_S < POWER_KEPT_S] // POWER_STEP_S).astype(int)
    rows = np.vstack([steps_w > _STEPS_W[:, None], np.log1p(steps_w / _STEPS_W[1]), np.arcsinh(above_w / _STEPS_W[2])])
    means = np.add.reduceat(rows, firsts, axis=1) / np.diff(firsts, append=len(power_w))
    spans = np.vstack([means, np.arcsinh(np.minimum.reduceat(above_w, firsts) / _STEPS_W[1])])
    return np.pad(spans, ((0, 0), (0, len(AGES_S) - 1 - len(firsts))))


def _use_facts(uses: Uses, now_s: float) -> list[Floats]:
    use, runs = uses[-1]
    *earlier, course = [np.array(_course(*each, now_s)) for each in uses[-1 - _EARLIER_USES :]]
    heated_s, last = _heated_s(runs, now_s), runs[-1]
    times_s = [heated_s, last.on_s, max(run.off_s or run.on_s for run in runs), use.off_s or now_s]
    open_w = sum(abs(run.power_w) for run in runs if run.off_s is None)
    usual = np.array(earlier or [course])
    likest = usual[abs(usual - course)[:, 0].argmin()]
    compared = np.array([np.median(usual, axis=0), likest, usual.min(axis=0), usual.max(axis=0)])
    # An earlier use that was still at work this late shows that this may be a rest.
    late = [
        [(now_s - use.on_s) / HOUR_S - each.length, (now_s - heated_s) / HOUR_S - each.last_start]
        for each in map(UseCourse._make, compared)
    ]
    return [
        np.log1p([*np.maximum(now_s - np.array(times_s), 0) / AGES_S[1], open_w, len(earlier)]),
        course,
        compared[:2].ravel(),
        np.arcsinh(10 * (course - compared)).ravel(),
        np.arcsinh(10 * np.array(late)).ravel(),
    ]


def _heated_s(runs: list[Run], now_s: float) -> float:
    return max((run.off_s or now_s for run in runs if run.power_w > HEATER_W), default=runs[0].on_s)


def _course(use: ApplianceUse, runs: list[Run], now_s: float) -> UseCourse:
    heats_wh = [run.energy_wh for run in runs if run.power_w > HEATER_W]
    heated_s, end_s = _heated_s(runs, now_s), use.off_s or now_s
    rest_s, worked_s = 0.0, heated_s
    for run in runs:
        rest_s = max(rest_s, run.on_s - worked_s)
        worked_s = max(worked_s, run.on_s if run.power_w < PROGRAMME.least_w else run.off_s or now_s)
    return UseCourse(
        heating=sum(heats_wh) / 1000,
        energy=use.energy_wh / 1000,
        length=(end_s - use.on_s) / HOUR_S,
        after_heating=(end_s - heated_s) / HOUR_S,
        last_start=(runs[-1].on_s - heated_s) / HOUR_S,
        rest=rest_s / HOUR_S,
        heats=math.log1p(len(heats_wh)),
        runs=math.log1p(len(runs)),
        last_power=math.log1p(abs(runs[-1].power_w)),
    )
