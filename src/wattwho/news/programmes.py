"""When a washing machine, dishwasher or dryer has finished.

Until a learning has read them, some of a programme's runs belong to provisional appliances, and a drum's turns may be
no runs at all. So the machine's own runs show that a programme has begun, and the whole home shows that it is over.
"""

import math
from statistics import median

import numpy as np

from wattwho.news.history import SHORT_GAP_S, History
from wattwho.news.wording import Words, duration, energy, moment
from wattwho.records import Appliance, Run
from wattwho.uses import PROGRAMME, uses_with_runs

# These six were chosen on 16 lived homes that the benchmark does not use.
QUIET_S = 420.0
"""How long nothing of the programme must have switched."""
TURN_PAUSE_S = 240.0
"""A provisional run that follows the programme's within this time may be its drum."""
LEAST_SHARE = 0.7
"""Of the machine's usual energy. Less is the start of a programme, or another appliance's heater."""
SAME_STAGE = 0.1
"""Two programmes are at one stage if their energies so far differ by less than this share."""
LEAST_STEP_W = 20.0
MOST_STEPS = 15
"""In `History.power_w`. A turning drum makes more."""
STALE_AFTER_S = 1800.0
"""A finish that comes to light later than this is no longer news."""
_REST_MARGIN_S = 120.0
"""A rest can be this much longer than it was before."""


def finished(history: History, machine: Appliance, told_s: float) -> Words | None:
    uses = list(uses_with_runs(history.runs_of(machine), machine))
    if len(uses) < 2 or told_s >= uses[-1][0].on_s:
        return None
    *earlier, (use, own) = uses
    end_s = _last_switching_s(history, own)
    quiet_s = history.now_s - end_s
    if not QUIET_S <= quiet_s <= STALE_AFTER_S:
        return None
    if history.watched_since_s > end_s - SHORT_GAP_S:  # the gap may be what ended its run
        return None
    if np.count_nonzero(abs(np.diff(history.power_w)) > LEAST_STEP_W) > MOST_STEPS:
        return None
    if use.energy_wh < LEAST_SHARE * median(each.energy_wh for each, _ in earlier):
        return None
    usual_rest_s = max(_rest_s(runs, use.energy_wh) for _, runs in earlier)
    if quiet_s < usual_rest_s + _REST_MARGIN_S and not _rest_s(own, use.energy_wh):
        return None
    return Words(
        f"{machine.name} has finished",
        f"It was last seen working at {moment(history.local(end_s))}, after {duration(end_s - use.on_s)}, "
        f"and used about {energy(use.energy_wh)}.",
    )


def _last_switching_s(history: History, runs: list[Run]) -> float:
    """The end of a programme's own runs, carried on through those of provisional appliances that follow closely."""
    # A weak run's stop is unsure, as it is for a use.
    end_s = max(run.on_s if run.power_w < PROGRAMME.least_w else run.off_s or math.inf for run in runs)
    provisional = {each.id for each in history.appliances.values() if each.provisional}
    unplaced = [run for run in history.runs if run.appliance_id in provisional and run.power_w >= PROGRAMME.least_w]
    for time_s in sorted(time_s for run in unplaced for time_s in (run.on_s, run.off_s) if time_s is not None):
        if end_s < time_s <= end_s + TURN_PAUSE_S:
            end_s = time_s
    return end_s


def _rest_s(runs: list[Run], stage_wh: float) -> float:
    """The longest rest, such as a drying, that one programme took when it had used about this energy; or 0."""
    longest_s, energy_wh, end_s = 0.0, 0.0, runs[0].on_s
    for run in runs:
        rest_s = run.on_s - end_s
        if rest_s > QUIET_S and abs(energy_wh - stage_wh) < SAME_STAGE * stage_wh:
            longest_s = max(longest_s, rest_s)
        energy_wh, end_s = energy_wh + run.energy_wh, max(end_s, run.off_s or math.inf)
    return longest_s
