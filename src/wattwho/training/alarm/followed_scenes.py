"""Hours of a home as frames, and what the follower reads of one load in them until some time after its stop."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from wattwho.alarms.course import IDLE_BELOW, IDLE_W
from wattwho.alarms.follower import EDGE_INPUTS, MINUTE_INPUTS, Follower
from wattwho.alarms.line import MINUTE, LineHistory, lower_envelope
from wattwho.mains.frames import Frames
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats, Phasors
from wattwho.simulation.appliances.chargers import random_charge
from wattwho.simulation.chance import Rng, one_of, pick, spread
from wattwho.training.alarm import behaviours
from wattwho.training.alarm.long_scenes import PULSED_FROM, load_day
from wattwho.training.alarm.scenes import SECONDS, Stock, sensed

EDGES = 2
"""So many of each minute's edges are kept."""

_LENGTHS = 40, 80, 120, 160, 240, 360, 600
"""In minutes. A batch has scenes of one length."""
_LEAD = 3 * MINUTE
"""The frames before the start, and as many before the following begins."""
_DAYS = ["supply"] * 14 + ["other"] * 4 + ["lived"] * 7 + ["warming"] * 3
_BUSY = {"made": 2, "recorded": 2, "laptop": 0.4, "small": 0.4, "thermostat": 0.3}
_FLOAT_BELOW, _TAPER_BELOW = 0.28, 0.975
"""Shares of the peak. A lead-acid float is 11 to 25%."""
_UNCLEAR = 0.2
"""A power within this share of idling counts as neither finished nor running."""
_FLOAT_AFTER = 20 * MINUTE
_LEAST_FALL = 0.25
"""As a share of the load's power. It is less than the finder asks of an edge."""


class FollowedLoad(NamedTuple):
    rows: NDArray[np.float32]
    facts: NDArray[np.float32]
    targets: NDArray[np.float32]
    """For each minute a Belief's first four fields, and then whether it had finished by each edge. NaN is no label."""
    edge_weights: NDArray[np.float32]
    """How many edges each stands for."""


class _Others:
    """A stock's loads, each made once and used in many scenes."""

    def __init__(self, stock: Stock) -> None:
        self._stock, rng = stock, stock.rng
        self.days, self._drums, self._laptops = (
            [load_day(stock, sort, 1)[0].astype(np.complex64) for sort in sorts]
            for sorts in (_DAYS, ["drum"] * 3, ["laptop"] * 3)
        )
        self._pieces = [stock.other_load(int(rng.integers(5, 300))) for _ in range(30)]
        self._brief = [stock.other_load(5, _BUSY, 200) for _ in range(20)]

    def over(self, seconds: NDArray[np.intp]) -> Phasors:
        """A home's loads in these seconds. Most are in use at some time in them."""
        stock, rng, bustle = self._stock, self._stock.rng, pick(self._stock.rng, {0.7: 1, 3: 2, 7: 2})
        days = [one_of(rng, self.days) for _ in range(rng.poisson(bustle))]
        days += [one_of(rng, own) for own in (self._drums, self._laptops) if rng.random() < 0.06 * bustle]
        if rng.random() < 0.08:
            days.append(_charger(stock, np.pad(_charge(rng, stock.traces), (0, 10_000))))
        line = np.zeros((len(seconds), days[0].shape[1] if days else self.days[0].shape[1]), np.complex64)
        for day in days:
            tried = rng.integers(len(day), size=40)
            first = tried[(day[tried, 0].real > 15).argmax()] - rng.choice(seconds)
            line += day.take(first + seconds, axis=0, mode="wrap") * spread(rng, 0.85, 1.2)
        every_s = pick(rng, {math.inf: 5, spread(rng, 15, 600): 1})
        pieces = [one_of(rng, self._pieces) for _ in range(rng.poisson(0.4 * bustle * len(seconds) / 3600))]
        for piece in pieces + [one_of(rng, self._brief) for _ in range(rng.poisson(len(seconds) / every_s))]:
            stretch = line[(first := rng.integers(len(line))) : first + SECONDS]
            stretch += piece[: len(stretch)]
        return np.asarray(line)


def followed_loads(stock: Stock, count: int) -> Iterator[FollowedLoad]:
    others, rng = _Others(stock), stock.rng
    for _ in range(count):
        is_charger = rng.random() < 0.9
        own = _charger(stock, _charge(rng, stock.traces)) if is_charger else _sitting(stock)
        if len(own) > 2 * _LEAD and own[: 2 * MINUTE, 0].real.max() > 20:
            yield _followed(stock, own, others, is_charger)


