"""News on lived days, with every switch on, decided from what a live monitor knew at each moment.

python -m benchmarks.news                    simulated homes
python -m benchmarks.news --traces DIR       and homes of the measured devices that are kept out

Nothing is wrong in a home until its last half day, in which its first fridge does not start.
"""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from benchmarks.days import FIRST_SEED, RATE
from benchmarks.harness import Table
from wattwho import Monitor
from wattwho.learning import kinds
from wattwho.news import LOOK_EVERY_S, decide, switches_of
from wattwho.news.history import DAY_S, HOUR_S
from wattwho.news.programmes import IN_TIME_S, LATE_S
from wattwho.news.recorder import HistoryRecorder
from wattwho.records import Appliance, Run, Usage, Withdrawal
from wattwho.simulation import household_day, open_traces
from wattwho.uses import PROGRAMMES

BROKEN_S = 12 * HOUR_S


def lived(seed, days, traces):
    """When the fridge breaks, the home, and the monitor's records with the time at which each came."""
    home = household_day(seed, days * DAY_S + BROKEN_S, RATE, traces=traces)
    home.appliances = [
        replace(each, programmes=partial(each.programmes_before, days * DAY_S)) if each.name == "fridge" else each
        for each in home.appliances
    ]
    monitor, batches = Monitor(RATE), []
    for chunk in home.chunks(60):
        records = [each for each in monitor.push(chunk) if isinstance(each, Appliance | Run | Usage | Withdrawal)]
        batches.append((monitor.time_s, records))
    return days * DAY_S, home.truth(), batches


def told(batches):
    """Each piece of news, with the kind that its appliance had then."""
    recorder, told_s, looked_s = HistoryRecorder(), {}, defaultdict(float)
    for now_s, records in batches:
        recorder.add(records)
        topics = [topic for topic, every_s in LOOK_EVERY_S.items() if now_s - looked_s[topic] >= every_s]
        looked_s.update(dict.fromkeys(topics, now_s))
        wanted = [each for each in switches_of(recorder.shown, {}) if each.topic in topics and each.topic != "weekly"]
        history = recorder.history(now_s, {switch.appliance_id for switch in wanted})
        for news in decide(history, wanted, told_s):
            told_s[news.switch] = now_s
            yield news, news.appliance_id and history.appliances[news.appliance_id].kind


def score(homes):
    counts, delays_s, stops_s = Counter(), [], []
    for broken_s, truth, batches in homes:
        counts["days"] += broken_s / DAY_S
        # A machine has no switch until it has been recognised, so its first use is not counted.
        ends = [
            (each["kind"], use["off_s"], number > 0 and use["off_s"] < truth["duration_s"] - LATE_S)
            for each in truth["appliances"]
            if each["kind"] in PROGRAMMES
            for number, use in enumerate(each["uses"])
        ]
        counts.update(f"{kind} ends" for kind, _, is_counted in ends if is_counted)
        fridge = next(each for each in truth["appliances"] if each["name"] == "fridge")
        stop_s = max(use["off_s"] for use in fridge["uses"])
        counts["stops"] += stop_s < broken_s + BROKEN_S / 2
        for news, kind in told(batches):
            end = next((end for end in ends if end[0] == kind and 0 <= news.time_s - end[1] <= LATE_S), None)
            if news.topic == "finished" and end:
                ends.remove(end)
                counts[f"{kind} told"] += end[2]
                counts[f"{kind} in time"] += end[2] and news.time_s - end[1] <= IN_TIME_S
                delays_s.append(news.time_s - end[1])
            elif news.topic == "stopped" and news.time_s > max(stop_s, broken_s):
                stops_s.append(news.time_s - stop_s)
                stop_s = math.inf
            else:
                counts[f"needless {news.topic}"] += 1
    figures = {"Days with nothing wrong": f"{counts['days']:.0f}"}
    for kind in PROGRAMMES:
        figures[f"`{kind}` ends: told within 10 min / within an hour / all"] = " / ".join(
            str(counts[f"{kind} {what}"]) for what in ("in time", "told", "ends")
        )
    figures["Median minutes from an end to its message"] = f"{median(delays_s) / 60:.1f}" if delays_s else ""
    figures["Stopped fridges: told / all"] = f"{len(stops_s)} / {counts['stops']}"
    figures["Median hours from the last cycle to its message"] = f"{median(stops_s) / HOUR_S:.1f}" if stops_s else ""
    return figures | {f"Needless `{topic}`": counts[f"needless {topic}"] for topic in LOOK_EVERY_S if topic != "weekly"}


def main(
    homes: Annotated[int, typer.Option(min=1)] = 4,
    days: Annotated[int, typer.Option(min=1)] = 5,
    traces: Annotated[Path | None, typer.Option(help="Measured power traces.")] = None,
    kinds_model: Annotated[Path | None, typer.Option(help="A kinds model to use, such as the twin.")] = None,
    first_seed: int = FIRST_SEED,
):
    kinds.FOLDER = kinds_model or kinds.FOLDER
    libraries = {"Simulated": None}
    if traces:
        libraries["Measured behaviour, devices kept out"] = open_traces(traces).split("kept-out")
    seeds = range(first_seed, first_seed + homes)
    columns = {name: score(lived(seed, days, library) for seed in seeds) for name, library in libraries.items()}
    table = Table("News on lived days", ["Figure", *columns])
    for figure in columns["Simulated"]:
        table.add(figure, *(str(column[figure]) for column in columns.values()))
    print(table.markdown())


if __name__ == "__main__":
    main.__doc__ = __doc__
    typer.run(main)
