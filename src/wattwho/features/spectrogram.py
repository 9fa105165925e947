"""The background and mixed blocks of Wu and Wang 2019 (doi:10.3390/en12081572), their figure 3."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wattwho.features import Inputs
from wattwho.features.bandwidth import carried_bins
from wattwho.records import CYCLE_POINTS, Floats, Phasors
from wattwho.view import STEADY_CYCLES, EventView

REFERENCE_VOLTS = 230.0
"""Currents are referred to this, or a laptop on 120 V would draw the amperes of a charger on 230 V."""


def spectrogram(cycles: Floats, frame_cycles: int, frames: int, bins: int) -> Phasors:
    """RMS amperes, shaped (bins, frames). Harmonic h lies in bin h · frame_cycles.

    Each frame starts at an upward zero of the voltage, so real and imaginary parts keep their meaning from one
    frame to the next. It holds whole cycles, so the harmonics need no window.
    """
    starts = np.linspace(0, len(cycles) - frame_cycles, frames).round().astype(int)
    framed = cycles[starts[:, None] + np.arange(frame_cycles)].reshape(frames, -1)
    spectra: Phasors = np.fft.rfft(framed)[:, :bins].T * (2**0.5 / framed.shape[1])
    return spectra


@dataclass(frozen=True, kw_only=True)
class SpectrogramFeatures:
    """Two blocks of (2, bins, frames), real and imaginary parts: first the background, then the mix."""

    name: ClassVar[str] = "spectrogram"

    context_s: float = 0.0
    """A block is this long, and cut at the event. With 0 it is the steady cycles on its side of the transient."""
    rate_hz: float = 1600.0
    """Bins that this rate or the sensor's cannot carry are zero."""
    frame_cycles: int = 6
    frames: int = 4
    bins: int = 96
    onset_cycles: int = 0
    """Where the blocks are steady cycles, a start's mixed block opens with this many cycles of its transient."""
    exponent: float = 0.5
    """Magnitudes are raised to this power and phases kept, since loads span 20 W to 7 kW."""
    centred: bool = False
    """Take the background's mean cycle from both blocks. The paper does not: it leaves that to the network."""

    def __post_init__(self) -> None:
        if self.frames < 1 or not 0 < self.bins <= self.frame_cycles * CYCLE_POINTS // 2 or self.context_s < 0:
            raise ValueError("there must be a frame, no more bins than it has, and no negative context")

    def __call__(self, view: EventView) -> Inputs:
        background, mixed = self._cycles(view)
        if self.centred:
            background, mixed = background - background.mean(0), mixed - _hidden_background(view)
        carried = carried_bins(min(self.rate_hz, view.rate_hz), view.mains_hz, self.frame_cycles)
        blocks = np.array(
            [spectrogram(side, self.frame_cycles, self.frames, self.bins) for side in (background, mixed)]
        )
        blocks[:, carried:] = 0
        blocks *= view.volts.std() / REFERENCE_VOLTS
        blocks *= np.maximum(np.abs(blocks), 1e-9) ** (self.exponent - 1)
        return tuple(np.stack([blocks.real, blocks.imag], axis=1, dtype=np.float32))

    def _cycles(self, view: EventView) -> tuple[Floats, Floats]:
        """An off event is read backwards, cycle by cycle, so that in both kinds the background comes first."""
        middle = len(view.context_amps) // 2
        if not self.context_s or not middle or view.direction == "running":
            background, mixed = (_filled(side, STEADY_CYCLES) for side in (view.background_amps, view.mixed_amps))
            if view.direction == "on":
                onset = view.onset_amps[: self.onset_cycles]
                mixed[: len(onset)] = onset + _hidden_background(view)
            return background, mixed
        cycles = view.context_amps[::-1] if view.direction == "off" else view.context_amps
        count = round(self.context_s * view.mains_hz)
        return _filled(cycles[:middle][::-1], count)[::-1], _filled(cycles[middle:], count)


def _hidden_background(view: EventView) -> Floats:
    """The background's mean cycle inside the mix. The voltage has sagged there, and the detector's ΔI allows for it."""
    return np.asarray(view.mixed_amps.mean(0) - view.amps)


def _filled(cycles: Floats, count: int) -> Floats:
    """The first `count` cycles, repeated if there are too few. With none, the line was idle."""
    return np.resize(cycles, (count, CYCLE_POINTS))


CENTRED_BLOCKS = SpectrogramFeatures(centred=True, onset_cycles=6)
"""Those of the shipped model."""
PAPER_BLOCKS = SpectrogramFeatures(context_s=3.5, rate_hz=2000.0, frame_cycles=11, frames=50, bins=224)
"""2 kHz and 7 s around the event, as two blocks of 224 × 50 × 2."""
