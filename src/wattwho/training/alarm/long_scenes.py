"""Eight hours of a home, a minute at a time, from the start of a charger or of another load that lasts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattwho.alarms.line import KEPT_MINUTES
from wattwho.alarms.pulses import power_filter
from wattwho.alarms.rise import FIRST_AFTER_S, LONGEST_S, facts_of, rows_of
from wattwho.mains.frames import ORDERS
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats, Phasors
from wattwho.simulation.appliances.chargers import random_charge
from wattwho.simulation.chance import one_of, pick, spread
from wattwho.training.alarm.behaviours import walk
from wattwho.training.alarm.scenes import Stock

ROWS = round(LONGEST_S / 60 / KEPT_MINUTES)
_FIRST_MINUTE = round(FIRST_AFTER_S / 60) - KEPT_MINUTES
_MINUTES, _DAY = _FIRST_MINUTE + ROWS * KEPT_MINUTES, 1440
_ORDERS = np.array(ORDERS)
_SORTS = {"supply": 30, "other": 15, "drum": 3, "lived": 14, "laptop": 4, "warming": 6}
_SUPPLIES = {"television": 9, "computer": 6, "laptop": 7, "monitor": 7, "games_console": 1, "amplifier": 2, "router": 1}
_OTHERS = {("fridge", "compressor"): 6, ("dishwasher", "motor"): 2, ("dryer", "motor"): 1, ("lamp", "heater"): 4,
           ("kettle", "heater"): 2, ("coffee_maker", "heater"): 1, ("microwave", "microwave"): 1}  # fmt: skip
_KINDS = {"fridge": 4, "heat_pump": 2, "dryer": 2, "dishwasher": 1, "washing_machine": 1.5, "television": 3,
          "computer": 2, "laptop": 2, "lamp": 2, "fan": 1, "room_heater": 1, "oven": 0.5, "ev_charger": 0.5,
          "solar": 1}  # fmt: skip
_LIVED = {(kind, None): weight for kind, weight in _KINDS.items()}
PULSED_FROM = 0.42
"""The size of a shape's third harmonic."""


class LabelledCourse(NamedTuple):
    rows: NDArray[np.float32]
    facts: NDArray[np.float32]
    shares: NDArray[np.float32]
    """The load's true power in each row, over its first."""
    is_charging: NDArray[np.bool_]


class LoadDay(NamedTuple):
    """One load."""

    phasors: Phasors
    exponent: int
    """Of the voltage, in its power."""
    starts: list[int]
    """The minutes in which it had started, and after which it ran for a while."""


def courses(stock: Stock, count: int) -> Iterator[LabelledCourse]:
    days = [_day(stock) for _ in range(70)]
    lasting, rng = [day for day in days if day.starts], stock.rng
    for _ in range(count):
        others = [(one_of(rng, days), int(rng.integers(_DAY))) for _ in range(rng.poisson(pick(rng, {4: 1, 11: 3})))]
        is_charger = rng.random() < 0.35
        if rng.random() < 0.05:
            others.append((_charge(stock), -int(rng.integers(20, 300))))
        own = _charge(stock) if is_charger else one_of(rng, lasting)
        if not is_charger and rng.random() < 0.25:  # a brief load, whose stop went unseen
            blip = np.outer(np.arange(_DAY) == 1, own.phasors[one_of(rng, own.starts)] * spread(rng, 0.6, 2))
            own = LoadDay(blip, 0, [1])
        if course := _course(stock, own, one_of(rng, own.starts), others, is_charger):
            yield course


def load_day(stock: Stock, sort: str, step_s: int) -> tuple[Phasors, int]:
    """One load's harmonics in each step of a day, and the exponent of the voltage in its power."""
    rng, minutes = stock.rng, np.arange(0, _DAY, step_s / 60)
    if sort == "supply":
        return stock.screen(stock.traces.day(rng, pick(rng, _SUPPLIES), step_s) * spread(rng, 0.7, 1.7), 0.4), 0
    if sort == "other":
        kind, load_type = pick(rng, _OTHERS)
        phasors = stock.shaped(one_of(rng, stock.made[load_type]), stock.traces.day(rng, kind, step_s))
        return phasors, 2 if load_type == "heater" else 1
    if sort == "drum":
        return stock.drum(stock.traces.day(rng, "washing_machine", step_s)), 1
    if sort == "lived":
        device, programme = stock.programme(_LIVED, spread(rng, 3000, 25_000))
        # A thermostat's programme is one turn of it, and a solar inverter's is a day.
        period_s = programme.end_s if device.parts.keys() & {"compressor"} and "drum" not in device.parts else 86_400
        time_s = np.arange(0.0, 86_400, min(step_s, 10)).reshape(len(minutes), -1)
        exponent = 0 if any(part.regulated for part in device.parts.values()) else 2
        return stock.drawn(device, programme, time_s % period_s), exponent
    if sort == "laptop":  # closed, so that it charges as an e-bike does
        curve, peak_w = one_of(rng, stock.traces.charges), rng.uniform(45, 72)
        length = int(60 * rng.uniform(35, 100) / peak_w * curve.max() / curve.mean())
        watts = peak_w / curve.max() * curve[np.linspace(0, len(curve) - 1, length).astype(int)]
        return stock.supply(_between_minutes(np.resize(np.pad(watts, (0, 400)), _DAY), minutes)), 0
    # A steady supply whose power drifts as it warms.
    warmth = 1 - np.exp(-np.arange(length := int(rng.integers(90, 600))) / spread(rng, 4, 60))
    level = 1 + rng.normal(0, 0.025) * warmth + spread(rng, 0.0005, 0.015) * walk(rng, length, 60)
    return stock.screen(_between_minutes(np.pad(spread(rng, 50, 400) * level, (0, _DAY - length)), minutes), 0.3), 0


