"""The simulator, and training and evaluating on a folder of labelled recordings."""

from functools import partial

import numpy as np

from benchmarks.harness import Table, length, seconds
from benchmarks.inputs import RATE, SCALES, SEED
from benchmarks.writers import audio
from wattwho.simulation import MAKERS, Grid, Home, Sensor, Use, simulate_home

TYPES = ("heater", "motor", "electronics")


def run(bench):
    yield simulation(bench)
    yield training(bench)


def simulation(bench):
    table = Table("Simulation", ["Rate", "Length", "Time", "x real time"], note="`simulate_home(...).waveform()`.")

    def render(duration_s, rate):
        return simulate_home(SEED, duration_s, rate).waveform()

    for rate, duration_s in ((1600, 600), (RATE, 60), (RATE, 600), (250_000, 30)):
        took_s = bench.timer.call(partial(render, duration_s := bench.sized(duration_s), rate))
        table.add(f"{rate / 1000:g} kHz", length(duration_s), seconds(took_s), f"{duration_s / took_s:,.0f}")
    return table


def training(bench):
    data, model, appliances = bench.scratch(), bench.scratch() / "model", 3 if bench.quick else 10
    rng, grid = np.random.default_rng(SEED), Grid()
    for kind in TYPES:
        for appliance in range(appliances):
            (folder := data / kind / str(appliance)).mkdir(parents=True)
            home = Home([Use(kind, MAKERS[kind](rng, grid), 2, None)], 12, grid, Sensor(rate=RATE))
            audio(folder / "start.flac", home.waveform(), 1)
    table = Table(
        "Training",
        ["Command", "Time", "Peak memory"],
        note=f"On the CPU, with the default settings, on a simulated start of each of {appliances * len(TYPES)} "
        "appliances. Training includes mixing scenes, export and the test.",
    )
    for name, arguments in {
        "train": ("--out", model, "--device", "cpu", *(["--quick"] if bench.quick else [])),
        "evaluate": (),
    }.items():
        cost = bench.timer.command(name, data, *SCALES, *arguments, repeats=1)
        table.add(f"`{name}`", seconds(cost.seconds), f"{cost.peak_mb:,.0f} MB")
    return table
