"""Which loads were on in each segment: a factorial hidden Markov model (Ghahramani and Jordan 1997), by beam search.

A state is a set S of loads, held as bits. A segment of n minutes with signature y scores

    τ n [ln t(y; μ_base + Σ_S μ_k, Σ_base + Σ_S Σ_k + σ²I + u uᵀ) - ρ|S|]

where σ and u are the errors that fast loads left. Switching a load costs little only where a step fits it. A
search keeps the states of a guide, which is the best path so far, so that two sets of loads are compared fairly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wattwho.compiled import compiled, compiled_part
from wattwho.learning.segments import NOISE_LEVELS_W, Segments
from wattwho.mains.matrices import dot, inverse_root
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats
from wattwho.tracking.likelihood import DEGREES_OF_FREEDOM

TEMPER = 0.17
"""τ: the weight of one minute, since a load's error lasts for several."""
RENT = 0.15
"""ρ: the cost of a load for being on, so that one load is preferred to two that add up to it."""
UNSEEN_COST = 14.0
"""-ln of the chance that a load switches at a bound with no step to show for it."""
_BEAM, _WIDE = 16, 2
"""States that are kept, and how many of the best may switch a load with no step."""
_LEAST_SHOWN = 0.25
"""Such a switching is tried only if the residual holds this share of the load."""
_WARM_UP = 8
"""The first segment is read this many times, so that the search can reach any state."""
_MOST_STATES, _PADDED = 2048, 16
"""The size of the cache of Gaussians, and the width of a row that lets its loop use SIMD."""
_READ = "signatures", "unknowns", "noise_levels", "weights"
"""The fields of `Segments` that the search reads."""


class Path(NamedTuple):
    states: Any
    scores: Floats
    """Of each segment, less the cost of entering it."""

    @property
    def score(self) -> float:
        return float(self.scores.sum())


class Factors(NamedTuple):
    """The loads. The last is the base, which is always on."""

    means: Floats
    covariances: Floats
    costs: Floats
    """`costs[k, t]` holds those of switching load k on, and off, at the start of segment t. It may be infinite."""


def decode(segments: Segments, factors: Factors, guide: Any) -> Path:
    """The likeliest state in each segment. It is at least as likely as the states of `guide`."""
    return redecode(segments, factors, Path(guide, np.zeros(len(guide))), np.ones(len(guide), bool), math.inf)


def decode_backwards(segments: Segments, factors: Factors, guide: Any) -> Any:
    """The states that a search from the end finds.

    A beam can lose the true state where many loads switch, and stay wrong for hours. From the other side it does not.
    """
    flipped = segments._replace(**{name: getattr(segments, name)[::-1].copy() for name in _READ})
    costs = np.roll(factors.costs[:, ::-1, ::-1], 1, axis=1)
    return decode(flipped, factors._replace(costs=costs), guide[::-1]).states[::-1]


def redecode(segments: Segments, factors: Factors, path: Path, is_free: Any, most_loss: float) -> Path:
    """With the other segments held, and `path` as the guide. It gives up, with scores of -∞, at `most_loss` behind."""
    new = Path(path.states.copy(), path.scores.copy())
    stretches = np.flatnonzero(np.diff(is_free, prepend=False, append=False)).reshape(-1, 2)
    data = segments.signatures, segments.unknowns, segments.noise_levels, TEMPER * segments.weights
    _search(*data, *factors, stretches, most_loss, *new)
    return new


@compiled
def _search(
    signatures: Floats, unknowns: Floats, levels: Any, weights: Floats, means: Floats, covariances: Floats,
    costs: Floats, stretches: Any, most_loss: float, path: Any, path_scores: Floats,
) -> None:  # fmt: skip
    keys, normalisers = np.full(_MOST_STATES, -1), np.empty(_MOST_STATES)
    centres, roots = np.empty((_MOST_STATES, LENGTH)), np.empty((_MOST_STATES, LENGTH, _PADDED), np.float32)
    # Row _WARM_UP + t holds the beam before segment t: each state, with its parent's place in the row before.
    rows = len(weights) + _WARM_UP + 1
    beams, scores = np.empty((rows, _BEAM, 2), np.int64), np.empty((rows, _BEAM))
    successors, new_scores = np.empty((_BEAM * len(means) + 1, 2), np.int64), np.empty(_BEAM * len(means) + 1)
    products, shown, residual = np.empty((len(means), len(means))), np.empty(len(means)), np.zeros(_PADDED, np.float32)
    for one in range(len(means)):
        for other in range(len(means)):
            products[one, other] = dot(means[one], means[other])
    ahead = 0.0
    for stretch in range(len(stretches)):
        first, end = stretches[stretch, 0], stretches[stretch, 1]
        row, kept = first + _WARM_UP * (first > 0), 1
        beams[row, 0, 0], scores[row, 0], old_score = path[first - 1] * (first > 0), 0.0, 0.0
        while row < end + _WARM_UP:
            at = max(row - _WARM_UP, 0)
            for load in range(len(means)):
                shown[load] = dot(signatures[at], means[load]) - products[load, -1] if weights[at] else np.nan
            found = _expand(beams, scores, row, kept, path[at], costs, shown, products, successors, new_scores)
            for slot in range(found if weights[at] else 0):
                state = successors[slot, 0]
                key = state * len(NOISE_LEVELS_W) + levels[at]
                place = (key * 40503 + (key >> 11) * 7919) % _MOST_STATES
                if keys[place] != key:
                    keys[place], sigma_w = key, NOISE_LEVELS_W[levels[at]]
                    normalisers[place] = _fill(state, sigma_w, means, covariances, centres[place], roots[place])
                for a in range(LENGTH):
                    residual[a] = signatures[at, a] - centres[place, a]
                new_scores[slot] += weights[at] * (normalisers[place] - _misfit(residual, unknowns, at, roots, place))
            row += 1
            kept = _keep_best(successors, new_scores, found, beams, scores, row)
            old_score += path_scores[at] * (row > _WARM_UP)
            if row > _WARM_UP and ahead + scores[row, 0] - old_score < -most_loss:
                path_scores[:] = -np.inf
                return
        ahead, slot = ahead + scores[row, 0] - old_score, 0
        for at in range(end - 1, first - 1, -1):
            row = at + _WARM_UP + 1
            path[at], path_scores[at], slot = beams[row, slot, 0], scores[row, slot], beams[row, slot, 1]
            path_scores[at] -= scores[row - 1, slot] * (at > 0)


