"""Which running loads a step belongs to. An off event mirrors its on event, and what is off cannot switch off."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wattwho.mains.signature import LENGTH, likeness, size
from wattwho.records import CHARGER, SMALLEST_CHARGER_W, Floats
from wattwho.tracking.loads import SMALLEST_LOAD_W, STARTING_S, Load

_LARGEST_PAIRED = 12
"""Pairs are looked for among this many of the most recent loads."""
_FAN_AND_LAMP_W = (18.0, 120.0)
"""What a microwave draws while its magnetron rests."""


@dataclass(frozen=True)
class Change:
    """A step as a signature, with one stretch for each phase."""

    signature: Floats
    noise_w: float
    time_s: float

    @cached_property
    def power_w(self) -> float:
        return power_of(self.signature)

    @cached_property
    def size(self) -> float:
        return size(self.signature)


class Match(NamedTuple):
    cost: float
    loads: tuple[Load, ...]
    ends: bool
    """They switch off; otherwise the one load moves to another level."""


def power_of(signature: Floats) -> float:
    return float(sum(signature[::LENGTH].tolist()))


def misfit(change: Change, expected: Floats, slack_w: float) -> float:
    """Minus twice the log-likelihood that the change is the expected one, or infinity if it is too far off."""
    length = size(expected)
    if not 0.5 * length - 12 < change.size < 1.6 * length + 12:
        return math.inf
    error = change.signature - expected
    along = float(error.dot(expected)) / (length + 1e-9)
    along_spread = math.hypot(slack_w, change.noise_w)
    across_spread = math.hypot(0.3 * slack_w, 0.008 * length, 0.6 * change.noise_w)
    across = (float(error.dot(error)) - along * along) / across_spread**2
    if abs(along) > min(3.5 * along_spread, max(0.2 * length, 12.0, 2.5 * change.noise_w)) or across > 30:
        return math.inf
    if across * across_spread**2 > (0.5 * length) ** 2:
        return math.inf
    return (along / along_spread) ** 2 + across + 2 * math.log(along_spread) + 6 * math.log(across_spread)


def slack_w(load: Load, time_s: float) -> float:
    """How far the tracked signature may lie from the true one. A fresh one has had no time to stray."""
    maturity = min(0.3 + (time_s - load.settled_s) / 30, 1.0)
    return math.hypot(maturity * load.traits.slack * size(load.signature), load.doubt_w)


def match_known(change: Change, loads: list[Load]) -> Match | None:
    """The best of: one load off, one load back to a level that it has had, or two loads off together."""
    matches = []
    falls = change.power_w < 0
    slacks = {load: slack_w(load, change.time_s) for load in loads}
    for load, slack in slacks.items():
        if falls and not magnetron_rests(change, load):
            cost = _misfit_as_end(change, load, slack)
            cost += 2 * (load.type == "microwave")  # a rest that was really its end is put right later
            matches.append(Match(cost, (load,), True))
        matches += [Match(misfit(change, level - load.signature, slack), (load,), False) for level in load.levels]
    best = min(matches, key=lambda match: match.cost, default=None)
    if best and best.cost < math.inf:
        return best
    pairs = [
        Match(misfit(change, -a.signature - b.signature, math.hypot(slacks[a], slacks[b])), (a, b), True)
        for a, b in itertools.combinations(loads[-_LARGEST_PAIRED:] if falls else (), 2)
    ]
    best = min(pairs, key=lambda match: match.cost, default=None)
    return best if best and best.cost < math.inf else None


def _misfit_as_end(change: Change, load: Load, slack: float) -> float:
    """Any part of the drift that a load was given may have been another's, so it lies between its two readings."""
    drift = load.signature - load.settled_signature
    undone = min(max(float((change.signature + load.signature).dot(drift)) / (size(drift) ** 2 + 1e-9), 0.0), 1.0)
    return 2 * undone + misfit(change, undone * drift - load.signature, slack)


def magnetron_rests(change: Change, load: Load) -> bool:
    least, most = _FAN_AND_LAMP_W
    left_w = min(power_of(load.signature), power_of(load.settled_signature)) + change.power_w
    is_microwave = load.type == "microwave" and not load.is_inherited
    return is_microwave and change.power_w < -300 and max(least, 3 * change.noise_w) < left_w < most


def match_loosely(change: Change, loads: list[Load], within: float) -> Load | None:
    """The load that a fall most resembles, where what is left is no load, and is `within` that share of it."""

    def remainder(load: Load) -> float:
        is_charging = load.type == CHARGER and load.power_w > SMALLEST_CHARGER_W
        if -likeness(load.signature, change.signature) < (0.9 if is_charging else 0.6):
            return math.inf
        return size(load.signature + change.signature) / max(size(load.signature), tapered_w(load) * 4)

    def tapered_w(load: Load) -> float:
        """Hours of taper leave a charger's last watts uncertain."""
        return 0.05 * load.peak if load.type == CHARGER else 0.0

    def is_gone(load: Load) -> bool:
        power_w = power_of(load.signature)
        if load.parent_id:  # a fall of any other size is its parent's own move
            return abs(power_w + change.power_w) < max(0.12 * power_w, 2 * change.noise_w)
        is_well_known = load.type == CHARGER or change.time_s - load.settled_s < STARTING_S
        share = 0.08 if is_well_known else 0.2
        least_w = max(SMALLEST_LOAD_W, share * power_w, 3 * change.noise_w, tapered_w(load))
        if load.type == "electronics" and load.is_restless(change.time_s):
            least_w += min(_strayed_w(load, loads), 0.2 * power_w)
        return power_w + change.power_w < least_w and not magnetron_rests(change, load)

    return min(
        (load for load in loads if is_gone(load) and remainder(load) < within),
        key=remainder,
        default=None,
    )


def _strayed_w(load: Load, loads: list[Load]) -> float:
    """What the other electronics have lost by drift, which this one's wander may have drawn to itself."""
    others = (other for other in loads if other is not load and other.traits.is_electronic)
    return sum(max(power_of(other.settled_signature - other.signature), 0.0) for other in others)


def match_host(change: Change, loads: list[Load]) -> Load | None:
    """The larger load that a fall was most likely a part of."""

    def fitness(load: Load) -> float:
        is_starting = change.time_s - load.settled_s < STARTING_S / 2
        return (
            -likeness(change.signature, load.signature)
            + 0.2 * is_starting
            + 0.3 * (load.is_inherited and load.type != CHARGER)
        )

    hosts = [load for load in loads if power_of(load.signature) > -0.9 * change.power_w and fitness(load) > 0.3]
    return max(hosts, key=fitness, default=None)


def match_departed(missing: Floats, loads: list[Load], tolerance_w: float) -> tuple[Load, ...]:
    """The loads whose absence best explains what is `missing` after a break. What remains must draw power."""
    loads = sorted(loads, key=lambda load: -load.power_w)[:10]
    chosen = (np.arange(2 ** len(loads))[:, None] >> np.arange(len(loads))) & 1
    rests = missing + chosen @ np.array([load.signature for load in loads]).reshape(len(loads), len(missing))
    deficits = np.maximum(-rests[:, ::LENGTH].sum(axis=1) - tolerance_w, 0)
    costs = np.linalg.norm(rests, axis=1) + 20 * deficits + 5 * chosen.sum(axis=1)
    return tuple(itertools.compress(loads, chosen[costs.argmin()]))
