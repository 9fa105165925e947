"""Loads that a home knows: chargers and silenced devices that a user pointed at, and look-alikes from its own past."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wattwho.alarms.pulses import HARMONICS, norm
from wattwho.mains.signature import LENGTH
from wattwho.records import Appliance, Floats
from wattwho.stored import StoredFloats

_SAME_DEVICE = 0.08, 0.12
"""How far the logarithm of the power and the shape may differ. It is strict, since a match can hide a charger."""
_SAME_LOOK = 0.15, 0.1
"""Standard deviations of the harmonics' size and shape. A computer starts at another power each time."""
_SAME_CHARGER = 0.3, 0.2
"""A full battery draws 1.3 times what an empty one does."""
_LEAST_DISTORTION = 0.35
"""Near-sines all look alike, so a difference in shape counts against the distortion, plus this."""
_MOST_LOOK_ALIKES = 64
_TURN_PAUSE_S = 15.0
"""A choice: a dryer's drum reverses within this time, and a person takes longer to change a battery."""
_DOUBT, _KEPT_FOR_S = 2.0, 60 * 86_400.0
_LEVEL_ODDS = 3.0
"""A run is level if its course is against a charge by these log odds, and it counts by no more. It is a choice: a short
top-up must show nothing, and one hidden rise must not hide a charger that starts plainly."""
_ALIKE = 0.1
"""A similarity."""


def distance(vector: Floats, others: Floats, tolerances: tuple[float, float]) -> Floats:
    """From one load's vector to each of the others. Under 1 is a match."""
    shape, shapes = vector / vector[0], others / np.maximum(others[:, :1], 1e-3)
    sizes = np.log(vector[0] / np.maximum(others[:, 0], 1e-3))
    # Even harmonics turn over with the plug, and the highest orders change with the voltage's shape.
    errors = norm((shapes - shape)[:, [1, 4, 5, 6, 7, 8, 9]]) / (norm(shape[1:]) + _LEAST_DISTORTION)
    return np.maximum(np.abs(sizes) / tolerances[0], errors / tolerances[1])  # type: ignore[no-any-return]


def _similarity(vector: Floats, others: Floats) -> Floats:
    """From 0 to 1. The power is left out, since a look-alike such as a compressor has none that fits its harmonics."""
    size, sizes = norm(vector[HARMONICS]), norm(others[:, HARMONICS])
    errors = np.log(sizes / size), norm(others[:, HARMONICS] / sizes[:, None] - vector[HARMONICS] / size)
    return np.exp(-((errors[0] / _SAME_LOOK[0]) ** 2 + (errors[1] / _SAME_LOOK[1]) ** 2) / 2)


class Taught:
    def __init__(self, appliances: Iterable[Appliance] = ()) -> None:
        self._owners = [
            each for each in appliances for _ in each.signatures if each.charger or each.silenced or each.taught
        ]
        examples = [example for each in dict.fromkeys(self._owners) for example in each.signatures]
        self._signatures = np.array(examples).reshape(-1, LENGTH + 1)[:, :LENGTH]

    def is_charger(self, vector: Floats, volts: Floats) -> bool:
        return (match := self.match(vector, volts)) is not None and match.charger

    def match(self, vector: Floats, volts: Floats) -> Appliance | None:
        """The silenced device or taught charger that a load is. `volts` are the harmonics of the voltage now."""
        if not self._owners:
            return None
        vectors = self._signatures.copy()
        vectors[:, 2:] -= np.outer(vectors[:, 0], volts[2:] / volts[0])
        strict, loose = distance(vector, vectors, _SAME_DEVICE), distance(vector, vectors, _SAME_CHARGER)
        # Any named appliance that is more alike than a taught charger shows that the load is not that charger.
        for index in loose.argsort():
            owner: Appliance = self._owners[index]
            if owner.charger and loose[index] < 1:
                return owner
            if not owner.charger and strict[index] < 1:
                return owner if owner.silenced else None
        return None


@dataclass
class LookAlike:
    end_s: float
    vector: StoredFloats
    odds: float
    """The log odds that it was a charge after all."""
    is_judged: bool = True
    """False if it was too brief to show anything."""
    is_level: bool = False

    @property
    def weight(self) -> float:
        """The chance that it was no charge."""
        return self.is_judged / (1 + math.exp(min(self.odds, 50)))

    @property
    def until_s(self) -> float:
        """A doubtful look-alike is soon forgotten, so a charger's top-ups cannot add up to hide it."""
        return self.end_s + _KEPT_FOR_S * self.weight


@dataclass
class LookAlikes:
    """Runs that started as a charge might, and did not turn out to be one."""

    runs: list[LookAlike] = field(default_factory=list)

    def doubt(self, vector: Floats, start_s: float) -> float:
        """What they take from the log odds of a start.

        After n like it, a charge is 1 / (n + 1)² as likely. Level runs of that very device also add up as evidence.
        """
        if not (runs := [each for each in self.runs if each.end_s < start_s < each.until_s]):
            return 0.0
        vectors = np.array([each.vector for each in runs])
        alike = _similarity(vector, vectors) @ [each.weight for each in runs]
        level = (distance(vector, vectors, _SAME_DEVICE) < 1) @ np.array([each.is_level for each in runs], float)
        return _DOUBT * math.log1p(alike) + _LEVEL_ODDS * float(level)

    def remember(
        self, vector: Floats, time_s: float, odds: float, rise_odds: float = 0, is_judged: bool = True
    ) -> None:
        """`odds` are from the run's start, and `rise_odds` from its course."""
        kept = sorted((each for each in self.runs if each.until_s > time_s), key=lambda each: each.until_s)
        run = LookAlike(round(time_s), vector.round(1), round(odds + rise_odds, 2), is_judged, rise_odds < -_LEVEL_ODDS)
        self.runs = [*kept[1 - _MOST_LOOK_ALIKES :], run]

    def forget(self, vector: Floats) -> None:
        self.runs = [each for each in self.runs if _similarity(vector, each.vector[None])[0] < _ALIKE]

    def note_start(self, vector: Floats, time_s: float) -> None:
        """A brief run whose like starts again at once was a drum's turn."""
        for run in self.runs[-1:]:
            run.is_judged |= bool(
                abs(time_s - run.end_s) < _TURN_PAUSE_S and _similarity(vector, run.vector[None])[0] > _ALIKE
            )
