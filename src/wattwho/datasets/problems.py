"""Name every bad row at once, so that nobody mends a table one run at a time."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from wattwho.datasets.labelled import Dataset, LabelledRecording
from wattwho.errors import InputError

MOST_NAMED = 10

Item = TypeVar("Item")
Made = TypeVar("Made")


def each_or_complain(items: Iterable[Item], make: Callable[[Item], Made]) -> list[Made]:
    made: list[Made] = []
    problems: list[str] = []
    for item in items:
        try:
            made.append(make(item))
        except InputError as error:
            problems.append(str(error))
            if len(problems) > MOST_NAMED:
                problems[-1] = "There are more."
                break
    if problems:
        raise InputError("\n".join(problems))
    return made


def check_for_training(dataset: Dataset) -> None:
    """Raise InputError unless there are two classes, and every recording reads and holds its labels."""
    classes = dataset.classes()
    if not classes:
        raise InputError(f"{dataset.name} holds no recording of an appliance with a type. Label at least two types.")
    if len(classes.types) == 1:
        raise InputError(
            f'Every recording has the type "{classes[0].type}" ({classes[0].origin} is the first). '
            "A model tells types apart, so add recordings of another."
        )
    each_or_complain(classes, _try_loading)


def _try_loading(recording: LabelledRecording) -> None:
    recording.load()
