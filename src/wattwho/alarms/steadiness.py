"""Whether a rectifier holds its power as a charger does, or wanders as a computer does.

Each half minute gives the log odds that it wandered, in jumps between looks or by creeping from the first look to the
last. The odds are bounded, so that a soft start or one noisy neighbour cannot decide alone, and then summed.
"""

from collections.abc import Sequence

import numpy as np

from wattwho.records import Floats, Move

WEIGHED_S = 300.0
"""Older moves are forgotten."""
_PERIOD_S = 30.0
_EARLY_S, _LAST_S = 180.0, 270.0
_FEWEST_PERIODS = 6
_WANDER, _JUMPING = 0.03, 0.3
"""A computer moves by about this share of its power, between this share of looks."""
_RIPPLE, _CREEP = 0.002, 0.005
"""What a charger itself may move between two looks, and in half a minute beyond its trend."""
_NARROW = 0.055
"""On a quiet line a charger's own fan or ripple shows clearly, but it stays within this band."""
_TREND_A_SECOND = (-0.001, 0.0002)
"""From the fastest taper to the fastest rise."""
_BLURRED = 0.015
"""A move with this error counts half towards a creep, so that one blurred look does not hide the rest."""
_ALIASING_LEFT = 0.6
"""A sensor with no filter misreads narrow pulses. This share of that is taken to survive the correction."""
_LAPTOP_W, _SMALL_STEP = 45.0, 2.0
"""A step under this size may be a laptop that the tracker missed, so it adds only this much to the odds."""
_ODDS = (-2.0, 4.0)
_PLAINLY_STEADY, _PLAINLY_WANDERING = -1.2, 3.0


def verdict(moves: Sequence[Move], waited_s: float) -> bool | None:
    """True for steady and False for wandering. None while it is too early to say, or too little has been seen."""
    if waited_s < _EARLY_S or len(moves) < _FEWEST_PERIODS:
        return None
    odds, band = _weigh(moves)
    if len(odds) < _FEWEST_PERIODS:
        return None
    if waited_s >= _LAST_S:
        return bool(odds.sum() < 0 or band < _NARROW)
    if odds.max() < _PLAINLY_STEADY:
        return True
    return False if odds.mean() > _PLAINLY_WANDERING and band > 2 * _NARROW else None


def _weigh(moves: Sequence[Move]) -> tuple[Floats, float]:
    """The log odds of a computer for each half minute, latest first, and the band in which the power stayed."""
    time_s, lasted_s, shares, errors, drowned, *beats, step_w = np.array(moves).T
    is_small_step = (step_w > 0) & (step_w < _LAPTOP_W)
    errors[is_small_step] = 1.0
    periods = np.unique((time_s[-1] - time_s) // _PERIOD_S, return_inverse=True)[1]
    aliases = _aliasing(shares, np.hypot(errors, _BLURRED), np.array(beats).T)
    shares, errors = shares - aliases, np.hypot(errors, np.hypot(_RIPPLE, _ALIASING_LEFT * aliases.std()))
    weights = 1 / (1 + (errors / _BLURRED) ** 2)

    def by_period(values: Floats) -> Floats:
        return np.asarray(np.bincount(periods, values), float)

    # A taper may have begun at any time, so each half minute is excused as much of the latest trend as it shows.
    rates = by_period(weights * shares) / (by_period(weights * lasted_s) + 1e-6)
    trend = np.clip(np.median(rates[:5]), *_TREND_A_SECOND)
    band = float(np.ptp(np.cumsum(shares)))
    shares = shares - lasted_s * np.clip(rates, min(trend, 0), max(trend, 0))[periods]

    jumps = by_period(np.logaddexp(np.log(1 - _JUMPING), np.log(_JUMPING) + _odds_of(shares, errors)))
    # Moves in a row share a window, whose noise cancels in their sum. That is one number against many, so counts twice.
    creep_errors = np.hypot(0.6 * np.sqrt(by_period((weights * errors) ** 2)), _CREEP)
    creeps = 2 * _odds_of(by_period(weights * shares), creep_errors)
    odds = np.maximum(np.logaddexp(jumps, creeps) - np.log(2), _ODDS[0])
    odds = np.minimum(odds + _SMALL_STEP * by_period(is_small_step * 1.0), _ODDS[1])
    is_telling = (by_period(drowned) == 0) | (odds < _PLAINLY_STEADY)
    return odds[is_telling], band


def _aliasing(shares: Floats, errors: Floats, beats: Floats) -> Floats:
    """The part of each move that follows the beat of the sensor's clock with the mains, by least squares."""
    aliases, spreads = np.zeros_like(shares), errors
    for _ in range(3):  # each round heeds the load's own large moves less
        aliases = beats @ np.linalg.lstsq(beats / spreads[:, None], shares / spreads)[0]
        spreads = np.hypot(errors, shares - aliases)
    return aliases


def _odds_of(shares: Floats, errors: Floats) -> Floats:
    """The log of how much likelier each share is with _WANDER added to its error than without."""
    wider = np.hypot(errors, _WANDER)
    return np.asarray(np.log(errors / wider) + ((shares / errors) ** 2 - (shares / wider) ** 2) / 2)