def _charge(rng: Rng, traces: behaviours.MeasuredLoads) -> Floats:
    """As a share of its first power, until it stops. Most are shorter than real ones, which gives more ends."""
    if rng.random() < 0.4:
        curve = one_of(rng, traces.charges)
        level = np.interp(np.arange(0, len(curve), spread(rng, 0.7, 1.5)), np.arange(len(curve)), curve)
        level = uniform_filter1d(level[MINUTE:], 30)
        level = level[int(level.argmax() * pick(rng, {0.0: 1, rng.random() ** 0.5: 2})) :]
    else:
        charge = replace(
            random_charge(rng, pick(rng, {"lithium": 4, "lead_acid": 1})),
            constant_current_s=3600 * spread(rng, 0.08, pick(rng, {2.5: 4, 8.0: 1})),
            constant_voltage_s=3600 * spread(rng, 0.2, 2.8),
        )
        charge = replace(charge, rise=charge.rise * min(charge.constant_current_s / spread(rng, 2000, 20_000), 1))
        level = charge.level(np.arange(charge.duration_s + charge.floats * spread(rng, 900, 15_000)))
    if rng.random() < 0.35:  # it is unplugged
        level = level[: int(len(level) * rng.random()) + 300]
    wobble = spread(rng, 0.0003, 0.02) * behaviours.wander(rng, len(level), pick(rng, {"walk": 2, "waves": 1}))
    return np.asarray(level / level[0] * (1 + wobble))


def _charger(stock: Stock, level: Floats) -> Phasors:
    rng = stock.rng
    power_w = spread(rng, *pick(rng, {(25, 70): 0.5, (70, 130): 4, (130, 500): 4, (500, 1500): 1.2}))
    return stock.supply(power_w * level, "plain" if rng.random() < (0.85 if power_w < 300 else 0.6) else "corrected")


def _sitting(stock: Stock) -> Phasors:
    """A screen that was taken for a charger, until it first goes off."""
    watts = stock.traces.piece(stock.rng, stock.screen_kind(), int(spread(stock.rng, 1000, 20_000)), 0)[30:]
    watts = watts[: np.append(watts > 0, False).argmin()]
    return stock.screen(watts * spread(stock.rng, 70, 300) / np.median(watts), 0.8) if len(watts) else watts + 0j


