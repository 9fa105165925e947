"""One phase's past, cut at its lasting steps into segments in which the same loads are on."""

from typing import Any, NamedTuple

import numpy as np

from wattwho.compiled import compiled
from wattwho.learning.past import STEP, may_be_slow, step_row
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats

_REGULAR_S, _CLEAR_S = 600.0, 120.0
"""The past is also cut this often, unless a step is this near."""
_LONG_S = 300.0
NOISE_LEVELS_W = np.array([0.0, 1.5, 5.0, 15.0, 50.0])
"""The errors that fast loads leave, rounded to these so that the decoder can keep each state's covariance."""
_CROWD_S, _LARGEST_CROWD = 120.0, 7
"""A step with more like steps than this around it is a load's wander."""
_LEAST_LASTING = 0.4
"""The share of a step that must still show in the minutes after it."""
_LEAST_LONE_W = 20.0
"""A smaller step must show in the minutes even if it is alone."""
_LEAST_RAMP_W, _RAMP_SHARE, _RAMP_ERROR = 20.0, 0.3, 0.02
"""A larger change is a ramp if every step misses it by this share. Its harmonics have this error, as a share."""
_NOISY_WEIGHT, _MIXED_WEIGHT = 0.5, 0.2
"""Of a minute under a fast load, and of one with a step in it."""


class Segments(NamedTuple):
    bounds_s: Floats
    """One more than there are segments."""
    signatures: Floats
    unknowns: Floats
    noise_levels: Any
    """Places in NOISE_LEVELS_W."""
    weights: Any
    """In minutes."""
    steps: Any
    """The lasting steps."""
    crowds: Floats
    """How many like steps lie around each, with itself."""
    lasting: Floats
    """The share of each that still shows five minutes away."""
    step_segments: Any
    """The segment that each begins."""

    @property
    def trust(self) -> Floats:
        """The weight of each segment as a sample of a load. None is 0."""
        return np.asarray(self.weights * (0.1 + self.is_clean) + 1e-6)

    @property
    def is_clean(self) -> Any:
        return (self.weights > 0.5) & (self.noise_levels == 0) & (self.unknowns[:, 0] == 0)


