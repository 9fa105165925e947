"""The supply: its voltage's shape, its impedance, and how far it drifts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from wattwho.records import CYCLE_POINTS, Floats, Phasors
from wattwho.simulation.chance import Rng, phasor, pick, spread

ORDERS = np.arange(26)
ANGLES = 2 * np.pi * np.arange(CYCLE_POINTS) / CYCLE_POINTS
SUBSTEPS = 4
"""Circuits are solved in this many steps for each point of a cycle, centred on the point."""

_FINE_ANGLES = 2 * np.pi * (np.arange(CYCLE_POINTS * SUBSTEPS) - (SUBSTEPS - 1) / 2) / (CYCLE_POINTS * SUBSTEPS)
_WAVES = np.sqrt(2) * np.exp(1j * np.outer(ORDERS, ANGLES))
_FINE_WAVES = np.sqrt(2) * np.exp(1j * np.outer(ORDERS, _FINE_ANGLES))


def cycle_of(phasors: Phasors | Floats) -> Floats:
    """The cycle with these RMS phasors, one for each of ORDERS. Angle 0 is in phase with the sine."""
    return np.asarray((phasors @ _WAVES).imag)


@dataclass(frozen=True, eq=False, kw_only=True)
class Grid:
    volts: float = 230.0
    hz: float = 50.0
    harmonics: Phasors = field(default_factory=lambda: (ORDERS == 1).astype(complex))
    """The voltage's phasors by order, as shares of the fundamental."""
    resistance_ohm: float = 0.3
    reactance_ohm: float = 0.05
    drift: float = 0.006
    """The standard deviation of the voltage over minutes, as a share of it."""
    flicker: float = 0.0003
    """The same from one cycle to the next."""
    drift_hz: float = 0.02

    @cached_property
    def shape(self) -> Floats:
        """One cycle of the voltage, per unit."""
        return cycle_of(self.harmonics)

    @cached_property
    def fine_shape(self) -> Floats:
        return np.ascontiguousarray((self.harmonics @ _FINE_WAVES).imag)

    def power_w(self, amps: Floats) -> Floats:
        """The power of each cycle of current at the nominal voltage."""
        return np.asarray(amps @ self.shape * (self.volts / CYCLE_POINTS))

    def shaped_like(self, volts: Floats) -> Self:
        """This grid with the distortion of a recorded voltage cycle."""
        phasors = _WAVES.conj() @ volts * 1j * (ORDERS > 0)
        phasors[::2] *= 0.1  # even harmonics in a recording are nearly all the sensor's own
        return replace(self, harmonics=phasors / abs(phasors[1]) * np.exp(-1j * np.angle(phasors[1]) * ORDERS))


def random_grid(rng: Rng, volts: float | None = None, hz: float | None = None) -> Grid:
    """Any household supply, from a clean sine to a flat top with 6% distortion."""
    hz = hz or pick(rng, {50.0: 1, 60.0: 1})
    volts = volts or pick(rng, {230.0: 1, 120.0: 2 if hz == 60 else 0.1}) * rng.uniform(0.93, 1.05)
    harmonics = np.array([phasor(rng, 0.03 * order**-1.0 * rng.random() ** 2) for order in np.maximum(ORDERS, 1)])
    harmonics[::2] *= 0.05
    harmonics[:2] = 0, 1
    harmonics[3] = phasor(rng, 0.045 * rng.random() ** 1.5, 75, 40)
    harmonics[5] = phasor(rng, rng.uniform(0.003, 0.048) * rng.uniform(0.5, 1), pick(rng, {180: 3, 0: 1}), 45)
    harmonics[7] = phasor(rng, rng.uniform(0, 0.017), 50, 70)
    resistance_ohm = spread(rng, 0.08, 0.7) * volts / 230
    return Grid(
        volts=volts,
        hz=hz,
        harmonics=harmonics,
        resistance_ohm=resistance_ohm,
        reactance_ohm=resistance_ohm * rng.uniform(0, 0.3),
        drift=rng.uniform(0.002, 0.01),
        flicker=spread(rng, 0.0001, 0.0006),
    )