def _followed(stock: Stock, own: Phasors, others: _Others, is_charger: bool) -> FollowedLoad:
    rng, labels = stock.rng, _labels(own[:, 0].real, is_charger)
    end = int(np.append(labels[:, 1] == 1, True).argmax())
    # The following begins late after a slow rise, a restart or a gap.
    is_late = rng.random() < 0.2
    begin = max(_LEAD, int(end * rng.random() if is_late else min(rng.uniform(0, 540), end - 20)))
    # If every scene ended soon after the stop, a long wait would show that the load still ran.
    minutes = (end - begin) / MINUTE + spread(rng, *pick(rng, {(4, 30): 3, (40, 400): 2}))
    minutes = next((each for each in _LENGTHS if each > minutes), _LENGTHS[-1])
    seconds = np.r_[-_LEAD:0, begin - _LEAD : begin + minutes * MINUTE]
    rest, is_on = others.over(seconds), (seconds >= 0) & (seconds < len(own))
    standby = stock.supply(np.full(1, spread(rng, 3, 60)))
    if len(own) < seconds[-1] and rng.random() < 0.06:  # other loads share its switch
        shared = one_of(rng, others.days).take(seconds + rng.integers(86_400), axis=0, mode="wrap")
        rest += shared * (seconds < len(own))[:, None]
    line = rest + standby + own.take(seconds, axis=0, mode="clip") * is_on[:, None]
    share = rng.random()  # a switching falls anywhere within a frame
    line[1:] = share * line[1:] + (1 - share) * line[:-1]
    # The first two frames show the load alone and the line at its quietest, through the same sensor.
    line[0], line[1] = own[:MINUTE].mean(axis=0), standby[0] + rest[0] * (rng.random() < 0.08)
    frames, history = sensed(rng, stock.grid, line), LineHistory(np.zeros(LENGTH), None)
    for first in range(0, 2 * _LEAD, MINUTE // 2):
        history.append(frames[first : first + MINUTE // 2], math.inf)
        history.close_minute()
    # After a gap, the power that it begins from is an old one.
    known_w = labels[int(begin * pick(rng, {1.0: 4, rng.random(): 1})), 0] * rng.lognormal(0, spread(rng, 0.01, 0.25))
    follower, start_w = _follower(rng, history, known_w if is_late else None)
    labels = np.concatenate([labels, [[0, 1, np.nan, np.nan]]]).take(seconds, axis=0, mode="clip")
    labels[:, 0] /= start_w
    return _read(rng, follower, history, frames, labels, start_w)


def _labels(watts: Floats, is_charger: bool) -> Floats:
    """For each second: the power, and whether it has finished, tapers and floats."""
    watts = uniform_filter1d(watts, MINUTE, mode="nearest")
    calm_w = uniform_filter1d(watts, 3 * MINUTE, mode="nearest")
    peak_w, to_come_w = np.maximum.accumulate(calm_w), np.maximum.accumulate(calm_w[::-1])[::-1]
    over_idle = to_come_w / np.maximum(IDLE_BELOW * peak_w, IDLE_W)
    finished = np.where(np.abs(over_idle - 1) < _UNCLEAR, np.nan, over_idle < 1)
    recent_w = maximum_filter1d(calm_w, _FLOAT_AFTER + 1, origin=_FLOAT_AFTER // 2)
    floats = (recent_w < 1.05 * calm_w) & (calm_w < _FLOAT_BELOW * peak_w)
    stages = np.column_stack([to_come_w < _TAPER_BELOW * peak_w, floats]) * (1 if is_charger else np.nan)
    return np.column_stack([watts, finished, stages])


def _follower(rng: Rng, line: LineHistory, known_w: float | None) -> tuple[Follower, float]:
    """With the errors that a measured start has. It also gives the power of that start."""
    vector, floor = line.vector(0).copy(), line.vector(1) * (rng.random() < 0.7)
    base = lower_envelope(line.vectors(_LEAD - MINUTE, _LEAD))
    is_pulsed = bool(np.hypot(*vector[4:6]) > PULSED_FROM * vector[0]) and rng.random() < 0.97
    if rng.random() < 0.07:  # it was running when monitoring began
        is_alone = rng.random() < 0.5 or not 0 < base[0] < vector[0]
        vector, base, floor = vector + base * (not is_alone), 0 * base, 0 * floor
    elif not is_pulsed or rng.random() < 0.1:
        base = line.vector(_LEAD - 1).copy()
    vector[1:] += rng.normal(0, spread(rng, 0.001, 0.06) * vector[0], LENGTH - 1)
    vector[1:4] *= rng.random() < 0.8
    vector[: pick(rng, {1: 1, LENGTH: 2})] *= rng.lognormal(0, pick(rng, {0.01: 6, 0.06: 3, 0.25: 1}))
    start_w = max(float(vector[0]), 10.0)
    vector[0] = start_w
    return Follower(vector, base, floor, is_pulsed, max(known_w / start_w, 0.05) if known_w else 1.0), start_w


def _read(
    rng: Rng, follower: Follower, line: LineHistory, frames: Frames, labels: Floats, start_w: float
) -> FollowedLoad:
    minutes = (len(frames) - line.end) // MINUTE
    rows, weights = np.zeros((minutes, MINUTE_INPUTS + EDGES * EDGE_INPUTS), np.float32), np.zeros((minutes, EDGES))
    targets, share = np.full((minutes, 4 + EDGES), np.nan, np.float32), 1.0
    for minute in range(minutes):
        first, edges = line.end, []
        was_finished, share = labels[first - 5, 1] == 1, labels[first, 0] or share
        for half in (first, first + MINUTE // 2):
            edges += line.append(frames[half : half + MINUTE // 2], min(18, start_w * share / 3))
        # The edge of the stop comes first, and the others in no order.
        edges = [edges[each] for each in rng.permutation(len(edges))]
        edges.sort(key=lambda edge: not labels[edge.before, 1] != 1 == labels[edge.after, 1])
        kept, tried = 0, 0
        for edge in edges[: 1 if was_finished else None]:
            tried += 1
            if (inputs := follower.edge_inputs(line, edge, _LEAST_FALL * share)) is not None:
                rows[minute, MINUTE_INPUTS + kept * EDGE_INPUTS :][:EDGE_INPUTS] = inputs
                targets[minute, 4 + kept], kept = labels[edge.after, 1], kept + 1
                if kept == EDGES:
                    break
        weights[minute, :kept] = np.where(targets[minute, 4 : 4 + kept] == 1, 1, len(edges) / max(tried, 1))
        line.close_minute()
        rows[minute, :MINUTE_INPUTS], targets[minute, :4] = follower.minute_inputs(line), labels[line.end - 2]
    return FollowedLoad(rows, follower.facts, targets, weights.astype(np.float32))
