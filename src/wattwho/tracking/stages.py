"""Whether a rise is a new load, or the next stage of a start that is under way."""

from collections.abc import Callable

import numpy as np

from wattwho.mains.harmonics import reactive_power
from wattwho.mains.signature import likeness
from wattwho.records import CHARGER, Floats
from wattwho.tracking.books import Guess
from wattwho.tracking.loads import Load, traits_of
from wattwho.tracking.matching import Change
from wattwho.view import EventView

_UNBROKEN_S = 1.7
"""The detector waits about a second before it calls a level settled, so stages this close had no pause between."""
_GRADUAL_S = 0.3
_FAN_AND_LAMP_W = 80.0
_LONGEST_LEAD_S = 8.0
_COLD_MAGNETRON_W = 450.0


def _since(view: EventView, since_s: float) -> Floats:
    """The transient's power, with as much of what led up to it as came after `since_s`."""
    earliest = view.start_cycle - max(round((view.start_s - since_s) * view.mains_hz), 3)
    return view.trace_w[max(earliest, 0) : view.settled_cycle + 8]


def overshoot_w(view: EventView) -> float:
    """By how much a start's first tenth of a second drew more than its last."""
    return float(view.trace_w[view.start_cycle + 1 : view.start_cycle + 7].mean() - view.trace_w[-6:].mean())


def has_inrush(view: EventView, since_s: float) -> bool:
    """Whether the power overshot, as a motor's or a cold filament's does."""
    excess_w = _since(view, since_s).max() - view.trace_w[view.settled_cycle + 8 :].max(initial=view.power_w)
    return bool(excess_w > max(30.0, 0.3 * view.power_w))


def has_surge(view: EventView, since_s: float) -> bool:
    """Whether a capacitor was filled, which takes a cycle or two. A wandering load overshoots too, but for longer."""
    trace = _since(view, since_s)
    spikes = trace[3:-3] - np.maximum(trace[:-6], trace[6:])
    return bool(len(spikes) and spikes.max() > max(30.0, 0.3 * view.power_w) + np.ptp(view.trace_w[-12:]))


def continues(
    load: Load, so_far: EventView, view: EventView, change: Change, guess: Guess, classify: Callable[[EventView], Guess]
) -> bool:
    """Whether `view`, which alone looks like `guess`, carries on the start of `load`."""
    pause_s = view.start_s - load.settled_s
    if so_far.power_w < _COLD_MAGNETRON_W and _is_microwave_stage(load, so_far, view, guess, classify):
        return True
    if has_inrush(view, load.settled_s):
        return False
    alike = likeness(change.signature, load.signature)
    both_electronic = load.traits.is_electronic and traits_of(guess.type).is_electronic
    if pause_s < _UNBROKEN_S:
        is_ramp = view.settled_s - view.start_s > _GRADUAL_S or so_far.settled_s - so_far.start_s > 3 * _GRADUAL_S
        return alike > (0.55 if both_electronic else 0.9) and (is_ramp or both_electronic)
    needed = 0.985 if load.type == CHARGER else 0.93
    return both_electronic and alike > needed and view.power_w < 1.5 * so_far.power_w


def _is_microwave_stage(
    load: Load, so_far: EventView, view: EventView, guess: Guess, classify: Callable[[EventView], Guess]
) -> bool:
    """A microwave starts its fan and lamp, then its transformer, and seconds later its magnetron."""
    if so_far.power_w < _FAN_AND_LAMP_W:
        could_lead = load.type != CHARGER and (load.type != "electronics" or load.confidence < 0.9)
        could_lead &= view.start_s - load.settled_s < _LONGEST_LEAD_S
        return could_lead and view.power_w > 60 and (guess.type == "microwave" or _is_bare_transformer(view))
    if load.type != "microwave" and not _is_bare_transformer(so_far):
        return False
    if guess.type in (CHARGER, "electronics") and guess.confidence > 0.8:
        return False
    is_gradual = view.settled_s - view.start_s > _GRADUAL_S and not has_inrush(view, load.settled_s)
    return is_gradual or guess.type == "microwave" or classify(so_far.then(view)).type == "microwave" != guess.type


def _is_bare_transformer(view: EventView) -> bool:
    """A magnetron's transformer runs close to saturation, and draws several times more vars than watts."""
    return reactive_power(view.volts, view.amps) > max(2.5 * view.power_w, 250.0)
