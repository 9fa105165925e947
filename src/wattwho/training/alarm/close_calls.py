"""Scenes of the starts that are hardest to judge, which the usual scenes hold too seldom."""

from collections.abc import Callable

import numpy as np

from wattwho.records import Phasors
from wattwho.simulation.chance import pick, spread
from wattwho.training.alarm import behaviours
from wattwho.training.alarm.scenes import SECONDS, Scene, Stock

_IN_USE = {"screen": 6, "small": 1, "traced": 1.5, "lived": 1}
_LARGE_SCREENS = {"television": 4, "computer": 4, "laptop": 1, "games_console": 0.5}
_BESIDE_A_START = {"linear": 4, "made": 1.5, "recorded": 1}
_LONG_AGO_S = -600
_THREE_PHASES = 0.06

Case = Callable[[Stock, int], list[Phasors]]
"""The loads of a case, from the second at which it begins."""


def close_call(stock: Stock) -> Scene:
    rng = stock.rng
    loads = [stock.supply(np.full(SECONDS, rng.uniform(3, 35)))] * (rng.random() < 0.8)
    loads += [stock.other_load(None, _IN_USE) for _ in range(rng.poisson(pick(rng, {0.3: 1, 1.8: 1})))]
    start_s = int(rng.integers(40, 340))
    if rng.random() > _THREE_PHASES:
        return stock.mixed(loads + pick(rng, _CASES)(stock, start_s), SECONDS)
    drive = _drive(stock, start_s)
    loads += [drive, *(pick(rng, _CASES)(stock, int(rng.integers(40, 340))) if rng.random() < 0.4 else [])]
    return stock.mixed(loads, SECONDS, [stock.elsewhere() + drive * rng.normal(1, 0.07) for _ in range(2)])


def _drive(stock: Stock, start_s: int) -> Phasors:
    """One phase's share of a three-phase inverter, which may start and hold as a charger does."""
    if stock.rng.random() < 0.4:
        return stock.lived(start_s, {("heat_pump", "inverter"): 1}) * spread(stock.rng, 0.25, 0.6)
    return stock.supply(
        spread(stock.rng, 60, 1000) * behaviours.charge(stock.rng, stock.traces, SECONDS, start_s), "drum"
    )


def _computer(stock: Stock, start_s: int) -> Phasors:
    return stock.supply(spread(stock.rng, 80, 450) * behaviours.computer(stock.rng, SECONDS, start_s))


def _beside_a_computer(stock: Stock, start_s: int) -> list[Phasors]:
    computer = _computer(stock, pick(stock.rng, {_LONG_AGO_S: 2, int(stock.rng.integers(3, 30)): 1}))
    return [computer, stock.battery(spread(stock.rng, 85, 520), start_s, SECONDS)]


def _beside_a_drum(stock: Stock, start_s: int) -> list[Phasors]:
    return [stock.other_load(None, {"drum": 1}), _charger_or_screen(stock, start_s)]


def _with_another_load(stock: Stock, start_s: int) -> list[Phasors]:
    other = stock.other_load(start_s + int(stock.rng.integers(-2, 3)), _BESIDE_A_START)
    return [other, _charger_or_screen(stock, start_s)]


def _charger_or_screen(stock: Stock, start_s: int) -> Phasors:
    """Both are met in each hard place, or the place itself would count as a sign of a charger."""
    if stock.rng.random() < 0.65:
        return stock.battery(spread(stock.rng, 76, 520), start_s, SECONDS)
    return _screen(stock, start_s)


def _near_a_laptop_s_size(stock: Stock, start_s: int) -> list[Phasors]:
    return [stock.battery(stock.rng.uniform(*pick(stock.rng, {(50, 70): 1, (75, 110): 2})), start_s, SECONDS)]


def _unsteady(stock: Stock, start_s: int) -> list[Phasors]:
    """A charger that starts as abruptly as a screen, and then wobbles or tapers as much as a charger can."""
    rng, age_s = stock.rng, np.maximum(np.arange(SECONDS) - start_s, 0)
    wobbling = 1 + rng.uniform(0.01, 0.024) * behaviours.wander(rng, SECONDS)
    course = wobbling if rng.random() < 0.8 else np.exp(-age_s / rng.uniform(1000, 4000))
    watts = spread(rng, 85, 520) * course * behaviours.ramp(SECONDS, start_s, spread(rng, 0.3, 4))
    return [stock.supply(watts, "battery")]


def _as_monitoring_begins(stock: Stock, _: int) -> list[Phasors]:
    rng = stock.rng
    start_s = pick(rng, {int(spread(rng, 1, 25)): 4, _LONG_AGO_S: 1})
    first = stock.battery(spread(rng, 90, 900), start_s, SECONDS) if rng.random() < 0.6 else _computer(stock, start_s)
    later = [stock.other_load(on_s, longest_s=200) for on_s in rng.integers(25, 300, rng.poisson(1.5)).tolist()]
    return [first, *later]


def _switched_together(stock: Stock, start_s: int) -> list[Phasors]:
    """After a short power cut or a gap in the readings, some loads have come and others have gone."""
    rng, loads = stock.rng, []
    for at_s in (start_s, start_s + 300):
        for _ in range(rng.integers(2, 6)):
            if rng.random() < 0.2:
                loads.append(stock.motor(at_s))
                continue
            watts = stock.traces.piece(rng, stock.screen_kind(), SECONDS, None)
            is_on = (np.arange(SECONDS) >= at_s) == (rng.random() < 0.7)
            loads.append(stock.screen(watts * is_on * spread(rng, 0.8, 1.25), plain_share=0.25))
    return loads


def _motors(stock: Stock, start_s: int) -> list[Phasors]:
    """A compressor's third harmonic can pass for a choke's."""
    fridges = [stock.lived(on_s, {("fridge", None): 1}) for on_s in (start_s, start_s + 150)]
    return [*fridges, stock.motor(start_s + 70), stock.motor(start_s + 220)]


def _screen(stock: Stock, start_s: int) -> Phasors:
    """A measured screen or computer that starts or wakes, as large as a charger and with no power-factor correction."""
    watts = stock.traces.piece(stock.rng, pick(stock.rng, _LARGE_SCREENS), SECONDS, start_s)
    return stock.supply(watts * spread(stock.rng, 70, 260) / max(float(np.percentile(watts[start_s:], 80)), 20))


_CASES: dict[Case, float] = {
    _beside_a_computer: 2.5,
    _beside_a_drum: 1.5,
    _with_another_load: 4,
    _near_a_laptop_s_size: 3,
    _unsteady: 2,
    _as_monitoring_begins: 2,
    _switched_together: 2.5,
    _motors: 1.5,
    lambda stock, start_s: [_screen(stock, start_s)]: 2,
}
