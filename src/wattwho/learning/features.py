"""What the kinds model is told: of each episode, and of each pair of episodes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wattwho.compiled import compiled
from wattwho.learning.past import CIRCUIT_NAMES
from wattwho.learning.run_table import RunTable, means_by
from wattwho.records import Floats
from wattwho.tracking.circuits import CIRCUITS, at_power

MOST_EPISODES, MOST_BETWEEN_SEARCHES = 260, 130
"""The most important are read. The work grows with the square of their number."""
_RECENT_TIMES = 30.0
"""How much more important an episode is if the last learning has not read it."""
_ALONE_WH, _ALONE_S = 5.0, 300.0
"""An episode that starts this far from any other counts as this much larger. It may be a programme's last drain."""
_TYPES = ("heater", "filament_lamp", "compressor", "motor", "brushed_motor", "microwave", "electronics")
_BIN_S = 7200
_COMMON_W = 60.0
"""Shapes are also compared as their circuits' laws would have them at this power."""
_REACH_S = 7200.0
"""Runs that lie further apart say nothing of each other."""
_SCALES_S = np.array([[3.0, 60.0]] * 2 + [[10.0, 150.0]] * 2 + [[200.0, 1500.0]] * 2)
"""Two time scales for each distance in `_fill_closeness`."""
_CLOSENESSES, _LIKENESSES = 1 + _SCALES_S.size, 12
_HABITS = [0, 2, 4, 9, 10, 11, 12]
"""The closenesses that are also given for two episodes' loads, over the whole past."""


class Episodes(NamedTuple):
    of_runs: Any
    """The episode of each run, or -1 if that was left out."""
    energy_wh: Any
    importance_wh: Any
    learnt: Any
    features: Floats
    pairs: Floats
    loads: Any
    """The place of each one's load in `load_pairs`."""
    load_pairs: Floats

    @property
    def inputs(self) -> dict[str, Any]:
        """Those of the kinds model."""
        return {name: getattr(self, name) for name in ("features", "pairs", "loads", "load_pairs")}


def episodes_of(table: RunTable, loads: Any, most: int = MOST_EPISODES, recent_s: float = np.inf) -> Episodes:
    numbers, weights = table.episodes(loads), np.sqrt(table.energy_wh)
    energy_wh, firsts = np.bincount(numbers, table.energy_wh), np.unique(numbers, return_index=True)[1]
    own, own_loads = _of_runs(table), loads[firsts]
    features = np.hstack(
        [
            means_by(numbers, own, weights),
            _of_series(table, numbers, own[:, :2]),
            np.hstack([_of_series(table, loads, own[:, :2]), _habits(table, loads, own_loads)])[own_loads],
        ]
    )
    importance_wh = energy_wh + _ALONE_WH * _solitude(table, numbers)
    importance_wh[numbers[table.off_s > recent_s]] *= _RECENT_TIMES
    kept = (-importance_wh).argsort(kind="stable")[:most]
    kept_loads, load_places = np.unique(own_loads[kept], return_inverse=True)
    load_pairs = _closeness(table, loads, kept_loads, _CLOSENESSES)[..., _HABITS]
    # The pairs are the largest array of a learning, so they are filled in place.
    pairs = _closeness(table, numbers, kept, 2 * _CLOSENESSES + _LIKENESSES)
    for k in range(_CLOSENESSES):
        pairs[..., _CLOSENESSES + k] = pairs[..., k].T
    signatures, runs = means_by(numbers, table.signatures, weights)[kept], firsts[kept]
    alike = _likeness(signatures, features[kept, 0], table.circuits[runs], loads[runs], table.phases[runs])
    for k, column in enumerate(alike, 2 * _CLOSENESSES):
        pairs[..., k] = column
    return Episodes(
        _places(numbers, kept),
        energy_wh[kept],
        importance_wh[kept],
        table.learnt[runs],
        features[kept].astype(np.float32),
        pairs,
        load_places,
        np.concatenate([load_pairs, load_pairs.transpose(1, 0, 2)], axis=2),
    )


def _places(labels: Any, kept: Any) -> Any:
    """For each run, the place of its label in `kept`, or -1."""
    places = np.full(labels.max() + 1, -1)
    places[kept] = np.arange(len(kept))
    return places[labels]


def _closeness(table: RunTable, labels: Any, kept: Any, width: int) -> Floats:
    """For each pair of the `kept` labels, `width` features, of which the first say how their runs lie in time."""
    order, weights = table.on_s.argsort(), np.sqrt(table.energy_wh)
    shares, close = weights / np.bincount(labels, weights)[labels], np.zeros((len(kept), len(kept), width), np.float32)
    _fill_closeness(table.on_s[order], table.off_s[order], _places(labels, kept)[order], shares[order], close)
    return close


def _solitude(table: RunTable, numbers: Any) -> Floats:
    """For each episode, from 0 to 1: how far its loneliest start lies from those before and after it."""
    order, solitude = table.on_s.argsort(), np.zeros(numbers.max() + 1)
    gaps_s = np.diff(table.on_s[order], prepend=-np.inf, append=np.inf)
    np.maximum.at(solitude, numbers[order], np.minimum(np.minimum(gaps_s[:-1], gaps_s[1:]) / _ALONE_S, 1))
    return solitude


