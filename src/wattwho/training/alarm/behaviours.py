"""Watts for each second from a load's start: measured traces, and made-up courses that widen them."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import lfilter

from wattwho.records import CHARGER, Floats
from wattwho.simulation.chance import Rng, one_of, pick, spread

HEATER_FROM_W = 1300


def is_kept_out(name: str, names: list[str]) -> bool:
    """Every third device of a kind, in the order of their names, is kept out of training."""
    return sorted(set(names)).index(name) % 3 == 2


class MeasuredLoads:
    """A folder with `devices.csv` (kind, device) and `traces.npz` (watts for each second, by kind/device/day)."""

    def __init__(self, folder: Path) -> None:
        with (folder / "devices.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        archive = np.load(folder / "traces.npz")
        self.charges = [archive[key] / 10 for key in archive.files if key.startswith(CHARGER)]
        self.devices: dict[str, list[list[tuple[Floats, NDArray[np.intp]]]]] = defaultdict(list)
        """By kind, each device's days: the watts, and the seconds at which it started."""
        for row in rows:
            names = [other["device"] for other in rows if other["kind"] == row["kind"]]
            if not is_kept_out(row["device"], names):
                days = [archive[key] for key in archive.files if key.startswith(f"{row['kind']}/{row['device']}/")]
                self.devices[row["kind"]].append([(watts, _starts(watts)) for watts in days])

    def day(self, rng: Rng, kind: str, step_s: int) -> Floats:
        """The mean of each step of a day, less its standby."""
        watts, _ = one_of(rng, one_of(rng, self.devices[kind]))
        means = watts.reshape(-1, step_s).mean(axis=1)
        return np.asarray(means * (means > 8))

    def piece(self, rng: Rng, kind: str, seconds: int, start_s: int | None, in_use_w: float = 20) -> Floats:
        """A device that starts at `start_s`, or with None one that is in use. Its standby is left out."""
        watts, starts = one_of(rng, one_of(rng, self.devices[kind]))
        if start_s is not None and len(starts):
            first = int(rng.choice(starts)) - start_s
        else:
            tried = rng.integers(len(watts), size=3000 if kind == "washing_machine" else 12)
            is_in_use = (watts[tried] > in_use_w) & (watts[tried] < HEATER_FROM_W)
            first = int(tried[is_in_use.argmax()]) - seconds // 2
        # A device that is a little quicker or slower stands for the many that were not measured.
        pace, pivot = pick(rng, {1.0: 1, spread(rng, 0.6, 1.7): 1}), start_s or 0
        piece = watts.take((first + pivot + (np.arange(seconds) - pivot) * pace).astype(int), mode="clip").astype(float)
        # The plugs count in steps of 2 W, which is no part of the appliance.
        smooth = gaussian_filter1d(median_filter(piece, 9, mode="nearest"), one_of(rng, (0.1, 3, 6)))
        piece = np.where(np.abs(piece - smooth) < 3.5, smooth, piece)
        return np.asarray(piece * (piece > 8))


def _starts(watts: Floats) -> NDArray[np.intp]:
    """Where it was switched on or woke up: the first large move of each rise that lasts."""
    level = median_filter(watts.astype(float), 21)
    before, after = level.take(np.arange(len(watts)) - 15, mode="clip"), np.roll(level, -25)
    moves = np.flatnonzero((after > 1.5 * before + 12) & (watts > before + 12))
    return moves[np.diff(moves, prepend=-99) > 45]


def walk(rng: Rng, length: int, memory: float) -> Floats:
    """A random walk of unit variance, which forgets where it was in `memory` steps."""
    kept = np.exp(-1 / memory)
    return np.asarray(lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=length)))


