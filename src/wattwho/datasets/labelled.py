"""A recording whose appliance is known, and a set of them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, overload

from wattwho.errors import InputError
from wattwho.records import Waveform

Switch = Literal["on", "off", "either"]
Label = Literal["type", "category", "appliance"]

IDLE = "none"
"""The type of a recording in which nothing runs."""
UNMAPPED = "unmapped"
"""The type of a public data set's appliance whose name does not tell which of ours it is."""
NOT_CLASSES = frozenset({IDLE, UNMAPPED, "lab_load"})
"""A model has no output for these."""


@dataclass(frozen=True, slots=True)
class LabelledEvent:
    time_s: float
    """From the start of the recording that holds it."""
    direction: Switch = "on"
    """`either` where the labels give a time and no direction."""
    tolerance_s: float = 1.0
    """How far the switch may lie from the label."""
    power_w: float | None = None
    """The size of the step, where a sub-meter measured it."""
    next_s: float | None = None
    """When any appliance switches next, or infinity; None where the labels do not cover every appliance."""


def next_after(time_s: float, sorted_times_s: Sequence[float]) -> float:
    index = bisect_right(sorted_times_s, time_s)
    return sorted_times_s[index] if index < len(sorted_times_s) else math.inf


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelledRecording:
    """One appliance on one phase. A long recording becomes several of these: a clip around each labelled event."""

    name: str
    """Unique in its data set."""
    origin: str
    """Where the label was read, for messages: "manifest.csv, row 12"."""
    site: str
    appliance: str
    type: str
    category: str = ""
    """A public data set's own class, from which `type` was mapped."""
    batch: str = ""
    """Groups the takes that were recorded together."""
    events: tuple[LabelledEvent, ...] = ()
    """Empty where no time was labelled: the appliance runs throughout, or starts somewhere in the recording."""
    alone: bool = True
    """False where other loads share the line, so that only the labelled events are this appliance's."""
    loader: Callable[[], Waveform] = field(repr=False, compare=False)

    @property
    def switch_on_s(self) -> float | None:
        return next((event.time_s for event in self.events if event.direction == "on"), None)

    def load(self) -> Waveform:
        try:
            return self.loader()
        except (InputError, OSError, EOFError) as error:
            raise InputError(f"{self.origin}: {error}") from error


class Dataset(Sequence[LabelledRecording]):
    """Labelled recordings, which are read only when loaded. Clips of a long recording load fastest in this order."""

    def __init__(self, recordings: Iterable[LabelledRecording], name: str = "", notes: Iterable[str] = ()) -> None:
        self._recordings = tuple(recordings)
        self.name = name
        self.notes = tuple(notes)
        """What was left out, and why."""

    @overload
    def __getitem__(self, index: int) -> LabelledRecording: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "LabelledRecording | Dataset":
        return self._with(self._recordings[index]) if isinstance(index, slice) else self._recordings[index]

    def __iter__(self) -> Iterator[LabelledRecording]:
        return iter(self._recordings)

    def __len__(self) -> int:
        return len(self._recordings)

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {len(self)} recordings of {len(self.types)} types at {len(self.sites)} sites)"

    @property
    def types(self) -> Counter[str]:
        """The number of recordings of each type."""
        return Counter(sorted(recording.type for recording in self))

    @property
    def sites(self) -> list[str]:
        return sorted({recording.site for recording in self})

    def where(self, keep: Callable[[LabelledRecording], bool]) -> "Dataset":
        return self._with(filter(keep, self))

    def classes(self) -> "Dataset":
        """Without idle lines, bench loads and appliances of no known type."""
        return self.where(lambda recording: recording.type not in NOT_CLASSES)

    def labelled_by(self, label: Label) -> "Dataset":
        """With each recording's category or appliance in the place of its type."""
        relabelled = (
            each if each.type == IDLE else replace(each, type=getattr(each, label) or each.type) for each in self
        )
        return self._with(relabelled)

    def _with(self, recordings: Iterable[LabelledRecording]) -> "Dataset":
        return Dataset(recordings, self.name, self.notes)
