"""One phase's recent frames as vectors, with the edges in them and a summary of each minute."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from wattwho.alarms import pulses
from wattwho.alarms.pulses import nth_smallest
from wattwho.compiled import compiled, compiled_part
from wattwho.mains.frames import Frames
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats

MINUTE = 60
"""In frames, like every length here. A frame lasts 0.96 or 1 s."""
KEPT = 15 * MINUTE
KEPT_MINUTES = 10
MOST_AT_ONCE = 32
LONG_GAP_S = 20.0

_LEVEL_WITHIN, _NOISE_W = 0.03, 0.3
"""An edge has ended when a frame adds less than this share of it, and less than a quarter of what its frames have."""
_LONGEST_STALL = 3
_STILL_W = 1.5
"""Most minutes have no larger move, and need no more work."""
_FIRST, _END = pulses.HARMONICS.start, pulses.HARMONICS.stop
_SLOW_RAMP = 10
"""For each so many frames of an edge, its slope is taken over one more, since noise would hide it in one."""
_RAMP = np.dtype([("first", "i8"), ("peak_at", "i8"), ("height_w", "f8"), ("peak_w", "f8")])


class FrameEdge(NamedTuple):
    in_power: int
    """1 for an edge in active power, and 0 for one in the harmonics. A switching may give both."""
    before: int
    """The number of the last frame before it."""
    after: int
    """The number of a frame in which it had ended."""


class LineHistory:
    """Frames are numbered without regard to gaps, so what changed during a gap shows as an edge.

    `last` is the vector to carry on from. With zeros, all that already runs shows as an edge too.
    """

    def __init__(self, last: Floats, last_s: float | None) -> None:
        self._vectors, self._times_s = (
            np.empty((2 * KEPT, LENGTH)),
            np.full(2 * KEPT, -np.inf if last_s is None else last_s),
        )
        self._vectors[:KEPT] = last
        self._first, self.end = -KEPT, 0
        self.volts = np.zeros(LENGTH)
        """The harmonics of the latest voltage."""
        self.envelopes, self.means = deque[Floats](maxlen=3), deque[Floats](maxlen=KEPT_MINUTES)
        """The lower envelope and the mean of each recent minute."""
        self.mains_v = deque[float](maxlen=KEPT_MINUTES)
        self.others = pulses.CALM
        """The covariance of the moves of the loads that never rest."""
        self._minute_end = MINUTE
        self._metrics = np.array([pulses.edge_metric(self.others), np.diag(np.eye(LENGTH)[0])])
        self._ramps = np.zeros(2, _RAMP)
        self._ramps["first"] = -1
        self._edges = np.empty((2 * MOST_AT_ONCE, 3), np.int64)

    @property
    def last_s(self) -> float:
        return self.time_s(self.end - 1)

    def vector(self, number: int) -> Floats:
        return self._vectors[max(number - self._first, 0)]  # type: ignore[no-any-return]

    def vectors(self, start: int, end: int) -> Floats:
        """Those of these frames that were measured, and are still kept."""
        return self._vectors[max(start, self._first, 0) - self._first : end - self._first]

    def across(self, edge: FrameEdge) -> Floats:
        """From the last frame before an edge to its end."""
        return self._vectors[max(edge.before - self._first, 0) : edge.after + 1 - self._first]

    def time_s(self, number: int) -> float:
        """When that frame ended. Minus infinity before the stream began."""
        return float(self._times_s[max(number - self._first, 0)])

    def change(self, from_s: float, to_s: float) -> Floats:
        """Between the last frames that had ended by these times."""
        first, last = self._times_s[: self.end - self._first].searchsorted([from_s, to_s], "right") - 1
        return np.asarray(self._vectors[max(last, 0)] - self._vectors[max(first, 0)])

    def has_gap(self, edge: FrameEdge) -> bool:
        return self.time_s(edge.after) - self.time_s(edge.before) > edge.after - edge.before + LONG_GAP_S

    def append(self, frames: Frames, smallest_w: float) -> list[FrameEdge]:
        """Take up to MOST_AT_ONCE frames, and give the edges of `smallest_w` or more that end in them."""
        if self.end - self._first + len(frames) > 2 * KEPT:
            for kept in (self._vectors, self._times_s):
                kept[:KEPT] = kept[self.end - self._first - KEPT : self.end - self._first]
            self._first = self.end - KEPT
        count = _append(
            frames, self._vectors, self._times_s, self.volts, self._first, self.end, self._metrics, self._ramps,
            self._edges, smallest_w,
        )  # fmt: skip
        self.end += len(frames)
        return [FrameEdge(*edge) for edge in self._edges[:count].tolist()] if count else []

    def close_minute(self) -> bool:
        """Sum up the last minute, if one has passed."""
        if self.end < self._minute_end:
            return False
        vectors = self.vectors(self._minute_end - MINUTE, self._minute_end)
        self._minute_end += MINUTE
        self.envelopes.append(lower_envelope(vectors))
        self.means.append(mean := np.zeros(LENGTH))
        self.mains_v.append(self.volts[0])
        moves = np.zeros((len(vectors) - 3, LENGTH))
        self.others = self.others / 2
        if _sum_up(vectors, mean, moves):
            self.others += pulses.covariance(moves, True) / 2
        elif self.others.trace() < _STILL_W**2 / 4:
            return True
        self._metrics[0] = pulses.edge_metric(self.others)
        return True


@compiled
def _sum_up(vectors: Floats, mean: Floats, moves: Floats) -> bool:
    """Fill in the mean, and say whether the harmonics moved. If so, fill in their moves over three frames."""
    has_moved, column = False, np.empty(len(moves))
    for k in range(len(vectors)):
        for a in range(LENGTH):
            mean[a] += vectors[k, a] / len(vectors)
            has_moved |= k >= 3 and _FIRST <= a < _END and abs(vectors[k, a] - vectors[k - 3, a]) > _STILL_W
    for a in range(_FIRST, _END if has_moved else 0):
        for k in range(len(moves)):
            column[k] = vectors[k + 3, a] - vectors[k, a]
        median = nth_smallest(column, len(moves) // 2)  # a taper is not restless
        for k in range(len(moves)):
            moves[k, a] = column[k] - median
    return has_moved


@compiled
def lower_envelope(vectors: Floats) -> Floats:
    """The line while it draws little, when a drum rests and a computer idles: the median of its lowest quarter."""
    count, column, envelope = len(vectors) // 4 + 1, np.empty(len(vectors)), np.empty(LENGTH)
    for k in range(len(vectors)):
        column[k] = vectors[k, 0]
    limit_w = nth_smallest(column, count - 1)
    for a in range(LENGTH):
        count = 0
        for k in range(len(vectors)):
            column[count] = vectors[k, a]
            count += vectors[k, 0] <= limit_w
        envelope[a] = nth_smallest(column[:count], count // 2)
    return envelope


@compiled
def _append(
    frames: Frames,
    vectors: Floats,
    times_s: Floats,
    volts: Floats,
    first: int,
    end: int,
    metrics: Floats,
    ramps: Any,
    edges: Any,
    smallest_w: float,
) -> int:
    """Store x_h = V₁ I_h - Re(I₁) V_h for each frame. Follow a ramp in each metric, and count the edges."""
    count = 0
    for number in range(end, end + len(frames)):
        frame, at = frames[number - end], number - first
        times_s[at] = frame.end_s
        for k in range(LENGTH):
            volts[k] = frame.volts[k]
            vectors[at, k] = frame.volts[0] * frame.amps[k] - (frame.amps[0] * frame.volts[k] if k > 1 else 0.0)
        for kind in range(2):
            ramp = ramps[kind]
            if _distance(vectors, at - 1, at, metrics[kind]) > 3 * ramp.height_w:  # what came before was noise
                ramp.first = max(ramp.first, number - 2)
            height_w = _distance(vectors, max(ramp.first - first, 0), at, metrics[kind])
            lag = 1 + (number - ramp.first) // _SLOW_RAMP
            gain_w = height_w - _distance(vectors, max(ramp.first - first, 0), at - lag, metrics[kind])
            level_w = max(height_w * min(_LEVEL_WITHIN, 0.25 / (number - ramp.first)), _NOISE_W)
            is_level, ramp.height_w = abs(gain_w) < lag * level_w, height_w
            if height_w > ramp.peak_w:
                ramp.peak_w, ramp.peak_at = height_w, number
            if is_level or number - ramp.peak_at >= _LONGEST_STALL:
                if height_w > smallest_w:
                    edges[count, 0], edges[count, 1], edges[count, 2] = kind, ramp.first, number
                    count += 1
                # A ramp that stalled may have turned into a soft start, which then keeps its first frames.
                ramp.first = number if is_level or height_w > smallest_w else ramp.peak_at
                ramp.height_w, ramp.peak_w = 0.0, 0.0
    return count


@compiled_part
def _distance(vectors: Floats, one: int, other: int, metric: Floats) -> float:
    square = 0.0
    for j in range(LENGTH):
        if metric[j, j]:
            for k in range(LENGTH):
                square += metric[j, k] * (vectors[other, j] - vectors[one, j]) * (vectors[other, k] - vectors[one, k])
    return float(abs(square) ** 0.5)
