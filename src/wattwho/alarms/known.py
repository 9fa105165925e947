"""Loads that a home knows: chargers and silenced devices that a user pointed at, and look-alikes from its own past."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wattwho.alarms.pulses import HARMONICS, norm
from wattwho.mains.signature import LENGTH
from wattwho.records import Appliance, Floats
from wattwho.stored import StoredFloats

SURE_FOR_S, UNSURE_FOR_S = 60 * 86_400.0, 2 * 86_400.0
"""How long a look-alike counts. One that stopped before it rose or tapered may have been a short charge."""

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
_DOUBT, _PLAIN_CHARGER = 2.0, 2.0
_LEVEL_FOR_S, _LEVEL_ODDS = 14 * 86_400.0, 3.0
"""A run whose course is against a charge by these log odds counts for that long, and by no more. Both are choices:
a short top-up must count for nothing, and one hidden rise must not hide a charger that starts plainly."""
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
class LookAlikes:
    """Loads that started as a charger might, and then behaved as no charge does."""

    seen: list[tuple[float, float, StoredFloats, float]] = field(default_factory=list)
    """When each was seen, until when it counts, its vector, and how much it counts."""
    level: list[tuple[float, StoredFloats]] = field(default_factory=list)
    """When each long run that neither rose nor tapered ended, and its vector."""
    brief: tuple[float, StoredFloats, float] | None = None
    """The latest run that was too brief to judge: when it stopped, its vector, and the log odds of a charger."""

    def doubt(self, vector: Floats, start_s: float) -> float:
        """What they take from the log odds of a start."""
        return self._doubt_from_its_like(vector, start_s) + self._doubt_from_its_own_runs(vector, start_s)

    def note_brief_run(self, vector: Floats, time_s: float, odds: float) -> None:
        self.brief = time_s, vector, odds

    def note_start(self, vector: Floats, time_s: float) -> None:
        """A brief run whose like starts again at once was a drum's turn."""
        if self.brief:
            stop_s, earlier, odds = self.brief
            if abs(time_s - stop_s) < _TURN_PAUSE_S and _similarity(vector, earlier[None])[0] > _ALIKE:
                self.remember(earlier, stop_s, SURE_FOR_S, odds)

    def note_level(self, vector: Floats, time_s: float, rise_odds: float) -> None:
        if rise_odds < -_LEVEL_ODDS:
            self.level = [*self.level[1 - _MOST_LOOK_ALIKES :], (round(time_s), vector.round(1))]

    def remember(self, vector: Floats, time_s: float, for_s: float, odds: float) -> None:
        """`odds` are the log odds that it was a charger after all, so brief trials of a charger count for little."""
        weight = round(math.exp(min(_PLAIN_CHARGER - odds, 0)), 3)
        kept = sorted((each for each in self.seen if each[1] > time_s), key=lambda each: each[1])
        self.seen = [*kept[1 - _MOST_LOOK_ALIKES :], (round(time_s), round(time_s + for_s), vector.round(1), weight)]

    def forget(self, vector: Floats) -> None:
        self.seen = [each for each in self.seen if _similarity(vector, each[2][None])[0] < _ALIKE]
        self.level = [each for each in self.level if _similarity(vector, each[1][None])[0] < _ALIKE]

    def _doubt_from_its_own_runs(self, vector: Floats, start_s: float) -> float:
        """They are evidence on one device, so their log odds add up."""
        if not (vectors := [own for end_s, own in self.level if 0 < start_s - end_s < _LEVEL_FOR_S]):
            return 0.0
        return _LEVEL_ODDS * float(np.count_nonzero(distance(vector, np.array(vectors), _SAME_DEVICE) < 1))

    def _doubt_from_its_like(self, vector: Floats, start_s: float) -> float:
        """After n like it, a charge is 1 / (n + 1)² as likely."""
        if not (counted := [each[2:] for each in self.seen if each[0] < start_s < each[1]]):
            return 0.0
        vectors, weights = zip(*counted, strict=True)
        return _DOUBT * math.log1p(_similarity(vector, np.array(vectors)) @ weights)
