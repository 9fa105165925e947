"""Lived days, as samples or as frames, from a folder that holds traces and their composer.

The folder has `devices.csv`, `traces.npz`, `cycles.npz` and `render.py`, whose `Home` gives the parts and their watts.
Leaving the samples out makes a day thirty times cheaper, which is what lets the alarm meet hundreds of them.
"""

import csv
import shutil
import sys
from importlib import import_module

import numpy as np

from wattwho.mains.frames import FRAME, ORDERS
from wattwho.mains.harmonics import harmonics
from wattwho.records import CHARGER, CYCLE_POINTS, Waveform
from wattwho.simulation import open_traces
from wattwho.spans import Spans

DAY_S = 86_400
_ORDERS = np.array(ORDERS)
_SAMPLES_A_FRAME, _NOISE_VOLTS, _NOISE_AMPS = 1536, 0.15, 0.01


def kept_out_library(folder, into):
    """Every third device of each kind, and made-up hobs and vacuum cleaners. A kind with under three stays whole."""
    with (folder / "devices.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    kinds = {row["kind"]: sorted(other["device"] for other in rows if other["kind"] == row["kind"]) for row in rows}
    kept = [(kind, name) for kind, names in kinds.items() for name in names[2::3] or names]
    traces, rng, time_s = dict(np.load(folder / "traces.npz")), np.random.default_rng(0), np.arange(DAY_S)
    for device in range(6):
        hob_w, vacuum_w, period_s = rng.uniform(1000, 2200), rng.uniform(400, 1700), rng.uniform(10, 120)
        for day in range(3):
            starts_s = rng.uniform(7, 21, (4, 1)) * 3600
            is_on = (time_s > starts_s) & (time_s < starts_s + rng.uniform(100, 1800, (4, 1)))
            traces[f"hob/{device}/{day}"] = hob_w * is_on[:2].any(axis=0) * (time_s % period_s < period_s / 2)
            suction = 1 + 0.01 * device * rng.normal(size=DAY_S // 3).repeat(3)
            traces[f"vacuum_cleaner/{device}/{day}"] = vacuum_w * is_on[2:].any(axis=0) * suction
        kept += [("hob", device), ("vacuum_cleaner", device)]
    np.savez_compressed(into / "traces.npz", **traces)
    shutil.copyfile(folder / "cycles.npz", into / "cycles.npz")
    (into / "devices.csv").write_text("kind,device\n" + "".join(f"{kind},{name}\n" for kind, name in kept), "utf-8")


def library_of(folder, into, side):
    """Only the devices of one side of the split, which also parts the made-up ones."""
    into.mkdir(parents=True, exist_ok=True)
    kept_out_library(folder, into)
    devices = open_traces(into).split(side).devices
    rows = "".join(f"{kind},{name}\n" for kind, names in devices.items() for name in names)
    (into / "devices.csv").write_text("kind,device\n" + rows, "utf-8")
    return into


def composer_home(folder, library, seed, days):
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return import_module("render").Home(seed, days=days, library=library)


def waveforms_of(home):
    return (Waveform(volts, amps, home.rate) for volts, amps in home.chunks())


def composed_home(folder, library, seed, days):
    """Its frames, and a truth that holds only its charges."""
    home, rng = composer_home(folder, library, seed, days), np.random.default_rng(seed)
    rows, charges = [], []
    for appliance, delay_s in zip(home.appliances, home._delays, strict=True):
        for part in appliance.parts:
            whole, share = divmod(delay_s + 0.3 * part.glides, 1)
            watts = np.roll(part.watts, int(whole), 1) * (1 - share) + np.roll(part.watts, int(whole) + 1, 1) * share
            rows += [(shape, row, part.exponent) for shape, row in zip(part.shapes, watts, strict=True)]
            if part.surge:
                starts = np.diff((part.watts.sum(axis=0) > 10).astype(float), prepend=1) > 0
                rows.append((part.surge[0], starts * part.surge[1].sum() / 48, 1))
        if appliance.kind == CHARGER:
            charges = _charges(appliance.parts[0].watts.sum(axis=0))
    shapes, weights, exponents = (np.array(column, np.float32) for column in zip(*rows, strict=True))
    total_w = shapes @ home._supply / CYCLE_POINTS @ weights
    level = (home._level[: home.seconds] - home._ohms * total_w / 230**2).astype(np.float32)[:, None]
    turns = np.exp(-1j * np.angle(harmonics(home._supply)[1]) * _ORDERS)
    volts = (harmonics(home._supply)[_ORDERS] * turns).view(float)
    turns = turns * np.exp(2j * np.pi * home._skew / CYCLE_POINTS * _ORDERS)
    amps = np.ascontiguousarray(harmonics(shapes)[:, _ORDERS] * turns, np.complex64).view(np.float32)
    frames = np.zeros(home.seconds, FRAME)
    frames["start_s"], frames["end_s"] = np.arange(home.seconds), np.arange(home.seconds) + 1
    noise = rng.standard_normal((2, *frames["amps"].shape), np.float32) / _SAMPLES_A_FRAME**0.5
    frames["volts"] = level * volts + _NOISE_VOLTS * noise[0]
    drawn = (weights[exponents == each].T @ amps[exponents == each] * level**each for each in set(exponents))
    frames["amps"] = sum(drawn) + _NOISE_AMPS * noise[1]
    return frames, {"appliances": [{"kind": CHARGER, "uses": charges}]}


def _charges(watts):
    edges = np.flatnonzero(np.diff(np.r_[0, watts > 1, 0])).reshape(-1, 2)
    spans = [(int(on), int(off)) for on, off in Spans(map(tuple, edges), 60).pairs()]
    return [
        {
            "on_s": on,
            "off_s": off,
            "start_w": round(np.median(watts[on + 30 : on + 90])),
            "energy_wh": watts[on:off].sum() / 3600,
            "watts": watts[on:off],
        }
        for on, off in spans
    ]
