"""The recurrent network that follows a load once it has an alarm, and what it reads of the line."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattwho.alarms.line import MINUTE, FrameEdge, LineHistory
from wattwho.alarms.pulses import HARMONICS, norm, power_filter
from wattwho.alarms.verdict import outputs_of
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats

VIEWS = 11
"""Active and reactive power, four harmonics along and across the load's, and the load's power filter."""
MINUTE_INPUTS, EDGE_INPUTS, MEMORY = 7 * VIEWS + 8, 3 * VIEWS + 5, 64 + 2 * VIEWS

_SLOPE_OVER, _FALL_OVER = 12, 3
"""In frames."""
_NO_MINUTE, _NO_EDGE = np.zeros(MINUTE_INPUTS), np.zeros(EDGE_INPUTS)


class Belief(NamedTuple):
    share: float
    """The load's power if it still runs, over its first. The others are log odds."""
    finished: float
    tapers: float
    floats: float
    finished_in_edge: float


class Follower:
    """`vector` is the load at its start, `base` the line before it, and `floor` the line at its quietest."""

    def __init__(self, vector: Floats, base: Floats, floor: Floats, is_pulsed: bool, share: float) -> None:
        self._shape, self._start_w = vector / vector[0], float(vector[0])
        self._base, self._floor, self._is_pulsed = base, floor, is_pulsed
        self._views = _views(self._shape, is_pulsed) / self._start_w
        own, before = np.array([vector, base]) @ self._views
        facts = np.array([share, math.log(self._start_w / 100), is_pulsed, base.any(), floor.any()])
        self.facts = np.concatenate([own, before, facts], dtype=np.float32)
        self._state = np.array([share, *[0] * MEMORY], np.float32)

    def after_minute(self, line: LineHistory) -> Belief:
        belief, self._state = self._run(self.minute_inputs(line), _NO_EDGE)
        return belief

    def after_edge(self, inputs: Floats) -> Belief:
        """It keeps nothing of an edge, since the next minute shows the same fall and whether it lasted."""
        return self._run(_NO_MINUTE, inputs)[0]

    def minute_inputs(self, line: LineHistory) -> Floats:
        """Views of seven vectors, and then how restless the line is and how little current it has held."""
        vectors, low = line.vectors(line.end - MINUTE - _FALL_OVER, line.end), line.envelopes[-1]
        weights = self._filter(line)
        changes = np.sort(vectors[_SLOPE_OVER:] - vectors[:-_SLOPE_OVER], axis=0)
        # A median leaves the switchings out.
        slope = changes[len(changes) // 2] * (MINUTE / _SLOPE_OVER)
        moves = np.array([low - line.envelopes[-2], slope, self._likest_fall(vectors, _FALL_OVER)])
        levels = np.array([low - self._base, low - self._floor, line.means[-1] - low, vectors[-1] - low])
        spread_w = changes[3 * len(changes) // 4, 0] - changes[len(changes) // 4, 0]
        least_w = np.array([spread_w, norm(vectors[:, HARMONICS]).min(), self._above_floor_w(vectors).min()])
        views = np.concatenate([moves, levels]) @ self._views
        return np.concatenate([views.ravel(), moves @ weights, self._unrest(line, weights), least_w / self._start_w])

    def edge_inputs(self, line: LineHistory, edge: FrameEdge, least_share: float) -> Floats | None:
        """Views of its fall, of the sharpest fall within it and of the line after it. None if too little fell."""
        vectors = line.across(edge)
        if ((np.maximum.accumulate(seen := vectors @ self._views[:, -1]) - seen).max()) < least_share:
            return None
        fall, weights = vectors[0] - vectors[-1], self._filter(line)
        sharpest = self._likest_fall(vectors, min(2, len(vectors) - 1))
        views = np.array([fall, sharpest, vectors[-1] - self._base]) @ self._views
        rest = [fall @ weights, self._above_floor_w(vectors[-1]) / self._start_w, len(vectors) / MINUTE]
        return np.concatenate([views.ravel(), rest, self._unrest(line, weights)])

    def _run(self, minute: Floats, edge: Floats) -> tuple[Belief, NDArray[np.float32]]:
        row = np.concatenate([minute, edge], dtype=np.float32)
        outputs, fields = outputs_of("follower", row=row, facts=self.facts, state=self._state), len(Belief._fields)
        return Belief(*outputs[:fields].tolist()), outputs[fields:]

    def _filter(self, line: LineHistory) -> Floats:
        return power_filter(self._shape, self._is_pulsed, line.others) / self._start_w

    def _unrest(self, line: LineHistory, weights: Floats) -> list[float]:
        return [math.sqrt(line.others.trace()) / self._start_w, math.sqrt(abs(weights @ line.others @ weights))]

    def _above_floor_w(self, vectors: Floats) -> Floats:
        return norm((vectors - self._floor)[..., HARMONICS])

    def _likest_fall(self, vectors: Floats, frames: int) -> Floats:
        """The one with the most of the load's shape, less what it has of any other."""
        falls = vectors[:-frames] - vectors[frames:]
        shares = falls @ self._shape / self._shape.dot(self._shape)
        return np.asarray(falls[(shares - norm(falls - shares[:, None] * self._shape)).argmax()])


def _views(shape: Floats, is_pulsed: bool) -> Floats:
    """A column for each. They are the same wherever the load's pulses lie in the cycle."""
    views = np.zeros((LENGTH, VIEWS))
    views[0, 0] = views[1, 1] = 1
    for real in range(HARMONICS.start, HARMONICS.stop, 2):
        angle = math.atan2(shape[real + 1], shape[real]) * is_pulsed
        cos, sin = math.cos(angle), math.sin(angle)
        views[real : real + 2, real - 2 : real] = [cos, -sin], [sin, cos]
    views[:, -1] = power_filter(shape, is_pulsed)
    return views
