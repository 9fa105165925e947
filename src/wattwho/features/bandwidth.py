"""What a sample rate can carry."""

import math


def carried_bins(rate_hz: float, mains_hz: float, frame_cycles: int = 1) -> int:
    """How many bins of a spectrum of whole cycles lie under half the rate, counting DC.

    It goes by the nominal frequency, so that the 16th harmonic does not come and go at 1.6 kHz as the grid drifts.
    """
    return math.ceil(rate_hz / 2 / round(mains_hz, -1) * frame_cycles)
