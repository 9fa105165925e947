"""News of an appliance that does what it usually does not."""

from collections.abc import Iterable
from itertools import pairwise
from statistics import median

from wattwho.news.history import DAY_S, HOUR_S, RUNS_KEPT_S, History
from wattwho.news.wording import Words, duration, energy, moment
from wattwho.records import Appliance, Run
from wattwho.spans import Spans
from wattwho.uses import uses_of

LEAST_USES = 5
"""Fewer earlier uses do not show what is usual."""
LEAST_DAYS = 3
CORRECTED_AFTER_S = 3.5 * HOUR_S
"""By then a learning has corrected a run that was misnamed, or whose end was missed."""
TOO_LONG_TIMES = 2.0
"""Times the longest earlier use."""

STOPPED_AFTER_RESTS = 2.0
"""Times its second longest rest. The longest may be the one day on which it was defrosted, or not yet learnt."""
STOPPED_AFTER_PERIODS = 3.0
"""Times its usual time from start to start, since a cycle or two may have been missed."""
SHORTEST_CYCLE_S = 120.0
"""A shorter run is the lamp, or a start that failed."""
CYCLED_FOR_S = 2 * DAY_S
"""Learning may still split or join a fridge that is newer than this."""
CYCLES_TO_RECOVER = 3
SAME_MOMENT_S, SAME_POWER_TIMES = 600.0, 1.5
"""How far a run may lie from the one that it carries on. Learning places a change with no step to ten minutes."""

RUNS_MORE_TIMES = 1.5
"""Times the energy of its busiest earlier day."""


def too_long(history: History, appliance: Appliance, told_s: float) -> Words | None:
    uses = uses_of(history.runs_of(appliance), [appliance])
    lengths_s = [use.off_s - use.on_s for use in uses if use.off_s is not None]
    if len(lengths_s) < LEAST_USES or (use := uses[-1]).off_s is not None or told_s >= use.on_s:
        return None
    if history.watched_s(uses[0].on_s, use.on_s) < LEAST_DAYS * DAY_S:
        return None
    # It may have been switched off and on again during a gap.
    seen_s = history.now_s - max(use.on_s, history.watched_since_s)
    if seen_s < max(TOO_LONG_TIMES * max(lengths_s), CORRECTED_AFTER_S):
        return None
    return Words(
        f"{appliance.name} has been on for {duration(history.now_s - use.on_s)}",
        f"It has been on since {moment(history.local(use.on_s))}. It is usually on for {duration(median(lengths_s))}.",
    )


def stopped(history: History, fridge: Appliance, told_s: float) -> Words | None:
    runs = history.runs_of(fridge)
    if any(run.off_s is None for run in runs):
        return None
    cycles = _cycles(runs)
    if len(cycles) < LEAST_USES or history.watched_s(cycles[0][0], cycles[-1][1]) < CYCLED_FOR_S:
        return None
    if sum(on_s > told_s for on_s, _ in cycles) < CYCLES_TO_RECOVER:
        return None
    last_s = _current_until_s(history, next(run for run in runs if run.off_s == cycles[-1][1]))
    if (quiet_s := history.now_s - max(last_s, history.watched_since_s)) < CORRECTED_AFTER_S:
        return None
    pairs = [(one, following) for one, following in pairwise(cycles) if not one[1] < told_s < following[0]]
    rests_s = [history.watched_s(off_s, on_s) for (_, off_s), (on_s, _) in pairs]
    periods_s = [history.watched_s(one[0], following[0]) for one, following in pairs]
    longest_s = max(STOPPED_AFTER_RESTS * sorted(rests_s)[-2], STOPPED_AFTER_PERIODS * median(periods_s))
    # No fridge usually rests for hours, so most cycles of such a one are being missed.
    if quiet_s < longest_s or median(rests_s) > CORRECTED_AFTER_S:
        return None
    if _have_others_taken_over(history, fridge, last_s):
        return None
    return Words(
        f"{fridge.name} seems to have stopped",
        f"It was last seen to run at {moment(history.local(last_s))}. It usually rests for "
        f"{duration(median(rests_s))}. Check that it is plugged in and cold.",
    )


