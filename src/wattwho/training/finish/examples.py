"""What the finish model is asked in lived homes, minute by minute, and the true answers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from wattwho.monitor import Monitor
from wattwho.news.history import DAY_S, History
from wattwho.news.programme_evidence import ProgrammeEvidence, evidence_of
from wattwho.news.programmes import IN_TIME_S, LATE_S, uses_in_question
from wattwho.news.recorder import HistoryRecorder
from wattwho.records import Appliance
from wattwho.simulation import Traces, household_day
from wattwho.simulation.lived.habits import HABITS
from wattwho.simulation.lived.home import LivedHome
from wattwho.training.finish.blurred_homes import BlurredHome
from wattwho.training.samples import Samples
from wattwho.uses import PROGRAMMES

RATE_HZ = 1600
_BUSY_HABITS = HABITS | {kind: replace(HABITS[kind], owned=(0.9,), uses_a_day=(1.0, 2.2)) for kind in PROGRAMMES}
"""About twice the usual washing, since a day takes as long to simulate either way."""
_UNSURE_S = 180.0
"""This soon after an end it cannot be told from a pause, so neither answer is taught."""
_LATE_STRIDE = 4
"""Of the minutes in which a message would be late, one in this many is taught."""

Question = tuple[float, str | None, ProgrammeEvidence]
"""The time, the machine's kind, and what is known."""


def followed(seed: int, days: int, traces: Traces | None) -> Samples:
    """From a monitor's own records."""
    home = _home(seed, days, traces)
    asked = questions(_histories(home))
    return answered(asked, home.truth())


def blurred(seed: int, days: int, traces: Traces | None) -> Samples:
    home = BlurredHome(_home(seed, days, traces), np.random.default_rng(seed))
    return answered(questions(home.histories()), home.truth)


def _home(seed: int, days: int, traces: Traces | None) -> LivedHome:
    """Traces drive every fifth."""
    mains_hz, traces = 50 if seed % 8 else 60, None if seed % 5 else traces
    return household_day(seed, days * DAY_S, RATE_HZ, mains_hz=mains_hz, traces=traces, habits=_BUSY_HABITS)


def _histories(home: LivedHome) -> Iterator[tuple[History, Appliance]]:
    monitor, recorder = Monitor(RATE_HZ), HistoryRecorder()
    for chunk in home.chunks(60):
        recorder.add(monitor.push(chunk))
        if machines := {each.id: each for each in recorder.shown if each.kind in PROGRAMMES}:
            history = recorder.history(monitor.time_s, machines)
            yield from ((history, machine) for machine in machines.values())


def questions(histories: Iterable[tuple[History, Appliance]]) -> list[Question]:
    return [
        (history.now_s, machine.kind, evidence_of(history, machine, uses))
        for history, machine in histories
        if (uses := uses_in_question(history, machine))
    ]


def answered(asked: list[Question], truth: dict[str, Any]) -> Samples:
    """The target is 1 if a machine of that kind has just finished."""
    machines = (each for each in truth["appliances"] if each["kind"] in PROGRAMMES)
    ends = [(each["kind"], use["off_s"]) for each in machines for use in each["uses"]]
    ages_s = np.array(
        [
            min((now_s - end_s for its, end_s in ends if its == kind and end_s <= now_s), default=np.inf)
            for now_s, kind, _ in asked
        ]
    )
    is_late = (ages_s > IN_TIME_S) & (ages_s <= LATE_S)
    is_taught = (ages_s >= _UNSURE_S) & ~(is_late & (np.arange(len(asked)) % _LATE_STRIDE > 0))
    inputs = (
        np.array([each[part] for *_, each in asked], np.float16) for part in range(len(ProgrammeEvidence._fields))
    )
    return Samples(tuple(inputs), (ages_s <= LATE_S).astype(np.int64))[is_taught]
