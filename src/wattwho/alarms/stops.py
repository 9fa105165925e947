"""Which suspects stopped in an edge."""

import math

import numpy as np

from wattwho.alarms.line import FrameEdge, LineHistory
from wattwho.alarms.pulses import HARMONICS
from wattwho.alarms.suspect import LOW_ORDERS, Suspect
from wattwho.compiled import compiled_in_place, compiled_part
from wattwho.records import Floats

LEAST_ROOM = 0.4
"""A load has stopped if the line could not hold this share of it."""
_EXACT_STOP, _SAME_STOP, _LOOSE_STOP = 0.15, 0.22, 0.5
"""How far a fall may differ from a suspect and be its stop: in all orders, as a rule, and if the line has hardly
room for it."""
_OPEN_FIRST = 0.1
"""A suspect with no alarm is not followed, so it may have stopped long ago. It must fit a fall this much better."""
_UNUSUAL, _BY_CHANCE = 4.5, 2.5
"""In standard deviations of the restless loads' moves. A fall under the first is a stop only if it is exact or the line
bears it out. Under the second it must be more exact in proportion."""
_FUNDAMENTAL, _THIRD, _LOW_END, _HIGH_END = np.array([0, HARMONICS.start, LOW_ORDERS.stop, HARMONICS.stop])
"""NumPy's integers, since numba compiles a function again for each plain one."""


def stopped_in(edge: FrameEdge, line: LineHistory, suspects: list[Suspect]) -> list[Suspect]:
    """The one that is most like the fall, with other views of its start and any that the line can no longer hold."""
    running = [each for each in suspects if each.edge[1] < edge.after and (each.is_pulsed or edge.in_power)]
    # The reviews see for themselves whether a young suspect still runs.
    watched = [each for each in running if each.alarm or each.is_silenced or not (each.is_young or each.is_dismissed)]
    if not watched:
        return []
    vectors, restless = line.across(edge), float(line.others.trace())
    if not (errors := _errors(watched, vectors, restless)):
        return []
    errors |= _errors([each for each in running if each not in watched], vectors, restless)
    likest = min(errors, key=lambda each: errors[each] - _OPEN_FIRST * each.is_open)
    return [
        each
        for each in errors
        if each is likest or each.shares_start(likest) or each.room_w(vectors[-1]) < LEAST_ROOM * each.course.power_w
    ]


def _errors(suspects: list[Suspect], vectors: Floats, restless: float) -> dict[Suspect, float]:
    errors = (_stop_error(vectors, x.shape, x.course.power_w, x.base, x.is_pulsed, restless) for x in suspects)
    return {each: error for each, error in zip(suspects, errors, strict=True) if error < math.inf}


@compiled_in_place
def _stop_error(
    vectors: Floats, shape: Floats, power_w: float, base: Floats, is_pulsed: bool, restless: float
) -> float:
    """How far an edge is from a load's stop, as a share of that load. Infinite if it cannot be its stop."""
    before, after, highest_w, deepest_w = vectors[0], vectors[-1], vectors[0, 0], 0.0
    first, end = (_THIRD, _HIGH_END) if is_pulsed else (_FUNDAMENTAL, _LOW_END)
    # High orders are left out of the fall, since they change as a charge tapers.
    error = _misfit(before, after, shape, power_w, first, _LOW_END)
    for n in range(1, len(vectors)):
        highest_w = max(highest_w, vectors[n, 0])
        deepest_w = max(deepest_w, highest_w - vectors[n, 0])
        # On a busy line a stop can share an edge with the next switching, so each fall over two frames is tried too.
        if n > 1:
            error = min(error, _misfit(vectors[n - 2], vectors[n], shape, power_w, _FUNDAMENTAL, _LOW_END))
    # A start can take harmonics away, as a microwave's cancel a choke's.
    in_all_orders = _misfit(before, after, shape, power_w, first, end)
    if deepest_w < power_w / 3 and not (is_pulsed and in_all_orders < _EXACT_STOP):
        return math.inf
    size = squares = departure = 0.0
    for k in range(first, end):
        size, squares = size + (power_w * shape[k]) ** 2.0, squares + after[k] ** 2.0
        departure += (after[k] - base[k]) ** 2.0
    # The more the other loads move, the closer one of their falls can come by chance.
    exact = _EXACT_STOP * min(math.sqrt(size / (restless + 1e-9)) / _BY_CHANCE, 1.0)
    if min(in_all_orders, _misfit(before, after, shape, power_w, _FUNDAMENTAL, end)) < exact:
        return error
    is_tight = squares < 0.8**2 * size or departure < 0.6**2 * size
    has_no_room = squares < LEAST_ROOM**2 * size and after[0] < before[0]
    allowed = _LOOSE_STOP if is_tight else _SAME_STOP * (size > _UNUSUAL**2 * restless)
    return error if has_no_room or error < allowed else math.inf


@compiled_part
def _misfit(before: Floats, after: Floats, shape: Floats, power_w: float, first: int, end: int) -> float:
    """|before - after - load| / |load|, in these components."""
    squares, size = 0.0, 1e-12
    for k in range(first, end):
        own = power_w * shape[k]
        squares, size = squares + (before[k] - after[k] - own) ** 2.0, size + own * own
    return math.sqrt(squares / size)
