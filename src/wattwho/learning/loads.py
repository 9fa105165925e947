"""A load as learning knows it: a Gaussian over signatures."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from wattwho.compiled import compiled
from wattwho.learning.segments import Segments
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats
from wattwho.tracking.circuits import CIRCUITS, at_power
from wattwho.tracking.gaussians import LAW_ERROR
from wattwho.tracking.likelihood import covariance_of, log_student, with_mode

LEVEL_SPREADS = {"resistive": 0.03, "inductive": 0.12, "corrected": 0.2, "pulsed": 0.2, "phase_cut": 0.2, "other": 0.12}
"""How much a load's power varies over its runs, as a share, before its own variation has been learnt."""
_NOISE = 0.3**2 * np.eye(LENGTH)
"""In W²: what the sensor and the unseen standby loads add to any load."""
_MEAN_PRIOR = 2.0
"""How many minutes the prior is worth."""
_NARROWEST, _BROADEST = 0.45, 1.1
"""The bounds on a load's standard deviations, as multiples of its prior's."""
_HIDDEN_SHARE = 0.3
"""Estimates of a load vary less than the load does, so this share of its prior is added to their covariance."""
_STANDBY = np.array([4.0, 0, 0, 0, -3.8, 0, 3.2, 0, -2.7, 0, 2.0, 0, -1.4, 0])
"""A few watts of narrow pulses: what comes and goes within the base."""
_BASE_QUANTILES = 0.003, 0.025


def prior_covariance(signature: Floats, circuit_name: str, level_spread: float | None = None) -> Floats:
    law, between, within = CIRCUITS[circuit_name].arrays
    spread, signature = level_spread or LEVEL_SPREADS[circuit_name], np.append(max(signature[0], 1.0), signature[1:])
    tangent = 100 * (at_power(signature, 1.01 * signature[0], law) - signature)
    return with_mode(covariance_of(signature, np.hypot(within, LAW_ERROR * spread * between)), tangent, spread) + _NOISE


@dataclass(frozen=True, eq=False)
class LoadModel:
    circuit: str
    mean: Floats
    covariance: Floats
    prior_mean: Floats
    """What its steps, or an earlier past, said."""
    prior_covariance: Floats
    number: int = 0
    """The same from one learning to the next. The base and loads that are on trial have 0."""
    is_newcomer: bool = False
    """It was proposed from a few hours. The next search finds it anew, from all of the past."""

    @classmethod
    def of(cls, signature: Floats, circuit: str, noise: Floats | float = 0.0) -> Self:
        covariance = prior_covariance(signature, circuit)
        return cls(circuit, signature, covariance + noise, signature, covariance)

    @classmethod
    def base_of(cls, segments: Segments) -> Self:
        """A first base: the median of the segments with the least power."""
        usable = segments.signatures[segments.is_clean if segments.is_clean.any() else segments.weights > 0]
        first, last = (int(len(usable) * share) for share in _BASE_QUANTILES)
        signature = np.median(usable[usable[:, 0].argsort()[first : last + 1]], axis=0)
        covariance = prior_covariance(signature, "pulsed", 0.05) + prior_covariance(_STANDBY, "pulsed", 0.7)
        covariance[0, 0] += 2.0
        return cls("pulsed", signature, covariance, signature, covariance)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of its power, as a share."""
        return math.sqrt(self.covariance[0, 0]) / max(float(self.mean[0]), 1.0)

    @cached_property
    def prior_precision(self) -> Floats:
        return _MEAN_PRIOR * np.linalg.inv(self.prior_covariance + 3 * _NOISE)

    def matched(self, signatures: Floats, weights: Floats) -> Self:
        """A new load of its circuit, with the moments of these estimates."""
        mean = weights @ signatures / weights.sum()
        apart, load = signatures - mean, self.of(mean, self.circuit)
        return load.fitted(mean, (apart.T * weights) @ apart / weights.sum() + _HIDDEN_SHARE * load.covariance)

    def fitted(self, mean: Floats, covariance: Floats, is_base: bool = False) -> Self:
        """With its spread bounded by the prior's. A broader Gaussian would stand in for other loads."""
        prior = self.prior_covariance if is_base else prior_covariance(mean, self.circuit)
        root = np.linalg.cholesky(prior)
        whitener = np.linalg.inv(root)
        variances, axes = np.linalg.eigh(whitener @ covariance @ whitener.T)
        axes = root @ axes
        covariance = (axes * np.clip(variances, _NARROWEST**2, _BROADEST**2)) @ axes.T
        return replace(self, mean=mean, covariance=covariance, prior_covariance=prior)

    def step_odds(self, steps: Any) -> Floats:
        """For each step, ln p(it | this load switched) - ln p(it | a load that has not been met did).

        The steps' noise is taken to be uncorrelated along the axes of the load's covariance.
        """
        variances, axes = np.linalg.eigh(self.covariance)
        log_p = _log_densities((steps["change"] - self.mean) @ axes, variances + steps["variances"] @ axes**2)
        return np.asarray(log_p - steps["log_p"])


@compiled
def _log_densities(residuals: Floats, variances: Floats) -> Floats:
    log_p = np.empty(len(residuals))
    for k in range(len(residuals)):
        distance, determinant = 0.0, 1.0
        for a in range(LENGTH):
            distance, determinant = distance + residuals[k, a] ** 2 / variances[k, a], determinant * variances[k, a]
        log_p[k] = log_student(distance, math.sqrt(determinant))
    return log_p
