"""Power supplies with no, passive and active power-factor correction, and the electronics behind them."""

from dataclasses import replace

import numpy as np

from wattwho.records import Floats
from wattwho.simulation import circuits
from wattwho.simulation.appliances.parts import capacitor, closing_point, iron_core, seconds
from wattwho.simulation.chance import Rng, Wander, phasor, pick, spread
from wattwho.simulation.grid import ANGLES, ORDERS, Grid, cycle_of
from wattwho.simulation.loads import LEVELS, Level, Load, Supply, looped

# Per unit: series resistance, series reactance, and the bulk capacitor's susceptance (17 is 1 µF/W at 230 V, 50 Hz).
RECTIFIERS = {
    "capacitor": ((0.002, 0.06), (0.0001, 0.008), (3.2, 50)),
    "small": ((0.0007, 0.03), (0.00003, 0.003), (5, 120)),
    "half_wave": ((0.001, 0.02), (0.00003, 0.001), (12, 80)),
    "lamp": ((0.002, 0.03), (0.00005, 0.001), (2, 9)),
    "choke": ((0.004, 0.06), (0.008, 0.15), (5, 50)),
    "heavy_choke": ((0.01, 0.04), (0.15, 0.35), (8, 30)),
    "transformer": ((0.04, 0.16), (0.02, 0.14), (20, 50)),
}
ELECTRONICS = {
    "small": 7, "lamp": 2.5, "half_wave": 0.5, "choke": 0.25, "transformer": 0.6,
    "clean": 3.6, "light_load": 2, "dead_band": 1.2, "block": 1.5, "two_stage": 1, "ballast": 0.25,
    "idling": 0.8, "flyback": 0.7, "flat_top": 0.5,
}  # fmt: skip
PLAIN_UP_TO_W = 80.0
"""Above 75 W most electronics must correct their power factor, so a bigger plain rectifier is likely a charger."""

# The susceptance of a corrected supply's filter. The lighter its load, the larger the filter looks.
_FILTERS = {"clean": (0.08, 0.32), "light_load": (0.08, 0.6), "idling": (0.45, 2.0), "flyback": (0.08, 0.45)}
_INRUSH_CYCLES = 3
_CYCLES_A_LEVEL = 7


def rectifier(rng: Rng, grid: Grid, design: str) -> Supply:
    resistance, reactance, susceptance = (spread(rng, *limits) for limits in RECTIFIERS[design])
    drawn = np.concatenate([np.zeros(_INRUSH_CYCLES), np.repeat(LEVELS[:0:-1] / 1.35, _CYCLES_A_LEVEL)])
    # The first level follows the inrush's overshoot, which a large capacitor is slow to lose.
    drawn = np.insert(drawn, _INRUSH_CYCLES, np.full(_CYCLES_A_LEVEL, drawn[_INRUSH_CYCLES]))
    amps, closes_at = circuits.blank(len(drawn)), closing_point(rng)
    circuits.rectifier(
        amps, grid.fine_shape, closes_at, drawn, resistance, reactance, susceptance, design == "half_wave"
    )
    ladder = np.concatenate([circuits.blank(1), amps[::-_CYCLES_A_LEVEL][: len(LEVELS) - 1]])
    if design == "transformer":
        idle = iron_core(rng, rng.uniform(0.05, 0.35))
    else:
        idle = capacitor(grid, spread(rng, 0.01, 0.6 if design in ("small", "lamp") else 0.07))
    return Supply(amps[:_INRUSH_CYCLES] + idle, ladder + idle, closes_at)


def active_pfc(rng: Rng, grid: Grid, design: str) -> Supply:
    """A converter that steers its current after the voltage, more or less well."""
    volts = grid.shape if rng.random() < 0.55 else cycle_of((ORDERS == 1).astype(complex))
    dead = {"clean": spread(rng, 0.002, 0.1), "dead_band": rng.uniform(0.15, 0.95)}.get(design, rng.uniform(0, 0.3))
    cycle = np.sign(volts) * np.maximum(abs(volts) - dead, 0)
    if design == "flat_top":
        cycle = np.tanh(np.sign(volts) * np.maximum(abs(volts) - rng.uniform(0.1, 0.8), 0) * spread(rng, 1, 6))
    elif design == "flyback":  # a lamp's single stage at a constant on-time
        cycle = cycle / (1 + spread(rng, 0.5, 3) * abs(cycle))
    elif design == "block":  # a valley fill or a buck stage: some current from one angle to another
        corners_deg = np.cumsum(
            [rng.uniform(0, 45), *rng.uniform(2, 20, 1), *rng.uniform(15, 40, 3), rng.uniform(2, 25)]
        )
        heights = [0, *(rng.uniform(0.6, 1, 4) * np.linspace(1, rng.uniform(0.5, 1.2), 4)), 0]
        cycle = np.sign(volts) * np.interp(np.degrees(ANGLES) % 180, corners_deg, heights)
    cycle /= cycle @ grid.shape / len(cycle)
    plugged = rectifier(rng, grid, "capacitor")
    if design == "two_stage":  # a small plain supply beside the corrected one
        cycle += spread(rng, 0.05, 0.7) * plugged.ladder[-2]
    # Ripple in the voltage loop makes a third harmonic; the current loop rings after each zero crossing.
    error = spread(rng, *{"clean": (0.003, 0.03), "idling": (0.12, 0.7)}.get(design, (0.02, 0.12)))
    errors = np.array([phasor(rng, error * rng.random() * 3 / max(order, 5)) for order in ORDERS.tolist()]) * (
        ORDERS % 2
    )
    errors[[1, 3]] = 0, phasor(rng, 1.5 * error * rng.random(), -130, 70)
    idle = capacitor(grid, spread(rng, *_FILTERS.get(design, (0.03, 0.6))))
    return Supply(plugged.inrush + idle, LEVELS[:, None] * (cycle + cycle_of(errors)) + idle, plugged.closes_at)


