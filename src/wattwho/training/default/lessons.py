"""The default model's examples: events that the detector finds in mixed scenes, each with where it came from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from joblib import delayed
from numpy.typing import NDArray

from wattwho.features import FeatureSet
from wattwho.records import CHARGER, TYPES, UNKNOWN
from wattwho.simulation import Home
from wattwho.simulation.appliances.supplies import PLAIN_UP_TO_W
from wattwho.simulation.chance import pick
from wattwho.simulation.lessons import lesson
from wattwho.simulation.replay import Take
from wattwho.simulation.scenes import SIMULATED
from wattwho.training.cores import on_every_core
from wattwho.training.examples import Example, label_events
from wattwho.training.samples import Samples

LABELS = (*TYPES, UNKNOWN)
SHARES = {
    "heater": 15, "filament_lamp": 14, "motor": 18, "compressor": 8, "brushed_motor": 12, "electronics": 23,
    "microwave": 5, "induction_cooker": 3, CHARGER: 10, "ev_charger": 2, UNKNOWN: 6,
}  # fmt: skip
"""How often each type is drawn, which is the model's prior."""
FOLDS = 3
_SCENES_A_JOB = 100

Group = tuple[str, int]
"""A site, and one of its FOLDS."""


def in_groups(takes: Sequence[Take]) -> dict[Group, list[Take]]:
    """A site with several batches is split by batch; otherwise each appliance's takes are split in order."""
    batches, appliances = defaultdict(set), defaultdict(list)
    for take in takes:
        batches[take.site].add(take.batch)
        appliances[take.name].append(take)
    groups = defaultdict(list)
    for same in appliances.values():
        names = sorted(batches[same[0].site])
        for index, take in enumerate(same):
            fold = names.index(take.batch) % FOLDS if len(names) > 1 else index * FOLDS // len(same)
            groups[take.site, fold].append(take)
    return dict(sorted(groups.items()))


@dataclass(frozen=True)
class Lessons:
    """A lesson's recordings, background and voltage all come from one group, so a group can be left out completely."""

    samples: Samples
    lesson: NDArray[np.int64]
    site: NDArray[np.str_]
    fold: NDArray[np.int64]
    """-1 where the lesson was wholly simulated."""
    appliance: NDArray[np.str_]

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Lessons":
        return Lessons(self.samples[rows], self.lesson[rows], self.site[rows], self.fold[rows], self.appliance[rows])

    def save(self, path: Path) -> None:
        columns = self.samples.targets, self.lesson, self.site, self.fold, self.appliance
        unfinished = path.with_suffix(".partial.npz")
        np.savez(unfinished, *columns, *self.samples.inputs)
        unfinished.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Lessons":
        with np.load(path) as arrays:
            targets, lessons, sites, folds, appliances, *inputs = arrays.values()
        return cls(Samples(tuple(inputs), targets), lessons, sites, folds, appliances)

    def without_type(self, kind: str) -> "Lessons":
        """Also without the oddities that were made from its circuits."""
        return self[(self.samples.targets != LABELS.index(kind)) & (self.appliance != f"{SIMULATED} {kind}")]


def make_lessons(takes: Sequence[Take], count: int, seed: int, features: Sequence[FeatureSet]) -> Lessons:
    """`count` scenes of eight loads, mixed on every core. The samples hold the inputs of each feature set in turn."""
    groups = in_groups([take for take in takes if take.type in TYPES])
    weights: dict[Group, float] = {group: len({take.type for take in each}) for group, each in groups.items()}
    weights[SIMULATED, -1] = sum(weights.values()) / 3 or 1
    rng, numbers = np.random.default_rng(seed), defaultdict(list)
    for number in range(count):
        numbers[pick(rng, weights)].append(number)
    jobs = [
        delayed(_mix)(seed, each[first : first + _SCENES_A_JOB], group, groups.get(group, ()), features)
        for group, each in numbers.items()
        for first in range(0, len(each), _SCENES_A_JOB)
    ]
    rows = on_every_core("Mixing scenes", jobs)
    lessons, targets, sites, folds, appliances, *inputs = (np.array(column) for column in zip(*rows, strict=True))
    return Lessons(Samples(tuple(inputs), targets), lessons, sites, folds, appliances)


def _mix(
    seed: int, numbers: Sequence[int], group: Group, takes: Sequence[Take], features: Sequence[FeatureSet]
) -> list[tuple[Any, ...]]:
    """A row for each event. Every scene has its own seed, so the rows do not depend on the number of workers."""
    rows = []
    for number in numbers:
        for example in typical_examples(lesson([seed, number], SHARES, takes)):
            inputs = [each.astype(np.float16) for one in features for each in one(example.view)]
            rows.append((number, LABELS.index(example.type), *group, example.appliance, *inputs))
    return rows


def mixed_examples(
    seeds: Sequence[Sequence[int]], shares: Mapping[str, float], takes: Sequence[Take], replayed: float
) -> Iterator[Example]:
    """The events of one scene for each seed, in order."""
    parts = [seeds[first : first + _SCENES_A_JOB] for first in range(0, len(seeds), _SCENES_A_JOB)]
    return on_every_core("Mixing scenes", [delayed(_examples)(part, shares, takes, replayed) for part in parts])


def _examples(
    seeds: Sequence[Sequence[int]], shares: Mapping[str, float], takes: Sequence[Take], replayed: float
) -> list[Example]:
    homes = (lesson(seed, shares, takes, replayed=replayed) for seed in seeds)
    return [each for home in homes for each in typical_examples(home, stages_alone=True)]


def typical_examples(home: Home, stages_alone: bool = False) -> Iterator[Example]:
    """Leave out the small first stages of a start, which look like another type: a microwave's fan, for example."""
    waveform = home.waveform()
    steady_w = [use.load.power_w(home.grid) for use in home.uses]
    for example in label_events(waveform, home.truth(), stages_alone=stages_alone):
        power_w, full_w = example.view.power_w, steady_w[example.run]
        if example.view.direction == "off" and not 0.6 * full_w < power_w < 1.6 * full_w:
            continue
        if power_w > PLAIN_UP_TO_W or (power_w > 0.6 * full_w and example.type != CHARGER):
            yield example
