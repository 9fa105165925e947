"""A live stream through `Monitor.push`."""

import time
from functools import partial

import numpy as np

from benchmarks.harness import Table, length, seconds, times
from benchmarks.inputs import RATE
from wattwho import Monitor, Waveform

CHUNKS_S = (0.02, 0.1, 1)


def run(bench):
    duration_s = bench.sized(600)
    table = Table(
        "Monitor.push",
        ["Input", "Chunk", "x real time", "Over pqopen-lib in 1 s blocks", "Median push", "Slowest push"],
        note=f"{length(duration_s)} at {RATE / 1000:g} kHz. The time includes making each chunk's `Waveform`.",
    )
    for name, busy in (("Quiet home", False), ("Busy home", True)):
        waveform = bench.waveform(duration_s, busy=busy)
        for chunk_s in CHUNKS_S:
            speed = duration_s / bench.timer.call(partial(feed, waveform, chunk_s))
            ratio = speed / bench.peer_speed(waveform)
            pushes_s = min((_each_push_s(waveform, chunk_s) for _ in range(bench.timer.repeats)), key=np.max)
            spread = seconds(np.median(pushes_s)), seconds(pushes_s.max())
            table.add(name, seconds(chunk_s), f"{speed:,.0f}", times(ratio), *spread)
            if busy and chunk_s == CHUNKS_S[0]:
                bench.target("`Monitor.push` in 20 ms chunks, busy, over pqopen-lib", ratio, times, 5, 10)
    yield table


def feed(waveform, chunk_s, after_each=None):
    monitor, size = Monitor(waveform.rate), round(chunk_s * waveform.rate)
    for first in range(0, waveform.samples, size):
        monitor.push(Waveform(waveform.volts[first : first + size], waveform.amps[first : first + size], waveform.rate))
        if after_each:
            after_each()
    return monitor


def _each_push_s(waveform, chunk_s):
    moments = []
    feed(waveform, chunk_s, lambda: moments.append(time.perf_counter()))
    return np.diff(moments)
