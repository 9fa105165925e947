"""Views of events with known currents."""

import numpy as np

from wattwho.records import CYCLE_POINTS
from wattwho.view import ONSET_CYCLES, STEADY_CYCLES, EventView

ANGLES = 2 * np.pi * np.arange(CYCLE_POINTS) / CYCLE_POINTS


def wave(rms, order=1, lag_deg=0.0):
    return (np.sqrt(2) * rms * np.sin(order * ANGLES - np.radians(lag_deg))).astype(np.float32)


def view_of(amps, background=0.0, **changes):
    background = np.zeros((STEADY_CYCLES, CYCLE_POINTS), np.float32) + background
    trace = np.zeros(STEADY_CYCLES, np.float32)
    fields = {
        "direction": "on",
        "start_s": 0.0,
        "settled_s": 0.0,
        "mains_hz": 50.0,
        "rate_hz": 6400.0,
        "volts": wave(230),
        "amps": amps,
        "background_amps": background,
        "mixed_amps": background + amps,
        "onset_amps": np.tile(amps, (ONSET_CYCLES, 1)),
        "trace_w": trace,
        "trace_var": trace,
        "trace_amps": trace,
        "start_cycle": 0,
        "settled_cycle": 0,
        "context_amps": background[:0],
    }
    return EventView(**fields | changes)
