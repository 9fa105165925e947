"""Whether a rise is a new load, or the next stage of a start that is under way."""

from collections.abc import Callable

from wattwho.mains.harmonics import reactive_power
from wattwho.mains.signature import PULSED, distortion, likeness
from wattwho.records import CHARGER, UNKNOWN
from wattwho.tracking.books import Guess
from wattwho.tracking.loads import STARTING_S, Load, traits_of
from wattwho.tracking.switching import Switching
from wattwho.tracking.wandering import kinship_of
from wattwho.view import EventView

_UNBROKEN_S = 1.7
"""The detector waits about a second before it calls a level settled, so stages this close had no pause between."""
_HIDING_W, _HIDDEN_S = 6.0, 4.0
"""Under this much noise, a ramp can seem to have paused for this long."""
_GRADUAL_S = 0.3
_LONG_RAMP_S = (6.5, 120.0)
"""The detector cuts a ramp that is this long into several steps."""
_FAN_AND_LAMP_W, _LONGEST_LEAD_S = 80.0, 8.0
_COLD_MAGNETRON_W = 450.0
_LONGEST_STALL_S, _SMALLEST_COMPRESSOR_W = 3.0, 35.0

Classify = Callable[[EventView], Guess]


def continues(load: Load, so_far: EventView, rise: Switching, guess: Guess, classify: Classify) -> bool:
    """Whether a rise, which alone looks like `guess`, carries on the start of `load`."""
    pause_s = rise.time_s - load.settled_s
    if pause_s > STARTING_S or load.wandered_s is not None:
        return False
    alike, lasted_s = likeness(rise.change.signature, load.signature), so_far.settled_s - so_far.start_s
    if pause_s < _UNBROKEN_S and _LONG_RAMP_S[0] < lasted_s < _LONG_RAMP_S[1] and rise.lasted_s > _GRADUAL_S:
        return alike > 0.5 and not rise.has_inrush
    if rise.time_s - load.on_s > 1.5 * STARTING_S:
        return False
    if _is_microwave_stage(load, so_far, rise, guess, classify):
        return True
    is_pulsed = distortion(rise.change.signature) > PULSED
    is_electronic = is_pulsed if guess.type == UNKNOWN else traits_of(guess.type, rise.change.signature).is_electronic
    both_electronic = load.traits.is_electronic and is_electronic
    # The top of a rectifier's ramp widens its pulses, and is little like what came before.
    is_wider = both_electronic and is_pulsed and kinship_of(rise.change, load) > 0.95
    if is_wider and pause_s < _HIDDEN_S and rise.change.noise_w > _HIDING_W:
        return not rise.has_inrush
    if pause_s < _UNBROKEN_S:
        is_ramp = rise.lasted_s > _GRADUAL_S or lasted_s > 3 * _GRADUAL_S
        is_more = (alike > 0.55 or is_wider) if both_electronic else (alike > 0.9 and is_ramp)
    else:
        is_small = rise.view.power_w < (1.5 if load.is_distinct else 0.8) * so_far.power_w
        is_same_kind = guess.type in (load.type, UNKNOWN) or is_pulsed
        is_more = both_electronic and is_small and is_same_kind and alike > (0.985 if load.type == CHARGER else 0.93)
    return is_more and not rise.has_inrush


def ends_run_up(load: Load, so_far: EventView, fall: Switching, classify: Classify) -> bool:
    """Whether a fall is a motor's start winding cutting out. A fridge stalls on it for long enough to seem settled."""
    left_w = so_far.power_w - fall.view.power_w
    return (
        fall.time_s - load.on_s < _LONGEST_STALL_S
        and max(_SMALLEST_COMPRESSOR_W, 0.03 * so_far.power_w, 5 * fall.change.noise_w) < left_w < 0.5 * so_far.power_w
        and likeness(fall.change.signature, load.signature) < -0.95
        and classify(so_far.then(fall.view)).type in ("compressor", "motor")
    )


def _is_microwave_stage(load: Load, so_far: EventView, rise: Switching, guess: Guess, classify: Classify) -> bool:
    """A microwave starts its fan and lamp, then its transformer, and seconds later its magnetron."""
    view, is_gradual = rise.view, rise.lasted_s > _GRADUAL_S
    if so_far.power_w < _FAN_AND_LAMP_W:
        could_lead = load.type != CHARGER and (load.type != "electronics" or load.confidence < 0.9)
        is_in_time = rise.time_s - load.settled_s < _LONGEST_LEAD_S
        is_cold = view.power_w > 60 and (is_gradual or view.power_w < _COLD_MAGNETRON_W)
        return could_lead and is_in_time and is_cold and (guess.type == "microwave" or is_bare_transformer(view))
    if so_far.power_w > _COLD_MAGNETRON_W or (load.type != "microwave" and not is_bare_transformer(so_far)):
        return False
    is_sure = guess.confidence > 0.8 and guess.type != UNKNOWN
    if is_gradual and not rise.has_inrush:
        return not (is_sure and guess.type in (CHARGER, "electronics"))
    return guess.type == "microwave" or (not is_sure and classify(so_far.then(view)).type == "microwave")


def is_bare_transformer(view: EventView) -> bool:
    """A magnetron's transformer runs close to saturation, and draws several times more vars than watts."""
    return reactive_power(view.volts, view.amps) > max(2.5 * view.power_w, 250.0)
