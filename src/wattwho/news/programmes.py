"""When a washing machine, dishwasher or dryer has finished. A small network gives the odds."""

from functools import cache
from pathlib import Path
from typing import Any

from wattwho.networks import open_network
from wattwho.news.history import SHORT_GAP_S, History
from wattwho.news.programme_evidence import Uses, evidence_of
from wattwho.news.wording import Words, duration, energy, moment
from wattwho.records import Appliance
from wattwho.uses import PROGRAMME, uses_with_runs

FOLDER = Path(__file__).parents[1] / "models" / "finish"
LEAST_ODDS = 4.0
"""As a logarithm. Chosen on homes that neither training nor the benchmark uses."""
IN_TIME_S, LATE_S = 600.0, 3600.0
"""A finish should be told within the first. After the second it is no longer news."""
WATCHED_FOR_S = PROGRAMME.longest_pause_s + IN_TIME_S
"""After a machine's last run."""


def finished(history: History, machine: Appliance, told_s: float) -> Words | None:
    if not (uses := uses_in_question(history, machine)):
        return None
    # A second load that follows closely is part of the same use.
    runs = [run for run in uses[-1][1] if run.on_s > told_s]
    if (energy_wh := sum(run.energy_wh for run in runs)) < PROGRAMME.least_wh:
        return None
    worked_s = max(run.off_s if run.off_s and run.power_w >= PROGRAMME.least_w else run.on_s for run in runs)
    if history.watched_since_s > worked_s - SHORT_GAP_S:  # the gap may be what ended its run
        return None
    spans, facts = evidence_of(history, machine, uses)
    no, yes = _network(FOLDER).run(None, {"spans": spans[None], "facts": facts[None]})[0][0]
    if yes - no < LEAST_ODDS:
        return None
    return Words(
        f"{machine.name} has finished",
        f"It started at {moment(history.local(runs[0].on_s))}, ran for about "
        f"{duration(worked_s - runs[0].on_s)}, and used about {energy(energy_wh)}.",
    )


def uses_in_question(history: History, machine: Appliance) -> Uses:
    """All its uses if the last may just have ended, and else none."""
    uses = list(uses_with_runs(history.runs_of(machine), machine))
    if not uses or uses[-1][0].energy_wh < PROGRAMME.least_wh:
        return []
    return uses if any((run.off_s or history.now_s) > history.now_s - WATCHED_FOR_S for run in uses[-1][1]) else []


@cache
def _network(folder: Path) -> Any:
    return open_network(folder / "model.onnx")