def runs_more(history: History, fridge: Appliance, told_s: float) -> Words | None:
    if history.now_s - told_s < RUNS_KEPT_S:
        return None
    ends_s = [history.now_s - days * DAY_S for days in range(round(RUNS_KEPT_S / DAY_S))]
    runs = history.runs_of(fridge)
    ends_s = [end_s for end_s in ends_s if history.is_whole(end_s - DAY_S, end_s)]
    if len(ends_s) <= LEAST_DAYS or ends_s[0] != history.now_s:
        return None
    latest_wh, *earlier_wh = (_day_wh(runs, end_s, history.now_s) for end_s in ends_s)
    # A fridge that is new, or newly recognised, has days with no energy, and nothing to be compared with.
    earlier_wh = [each for each in earlier_wh if each > 0]
    if len(earlier_wh) < LEAST_DAYS or latest_wh < RUNS_MORE_TIMES * max(earlier_wh):
        return None
    # Cycles that were another fridge's until lately add nothing to the fridges' sum.
    fridges = {each.id for each in history.appliances.values() if each.kind == "fridge"}
    all_runs = [run for run in history.runs if run.appliance_id in fridges]
    all_latest_wh, *all_earlier_wh = (_day_wh(all_runs, end_s, history.now_s) for end_s in ends_s)
    if all_latest_wh - median(all_earlier_wh) < (RUNS_MORE_TIMES - 1) * median(earlier_wh):
        return None
    return Words(
        f"{fridge.name} runs much more than it did",
        f"It used {energy(latest_wh)} in the 24 hours to {moment(history.local(history.now_s))}, and usually uses "
        f"{energy(median(earlier_wh))}. Check its door, its seal and the air around its back.",
    )


def _cycles(runs: Iterable[Run]) -> list[tuple[float, float]]:
    return [
        (on_s, off_s)
        for on_s, off_s in Spans((r.on_s, r.off_s) for r in runs).pairs()
        if off_s - on_s >= SHORTEST_CYCLE_S
    ]


def _current_until_s(history: History, last: Run) -> float:
    """When its current left the line. As a compressor's load drifts, a long run can pass to another appliance."""
    for run in history.long_runs:
        is_alike = last.power_w / SAME_POWER_TIMES < run.power_w < last.power_w * SAME_POWER_TIMES
        if is_alike and last.off_s is not None and abs(run.on_s - last.off_s) < SAME_MOMENT_S:
            last = run
    return history.now_s if last.off_s is None else last.off_s


def _have_others_taken_over(history: History, fridge: Appliance, last_s: float) -> bool:
    """Since its last cycle, the other fridges start so much more often that its cycles may have been given to them."""
    own_before = others_before = others_since = 0
    for each in (each for each in history.appliances.values() if each.kind == "fridge"):
        starts_s = [on_s for on_s, _ in _cycles(history.runs_of(each))]
        before = sum(last_s - DAY_S < on_s <= last_s for on_s in starts_s)
        if each.id == fridge.id:
            own_before = before
        else:
            others_before += before
            others_since += sum(on_s > last_s for on_s in starts_s)
    return others_since * DAY_S / (history.now_s - last_s) > others_before + own_before / 2


def _day_wh(runs: Iterable[Run], end_s: float, now_s: float) -> float:
    """The energy of the 24 hours before `end_s`, with each run's spread evenly over its time."""
    total_wh = 0.0
    for run in runs:
        off_s = now_s if run.off_s is None else run.off_s
        if (inside_s := min(off_s, end_s) - max(run.on_s, end_s - DAY_S)) > 0:
            total_wh += run.energy_wh * inside_s / (off_s - run.on_s)
    return total_wh
