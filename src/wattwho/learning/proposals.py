"""Loads for the search to try: from groups of like steps, and from the two halves of a load."""

from dataclasses import replace
from typing import Any

import numpy as np

from wattwho.learning.loads import LoadModel
from wattwho.learning.past import CIRCUIT_NAMES, may_be_slow
from wattwho.learning.segments import Segments
from wattwho.records import Floats

_LEAST_W, _NOISIEST = 12.0, 0.5
"""A step proposes a load only if it is this large, and its noise is less than this share of it."""
_MOST_SEEDS = 100
_SIZE_POWER = 0.4
_MOST_ODDS = 6.0
_SPLIT_VARIANCE, _PRIOR_SHARE = 0.7, 0.2
"""A load is split if its runs' means vary this many times as much as a run does, plus this share of its prior."""


def from_steps(segments: Segments, is_open: Any, most: int) -> list[LoadModel]:
    """Loads for the largest groups of like steps. A group counts most if it has both starts and stops."""
    steps = segments.steps
    power_w, noise = steps["change"][:, 0], np.sqrt(steps["variances"].sum(axis=1))
    is_open = is_open & (noise < _NOISIEST * np.linalg.norm(steps["change"], axis=1))
    is_open &= (power_w > _LEAST_W) & may_be_slow(steps)
    # A start or a stop is large, lasts, and is alone. A wandering load makes many steps that are none of these.
    values = is_open * power_w**_SIZE_POWER * (1 + steps["has_surge"]) * (0.1 + segments.lasting) ** 2 / segments.crowds
    chosen = (-values).argsort()[: min(np.count_nonzero(values), _MOST_SEEDS)]
    steps, values = steps[chosen], values[chosen]
    seeds = [
        LoadModel.of(step["change"].astype(float), CIRCUIT_NAMES[step["circuit"]], np.diag(step["variances"]))
        for step in steps
    ]
    support = np.clip([seed.step_odds(steps) for seed in seeds], 0, _MOST_ODDS) + np.eye(len(steps))
    is_free, loads = np.ones(len(steps), bool), list[LoadModel]()
    while is_free.any() and len(loads) < most:
        starts, stops = (support @ (values * is_free * (steps["sign"] == sign)) for sign in (1, -1))
        best = int(((np.sqrt(starts * stops) + 0.1 * (starts + stops)) * is_free).argmax())
        members = steps[is_free & (support[best] > 0)]
        is_free &= support[best] == 0
        precisions = 1 / (members["variances"] + 1.0)
        mean = (members["change"] * precisions).sum(axis=0, dtype=float) / precisions.sum(axis=0)
        loads.append(LoadModel.of(mean, seeds[best].circuit, np.diag(1 / precisions.sum(axis=0))))
    return loads


def halves(load: LoadModel, signatures: Floats, is_on: Any, segments: Segments) -> list[LoadModel]:
    """Two loads, parted along Fisher's discriminant of its runs, if those are of two sorts; or else the load itself."""
    runs = np.cumsum(np.diff(is_on, prepend=False))[is_on] // 2
    signatures, weights = signatures[is_on], segments.trust[is_on]
    minutes = np.bincount(runs, weights)
    if len(minutes) < 2:
        return [load]
    means = np.add.reduceat(signatures * weights[:, None], np.unique(runs, return_index=True)[1]) / minutes[:, None]
    apart = signatures - means[runs]
    within = (apart.T * weights) @ apart / minutes.sum() + _PRIOR_SHARE * load.prior_covariance
    points = (means - minutes @ means / minutes.sum()) @ np.linalg.inv(np.linalg.cholesky(within)).T
    variances, axes = np.linalg.eigh((points.T * minutes) @ points / minutes.sum())
    if variances[-1] < _SPLIT_VARIANCE:
        return [load]
    is_first = (points @ axes[:, -1] > 0)[runs]
    sides = sorted((is_first, ~is_first), key=lambda side: -weights[side].sum())
    larger, smaller = (load.matched(signatures[side], weights[side]) for side in sides)
    return [replace(larger, number=load.number), smaller]
