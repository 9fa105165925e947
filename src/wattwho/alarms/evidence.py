"""What the frames around a start say about it: the load's vector, and the inputs of the network that judges it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattwho.alarms.line import MINUTE, LineHistory, lower_envelope
from wattwho.alarms.pulses import HARMONICS, IN_HARMONICS, LOADING, covariance, fit_pulses, norm, nulling_filter
from wattwho.compiled import compiled, compiled_part
from wattwho.lanes import row, set_row, total
from wattwho.mains.signature import LENGTH, ORDERS
from wattwho.records import Floats

SMALLEST_W = 40.0
BEFORE, BLOCK = 160, 32
"""The network reads at least this many frames before an edge, and a whole number of these blocks in all."""
STRIDE = 4
"""The network gives the load's course once in this many frames."""
MOVE_SCALE, _LEVEL_SCALE = 0.005, 0.04
"""As shares of the load. Inputs are linear up to these, and logarithmic beyond."""
MEASURES = 8
"""A summary begins with this many measures of the load's power, each as the logarithm of its ratio to the first."""

_WORST_MISFIT = 0.6
_AGREES_WITHIN = 0.2
"""The step in active power is the rectifier's alone if its harmonics imply that power to within this share."""
_HANDICAPS = 0.0, 0.04, 0.06, 0.08
"""Added to the misfit of each measure of the step, so that the more exact one wins a tie."""
_TURNS = -1j * np.array([0, 0, *ORDERS[2:6]])
_VIEWS, _IN_THIRD = 7, np.repeat(np.equal(ORDERS, 3), 2).astype(float)


class Evidence(NamedTuple):
    vector: Floats
    series: NDArray[np.float32]
    """A row for each frame: where it lies from the edge, whether it was seen, and views of the line and its moves."""
    summary: NDArray[np.float32]
    """The measures of the step's power, its shape, and how well pulses fit it."""


def weigh_start(before: Floats, rise: Floats, after: Floats, was_running: bool, balance: float) -> Evidence | None:
    """From the vectors before an edge, within it and since. None if no rectifier of any size is in it."""
    earlier = before[2:] - before[:-2]
    moves = np.concatenate([earlier[-MINUTE:], after[2:] - after[:-2], 0 * after[:1]])
    restless, moving = covariance(moves, True), covariance(moves, False)
    # The edge is exact unless something else switched within it. The others are exact unless something else stayed.
    edge, last, first = after[0] - before[-1], before[-MINUTE:], after[: 2 * MINUTE][-MINUTE:]
    steps = (
        edge,
        edge,
        lower_envelope(first) - lower_envelope(last),
        first.sum(0) / len(first) - last.sum(0) / len(last),
    )
    fits = list(map(fit_pulses, steps, (restless, moving, restless, moving), (False, True, False, False)))
    steps_w, powers_w = [step.item(0) for step in steps], [fit.power_w + 1e-3 for fit in fits]
    explained = [min(fit.others_w / power_w, 1) for fit, power_w in zip(fits, powers_w, strict=True)]
    agrees = [abs(step_w / power_w - 1) < _AGREES_WITHIN for step_w, power_w in zip(steps_w, powers_w, strict=True)]
    chosen = min(
        range(len(fits)),
        key=lambda k: (
            powers_w[k] < SMALLEST_W,
            fits[k].misfit + _HANDICAPS[k] + 0.15 * explained[k] - 0.05 * agrees[k],
        ),
    )
    if fits[chosen].misfit > _WORST_MISFIT or powers_w[chosen] < SMALLEST_W:
        return None
    vector = fits[chosen].harmonics + steps[chosen] * (1 - IN_HARMONICS) * agrees[chosen]
    vector[0] = power_w = (steps_w if agrees[chosen] else powers_w)[chosen]
    filters = nulling_filter(vector, covariance(earlier, False), LOADING), nulling_filter(vector, moving, LOADING)
    summary = [
        *(math.log(max(each_w / power_w, 0.1)) for each_w in (power_w, *powers_w, *steps_w[1:])),
        *_shapes(np.array([vector, *steps[1:], before[-1]])),
        *(fit.misfit**0.5 for fit in fits),
        *(math.log(len(after)), math.log(len(rise) + 1), was_running, agrees[chosen], *explained, balance),
    ]
    return Evidence(vector, _series(before, rise, after, vector, filters), np.array(summary, np.float32))


