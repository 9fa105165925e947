"""`wattwho fleet` on one worker and on two."""

from dataclasses import replace

from benchmarks.harness import Table, cores, length, seconds, times
from benchmarks.inputs import HOUR_S, SCALES


def run(bench):
    meters, duration_s = (4, 60) if bench.quick else (96, HOUR_S)
    archive, timer = bench.scratch(), replace(bench.timer, cpu=False, repeats=1)
    for meter in range(meters):
        (archive / f"meter-{meter}").mkdir()
        (archive / f"meter-{meter}/hour.flac").symlink_to(bench.file(".flac", duration_s))
    table = Table(
        "fleet",
        ["Run", "Time", "x real time", "Over one worker", "CPU time", "x real time for a core"],
        note=f"{meters} meters with {length(duration_s)} of a quiet home each, in FLAC, on two cores. "
        "Wall-clock time of the whole command, with the cluster's start and stop.",
    )

    def fleet(workers, out):
        with cores(2):
            return timer.command("fleet", archive, "--out", out, "--workers", workers, *SCALES)

    out = bench.scratch()
    one, two, again = fleet(1, bench.scratch()), fleet(2, out), fleet(2, out)
    for name, cost in (("One worker", one), ("Two workers", two)):
        speed, for_a_core = (f"{meters * duration_s / each:,.0f}" for each in (cost.seconds, cost.cpu_s))
        table.add(
            name, seconds(cost.seconds), speed, times(one.seconds / cost.seconds), seconds(cost.cpu_s), for_a_core
        )
    table.add("Two workers again, with nothing changed", seconds(again.seconds), "", "", seconds(again.cpu_s), "")
    bench.target("`fleet` on two workers, over one", one.seconds / two.seconds, times, 1.8)
    yield table