def wander(rng: Rng, seconds: int, manner: str | None = None) -> Floats:
    """A course of about unit variance."""
    time_s = np.arange(seconds)
    manner = manner or pick(rng, {"walk": 1, "glides": 1, "steps": 1.5, "waves": 1})
    if manner == "walk":
        return walk(rng, seconds, spread(rng, 1, 60))
    if manner == "waves":
        waves = int(rng.integers(1, 4))
        angles = np.outer(time_s, [2 * np.pi / spread(rng, 4, 120) for _ in range(waves)]) + rng.uniform(0, 7, waves)
        return np.asarray(np.sin(angles).sum(axis=1) * np.sqrt(2 / waves))
    unevenness = one_of(rng, (0.0, 0.7, 0.7))
    times_s = np.cumsum(rng.uniform(1 - unevenness, 1 + unevenness, seconds) * spread(rng, 2, 28))
    levels = rng.normal(size=seconds + 1)
    return np.asarray(
        np.interp(time_s, times_s, levels[1:]) if manner == "glides" else levels[times_s.searchsorted(time_s)]
    )


def flicker(rng: Rng, seconds: int) -> Floats:
    """A course of about unit variance that moves in every second, and goes nowhere."""
    if rng.random() < 0.3:
        return rng.normal(size=seconds)
    angles = 2 * np.pi * np.arange(seconds) / spread(rng, 2, 5) + rng.uniform(0, 7)
    return np.asarray(np.sqrt(2) * np.sin(angles))


def ramp(seconds: int, start_s: float, length_s: float) -> Floats:
    """From 0 to 1."""
    return np.clip((np.arange(seconds) + 1 - start_s) / max(length_s, 1), 0, 1)


def charge(rng: Rng, traces: MeasuredLoads, seconds: int, start_s: int) -> Floats:
    """As a share of its first power: a measured curve or an early taper, with a soft start, a wobble or a fan."""
    age_s = np.maximum(np.arange(seconds) - start_s, 0)
    curve = one_of(rng, traces.charges)
    level = curve.take(age_s, mode="clip") / curve[0]
    if rng.random() < 0.3:
        level = 1 + rng.uniform(0, 0.12) * age_s / 3600
    if rng.random() < 0.06:
        level = level * np.exp(-np.maximum(age_s - rng.uniform(0, 300), 0) / rng.uniform(1100, 4000))
    wobble = pick(
        rng, {0.0: 2, spread(rng, 0.0005, 0.005): 5, rng.uniform(0.005, 0.012): 3.5, rng.uniform(0.012, 0.022): 3}
    )
    level = level * (1 + wobble * wander(rng, seconds))
    if rng.random() < 0.05:
        level = level * (1 + rng.uniform(0.01, 0.03) * (age_s % (period_s := rng.uniform(60, 200)) > period_s / 2))
    if rng.random() < 0.05:
        level = level * np.interp(age_s, [0, rng.uniform(15, 60)], [rng.uniform(0.7, 0.9), 1])
    start = ramp(seconds, start_s, pick(rng, {spread(rng, 0.3, 6): 7, spread(rng, 6, 40): 3}))
    if rng.random() < 0.025:
        start = np.ceil(start * (stairs := rng.integers(2, 6))) / stairs
    return np.asarray(level * start)


def computer(rng: Rng, seconds: int, start_s: int) -> Floats:
    """A clean start, and then a load that wanders by 4 to 20%."""
    course = np.clip(1 + spread(rng, 0.04, 0.2) * wander(rng, seconds), 0.3, 1.5)
    return np.asarray(course * ramp(seconds, start_s, spread(rng, 0.3, 6)))


def staged(rng: Rng, seconds: int, start_s: int) -> Floats:
    """A screen or a computer that boots through a few levels, and may then hold still for good."""
    level, at_s = np.zeros(seconds), start_s
    for stage in range(pick(rng, {1: 2, 2: 1, 3: 1, 4: 0.5})):
        level[max(at_s, 0) :] = (
            spread(rng, 0.08, 0.8)
            if stage == 0 and rng.random() < 0.6
            else 1 + one_of(rng, (-1, 1)) * spread(rng, 0.1, 0.5)
        )
        at_s += int(spread(rng, 2, 35))
    level[max(at_s, 0) :] = 1
    return np.asarray(level * (1 + spread(rng, 0.001, 0.05) * wander(rng, seconds)))


def thermostat(rng: Rng, seconds: int) -> Floats:
    period_s = spread(rng, 6, 200)
    return np.asarray((np.arange(seconds) / period_s + rng.random()) % 1 < rng.uniform(0.25, 0.7), float)
