"""Labelled reviews: what the alarm's own finder measures in scenes whose chargers are known."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattwho.alarms.evidence import STRIDE
from wattwho.alarms.finder import REVIEW_AGES, Finder, FinderState
from wattwho.alarms.known import Taught
from wattwho.alarms.line import MINUTE, LineHistory
from wattwho.alarms.suspect import Suspect
from wattwho.alarms.verdict import Verdict
from wattwho.records import Floats
from wattwho.simulation.chance import Rng
from wattwho.training.alarm.scenes import Scene

_OWN_SHARE, _LEAST_SHARE = 0.25, 0.05
"""An edge is a charger's if the charger gained the first share of its power in it, and is not if under the second."""
_BEGUN_W, _SMALLEST_W = 30.0, 35.0
_FLEETING, _FLEETING_KEPT = 0.5, 0.5
"""A step is fleeting if the line has since fallen to the first share of it. Those are many and easy, so each review of
one is kept, with those that follow, at the second chance, and then counts for more."""
_FEW, _MANY_KEPT = 4, 0.4
_NO_SUPPLY = Verdict(0, 0, 0, 0, 0)
_SKIPPED = 0.62
"""The chance that an age is passed over, since a review is much like the one before."""
_DRUM_WEIGHT, _LARGEST_WEIGHT = 2.5, 12.0
"""A charger starts beside a drum far less often in a home than in these scenes."""
SERIES_STEP = 1 / 16
"""A series is kept as whole multiples of this, which takes a quarter of the memory."""


class LabelledReview(NamedTuple):
    series: NDArray[np.int8]
    summary: NDArray[np.float32]
    target: Verdict
    """With 0 or 1 in place of each log odds."""
    weight: float
    course: NDArray[np.float16]
    """What the supply has gained since the edge, at the end of each stride, as a share of the measured step."""


class _SamplingFinder(Finder):
    """A restless load makes dozens of suspects in a scene. After the first few, only some are measured."""

    def __init__(self, scene: Scene, rng: Rng) -> None:
        super().__init__(FinderState(), Taught())
        self._scene, self._rng, self.weights = scene, rng, dict[Suspect, float]()

    def _measure(self, suspect: Suspect, before: int, after: int) -> bool:
        if suspect not in self.weights:
            is_sampled = len(self.weights) >= _FEW and _target(self._scene, suspect, after)[0] == _NO_SUPPLY
            self.weights[suspect] = 1 / _MANY_KEPT if is_sampled else 1.0
            if is_sampled and self._rng.random() > _MANY_KEPT:
                suspect.is_dismissed, suspect.next_review = True, None
                return False
        return super()._measure(suspect, before, after)


def examples(scene: Scene, rng: Rng) -> Iterator[LabelledReview]:
    finder = _SamplingFinder(scene, rng)
    weights = finder.weights
    finder.other_phases = [Finder(FinderState(), Taught()).line for _ in scene.other_phases]
    for first in range(0, len(scene.frames), 5):
        for line, frames in zip(finder.other_phases, scene.other_phases, strict=True):
            line.append(frames[first : first + 5], math.inf)
        for finding, suspect in finder.read(scene.frames[first : first + 5]):
            if finding != "reviewed" or not suspect.is_pulsed:
                suspect.is_dismissed = True
                continue
            target, watts = _target(scene, suspect, finder.line.end - 1)
            if not (target and target.supply) and _is_fleeting(suspect, finder.line):
                weights[suspect] = weights[suspect] / _FLEETING_KEPT
                suspect.is_dismissed = rng.random() > _FLEETING_KEPT
            if target and not suspect.is_dismissed:
                series = (suspect.evidence.series / SERIES_STEP).round().clip(-127, 127).astype(np.int8)
                weight = weights[suspect] * (_DRUM_WEIGHT if scene.has_drum and not target.supply else 1)
                ends = np.arange(finder.line.end - len(series), finder.line.end)[STRIDE - 1 :: STRIDE]
                gains_w = watts[np.maximum(ends, suspect.edge[1])] - watts[suspect.edge[1]]
                course = (gains_w / suspect.start_w).astype(np.float16)
                yield LabelledReview(series, suspect.evidence.summary, target, min(weight, _LARGEST_WEIGHT), course)
            # Readings come unevenly, so the network must judge every age.
            later = [age for age in REVIEW_AGES if suspect.edge[1] + age >= finder.line.end and rng.random() > _SKIPPED]
            suspect.next_review = suspect.edge[1] + 1 + round(later[0] * rng.uniform(1, 1.1)) if later else None
            suspect.is_dismissed |= not later


def _is_fleeting(suspect: Suspect, line: LineHistory) -> bool:
    third = suspect.vector[4:6]
    recent = line.vectors(max(suspect.edge[1], line.end - MINUTE // 2), line.end) - suspect.base
    return bool((recent[:, 4:6] @ third).min() < _FLEETING * third @ third)


def _target(scene: Scene, suspect: Suspect, now: int) -> tuple[Verdict | None, Floats]:
    """With the watts of the supply that started. None for so small a piece of a start that neither answer is right."""
    (before, after), starts = suspect.edge, []
    for watts, is_battery in scene.supplies:
        earlier_w, since_w = watts[before - 1] if before > 0 else 0.0, watts[after : after + MINUTE]
        if watts[after] > earlier_w and watts[after : now + 1].min() > 0 and (is_battery or earlier_w < _BEGUN_W):
            power_w = float(np.sort(since_w := since_w[since_w > 0])[len(since_w) // 2])
            if power_w > _SMALLEST_W and (share := (watts[after] - earlier_w) / power_w) > _LEAST_SHARE:
                starts.append((power_w, share, is_battery, earlier_w > 0 and watts[before] > _BEGUN_W, watts))
    if not starts:
        return _NO_SUPPLY, np.zeros(len(scene.frames))
    power_w, share, is_battery, has_begun, watts = max(starts, key=lambda start: start[0])
    verdict = Verdict(1, is_battery, has_begun, math.log(power_w / suspect.start_w), 0)
    return verdict if share > _OWN_SHARE else None, watts