def segment(minutes: Any, steps: Any, start_s: float, end_s: float) -> Segments:
    steps = steps[(steps["time_s"] > start_s) & (steps["time_s"] < end_s)]
    middles_s, signatures = minutes["start_s"] + 30, minutes["signature"].astype(float)
    changes = steps["change"].astype(float)
    crowds = _count_crowds(steps["time_s"].copy(), changes)
    is_kept = (crowds <= _LARGEST_CROWD) & (_lasting_shares(minutes, steps, _CROWD_S) > _LEAST_LASTING)
    # Other loads can hide a step from the minutes. If none like it is near, nothing has undone it.
    is_kept |= (crowds == 1) & (changes[:, 0] > _LEAST_LONE_W) & may_be_slow(steps)
    ramps = _ramps(minutes, steps[is_kept], steps["time_s"])
    steps, crowds = np.concatenate([steps[is_kept], ramps]), np.append(crowds[is_kept], np.ones(len(ramps)))
    order = np.unique(steps["time_s"], return_index=True)[1]
    order = order[(steps["time_s"][order] > start_s) & (steps["time_s"][order] < end_s)]
    steps, crowds = steps[order], crowds[order]

    # Regular bounds only where there are minutes, so that a gap is one segment.
    regular_s = minutes["start_s"][np.diff(minutes["start_s"] // _REGULAR_S, prepend=-1) > 0]
    times_s = np.concatenate([[start_s], steps["time_s"], [end_s]])
    after = times_s.searchsorted(regular_s).clip(1, len(times_s) - 1)
    is_clear = np.minimum(regular_s - times_s[after - 1], times_s[after] - regular_s) > _CLEAR_S
    bounds_s = np.union1d(times_s, regular_s[is_clear])
    count, owners = len(bounds_s) - 1, np.clip(bounds_s.searchsorted(middles_s) - 1, 0, len(bounds_s) - 2)
    levels = (1.5 * NOISE_LEVELS_W[1:-1]).searchsorted(minutes["sigma_w"]) + (minutes["sigma_w"] > 0)
    ranks, best = 2 * levels + (minutes["unknown"][:, 0] > 0), np.full(count, 2 * len(NOISE_LEVELS_W) - 1)
    np.minimum.at(best, owners, ranks)
    weights = np.where(ranks > 0, _NOISY_WEIGHT, 1.0) * (ranks == best[owners])
    weights[np.isin(minutes["start_s"] // 60, steps["time_s"] // 60)] *= _MIXED_WEIGHT
    totals, sums = np.bincount(owners, weights, count), np.zeros((count, 2 * LENGTH))
    np.add.at(sums, owners, weights[:, None] * np.hstack([signatures, minutes["unknown"]]))
    means = sums / np.maximum(totals, 1e-9)[:, None]
    lasting = np.clip(_lasting_shares(minutes, steps, _LONG_S), 0, 1)
    step_segments = bounds_s.searchsorted(steps["time_s"])
    return Segments(
        bounds_s,
        means[:, :LENGTH].copy(),
        means[:, LENGTH:].copy(),
        best // 2,
        totals,
        steps,
        crowds,
        lasting,
        step_segments,
    )


def _ramps(minutes: Any, steps: Any, all_times_s: Floats) -> Any:
    """Steps for the changes between minutes that no one step made, such as a soft start."""
    signatures, times_s = minutes["signature"].astype(float), minutes["start_s"][1:-1]
    changes, is_quiet = signatures[2:] - signatures[:-2], (minutes["sigma_w"] < 5) & (minutes["unknown"][:, 0] == 0)
    sizes = np.linalg.norm(changes, axis=1) * (is_quiet[2:] & is_quiet[:-2]) * (abs(changes[:, 0]) > _LEAST_RAMP_W)
    padded, rows = np.pad(sizes, 1), []
    signed = steps["change"] * steps["sign"][:, None]
    for k in np.flatnonzero((sizes > padded[:-2]) & (sizes >= padded[2:])):
        near = slice(*steps["time_s"].searchsorted([times_s[k] - 60, times_s[k] + 120]))
        if np.linalg.norm(signed[near] - changes[k], axis=1).min(initial=np.inf) > _RAMP_SHARE * sizes[k]:
            first_s = (
                all_times_s[min(all_times_s.searchsorted(times_s[k] - 30), len(all_times_s) - 1)]
                if len(all_times_s)
                else 0
            )
            time_s = first_s - 0.01 if abs(first_s - times_s[k]) < 90 else times_s[k] + 30
            rows.append(step_row(time_s, changes[k], np.full(LENGTH, 1 + (_RAMP_ERROR * sizes[k]) ** 2), False))
    return np.frombuffer(b"".join(rows), STEP)


def _lasting_shares(minutes: Any, steps: Any, reach_s: float) -> Floats:
    """The share of each step that shows between the nearest minutes beyond this reach."""
    middles_s, signatures, changes = minutes["start_s"] + 30, minutes["signature"], steps["change"]
    before = np.clip(middles_s.searchsorted(steps["time_s"] - reach_s) - 1, 0, len(middles_s) - 1)
    after = np.clip(middles_s.searchsorted(steps["time_s"] + reach_s), 0, len(middles_s) - 1)
    moved = (signatures[after] - signatures[before]) * steps["sign"][:, None]
    return np.asarray((moved * changes).sum(axis=1) / (changes**2).sum(axis=1))


@compiled
def _count_crowds(times_s: Floats, changes: Floats) -> Floats:
    crowds, first = np.zeros(len(times_s)), 0
    for k in range(len(times_s)):
        while times_s[first] < times_s[k] - _CROWD_S:
            first += 1
        for other in range(first, len(times_s)):
            if times_s[other] > times_s[k] + _CROWD_S:
                break
            apart = own = 0.0
            for a in range(LENGTH):
                apart += (changes[other, a] - changes[k, a]) ** 2
                own += changes[k, a] ** 2
            crowds[k] += apart < 0.25 * own
    return crowds
