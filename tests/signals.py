"""Closed-form mains signals, whose right answers need no simulator."""

import numpy as np
import pytest

from wattwho import Waveform


class Line:
    """A supply to which loads are added, each a shape of current times its watts over time."""

    def __init__(self, duration_s, rate=6400, hz=50.0, volts=230.0, drift_hz=0.02, angle=1.0, noise=0.01, seed=0):
        self.rate, self.nominal = rate, volts
        self.time = np.arange(round(duration_s * rate)) / rate
        self.angle = 2 * np.pi * (hz * self.time + drift_hz * 4 * np.sin(self.time / 4)) + angle
        self.volts = volts * np.sqrt(2) * np.sin(self.angle)
        self.amps = np.random.default_rng(seed).normal(0, noise, len(self.time))

    def between(self, on_s, off_s=np.inf):
        return ((self.time >= on_s) & (self.time < off_s)).astype(float)

    def draw(self, shape, watts):
        self.amps = self.amps + shape * watts / np.mean(shape * self.volts)
        return self

    def heater(self, watts, on_s, off_s=np.inf):
        return self.draw(np.sin(self.angle), watts * self.between(on_s, off_s))

    def motor(self, watts, on_s, off_s=np.inf, run_up=2.0):
        since = np.maximum(self.time - on_s, 0)
        shape = np.sin(self.angle - 0.7) + 0.06 * np.sin(3 * self.angle + 1)
        return self.draw(shape, watts * (1 + run_up * np.exp(-since / 0.15)) * self.between(on_s, off_s))

    @property
    def pulses(self):
        return np.sign(np.sin(self.angle)) * np.maximum(np.abs(np.sin(self.angle + 0.12)) - 0.94, 0)

    def rectifier(self, watts, on_s, off_s=np.inf):
        return self.draw(self.pulses, watts * self.between(on_s, off_s))

    def waveform(self):
        return Waveform(self.volts, self.amps, self.rate)


def outline(result):
    """Each event as (direction, time to a quarter of a second, watts to 4%), to compare with a list of triples."""
    return [
        (event.direction, pytest.approx(event.time_s, abs=0.25), pytest.approx(event.delta_w, rel=0.04, abs=2))
        for event in result.events
    ]
