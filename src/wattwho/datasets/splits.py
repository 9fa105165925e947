"""Splits that keep together what would otherwise leak from training into the test."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from wattwho.datasets.labelled import Dataset, LabelledRecording
from wattwho.errors import InputError

SplitBy = Literal["appliance", "site", "batch", "take"]
Group = tuple[str, ...]

_GROUPS: dict[SplitBy, Callable[[LabelledRecording], Group]] = {
    "appliance": lambda each: (each.site, each.appliance),
    "site": lambda each: (each.site,),
    # A take with no batch was recorded on its own.
    "batch": lambda each: (each.site, each.batch or each.name),
    "take": lambda each: (each.name,),
}


class Split(NamedTuple):
    train: Dataset
    validation: Dataset
    test: Dataset


def group_of(recording: LabelledRecording, by: SplitBy) -> Group:
    return _GROUPS[by](recording)


def split(
    dataset: Dataset, by: SplitBy = "appliance", *, validation: float = 0.2, test: float = 0.2, seed: int = 0
) -> Split:
    """Hold out about the given shares of each type's groups, and never the last group of a type.

    A type with one group is therefore only trained on, and one with two is tested but not validated.
    """
    types_in: dict[Group, set[str]] = defaultdict(set)
    for recording in dataset:
        types_in[group_of(recording, by)].add(recording.type)
    training = sorted(types_in)
    random.Random(seed).shuffle(training)
    total = Counter(kind for kinds in types_in.values() for kind in kinds)
    left = total.copy()

    def hold_out(share: float) -> set[Group]:
        held: set[Group] = set()
        taken: Counter[str] = Counter()
        for group in training if share else ():
            kinds = types_in[group]
            wanted = [taken[kind] < max(round(share * total[kind]), 1) for kind in kinds]
            if 2 * sum(wanted) > len(wanted) and all(left[kind] > 1 for kind in kinds):
                held.add(group)
                taken.update(kinds)
                left.subtract(kinds)
        training[:] = [group for group in training if group not in held]
        return held

    tested = hold_out(test)
    validated = hold_out(validation)
    if test and not tested:
        raise InputError(
            f"No {by} can be held out for the test: each has a type that no other {by} has. "
            f"Record the same types with another {by}, or split by batch or take, which tests only appliances "
            "that training has met."
        )
    return Split(*(_part(dataset, by, groups) for groups in (set(training), validated, tested)))


def leave_one_out(dataset: Dataset, by: SplitBy = "site") -> Iterator[tuple[str, Dataset, Dataset]]:
    """Each group in turn, as (its name, the rest, the group)."""
    groups = {group_of(recording, by) for recording in dataset}
    for group in sorted(groups):
        yield "/".join(group), _part(dataset, by, groups - {group}), _part(dataset, by, {group})


def _part(dataset: Dataset, by: SplitBy, groups: set[Group]) -> Dataset:
    return dataset.where(lambda recording: group_of(recording, by) in groups)
