"""Finding one phase's slow loads by local search: propose, split, refit, join and drop.

The constants here and in `decoding` and `loads` were chosen by a randomised trial on 38 lived homes.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wattwho.learning import decoding
from wattwho.learning.decoding import Factors, Path
from wattwho.learning.fitting import are_on, moments, posterior_powers, posterior_signatures, refit
from wattwho.learning.loads import LoadModel
from wattwho.learning.proposals import from_steps, halves
from wattwho.learning.segments import Segments
from wattwho.records import Floats
from wattwho.tracking.loads import FADED_W

MOST_LOADS = 30
_MOST_PROPOSED = 10
_SEEN_COST, _LEAST_COST = 6.0, -3.0
"""The cost of a switching whose step fits the load no better than it fits a stranger, and the least that any has."""
_EXPLAINED_ODDS = -2.0
"""A step is explained if a load that switches with it has better log odds than these."""
_LEAST_WH = 8.0
_LOAD_COST, _LOAD_COST_PER_MINUTE, _PART_COST_PER_MINUTE = 40.0, 0.25, 0.1
"""What a load must add to the score not to be dropped, or joined. Any Gaussian gains a little by fitting noise."""
_PATIENCE = 60.0
"""A trial is given up when it is this far behind."""
_ALIKE, _TOGETHER = 0.95, 0.5
"""Loads are tried as one if their signatures, or their times, have this cosine similarity."""
_MARGIN = 2
"""A trial also decodes this many segments around those in which its loads are on."""


class Decoded(NamedTuple):
    loads: list[LoadModel]
    """The last is the base."""
    is_on: Any
    """By segment and load, like `powers_w`."""
    powers_w: Floats


def discover(segments: Segments, known: list[LoadModel], rounds: int) -> Decoded:
    """Carry on from the `known` loads, of which the last is the base. With no rounds, only add newcomers."""
    best = _Solution.of(segments, known, np.zeros((len(segments.weights), 0)), has_new=True)
    for _ in range(rounds):
        best = best.extended().refitted().refitted().pruned()
    best = best.refitted() if rounds else best.with_newcomers()
    return Decoded(best.loads, best.on > 0, posterior_powers(best.loads, segments, best.path.states))


class _Solution:
    """Some loads, and the likeliest past that they give."""

    def __init__(self, segments: Segments, loads: list[LoadModel], factors: Factors, path: Path) -> None:
        self.segments, self.loads, self.factors, self.path = segments, loads, factors, path
        self.on = are_on(path.states, len(loads))
        self.minutes = segments.weights @ self.on

    @classmethod
    def of(cls, segments: Segments, loads: list[LoadModel], were_on: Floats, has_new: bool = False) -> "_Solution":
        """`were_on` has the last states of the first loads, by segment. New loads are also searched for backwards."""
        factors = Factors(*moments(loads), np.array([_switching_costs(load, segments) for load in loads]))
        guide = were_on.astype(int) @ (1 << np.arange(were_on.shape[1]))
        guide = decoding.decode_backwards(segments, factors, guide) if has_new else guide
        return cls(segments, loads, factors, decoding.decode(segments, factors, guide))

    @cached_property
    def signatures(self) -> Floats:
        return posterior_signatures(self.loads, self.segments, self.path.states)

    def extended(self) -> "_Solution":
        """With each load whose runs are of two sorts split, and new loads for the steps that none explains."""
        segments, (*loads, base) = self.segments, self.loads
        larger: list[LoadModel] = []
        smaller: list[LoadModel] = []
        for k, load in enumerate(loads):
            has_room = len(loads) + len(smaller) < MOST_LOADS
            parts = halves(load, self.signatures[:, k], self.on[:, k] > 0, segments) if has_room else [load]
            larger, smaller = larger + parts[:1], smaller + parts[1:]
        new = self._proposals(len(loads) + len(smaller))
        return self.of(segments, [*larger, *smaller, *new, base], self.on[:, :-1], has_new=True)

    def with_newcomers(self) -> "_Solution":
        """With new loads, for which the known ones would else stand in. Those stay: a few hours cannot judge them."""
        *loads, base = self.loads
        if not (new := [replace(load, is_newcomer=True) for load in self._proposals(len(loads))]):
            return self
        trial = self.of(self.segments, [*loads, *new, base], self.on[:, :-1], has_new=True)
        return trial.pruned(spared=len(loads)) if trial.path.score > self.path.score + _LOAD_COST else self

    def _proposals(self, count: int) -> list[LoadModel]:
        """Loads for the steps that none explains, if there is room for them beside `count` others."""
        segments, switched = self.segments, np.diff(self.on, axis=0, prepend=0)
        near = np.clip(segments.step_segments[:, None] + [-1, 0, 1], 0, len(switched) - 1)
        is_explained = np.zeros(len(segments.steps), bool)
        for k, load in enumerate(self.loads[:-1]):
            if (is_at_step := (switched[near, k] == segments.steps["sign"][:, None]).any(axis=1)).any():
                is_explained[is_at_step] |= load.step_odds(segments.steps[is_at_step]) > _EXPLAINED_ODDS
        return from_steps(segments, ~is_explained, min(MOST_LOADS - count, _MOST_PROPOSED))

    def refitted(self) -> "_Solution":
        *loads, base = refit(refit(self.loads, self.segments, self.path.states), self.segments, self.path.states)
        kept = [
            k
            for k, load in enumerate(loads)
            if load.mean[0] > FADED_W and (load.number or self.minutes[k] * load.mean[0] / 60 > _LEAST_WH)
        ]
        return self.of(self.segments, [*(loads[k] for k in kept), base], self.on[:, kept])

    def pruned(self, spared: int = 0) -> "_Solution":
        """Try the past without each load, the smallest first; or with it joined to another.

        The first `spared` loads are left as they are.
        """
        best, energies = self, (self.minutes * self.factors.means[:, 0])[:-1]
        for place in energies.argsort()[np.count_nonzero(energies == 0) :].tolist():
            if place >= spared:
                hosts = None, *(host for host in best.partners(place) if host >= spared)
                best = next(filter(None, (best.without(place, host) for host in hosts)), best)
        is_used = np.array([load.number > 0 for load in best.loads]) | (best.minutes > 0)
        kept = np.flatnonzero((best.factors.costs[:, 0, 0] < np.inf) & is_used)
        return self.of(self.segments, [best.loads[k] for k in kept], best.on[:, kept[:-1]])

    def without(self, place: int, host: int | None) -> "_Solution | None":
        """With a load barred from switching on, and perhaps joined to a host, if that scores nearly as well."""
        loads, factors = list(self.loads), Factors(*(each.copy() for each in self.factors))
        factors.costs[place], is_on = np.inf, self.on[:, place] > 0
        guide = self.path.states & ~(1 << place) | (0 if host is None else is_on << host)
        if host is not None:
            pair, is_on = (loads[host], loads[place]), is_on | (self.on[:, host] > 0)
            signatures = self.signatures[is_on, host] + self.signatures[is_on, place]
            joined = max(pair, key=lambda load: load.mean[0]).matched(signatures, self.segments.trust[is_on])
            number = pair[0].number or pair[1].number
            loads[host] = joined = replace(joined, number=number, is_newcomer=pair[0].is_newcomer)
            factors.means[host], factors.covariances[host] = joined.mean, joined.covariance
            factors.costs[host] = _switching_costs(joined, self.segments)
        saved = _LOAD_COST + (_LOAD_COST_PER_MINUTE if host is None else _PART_COST_PER_MINUTE) * self.minutes[place]
        is_free = np.convolve(is_on, np.ones(2 * _MARGIN + 1))[_MARGIN:-_MARGIN] > 0
        path = decoding.redecode(self.segments, factors, Path(guide, self.path.scores), is_free, saved + _PATIENCE)
        return _Solution(self.segments, loads, factors, path) if path.score + saved > self.path.score else None

    def partners(self, place: int) -> list[int]:
        """The load that most nearly runs at the same times, and the two that are most like it."""
        minutes, means = self.minutes[:-1], self.factors.means[:-1]
        together = (self.segments.weights * self.on[:, place]) @ self.on[:, :-1] / np.sqrt(minutes * minutes[place] + 1)
        sizes = np.linalg.norm(means, axis=1)
        alike = means @ means[place] / (sizes * sizes[place]) * (minutes > 0)
        together[place] = alike[place] = 0
        ranked = [(together, together.argsort()[-1:], _TOGETHER), (alike, alike.argsort()[:-3:-1], _ALIKE)]
        return list(dict.fromkeys(int(k) for values, places, least in ranked for k in places if values[k] > least))


def _switching_costs(load: LoadModel, segments: Segments) -> Floats:
    """Those of switching it on, and off, at the start of each segment."""
    costs = np.full((len(segments.weights), 2), decoding.UNSEEN_COST)
    seen = _SEEN_COST - load.step_odds(segments.steps) + np.log(segments.crowds)
    costs[segments.step_segments, (segments.steps["sign"] < 0).astype(int)] = seen.clip(
        _LEAST_COST, decoding.UNSEEN_COST
    )
    return costs