def balance_of(line: LineHistory, other_phases: list[LineHistory], from_s: float, to_s: float) -> float:
    """From 0 to 1: how alike the harmonics changed on the other phases, as they do when a heat pump starts."""
    if not other_phases:
        return 0.0
    to_s = min(to_s, *(each.last_s for each in [line, *other_phases]))
    own, *others = (each.change(from_s, to_s)[HARMONICS] for each in [line, *other_phases])
    return float(np.maximum(1 - norm(others - own) / norm(own), 0).mean())


def _series(
    before: Floats, rise: Floats, after: Floats, vector: Floats, filters: tuple[Floats, Floats]
) -> NDArray[np.float32]:
    """The line less an ideal charger, which ramps evenly through the edge and then holds still."""
    length = math.ceil((BEFORE + len(rise) + len(after)) / BLOCK) * BLOCK
    seen, series = np.concatenate([before, rise, after])[-length:], np.ones((length, 2 * _VIEWS + 4), np.float32)
    _fill_series(seen, len(rise), len(after), vector, *filters, series)
    return np.log(series, out=series)


@compiled
def _fill_series(
    seen: Floats, in_rise: int, since: int, vector: Floats, earlier_filter: Floats, filter_now: Floats, series: Floats
) -> None:
    """With exp(asinh x) for each input x. NumPy's logarithm is several times quicker than any asinh."""
    views, unseen = _views(vector, earlier_filter, filter_now), len(series) - len(seen)
    last_level = last_stray = 0.0 * row(vector, 0)
    for k in range(len(series)):
        number = k - len(series) + since + 1.0  # the first frame after the edge is number 1
        series[k, 0] = max(number, 0.0) + min(number + in_rise - 1, 0.0)
        if k >= unseen:
            ideal = min(max(1 + (number - 1) / (in_rise + 1), 0.0), 1.0)
            level = row(seen, k - unseen) - row(seen, len(seen) - since - in_rise - 1) - ideal * row(vector, 0)
            # What the load's own harmonics cannot explain shows that another load moved.
            stray = (level - total(level * row(filter_now, 0)) * row(vector, 0)) * row(IN_HARMONICS, 0)
            move, stray_move = level - last_level, stray - last_stray
            move_weight = (k > unseen) / MOVE_SCALE
            for view in range(len(views)):
                series[k, 2 + view] = total(level * row(views, view)) / _LEVEL_SCALE
                series[k, 3 + _VIEWS + view] = total(move * row(views, view)) * move_weight
            series[k, 2 + _VIEWS] = math.sqrt(total(stray * stray)) / vector[0] / _LEVEL_SCALE
            series[k, -1] = math.sqrt(total(stray_move * stray_move)) / vector[0] * move_weight
            last_level, last_stray = level, stray
        for column in range(series.shape[1] if k >= unseen else 1):
            series[k, column] = series[k, column] + math.sqrt(np.float64(series[k, column]) ** 2.0 + 1)


@compiled_part
def _views(vector: Floats, earlier_filter: Floats, filter_now: Floats) -> Floats:
    """Filters that each read a vector as a share of the load, or of its power.

    They read the active and the reactive power, the third harmonic along and across the load's, the higher harmonics,
    and all harmonics with the other loads nulled: once those that moved before the start, and once all that move.
    """
    views = np.zeros((_VIEWS, LENGTH))
    views[0, 0] = views[1, 1] = 1 / vector[0]
    third, higher = row(vector, 0) * row(_IN_THIRD, 0), row(vector, 0) * (row(IN_HARMONICS, 0) - row(_IN_THIRD, 0))
    set_row(views, 2, third * (1 / (total(third * third) + 1)))
    views[3, 4], views[3, 5] = -views[2, 5], views[2, 4]
    set_row(views, 4, higher * (1 / (total(higher * higher) + 1)))
    set_row(views, 5, row(earlier_filter, 0))
    set_row(views, 6, row(filter_now, 0))
    return views


def _shapes(vectors: Floats) -> list[float]:
    """Harmonics are turned back by the first one's delay, so that a shape looks the same anywhere in the cycle."""
    power_w, delay = vectors.item(0), math.atan2(-vectors.item(5), -vectors.item(4)) / 3
    shapes = vectors[:, :12].view(complex) * (np.exp(_TURNS * delay) * (2 / power_w))
    return [math.log(power_w), delay, *map(math.asinh, shapes.view(float).ravel().tolist())]