@compiled_part
def _expand(
    beams: Any, scores: Floats, row: int, kept: int, guide: int, costs: Floats, shown: Floats, products: Floats,
    successors: Any, new_scores: Floats,
) -> int:  # fmt: skip
    """List the guide's state, then those that are at most one switching from the beam, and give their count."""
    found, at = 1, max(row - _WARM_UP, 0)
    successors[0, 0], new_scores[0] = guide, -np.inf
    for parent in range(kept):
        state, score, to_guide = beams[row, parent, 0], scores[row, parent], 0.0
        found = _offer(state, parent, score, successors, new_scores, found)
        for load in range(len(shown) - 1):
            cost = costs[load, at, state >> load & 1]
            cost = 1.0 if row <= _WARM_UP and cost < np.inf else cost
            if cost < UNSEEN_COST or (parent < _WIDE and cost < np.inf and _is_shown(load, state, shown, products)):
                found = _offer(state ^ 1 << load, parent, score - cost, successors, new_scores, found)
            to_guide += cost if (state ^ guide) >> load & 1 else 0.0
        _offer(guide, parent, score - to_guide, successors, new_scores, found)
    return found


@compiled_part
def _keep_best(successors: Any, new_scores: Floats, found: int, beams: Any, scores: Floats, row: int) -> int:
    """Fill a row of the beam, the best first, and give its length. The guide's state is always kept."""
    for kept in range(_BEAM):
        best = 0
        for slot in range(found):
            best = slot if new_scores[slot] > new_scores[best] else best
        is_full = kept == _BEAM - 1 or (kept > 0 and new_scores[best] < scores[row, 0] - 2 * UNSEEN_COST)
        best *= not is_full
        beams[row, kept, 0], beams[row, kept, 1] = successors[best, 0], successors[best, 1]
        scores[row, kept], new_scores[best] = new_scores[best], -np.inf
        if is_full:
            break
    return kept + (scores[row, kept] > -np.inf)  # type: ignore[no-any-return]


@compiled_part
def _offer(state: int, parent: int, score: float, successors: Any, scores: Floats, found: int) -> int:
    """List a successor with its best parent, and give the length of the list."""
    slot = 0
    while slot < found and successors[slot, 0] != state:
        slot += 1
    if slot == found or score > scores[slot]:
        successors[slot, 0], successors[slot, 1], scores[slot] = state, parent, score
    return max(found, slot + 1)


@compiled_part
def _is_shown(load: int, state: int, shown: Floats, products: Floats) -> bool:
    """Whether the residual r of a state points the way that switching this load would go: ±r·μ > share · μ·μ."""
    left = shown[load]
    for other in range(len(shown) - 1):
        left -= products[load, other] * (state >> other & 1)
    return bool((1 - 2 * (state >> load & 1)) * left > _LEAST_SHOWN * products[load, load])


@compiled_part
def _fill(state: int, sigma_w: float, means: Floats, covariances: Floats, centre: Floats, root: Floats) -> float:
    """Fill in a state's mean and the inverse root of its covariance, and give its log normaliser less its rent."""
    covariance, normaliser = np.zeros((LENGTH, LENGTH)), 0.0
    centre[:], root[:] = 0.0, 0.0
    for load in range(len(means)):
        if load == len(means) - 1 or state >> load & 1:
            normaliser -= RENT
            for a in range(LENGTH):
                centre[a] += means[load, a]
                for b in range(LENGTH):
                    covariance[a, b] += covariances[load, a, b]
    for a in range(LENGTH):
        covariance[a, a] += sigma_w**2
    lower, determinant = inverse_root(covariance), 1.0
    for a in range(LENGTH):
        determinant *= lower[a, a]
        for b in range(LENGTH):
            root[a, b] = lower[a, b]
    return normaliser + math.log(determinant)


@compiled_part
def _misfit(residual: Floats, unknowns: Floats, at: int, roots: Floats, place: int) -> float:
    """-ln t(r), less the normaliser. The u uᵀ is added to the covariance by the Sherman-Morrison formula."""
    distance: Any = 0.0
    spread, shared = 0.0, 0.0
    for a in range(LENGTH):
        whitened, error = np.float32(0.0), 0.0
        for b in range(_PADDED):
            whitened += roots[place, a, b] * residual[b]
        distance += whitened * whitened
        if unknowns[at, 0]:
            for b in range(LENGTH):
                error += roots[place, a, b] * unknowns[at, b]
            spread, shared = spread + error * error, shared + error * float(whitened)
    distance = max(distance - shared**2 / (1 + spread), 0.0)
    tail = (DEGREES_OF_FREEDOM + LENGTH) / 2 * math.log(1 + distance / DEGREES_OF_FREEDOM)
    return tail + 0.5 * math.log(1 + spread) if spread else tail
