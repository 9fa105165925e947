"""Checks that take minutes: python -m benchmarks.endurance kills|month|outage"""

import itertools
import json
import random
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.harness import Table
from tests import needs
from tests.rigs import (
    BYTES_A_SECOND,
    RATE,
    RAW_FLAGS,
    SCALES,
    Listener,
    Mosquitto,
    Watch,
    comparable,
    demo_raw,
    history_of,
    lost,
    to_raw,
    wait_for,
)
from wattwho import Gap, analyze
from wattwho.live import Paced, SiteConfig, SiteRunner
from wattwho.simulation import household_day, simulate_home
from wattwho.store import Site

SPEED = 60
DAY_S = 86_400


def kills(folder, count=100):
    """Half on a replayed file and half on stdin. One in five falls during start-up."""
    rng, raw = random.Random(0), to_raw(simulate_home(1, 40.0 * count, every_s=8).waveform())
    (recording := folder / "home.raw").write_bytes(raw)
    whole = analyze(recording, rate=RATE, **SCALES).to_dict()
    table = Table(
        "kill -9", ["Source", "Kills", "Damaged", "Announced", "Lost", "Totals fell", "Counted twice", "At the end"]
    )
    for source in (recording, "-"):
        site = folder / ("piped" if source == "-" else "replayed")
        flags = RAW_FLAGS if source == "-" else [*RAW_FLAGS, "--speed", str(SPEED)]
        announced, energies_wh, damaged, missing, given = [], [0.0], 0, 0, [0]
        for _ in range(count // 2):
            announced += _one_life(rng, Watch(site, source, flags), raw if source == "-" else b"", given)
            if (site / "site.sqlite").exists():
                stored = history_of(site)
                missing += len(lost(announced, stored))
                energies_wh.append(stored["energy_wh"])
                with closing(sqlite3.connect(site / "site.sqlite")) as db:
                    damaged += db.execute("PRAGMA integrity_check").fetchone() != ("ok",)
        with Watch(site, source) as watch:
            watch.give(raw[given[0] :] if source == "-" else b"")
            watch.finish()
        stored = history_of(site)
        same = comparable(stored) == comparable(whole)
        outcome = "the same as `analyze`" if same else f"{stored['energy_wh'] / whole['energy_wh']:.1%} of the energy"
        fell = sum(later < earlier for earlier, later in itertools.pairwise(energies_wh))
        name = "stdin" if source == "-" else "A replayed file"
        table.add(name, count // 2, damaged, len(announced), missing, fell, _counted_twice(stored), outcome)
    return table


def _one_life(rng, watch, raw, given):
    def pour():
        size = BYTES_A_SECOND // 10
        with suppress(OSError, ValueError):
            while piece := raw[given[0] : given[0] + size]:
                given[0] += size
                watch.give(piece)
                time.sleep(0.1 / SPEED)

    pourer = threading.Thread(target=pour)
    pourer.start()
    if rng.random() < 0.2:
        time.sleep(rng.uniform(0.2, 2))
    else:
        wait_for(lambda: watch.of("event") or watch.process.poll() is not None)
        time.sleep(rng.uniform(0, 0.5))
    watch.process.kill()
    pourer.join()
    watch.kill()
    return watch.records


def _counted_twice(history):
    """The simulated switchings are seconds apart, so two like events within a second are one."""
    return sum(
        first["direction"] == second["direction"]
        and second["time_s"] - first["time_s"] < 1
        and abs(first["delta_w"] - second["delta_w"]) < 0.1 * abs(first["delta_w"])
        for first, second in itertools.pairwise(history["events"])
    )


def month(folder, days=30):
    hours = 3
    chunks = [*household_day(1, hours * 3600.0, rate=1600).chunks(), Gap(1.0, "The recording begins again.")]
    source = Paced(itertools.chain.from_iterable(itertools.repeat(chunks, days * 24 // hours)), speed=None)
    table = Table(
        "A month",
        ["Day", "Memory", "Site", "Events"],
        note=f"{hours} simulated hours at 1.6 kHz, replayed round and round. The memory includes those samples.",
    )
    with Site.open(folder, create=True) as site, SiteRunner(site, SiteConfig(), {"main": source}) as runner:
        for day in sorted({1, 2, *range(5, days, 5), days}):
            while runner.status("main").counters["samples_s"] < day * DAY_S - 1 and not runner.finished.wait(1):
                pass
            size_mb = (folder / "site.sqlite").stat().st_size / 1e6
            memory_mb = psutil.Process().memory_info().rss / 1e6
            table.add(day, f"{memory_mb:.1f} MB", f"{size_mb:.1f} MB", runner.status("main").counters["events"])
        assert runner.failure("main") is None
    return table


def outage(folder, down_s=60):
    with Mosquitto(needs.program("mosquitto"), folder) as broker, Listener(broker.port) as listener:
        (folder / "site.toml").write_text(f"mqtt.port = {broker.port}")
        with Watch(folder) as watch:
            wait_for(lambda: listener.latest("/status/watch-main") == "online")
            broker.stop()
            for second in range(down_s):
                watch.give(demo_raw(300 * second // down_s, 300 * (second + 1) // down_s))
                time.sleep(1)
            assert watch.of("alarm", state="confirmed")
            broker.start()
            back_at = time.monotonic()
            with Listener(broker.port, "newcomer") as newcomer:
                wait_for(lambda: len(listener.payloads("/alarm")) > 1 and newcomer.latest("/alarm/confirmed") == "ON")
            delay_s = time.monotonic() - back_at
    table = Table("A broker outage", ["Down for", "Alarm messages that arrived", "After its return"])
    states = ", ".join(json.loads(payload)["state"] for payload in listener.payloads("/alarm"))
    table.add(f"{down_s} s", states, f"{delay_s:.1f} s")
    return table


if __name__ == "__main__":
    checks = {check.__name__: check for check in (kills, month, outage)}
    if not 1 < len(sys.argv) <= 3 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        print(checks[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:])).markdown())
