"""Volts, amperes and watts over the opening of a recording."""

import numpy as np

from wattwho.mains.measure import Measurement, measure
from wattwho.records import Chunk, Gap, Waveform

MEASURED_S = 60
"""How much mains is measured."""


class Gauge:
    """Measures each phase a second at a time, however the chunks fall."""

    def __init__(self, rate: float, phases: int) -> None:
        self.time_s = 0.0
        """How far into the recording the measuring has gone."""
        self._rate = rate
        self._waiting = np.empty((2, phases, 0), np.float32)
        self._seconds: list[list[tuple[float, Measurement]]] = [[] for _ in range(phases)]

    @property
    def _is_full(self) -> bool:
        return max(map(len, self._seconds)) >= MEASURED_S

    def push(self, chunk: Chunk) -> None:
        if self._is_full:
            return
        if isinstance(chunk, Gap):
            self._measure(self._waiting.shape[-1])
            self.time_s += chunk.duration_s
        elif isinstance(chunk, Waveform):
            samples = np.array([np.atleast_2d(chunk.volts), np.atleast_2d(chunk.amps)])
            self._waiting = np.concatenate([self._waiting, samples], -1)
            # A second is held back, so that the last piece is never too short to measure.
            while self._waiting.shape[-1] >= 2 * self._rate and not self._is_full:
                self._measure(round(self._rate))

    def finish(self) -> list[Measurement | None]:
        if not self._is_full:
            self._measure(self._waiting.shape[-1])
        return [_mean(seconds) if seconds else None for seconds in self._seconds]

    def _measure(self, samples: int) -> None:
        (volts, amps), self._waiting = np.split(self._waiting, [samples], -1)
        piece = Waveform(volts, amps, self._rate)
        self.time_s += piece.duration_s
        for seconds, measured in zip(self._seconds, measure(piece), strict=True):
            seconds += [(piece.duration_s, measured)] if measured else []


def _mean(seconds: list[tuple[float, Measurement]]) -> Measurement:
    weights = [length_s for length_s, _ in seconds]

    def mean(name: str) -> float:
        values = np.array([getattr(measured, name) for _, measured in seconds])
        power = 2 if name.endswith("_rms") else 1
        return float(np.average(values**power, weights=weights) ** (1 / power))

    return Measurement(**{name: mean(name) for name in vars(seconds[0][1])})