def _between_minutes(watts: Floats, minutes: Floats) -> Floats:
    """It glides while it runs, and switches at once."""
    running = np.flatnonzero(watts)
    return np.asarray(np.interp(minutes, running, watts[running]) * (watts[minutes.astype(int)] > 0))


def _day(stock: Stock) -> LoadDay:
    phasors, exponent = load_day(stock, pick(stock.rng, _SORTS), 60)
    watts = phasors[:, 0].real
    before, lowest = np.roll(watts, 2), np.min([np.roll(watts, -k) for k in range(0, 24, 3)], axis=0)
    is_start = (lowest - before > np.maximum(0.6 * (watts - before), 30)) & (watts - before > 45) & (watts < 1700)
    return LoadDay(phasors, exponent, np.flatnonzero(is_start & ~np.roll(is_start, -1)).tolist())


def _charge(stock: Stock) -> LoadDay:
    rng = stock.rng
    is_pulsed = rng.random() < 0.65
    power_w = spread(rng, *(pick(rng, {(50, 76): 3, (76, 500): 2}) if is_pulsed else (75, 1500)))
    if rng.random() < (0.5 if is_pulsed else 0.25):
        curves = [curve for curve in stock.traces.charges if power_w * curve.sum() / curve[60] > 150 * 3600]
        curve = max(stock.traces.charges, key=len) if rng.random() < 0.3 or not curves else one_of(rng, curves)
        level = curve[:: int(60 * spread(rng, 0.8, 1.3))]
        level = 1 + (level / level[1] - 1) * np.where(level > level[1], spread(rng, 0.7, 1.5), 1)
    else:
        whole, empty = random_charge(rng, pick(rng, {"lithium": 6, "lead_acid": 1})), rng.uniform(0.3, 1)
        full_s = min(whole.constant_current_s * max(100 / power_w, 1), 3600 * spread(rng, 500, 2500) / power_w)
        charge = replace(whole, constant_current_s=empty * full_s, rise=empty * whole.rise)
        level = charge.level(np.arange(0, charge.duration_s, 60))
    watts = power_w * level[:_MINUTES] * (1 + spread(rng, 0.0003, 0.008) * rng.normal(size=len(level[:_MINUTES])))
    return LoadDay(stock.supply(np.pad(watts, (0, _DAY - len(watts))), "plain" if is_pulsed else "corrected"), 0, [1])


def _course(
    stock: Stock, own: LoadDay, start: int, others: list[tuple[LoadDay, int]], is_charger: bool
) -> LabelledCourse | None:
    rng, minutes = stock.rng, np.arange(_MINUTES)
    if was_running := rng.random() < (0.06 if is_charger else 0.12):
        start += int(rng.integers(60))
    by_exponent = np.zeros((3, _MINUTES, len(ORDERS)), complex)
    for day, first in [(own, start), *others]:
        by_exponent[day.exponent] += day.phasors.take(first + minutes, axis=0, mode="wrap")
    drop = stock.grid.resistance_ohm * by_exponent[..., 0].real.sum(axis=0) / stock.grid.volts**2
    volts = 1 + spread(rng, 0.004, 0.018) * walk(rng, _MINUTES, 120) + rng.normal(0, 0.002, _MINUTES) - drop
    line = by_exponent[0] + volts[:, None] * (by_exponent[1] + volts[:, None] * by_exponent[2])
    before = 0 * line[0] if was_running else own.phasors[start - 3]
    step = line[0] if was_running and rng.random() < 0.7 else own.phasors[start % _DAY] - before
    resistor = stock.grid.harmonics[_ORDERS] * (_ORDERS > 1)
    turns = np.exp(1j * np.radians(rng.normal(0, 1.7)) * _ORDERS)
    means, vector = (((x - x[..., :1].real * resistor) * turns).view(float)[..., :LENGTH] for x in (line, step))
    if not 45 < vector[0] < 1700:
        return None
    is_pulsed = bool(np.hypot(*vector[4:6]) > PULSED_FROM * vector[0])
    # The start is measured with errors.
    vector = (vector + rng.normal(0, spread(rng, 0.001, 0.04) * vector[0], len(vector))) * rng.lognormal(0, 0.04)
    shares = (own.phasors[:, 0].real.take(start + minutes, mode="wrap") - before[0].real) / vector[0]
    shares, means, volts = (
        each[_FIRST_MINUTE:].reshape(ROWS, KEPT_MINUTES, *each.shape[1:])
        for each in (shares, means + rng.normal(0, 0.02, means.shape), stock.grid.volts * volts)
    )
    end = int(np.append(shares.max(axis=1) > (0.1 if is_charger else 0.4), False).argmin())
    if end < 2 or rng.random() < 0.4:  # its stop went unseen
        end += int(rng.integers(8 if is_charger else 36))
    # While another alarm is confirmed no rows are kept.
    kept = slice(int(rng.integers(max(end, 1))) * (rng.random() < 0.06), min(end, ROWS))
    if kept.stop - kept.start < 2:
        return None
    ages_s = (FIRST_AFTER_S + rng.uniform(0, 300) + 60.0 * KEPT_MINUTES * np.arange(ROWS)) * rng.uniform(0.96, 1)
    weights = power_filter(vector / vector[0], is_pulsed)
    rows = rows_of(ages_s[kept], means[kept], volts[kept], vector, weights, is_pulsed).astype(np.float32)
    shares = shares[kept, -3].astype(np.float32)
    return LabelledCourse(rows, facts_of(vector, is_pulsed, was_running), shares, is_charger & (shares > 0.15))
