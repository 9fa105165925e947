"""Whether a step is a running load moving by itself: a supply's wander or burst, or a motor's other speed."""

import math

from wattwho.mains.signature import LENGTH, PULSED, distortion, likeness
from wattwho.records import CHARGER, UNKNOWN
from wattwho.tracking.drift import kinship
from wattwho.tracking.loads import SMALLEST_LOAD_W, Load, neighbours_w
from wattwho.tracking.matching import Change, magnetron_rests, power_of

_CLOSELY_AKIN, _AKIN, _LOOSELY_AKIN = 0.95, 0.88, 0.65
"""Steps of `kinship`. A rectifier's own move is nearly always _AKIN to it; noise may make it only loosely so."""
_SAME_MOTOR, _ALIKE, _LOOSELY_ALIKE = 0.997, 0.97, 0.93
"""Steps of `likeness`, for loads that keep their shape."""
_SLIGHT, _DEEPEST = 0.25, 0.8
"""Shares of a load's power: a step whose own type says little, and the largest fall that is not its end."""
_SMALLEST_PARENT_W = 70.0
_LONGEST_BURST_S, _LARGEST_BURST_W = 2.5, 45.0
_SUPPLIES = ("electronics", CHARGER)


def match_wander(change: Change, loads: list[Load], kind: str = UNKNOWN) -> Load | None:
    """The load that has moved its own power by this much. `kind` is what a rise would be called on its own."""
    if resting := next((load for load in loads if magnetron_rests(change, load)), None):
        return resting

    def could_be_told(load: Load) -> bool:
        """Whether a move of a steady charger would stand out from its neighbours' wander."""
        if load.is_restless(change.time_s):
            return True
        if load.is_inherited:
            return False
        return load.type != CHARGER or abs(change.power_w) > max(SMALLEST_LOAD_W, 0.4 * neighbours_w(load, loads))

    electronics = (load for load in loads if load.traits.is_electronic and not load.parent_id)
    margins = {load: _margin(change, load, kind) for load in filter(could_be_told, electronics)}
    # A laptop that took a computer's steps would grow, and then seem ever likelier to have made them.
    ranks = {load: margin - max(_share(change, load) - _SLIGHT, 0) for load, margin in margins.items() if margin > 0}
    return max(ranks, key=ranks.__getitem__, default=None)


def match_parent(change: Change, loads: list[Load], kind: str) -> Load | None:
    """Electronics that could have made this rise themselves, though they have not been seen to wander yet."""
    is_pulsed = distortion(change.signature) > PULSED and kind in (*_SUPPLIES, UNKNOWN)
    for load in loads:
        if load.parent_id or load.type not in _SUPPLIES or load.power_w < _SMALLEST_PARENT_W:
            continue
        share = _share(change, load)
        if is_pulsed and share < 0.7 and distortion(load.signature) > PULSED and kinship_of(change, load) > _AKIN:
            return load
        if share < 0.2 and _likeness(change, load) > 0.98:
            return load
    return None


def match_burst(brief: Load, time_s: float, loads: list[Load]) -> Load | None:
    """The supply that a small load, gone again within moments, was only a burst of."""
    if brief.is_distinct or time_s - brief.on_s > _LONGEST_BURST_S or brief.power_w > _LARGEST_BURST_W:
        return None
    burst = Change(brief.signature, brief.doubt_w, time_s)
    supplies = {load: kinship_of(burst, load) for load in loads if load is not brief and load.type == "electronics"}
    return max((load for load in supplies if supplies[load] > _LOOSELY_AKIN), key=supplies.__getitem__, default=None)


def match_speed(change: Change, loads: list[Load]) -> Load | None:
    """The motor that has gone up a speed: a second one would have needed a run-up, as this one did."""
    motors = (load for load in loads if load.ran_up and change.power_w < power_of(load.signature))
    return next((load for load in motors if likeness(change.signature, load.signature) > _SAME_MOTOR), None)


def match_boosted(guest: Load, loads: list[Load]) -> Load | None:
    """The motor whose faster speed this may have been: a smaller one of nearly its shape, with no run-up."""
    if guest.type != "motor" or guest.ran_up:
        return None
    motors = (load for load in loads if load.type == "motor" and load.on_s < guest.on_s)
    larger = (load for load in motors if load.power_w > guest.power_w)
    return next((load for load in larger if likeness(guest.signature, load.signature) > 0.99), None)


def _margin(change: Change, load: Load, kind: str) -> float:
    """By how much a step is more like a move of this load than it needs to be; 0 or less rules the load out."""
    share, is_restless = _share(change, load), load.is_restless(change.time_s)
    is_burst = abs(change.power_w) < 1.3 * load.burst_w
    if (is_burst or distortion(load.signature) > PULSED) and (is_restless or change.power_w < 0):
        if not _could_pulse(change, load, is_burst):
            return 0.0
        is_other_kind = kind not in (*_SUPPLIES, UNKNOWN) and share > _SLIGHT
        return kinship_of(change, load) - (_CLOSELY_AKIN if is_other_kind else _LOOSELY_AKIN if is_restless else _AKIN)
    alike = _likeness(change, load)
    if change.power_w < 0:
        return alike - (_LOOSELY_ALIKE if is_restless else _ALIKE) if share < _DEEPEST else 0.0
    if load.type in ("induction_cooker", "ev_charger"):
        return alike - _ALIKE if kind == load.type and share < 0.6 else 0.0
    is_plausible = share < (0.9 if kind in (UNKNOWN, load.type) else _SLIGHT)
    return alike - 0.95 if is_restless and is_plausible else 0.0


def _could_pulse(change: Change, load: Load, is_burst: bool) -> bool:
    """Whether a step has the size and the sharpness of a move of this rectifier."""
    largest = 1.2 if load.power_w > _SMALLEST_PARENT_W or is_burst else 0.5  # small supplies are much alike
    is_fall = change.power_w < 0
    fits = _share(change, load) < min(largest + 0.1, _DEEPEST) if is_fall else change.size < largest * load.peak
    return fits and distortion(change.signature) > 0.7 * distortion(load.signature)


def _share(change: Change, load: Load) -> float:
    return abs(change.power_w) / max(power_of(load.signature), 1.0)


def _likeness(change: Change, load: Load) -> float:
    """Up or down. A supply's filter draws the same reactive current at any load, so its moves may lack that."""
    unfiltered = load.signature.copy()
    unfiltered[1::LENGTH] = 0
    rise = change.signature * math.copysign(1, change.power_w)
    return max(likeness(rise, load.signature), likeness(rise, unfiltered))


def kinship_of(change: Change, load: Load) -> float:
    start = LENGTH * min(load.phase_w)
    return kinship(change.signature[start : start + LENGTH], load.signature[start : start + LENGTH])
