"""The cycles of a whole, short recording."""

from collections.abc import Iterator

import numpy as np

from wattwho.errors import InputError
from wattwho.mains.front_end import LARGEST_APPEND_S, FrontEnd
from wattwho.records import Floats, Waveform


def slices(waveform: Waveform) -> Iterator[tuple[Floats, Floats]]:
    """The waveform in pieces that a front end can take."""
    size = int(LARGEST_APPEND_S * waveform.rate)
    for start in range(0, waveform.samples, size):
        yield waveform.volts[..., start : start + size], waveform.amps[..., start : start + size]


def resample_cycles(waveform: Waveform) -> tuple[float, Floats, Floats]:
    """The mains frequency, then the voltage and the current with one row for each whole cycle of one phase."""
    front = FrontEnd(waveform.rate)
    volts, amps = [], []
    for piece in slices(waveform):
        front.append(*piece)
        listed = front.cycles.end
        while front.advance(waveform.samples) is not None:
            pass
        cycles = front.cycles[listed : front.cycles.end]
        volts.append(front.volts_of(cycles))
        amps.append(front.amps_of(cycles))
    if front.mains_hz is None:
        raise InputError("The recording holds no whole cycle of 50 or 60 Hz mains. Check its rate and voltage scale.")
    return front.mains_hz, np.concatenate(volts), np.concatenate(amps)
