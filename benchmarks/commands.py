"""Each command as a whole process, on a short and a long recording."""

import json
import os
from dataclasses import replace
from unittest import mock

from benchmarks.harness import Table, cores, length, seconds
from benchmarks.inputs import HOUR_S, RATE, SCALES


def run(bench):
    yield starting_up(bench)
    short_s, long_s = 60, bench.sized(HOUR_S)
    table = Table(
        "Commands",
        ["Command", length(short_s), length(long_s), "Peak memory"],
        note=f"A busy home in FLAC at {RATE / 1000:g} kHz, with start-up included. `watch -` reads raw int16.",
    )
    short, long = (dict(_costs(bench, duration_s)) for duration_s in (short_s, long_s))
    for name, cost in long.items():
        table.add(f"`{name}`", seconds(short[name].seconds), seconds(cost.seconds), f"{cost.peak_mb:.0f} MB")
    bench.target("`analyze` on a one-minute file", short["analyze"].seconds, seconds, 1.5, at_most=True)
    yield table


def starting_up(bench):
    table = Table("Start-up", ["Command", "Time", "Peak memory"])
    costs = {
        "--help": bench.timer.command("--help", repeats=2 * bench.timer.repeats),
        "demo": bench.timer.command("demo", "--report", bench.scratch() / "demo.html"),
    }
    for name, cost in costs.items():
        table.add(f"`wattwho {name}`", seconds(cost.seconds), f"{cost.peak_mb:.0f} MB")
    for count, name in () if bench.quick else ((2, "two cores"), (1, "one core")):
        cost = _first_demo(bench, count)
        table.add(f"The first `wattwho demo`, on {name}", seconds(cost.seconds), f"{cost.peak_mb:.0f} MB")
        bench.target(f"The first `wattwho demo`, on {name}", cost.seconds, seconds, 15, at_most=True)
    bench.target("`wattwho --help`", costs["--help"].seconds, seconds, 0.3, at_most=True)
    return table


def _first_demo(bench, count):
    """With nothing compiled. On several cores, CPU time would not tell the wait."""
    timer = replace(bench.timer, cpu=bench.timer.cpu and count == 1, repeats=1)
    with cores(count), mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(bench.scratch())):
        return timer.command("demo", "--report", bench.scratch() / "demo.html")


def _costs(bench, duration_s):
    recording, out = (bench.file(".flac", duration_s, busy=True), *SCALES), bench.scratch()
    site = ("--site", out / "site")

    def once(*arguments, **how):
        return bench.timer.command(*arguments, repeats=1, **how)

    yield "info", once("info", *recording)
    yield "analyze", bench.timer.command("analyze", *recording)
    yield "analyze --json", (as_json := once("analyze", *recording, "--json"))
    yield "analyze --csv", once("analyze", *recording, "--csv", out / "tables")
    yield "analyze --report", once("analyze", *recording, "--report", out / "report.html")
    yield "teach", once("teach", *recording, *site, "--at", f"{json.loads(as_json.stdout)['events'][0]['time_s']}=mine")
    yield "analyze --site", once("analyze", *recording, *site)
    yield "history", once("history", *site)
    yield "appliances", once("appliances", *site, "list")
    stream, raw = ("watch", "-", "--rate", RATE, *SCALES, "--json"), bench.file(".raw", duration_s, busy=True)
    yield "watch -", once(*stream, stdin=raw)
    yield "watch - --site", once(*stream, "--site", out / "live", stdin=raw)
    yield "simulate", once("simulate", out / "home.flac", "--seconds", duration_s)
