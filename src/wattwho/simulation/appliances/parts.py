"""Parts that several appliances share, as cycles of current per unit."""

import numpy as np

from wattwho.records import CYCLE_POINTS, Floats
from wattwho.simulation.chance import Rng, phasor
from wattwho.simulation.grid import ORDERS, Grid, cycle_of


def closing_point(rng: Rng) -> int:
    return int(rng.integers(CYCLE_POINTS))


def seconds(grid: Grid, duration_s: float) -> Floats:
    """A column with the time of each cycle."""
    return np.arange(max(round(duration_s * grid.hz), 1))[:, None] / grid.hz


def capacitor(grid: Grid, susceptance: float) -> Floats:
    """A filter capacitor. Its wiring keeps it from amplifying the highest harmonics without limit."""
    return cycle_of(grid.harmonics * 1j * ORDERS * susceptance / (1 + 0.06j * ORDERS))


def iron_core(rng: Rng, size: float) -> Floats:
    """A magnetising current: a quarter cycle late, and peaked where the flux saturates the core."""
    third = rng.uniform(0.15, 0.55)
    phasors = np.zeros(len(ORDERS), complex)
    phasors[[1, 3, 5, 7]] = -1j * np.array([1, third, third**2 * 0.8, third**3 * 0.5])
    return cycle_of(size * phasors * phasor(rng, 1, 5, 5) ** ORDERS)


def gate(points: int, firing_deg: float) -> Floats:
    """1 where a triac that fires this late in each half cycle conducts."""
    return np.asarray(np.clip((np.arange(points) * 360 / points % 180 - firing_deg) * points / 360 + 0.5, 0, 1))


def one_way(rng: Rng, cycle: Floats) -> Floats:
    """Through a diode that faces either way."""
    return np.maximum(cycle, 0) if rng.random() < 0.5 else np.minimum(cycle, 0)