def _of_runs(table: RunTable) -> Floats:
    phasors = np.ascontiguousarray(table.signatures).view(complex)
    fundamental, length_s, power_w = abs(phasors[:, 0]) + 1e-6, table.length_s, table.power_w
    return np.column_stack(
        [
            np.log(power_w),
            np.log(3600 * table.energy_wh / power_w / (1 + table.pauses) + 1),  # how long it draws at a time
            np.log(length_s),
            power_w.clip(max=4000),
            *(np.minimum(table.energy_wh, most_wh) for most_wh in (100, 400)),
            np.log(table.start_w / power_w).clip(-1, 1),
            np.log1p(table.pauses),
            np.log1p(60 * table.steps / length_s),
            np.angle(phasors[:, 0]),
            np.log(abs(phasors[:, 2]) / fundamental + 0.02),
            np.log(np.linalg.norm(phasors[:, 3:], axis=1) / fundamental + 0.03),
            table.spreads,
            table.has_surge,
            table.learnt > 0,
            table.circuits[:, None] == np.arange(len(CIRCUIT_NAMES)),
            table.types[:, None] == np.array(_TYPES),
        ]
    )


def _of_series(table: RunTable, labels: Any, values: Floats) -> Floats:
    """For each label: the means and spreads of some values, its runs, energy and time on, and its longest run."""
    means, longest_s = (
        means_by(labels, np.hstack([values, values**2]), np.sqrt(table.energy_wh)),
        np.zeros(labels.max() + 1),
    )
    np.maximum.at(longest_s, labels, table.length_s)
    firsts_s, lasts_s = np.full(len(longest_s), np.inf), np.full(len(longest_s), -np.inf)
    np.minimum.at(firsts_s, labels, table.on_s)
    np.maximum.at(lasts_s, labels, table.off_s)
    means, squares = np.hsplit(means, 2)
    sums = [np.bincount(labels, each) + 0.05 for each in (1 + table.pauses, table.energy_wh, table.length_s)]
    return np.column_stack(
        [means, np.sqrt(abs(squares - means**2)), *np.log([*sums, longest_s, lasts_s - firsts_s + 1])]
    )


def _habits(table: RunTable, loads: Any, episodes_loads: Any) -> Floats:
    """For each load: the share of the hours in which it is seen, its duty, its episodes a day, the past's length."""
    first, last = ((times - table.on_s.min()).astype(int) // _BIN_S for times in (table.on_s, table.off_s))
    changes = np.zeros((loads.max() + 1, last.max() + 2))
    np.add.at(changes, (loads, first), 1)
    np.add.at(changes, (loads, last + 1), -1)
    recurrence = np.minimum((changes.cumsum(axis=1) > 0).sum(axis=1) * _BIN_S / (table.span_s + _BIN_S), 1)
    rates = np.bincount(loads, table.length_s), 86_400 * np.bincount(episodes_loads)
    return np.column_stack(
        [recurrence, *np.log(np.divide(rates, table.span_s)), np.full(len(changes), np.log(table.span_s))]
    )


def _likeness(signatures: Floats, log_w: Floats, circuits: Any, loads: Any, phases: Any) -> Iterator[Floats]:
    """For each pair: how their powers and their shapes differ, and whether they share a load and a phase."""
    signatures[:, 0] = np.maximum(signatures[:, 0], 1)
    laws = [circuit.arrays[0] for circuit in CIRCUITS.values()]
    common = np.array([at_power(each, _COMMON_W, laws[k]) for each, k in zip(signatures, circuits, strict=True)])
    yield np.clip(log_w[:, None] - log_w, -2, 2) / 2
    for logs in (log_w, np.log(signatures[:, 0])):
        apart = ((logs[:, None] - logs) ** 2).astype(np.float32)
        yield from (1 / (1 + apart / scale**2) for scale in (0.015, 0.07))
    for each in (signatures, common):
        shapes = each / np.linalg.norm(each, axis=1, keepdims=True)
        apart = abs(2 - 2 * shapes @ shapes.T).astype(np.float32)
        yield from (1 / (1 + apart / scale**2) for scale in (0.04, 0.2))
    yield from (loads[:, None] == loads, phases[:, None] & phases == 0, np.eye(len(loads)))


@compiled
def _fill_closeness(on_s: Floats, off_s: Floats, episodes: Any, shares: Floats, close: Floats) -> None:
    """For episodes i and j, means over i's runs, which are in the order of their starts.

    First comes the share of the run in which j is on. Then, as 1 / (1 + (d / scale)²), the least distances d from its
    start to a start of j's, stop to stop, start to stop, stop to start, and to a run that began before and after it.
    """
    count, nearest = len(close), np.empty((len(close), len(_SCALES_S)))
    for run in range(len(on_s)):
        own = episodes[run]
        if own < 0:
            continue
        nearest[:] = _REACH_S
        for other in range(len(on_s)):
            if on_s[other] > off_s[run] + _REACH_S:
                break
            if other == run or episodes[other] < 0 or off_s[other] < on_s[run] - _REACH_S:
                continue
            least, overlap_s = nearest[episodes[other]], min(off_s[run], off_s[other]) - max(on_s[run], on_s[other])
            close[own, episodes[other], 0] += shares[run] * max(overlap_s, 0) / max(off_s[run] - on_s[run], 1)
            least[0], least[1] = (
                min(least[0], abs(on_s[run] - on_s[other])),
                min(least[1], abs(off_s[run] - off_s[other])),
            )
            least[2], least[3] = (
                min(least[2], abs(on_s[run] - off_s[other])),
                min(least[3], abs(off_s[run] - on_s[other])),
            )
            least[4 + (other > run)] = min(least[4 + (other > run)], max(-overlap_s, 0))
        for other in range(count):
            if min(nearest[other, 4], nearest[other, 5]) < _REACH_S:
                for k in range(_SCALES_S.size):
                    close[own, other, 1 + k] += shares[run] / (
                        1 + (nearest[other, k // 2] / _SCALES_S[k // 2, k % 2]) ** 2
                    )
