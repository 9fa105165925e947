"""Which running loads a step belongs to. An off event mirrors its on event, and what is off cannot switch off."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wattwho.mains.signature import LENGTH, PULSED, distortion, likeness, size
from wattwho.records import CHARGER, SMALLEST_CHARGER_W, UNKNOWN, Floats
from wattwho.tracking.drift import kinship
from wattwho.tracking.loads import SMALLEST_LOAD_W, STARTING_S, Load, neighbours_w

_CLOSELY_AKIN, _AKIN, _LOOSELY_AKIN = 0.95, 0.88, 0.65
_SMALLEST_PARENT_W = 70.0
_LONGEST_BURST_S, _LARGEST_BURST_W = 2.5, 45.0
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
        if falls and not _magnetron_rests(change, load):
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


def _magnetron_rests(change: Change, load: Load) -> bool:
    least, most = _FAN_AND_LAMP_W
    left_w = min(power_of(load.signature), power_of(load.settled_signature)) + change.power_w
    is_microwave = load.type == "microwave" and not load.is_inherited
    return is_microwave and change.power_w < -300 and max(least, 3 * change.noise_w) < left_w < most


def match_wander(change: Change, loads: list[Load], kind: str = UNKNOWN) -> Load | None:
    """The load that has moved its own power by this much. `kind` is what a rise would be called on its own."""
    if resting := next((load for load in loads if _magnetron_rests(change, load)), None):
        return resting

    def could_be_told(load: Load) -> bool:
        """Whether a move of a steady charger would stand out from its neighbours' wander."""
        if load.is_restless(change.time_s):
            return True
        if load.is_inherited:
            return False
        return load.type != CHARGER or abs(change.power_w) > max(SMALLEST_LOAD_W, 0.4 * neighbours_w(load, loads))

    electronics = (load for load in loads if load.traits.is_electronic and not load.parent_id)
    margins = {load: _wander_margin(change, load, kind) for load in filter(could_be_told, electronics)}
    return max((load for load in margins if margins[load] > 0), key=margins.__getitem__, default=None)


def match_parent(change: Change, loads: list[Load], kind: str) -> Load | None:
    """Electronics that could have made this rise themselves, though they have not been seen to wander yet."""
    is_pulsed = distortion(change.signature) > PULSED and kind in ("electronics", UNKNOWN, CHARGER)
    for load in loads:
        share = change.power_w / max(power_of(load.signature), 1.0)
        if load.parent_id or load.type not in ("electronics", CHARGER) or load.power_w < _SMALLEST_PARENT_W:
            continue
        if is_pulsed and share < 0.7 and distortion(load.signature) > PULSED and _kinship(change, load) > _AKIN:
            return load
        if share < 0.2 and _likeness_of_move(change, load) > 0.98:
            return load
    return None


def match_burst(brief: Load, time_s: float, loads: list[Load]) -> Load | None:
    """The supply that a small load, gone again within moments, was only a burst of."""
    if brief.is_distinct or time_s - brief.on_s > _LONGEST_BURST_S or brief.power_w > _LARGEST_BURST_W:
        return None
    burst = Change(brief.signature, brief.doubt_w, time_s)
    supplies = {load: _kinship(burst, load) for load in loads if load is not brief and load.type == "electronics"}
    return max((load for load in supplies if supplies[load] > _LOOSELY_AKIN), key=supplies.__getitem__, default=None)


def match_speed(change: Change, loads: list[Load]) -> Load | None:
    """The motor that has gone up a speed: a second one would have needed a run-up, as this one did."""
    motors = (load for load in loads if load.ran_up and change.power_w < power_of(load.signature))
    return next((load for load in motors if likeness(change.signature, load.signature) > 0.997), None)


def match_boosted(guest: Load, loads: list[Load]) -> Load | None:
    """The motor of which a smaller one of just its shape, come and gone with no run-up, may have been a faster speed."""
    if guest.type != "motor" or guest.ran_up:
        return None
    motors = (
        load for load in loads if load.type == "motor" and load.on_s < guest.on_s and load.power_w > guest.power_w
    )
    return next((load for load in motors if likeness(guest.signature, load.signature) > 0.99), None)


def _wander_margin(change: Change, load: Load, kind: str) -> float:
    """By how much a step is more like a move of this load than it needs to be; 0 or less rules the load out."""
    share = abs(change.power_w) / max(power_of(load.signature), 1.0)
    is_burst = abs(change.power_w) < 1.3 * load.burst_w
    is_pulsed, is_restless = distortion(load.signature) > PULSED or is_burst, load.is_restless(change.time_s)
    alike = _likeness_of_move(change, load)
    if is_pulsed and (is_restless or change.power_w < 0):
        largest = 1.2 if load.power_w > _SMALLEST_PARENT_W or is_burst else 0.5  # small supplies are much alike
        is_possible = share < min(largest + 0.1, 0.8) if change.power_w < 0 else change.size < largest * load.peak
        is_as_pulsed = distortion(change.signature) > 0.7 * distortion(load.signature)
        if not is_possible or not is_as_pulsed:
            return 0.0
        is_other_kind = kind not in (UNKNOWN, "electronics", CHARGER) and share > 0.25
        return _kinship(change, load) - (_CLOSELY_AKIN if is_other_kind else _LOOSELY_AKIN if is_restless else _AKIN)
    if change.power_w < 0:
        return alike - (0.93 if is_restless else 0.97) if share < 0.8 else 0.0
    if load.type in ("induction_cooker", "ev_charger"):
        return alike - 0.97 if kind == load.type and share < 0.6 else 0.0
    is_plausible = share < (0.9 if kind in (UNKNOWN, load.type) else 0.25)
    return alike - 0.95 if is_restless and is_plausible else 0.0


def _likeness_of_move(change: Change, load: Load) -> float:
    """A supply's filter draws the same reactive current at any load, so its moves may lack that."""
    unfiltered = load.signature.copy()
    unfiltered[1::LENGTH] = 0
    return max(
        likeness(change.signature, each) * math.copysign(1, change.power_w) for each in (load.signature, unfiltered)
    )


def _kinship(change: Change, load: Load) -> float:
    start = LENGTH * min(load.phase_w)
    return kinship(change.signature[start : start + LENGTH], load.signature[start : start + LENGTH])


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
        is_well_known = load.type == CHARGER or change.time_s - load.settled_s < STARTING_S
        share = 0.08 if is_well_known else 0.2
        least_w = max(SMALLEST_LOAD_W, share * power_w, 3 * change.noise_w, tapered_w(load))
        if load.type == "electronics" and load.is_restless(change.time_s):
            least_w += min(_strayed_w(load, loads), 0.2 * power_w)
        return power_w + change.power_w < least_w and not _magnetron_rests(change, load)

    return min(
        (load for load in loads if not load.parent_id and is_gone(load) and remainder(load) < within),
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
