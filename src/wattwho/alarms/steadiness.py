"""Whether a rectifier holds its power as a charger does, or wanders as a computer does.

Each half minute gives the log odds that it wandered, in jumps between looks or by creeping from the first look to the
last. The odds are bounded, so that a soft start or one noisy neighbour cannot decide alone, and then summed.
"""

from collections.abc import Sequence

import numpy as np

from wattwho.records import Floats, Move

_PERIOD_S = 30.0
_EARLY_S, _LAST_S = 180.0, 270.0
_FEWEST_PERIODS = 6
_WANDER, _JUMPING = 0.03, 0.3
"""A computer moves by about this share of its power, between this share of looks."""
_RIPPLE, _CREEP = 0.002, 0.006
"""What a charger itself may move between two looks, and in half a minute beyond its trend."""
_TREND_A_SECOND = (-0.001, 0.0002)
"""From the fastest taper to the fastest rise."""
_BLURRED = 0.015
_ODDS = (-2.0, 3.0)
_PLAINLY_STEADY, _PLAINLY_WANDERING = -1.2, 2.3


def verdict(moves: Sequence[Move], waited_s: float) -> bool | None:
    """True for steady and False for wandering. None while it is too early to say, or too little has been seen."""
    if waited_s < _EARLY_S or len(moves) < _FEWEST_PERIODS:
        return None
    odds = wander_odds(moves)
    if len(odds) < _FEWEST_PERIODS:
        return None
    if waited_s >= _LAST_S or odds.max() < _PLAINLY_STEADY or odds.mean() > _PLAINLY_WANDERING:
        return bool(odds.sum() < 0)
    return None


def wander_odds(moves: Sequence[Move]) -> Floats:
    """The log odds of a computer against a charger, for each half minute that has a move in it."""
    time_s, lasted_s, shares, errors = np.array(moves).T
    periods = np.unique((time_s[-1] - time_s) // _PERIOD_S, return_inverse=True)[1]
    errors = np.hypot(errors, _RIPPLE)
    # One look under a noisy neighbour would drown the rest of its half minute.
    weights = 1 / (1 + (errors / _BLURRED) ** 2)
    rates = np.bincount(periods, weights * shares) / (np.bincount(periods, weights * lasted_s) + 1e-6)
    shares = shares - lasted_s * np.clip(np.median(rates), *_TREND_A_SECOND)

    jumps = np.logaddexp(np.log(1 - _JUMPING), np.log(_JUMPING) + _odds_of(shares, errors))
    # Neighbouring moves share a window, whose noise cancels in their sum.
    creep_errors = np.hypot(0.6 * np.sqrt(np.bincount(periods, (weights * errors) ** 2)), _CREEP)
    creeps = 2 * _odds_of(np.bincount(periods, weights * shares), creep_errors)
    return np.asarray(np.clip(np.logaddexp(np.bincount(periods, jumps), creeps) - np.log(2), *_ODDS))


def _odds_of(shares: Floats, errors: Floats) -> Floats:
    """The log of how much likelier each share is with _WANDER added to its error than without."""
    wider = np.hypot(errors, _WANDER)
    return np.asarray(np.log(errors / wider) + ((shares / errors) ** 2 - (shares / wider) ** 2) / 2)
