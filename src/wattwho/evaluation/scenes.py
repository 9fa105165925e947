"""Score whole-home results against the true runs. docs/datasets.md defines each figure."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, TypedDict

import numpy as np

from wattwho.records import CHARGER, UNKNOWN, Floats

Document = Mapping[str, Any]
"""A truth file, the JSON form of a result, or an object inside either."""

TOLERANCE_S = 1.0
ALARM_WITHIN_S = 10.0
STEPS_IN_A_START = 3


class Scores(TypedDict):
    """A share is None where there was nothing to take it of."""

    starts: int
    event_f1: float | None
    changes_per_start: float | None
    type_f1: float | None
    off_type_accuracy: float | None
    name_accuracy: float
    energy_accuracy: float | None
    energy_imbalance: float | None
    ebike_starts: int
    ebike_balanced: float | None
    ebike_recall: float | None
    ebike_cleared: float | None
    false_alarms: int
    f1_by_type: dict[str, float]


@dataclass(frozen=True, slots=True)
class Match:
    """A true switch, and the reported event that stands for it."""

    run: Document
    event: Document | None

    def said(self, key: str) -> Any:
        return None if self.event is None else self.event.get(key)


@dataclass(slots=True)
class Matching:
    starts: list[Match] = field(default_factory=list)
    stops: list[Match] = field(default_factory=list)
    false_events: list[Document] = field(default_factory=list)


def match_events(truth: Document, result: Document) -> Matching:
    """Give each true run, in order, the events inside its start and at its end. A start's largest step names it."""
    unclaimed = {way: [event for event in result["events"] if event["direction"] == way] for way in ("on", "off")}
    matching = Matching()

    def claim(way: str, from_s: float, to_s: float, allowed: int) -> list[Document]:
        inside: list[Document] = []
        outside: list[Document] = []
        for event in unclaimed[way]:
            (inside if from_s - TOLERANCE_S <= event["time_s"] <= to_s + TOLERANCE_S else outside).append(event)
        unclaimed[way] = outside
        matching.false_events += inside[allowed:]
        return inside

    for run in truth["runs"]:
        steps = claim("on", run["on_s"], run["settled_s"], STEPS_IN_A_START)
        matching.starts.append(Match(run, max(steps, key=lambda step: step["delta_w"], default=None)))
        if run["off_s"] is not None:
            steps = claim("off", run["off_s"], run["off_s"], 1)
            matching.stops.append(Match(run, steps[0] if steps else None))
    matching.false_events += unclaimed["on"] + unclaimed["off"]
    return matching


def match_alarms(truth: Document, result: Document) -> list[tuple[Document, Document | None]]:
    """Each alarm with the true charge that it stands for, or None for a false one. A charge takes one alarm."""
    charges = [run for run in truth["runs"] if run["type"] == CHARGER]
    alarms = [alarm for alarm in result["alarms"] if alarm["kind"] == "ebike_charging"]
    pairs = []
    for alarm in sorted(alarms, key=lambda alarm: alarm["raised_s"]):
        began_s = alarm.get("start_s", alarm["raised_s"])
        under_way = (run for run in charges if run["on_s"] <= alarm["raised_s"] <= _end_s(run, truth["duration_s"]))
        charge = min(under_way, key=lambda run: abs(run["on_s"] - began_s), default=None)
        if charge is not None:
            charges.remove(charge)
        pairs.append((alarm, charge))
    return pairs


def f1_by_type(answers: Iterable[tuple[str, str | None]]) -> dict[str, float]:
    """The F1 of each true type, from (true, answered) pairs."""
    right: Counter[str] = Counter()
    true: Counter[str] = Counter()
    said: Counter[str | None] = Counter()
    for kind, answer in answers:
        right[kind] += kind == answer
        true[kind] += 1
        said[answer] += 1
    return {kind: 2 * right[kind] / (true[kind] + said[kind]) for kind in sorted(true)}


