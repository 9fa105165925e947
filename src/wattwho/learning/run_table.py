"""The runs of the past as columns, and the episodes that they form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wattwho.compiled import compiled
from wattwho.learning.loads import LoadModel
from wattwho.learning.past import CIRCUIT_NAMES, PastRun
from wattwho.mains.matrices import dot
from wattwho.mains.signature import LENGTH
from wattwho.records import PHASES, Floats

_SIZE_TOLERANCES = np.array([{"resistive": 0.05, "phase_cut": 10.0}.get(name, 0.35) for name in CIRCUIT_NAMES])
"""In the logarithm of the power: how far two starts of one load may lie apart."""
_SHAPE_TOLERANCES = np.array([{"resistive": 0.08, "phase_cut": 2.0}.get(name, 0.25) for name in CIRCUIT_NAMES])
"""The same for the distance between their signatures, each scaled to length 1."""
_PAUSE_S, _LEARNT_PAUSE_S, _WEAK_PAUSE_S = 240.0, 900.0, 2100.0
"""The longest pause within an episode: of most loads, of a learnt one, and of a weak one."""
_WEAK_W = 300.0
"""A pump is weak. It drains a dishwasher once more after half an hour of drying (tracebase)."""
_MOST_LEARNT_EPISODES = 20
"""A learnt load with more, such as a compressor, is one episode."""
_OWN_EPISODE_WH = 40.0
"""A larger run is an episode by itself, since a kettle and a washer's heater may be alike and close in time."""


@dataclass(frozen=True)
class RunTable:
    on_s: Floats
    off_s: Floats
    """The end of the past, for a run that is still on."""
    energy_wh: Floats
    signatures: Floats
    """Of its learnt load, or else of its start."""
    spreads: Floats
    """The standard deviation of its learnt load's power, as a share."""
    circuits: Any
    """Places in CIRCUIT_NAMES."""
    types: Any
    phases: Any
    """One bit for each."""
    has_surge: Any
    pauses: Floats
    steps: Floats
    learnt: Any
    """The number of its learnt load, or 0."""
    span_s: float
    """How much of the past was measured."""

    @classmethod
    def of(cls, runs: list[PastRun], models: Mapping[int, LoadModel], end_s: float, span_s: float) -> Self:
        tracks, own = [run.track for run in runs], [models.get(run.load or 0) for run in runs]
        signatures = [model.mean if model else track.signature for track, model in zip(tracks, own, strict=True)]
        return cls(
            on_s=np.array([each.run.on_s for each in tracks]),
            off_s=np.array([end_s if each.run.off_s is None else each.run.off_s for each in tracks]),
            energy_wh=np.array([max(each.run.energy_wh, 1e-3) for each in tracks]),
            signatures=np.array(signatures).reshape(-1, LENGTH),
            spreads=np.array([model.spread if model else 0.0 for model in own]),
            circuits=np.array([CIRCUIT_NAMES.index(each.circuit) for each in tracks], int),
            types=np.array([each.run.type for each in tracks], str),
            phases=np.array([sum(1 << PHASES.index(phase) for phase in each.run.phase) for each in tracks], int),
            has_surge=np.array([each.has_surge for each in tracks], bool),
            pauses=np.array([each.pauses for each in tracks], float),
            steps=np.array([each.steps for each in tracks], float),
            learnt=np.array([run.load or 0 for run in runs], int),
            span_s=span_s,
        )

    def __len__(self) -> int:
        return len(self.on_s)

    @property
    def length_s(self) -> Floats:
        return np.maximum(self.off_s - self.on_s, 1.0)

    @property
    def start_w(self) -> Floats:
        return np.maximum(self.signatures[:, 0], 1.0)

    @property
    def power_w(self) -> Floats:
        """While it draws. A start may be caught part of the way up, and a run that pauses has a lower mean."""
        mean_w = 3600 * self.energy_wh / self.length_s
        return np.where((self.pauses > 0) | (self.length_s < 10), np.maximum(self.start_w, mean_w), mean_w + 1)

    def loads(self) -> Any:
        """A number from 0 for each run's load. Runs with no learnt load join the nearest that has more energy."""
        labels = np.unique(np.append(0, self.learnt), return_inverse=True)[1][1:] - 1
        shapes = self.signatures / (np.linalg.norm(self.signatures, axis=1, keepdims=True) + 1e-9)
        tolerances = _SIZE_TOLERANCES[self.circuits], _SHAPE_TOLERANCES[self.circuits]
        _follow_leaders(
            labels, (-self.energy_wh).argsort(), np.log(self.power_w), shapes, self.circuits, self.phases, *tolerances
        )
        return labels

    def episodes(self, loads: Any) -> Any:
        """A number from 0 for each run's episode: runs of one load that follow each other closely."""
        is_learnt = self.learnt > 0
        is_alone = ~is_learnt & (self.energy_wh > _OWN_EPISODE_WH)
        pauses_s = np.select([is_learnt, self.power_w < _WEAK_W], [_LEARNT_PAUSE_S, _WEAK_PAUSE_S], _PAUSE_S)
        series = self.series(np.where(is_alone, len(self) + np.arange(len(self)), loads), pauses_s)
        counts = np.bincount(loads[np.unique(series, return_index=True)[1]], minlength=loads.max() + 1)
        is_whole = is_learnt & (counts[loads] > _MOST_LEARNT_EPISODES)
        return np.unique(np.where(is_whole, -1 - loads, series), return_inverse=True)[1]

    def series(self, labels: Any, longest_pause_s: Floats | float) -> Any:
        """A number from 0 for each series of runs of one label with no longer pause between them."""
        order = np.lexsort((self.on_s, labels))
        # An offset for each label lets one running maximum serve them all.
        offsets = labels * (self.off_s.max() - self.on_s.min() + 2 * np.max(longest_pause_s))
        ends_s = np.maximum.accumulate((self.off_s + longest_pause_s + offsets)[order])
        numbers = np.empty(len(self), int)
        numbers[order] = np.cumsum(np.append(False, (self.on_s + offsets)[order][1:] > ends_s[:-1]))
        return numbers


@compiled
def _follow_leaders(
    labels: Any, order: Any, log_w: Floats, shapes: Floats, circuits: Any, phases: Any,
    size_tolerances: Floats, shape_tolerances: Floats,
) -> None:  # fmt: skip
    count = 0
    for label in labels:
        count = max(count, label + 1)
    for leader in order:
        if labels[leader] < 0:
            for k in range(len(labels)):
                is_near = labels[k] < 0 and abs(log_w[k] - log_w[leader]) < size_tolerances[leader]
                is_near &= phases[k] == phases[leader] and (
                    circuits[k] == circuits[leader] or size_tolerances[leader] < 1
                )
                if k == leader or (is_near and 2 - 2 * dot(shapes[k], shapes[leader]) < shape_tolerances[leader] ** 2):
                    labels[k] = count
            count += 1


def means_by(labels: Any, values: Floats, weights: Floats) -> Floats:
    """For each label, the weighted mean of its rows."""
    totals = np.bincount(labels, weights)
    return np.column_stack([np.bincount(labels, weights * column) / totals for column in values.T])
