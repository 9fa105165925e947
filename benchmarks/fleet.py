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
        ["Run", "Time", "x real time", "Over one worker"],
        note=f"{meters} meters with {length(duration_s)} of a quiet home each, in FLAC, on two cores. "
        "Wall-clock time of the whole command, with the cluster's start and stop.",
    )

    def fleet_s(workers, out):
        with cores(2):
            return timer.command("fleet", archive, "--out", out, "--workers", workers, *SCALES).seconds

    out = bench.scratch()
    one_s, two_s = fleet_s(1, bench.scratch()), fleet_s(2, out)
    for name, took_s in (("One worker", one_s), ("Two workers", two_s)):
        table.add(name, seconds(took_s), f"{meters * duration_s / took_s:,.0f}", times(one_s / took_s))
    table.add("Two workers again, with nothing changed", seconds(fleet_s(2, out)), "", "")
    bench.target("`fleet` on two workers, over one", one_s / two_s, times, 1.8)
    yield table