def score(pairs: Iterable[tuple[Document, Document]]) -> Scores:
    """Pool (truth, `result.to_dict()`) pairs into one set of figures."""
    pairs = list(pairs)
    matchings = [match_events(truth, result) for truth, result in pairs]
    starts = [match for matching in matchings for match in matching.starts]
    stops = [match for matching in matchings for match in matching.stops]
    found = sum(match.event is not None for match in starts + stops)
    false = sum(len(matching.false_events) for matching in matchings)
    changes = sum(event["direction"] == "change" for _, result in pairs for event in result["events"])
    per_type = f1_by_type((match.run["type"], match.said("type")) for match in starts)

    chargers = [match for match in starts if match.run["type"] == CHARGER]
    others = [match for match in starts if match.run["type"] != CHARGER]
    sensitivity = _mean([match.said("type") == CHARGER for match in chargers])
    specificity = _mean([match.said("type") != CHARGER for match in others])
    alarms = [pair for truth, result in pairs for pair in match_alarms(truth, result)]
    true_alarms = [(alarm, charge) for alarm, charge in alarms if charge is not None]
    in_time = sum(alarm["raised_s"] <= charge["settled_s"] + ALARM_WITHIN_S for alarm, charge in true_alarms)

    return Scores(
        starts=len(starts),
        event_f1=_ratio(2 * found, found + len(starts) + len(stops) + false),
        changes_per_start=_ratio(changes, len(starts)),
        type_f1=_mean(list(per_type.values())),
        off_type_accuracy=_mean([match.said("type") == match.run["type"] for match in stops]),
        name_accuracy=_mean([match.said("appliance") == match.run["appliance"] for match in others]) or 0.0,
        energy_accuracy=_energy_accuracy(pairs),
        energy_imbalance=_ratio(
            sum(abs(_accounted_wh(result) - truth["energy_wh"]) for truth, result in pairs),
            sum(truth["energy_wh"] for truth, _ in pairs),
        ),
        ebike_starts=len(chargers),
        ebike_balanced=None if sensitivity is None or specificity is None else (sensitivity + specificity) / 2,
        ebike_recall=_ratio(in_time, len(chargers)),
        ebike_cleared=_mean([_cleared(alarm, charge) for alarm, charge in true_alarms if charge["off_s"] is not None]),
        false_alarms=len(alarms) - len(true_alarms),
        f1_by_type=per_type,
    )


def _cleared(alarm: Document, charge: Document) -> bool:
    cleared_s = alarm.get("cleared_s")
    return cleared_s is not None and bool(-TOLERANCE_S <= cleared_s - charge["off_s"] <= ALARM_WITHIN_S)


def _accounted_wh(result: Document) -> float:
    in_runs = sum(run["energy_wh"] for run in result["runs"])
    return float(in_runs + result.get("always_on_wh", 0) + result.get("unassigned_wh", 0))


def _energy_accuracy(pairs: Sequence[tuple[Document, Document]]) -> float | None:
    """1 - Σ|estimated - true| / (2 Σ true), over types and seconds (Kolter and Johnson 2011)."""
    error_wh = true_wh = 0.0
    for truth, result in pairs:
        duration_s = truth["duration_s"]
        last_s = max((_end_s(run, duration_s) for run in [*truth["runs"], *result["runs"]]), default=0)
        true, estimated = (_wh_by_second(each["runs"], duration_s, math.ceil(last_s)) for each in (truth, result))
        true_wh += sum(float(series.sum()) for series in true.values())
        error_wh += sum(float(np.abs(true[kind] - estimated[kind]).sum()) for kind in sorted({*true, *estimated}))
    return 1 - error_wh / (2 * true_wh) if true_wh else None


def _wh_by_second(runs: Iterable[Document], duration_s: float, seconds: int) -> defaultdict[str, Floats]:
    """Each type's energy, with every run spread evenly over its length."""
    series: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(seconds))
    for run in runs:
        on_s, off_s = run["on_s"], _end_s(run, duration_s)
        if run["type"] != UNKNOWN and off_s > on_s:
            first, last = max(int(on_s), 0), math.ceil(off_s)
            edges_s = np.arange(first, last + 1).clip(on_s, off_s)
            series[run["type"]][first:last] += np.diff(edges_s) * run["energy_wh"] / (off_s - on_s)
    return series


def _end_s(run: Document, duration_s: float) -> float:
    return duration_s if run["off_s"] is None else float(run["off_s"])


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
