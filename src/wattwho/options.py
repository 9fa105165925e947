"""How to read a recording, where its file does not say."""

from dataclasses import dataclass
from typing import Literal

Clamp = Literal["auto", "forward", "reversed"]


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    rate: float | None = None
    volts_scale: float | None = None
    amps_scale: float | None = None
    voltage: str | None = None
    """The voltage channel by name or number; for several phases, a list with commas."""
    current: str | None = None
    clamp: Clamp = "auto"
    """Which way the current clamp faces. The monitor applies this and `phase_error_deg`; readers do not."""
    phase_error_deg: float = 0.0
    """How far the sensor's current leads the true current."""
