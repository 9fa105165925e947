"""The background and mixed blocks of Wu and Wang 2019 (doi:10.3390/en12081572), their figure 3."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wattwho.features import Inputs
from wattwho.features.bandwidth import carried_bins
from wattwho.records import CYCLE_POINTS, Floats, Phasors
from wattwho.view import STEADY_CYCLES, EventView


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
            # Under the mix the voltage has sagged, and the detector's ΔI has allowed for that.
            background, mixed = background - background.mean(0), mixed - (view.mixed_amps.mean(0) - view.amps)
        carried = carried_bins(min(self.rate_hz, view.rate_hz), view.mains_hz, self.frame_cycles)
        blocks = np.array(
            [spectrogram(side, self.frame_cycles, self.frames, self.bins) for side in (background, mixed)]
        )
        blocks[:, carried:] = 0
        blocks *= np.maximum(np.abs(blocks), 1e-9) ** (self.exponent - 1)
        return tuple(np.stack([blocks.real, blocks.imag], axis=1, dtype=np.float32))

    def _cycles(self, view: EventView) -> tuple[Floats, Floats]:
        """An off event is read backwards, cycle by cycle, so that in both kinds the background comes first."""
        middle = len(view.context_amps) // 2
        if not self.context_s or not middle or view.direction == "running":
            return _filled(view.background_amps, STEADY_CYCLES), _filled(view.mixed_amps, STEADY_CYCLES)
        cycles = view.context_amps[::-1] if view.direction == "off" else view.context_amps
        count = round(self.context_s * view.mains_hz)
        return _filled(cycles[:middle][::-1], count)[::-1], _filled(cycles[middle:], count)


def _filled(cycles: Floats, count: int) -> Floats:
    """The first `count` cycles, repeated if there are too few. With none, the line was idle."""
    return np.resize(cycles, (count, CYCLE_POINTS))


PAPER_BLOCKS = SpectrogramFeatures(context_s=3.5, rate_hz=2000.0, frame_cycles=11, frames=50, bins=224)
"""2 kHz and 7 s around the event, as two blocks of 224 × 50 × 2."""
