"""The random draws that the simulator's parameter ranges are written in."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from wattwho.records import Floats

Rng = np.random.Generator
Choice = TypeVar("Choice")


def spread(rng: Rng, low: float, high: float) -> float:
    """Log-uniform: for sizes and times, where 10 to 20 is as likely as 100 to 200."""
    return float(low * (high / low) ** rng.random())


def pick(rng: Rng, weights: Mapping[Choice, float]) -> Choice:
    edges = np.cumsum(list(weights.values()))
    return list(weights)[int(edges.searchsorted(rng.random() * edges[-1]))]


def one_of(rng: Rng, choices: Sequence[Choice]) -> Choice:
    return choices[int(rng.integers(len(choices)))]


def phasor(rng: Rng, size: float, mean_deg: float = 0.0, scatter_deg: float = 360.0) -> complex:
    return complex(size * np.exp(1j * np.radians(rng.normal(mean_deg, scatter_deg))))


class Wander:
    """A smooth random curve of unit variance. It is a function of time alone, so any stretch renders by itself."""

    def __init__(self, rng: Rng, fastest_s: float, slowest_s: float, waves: int = 6) -> None:
        periods_s = np.geomspace(fastest_s, slowest_s, waves) * rng.uniform(0.8, 1.25, waves)
        sizes = np.sqrt(periods_s)
        self._speeds = 2 * np.pi / periods_s
        self._phases = rng.uniform(0, 2 * np.pi, waves)
        self._sizes = sizes * np.sqrt(2 / (sizes @ sizes))

    def __call__(self, time_s: Floats) -> Floats:
        return np.asarray(np.sin(np.multiply.outer(time_s, self._speeds) + self._phases) @ self._sizes)

    def integral(self, time_s: Floats) -> Floats:
        turned = np.cos(self._phases) - np.cos(np.multiply.outer(time_s, self._speeds) + self._phases)
        return np.asarray(turned @ (self._sizes / self._speeds))