def ramp(pause_s: float, ramp_s: float, first: float = 0.0) -> tuple[Level, float]:
    """Idle, then a straight rise from `first` to full power; and when that ends."""
    return lambda time_s: np.interp(time_s, [pause_s, pause_s + ramp_s], [first, 1], left=0), pause_s + ramp_s


def busy(rng: Rng, level: Level, depth: float) -> Level:
    """A processor's load: it drifts, and jumps every few seconds, by about `depth` of itself."""
    drift = Wander(rng, 0.3, 40)
    jumps_s, heights = np.cumsum(rng.exponential(6, 200)), rng.normal(0, 1, 200)

    def wandering(time_s: Floats) -> Floats:
        swing = 0.7 * (drift(time_s) + heights[jumps_s.searchsorted(time_s % jumps_s[-1])])
        return np.asarray(level(time_s) * np.clip(1 + depth * swing, 0.3, LEVELS[-1]))

    return wandering


def electronics(rng: Rng, grid: Grid, power_w: float | None = None, design: str | None = None) -> Load:
    design = design or pick(rng, ELECTRONICS)
    if design == "ballast":
        return _ballast(rng, grid, power_w or spread(rng, 18, 80))
    supply = (rectifier if design in RECTIFIERS else active_pfc)(rng, grid, design)
    usual_w = {
        "small": pick(rng, {(18, PLAIN_UP_TO_W): 4, (7, 18): 1}), "lamp": (9, 60), "half_wave": (6, 20),
        "clean": pick(rng, {(45, 250): 8, (250, 600): 1.3}), "light_load": (28, 220), "dead_band": (25, 220),
        "block": (15, 140), "two_stage": (30, 320), "idling": (10, 70), "flyback": (12, 120),
        "choke": (35, PLAIN_UP_TO_W),
    }.get(design, (10, PLAIN_UP_TO_W))  # fmt: skip
    at_once = design in ("lamp", "transformer", "flyback", "flat_top") or rng.random() < 0.35
    level, settle_s = ramp(0 if at_once else spread(rng, 0.1, 2.5), spread(rng, 0.02, 0.1 if at_once else 1.5))
    if design not in ("lamp", "flyback", "flat_top") and rng.random() < 0.5:
        level = busy(rng, level, spread(rng, 0.005, 0.08))
    supply = supply if rng.random() < 0.8 else supply.without_inrush()
    return supply.drawing("electronics", grid, power_w or spread(rng, *usual_w), level, settle_s)


def _ballast(rng: Rng, grid: Grid, power_w: float) -> Load:
    """A fluorescent tube behind a choke. The arc's square voltage leaves harmonics that fall as 1/n²."""
    phasors = -rng.uniform(0.7, 1.3) * (ORDERS % 2) / np.maximum(ORDERS, 1) ** 2 * np.exp(-1j * np.pi / 2)
    phasors[1] = 1
    cycle = cycle_of(phasors * np.exp(-1j * np.radians(rng.uniform(52, 66)) * ORDERS))
    preheating = np.full_like(seconds(grid, rng.uniform(0.3, 1.5)), 1.4) * cycle_of((ORDERS == 1) * np.exp(-1.35j))
    return looped("electronics", grid, preheating, cycle, power_w, closing_point(rng))


def computer(rng: Rng, grid: Grid, power_w: float | None = None, design: str | None = None) -> Load:
    """An old computer supply: a charger's pulses at a charger's power, told apart only by its wandering load."""
    supply = rectifier(rng, grid, design or pick(rng, {"capacitor": 2, "choke": 1}))
    level, settle_s = ramp(spread(rng, 0.05, 1.5), spread(rng, 0.05, 2))
    level = busy(rng, level, spread(rng, 0.04, 0.2))
    return supply.drawing("electronics", grid, power_w or spread(rng, 95, 400), level, settle_s)


def car_charger(rng: Rng, grid: Grid, power_w: float | None = None, design: str | None = None) -> Load:
    """An on-board charger. Its filter is small beside its power, and it takes seconds to come up."""
    supply = active_pfc(rng, grid, design or "clean").without_inrush()
    supply = replace(supply, ladder=supply.ladder - rng.uniform(0.6, 0.95) * supply.ladder[0])
    usual_w = (1200, 1900) if grid.volts < 150 else pick(rng, {(3000, 7400): 4, (1400, 3000): 1})
    start = ramp(spread(rng, 0.1, 1), spread(rng, 1.5, 9))
    return supply.drawing("ev_charger", grid, power_w or spread(rng, *usual_w), *start)
