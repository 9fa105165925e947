"""LILACD (Kahl et al. 2019): three phases at 50 kHz in TDMS, switched to a timetable that the folder's number gives."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from wattwho.datasets.clips import Clips, clip_start_s, one_phase
from wattwho.datasets.labelled import Dataset, LabelledEvent, LabelledRecording, Switch, next_after
from wattwho.datasets.names import type_of
from wattwho.options import InputOptions
from wattwho.records import Waveform
from wattwho.sources import Recording, open_recording, read

TIMETABLES = {
    "1": (10, 15, 20, 40, 45, 50),
    "2": (10, 40, 160, 190),
    "3": (10, 15, 45, 50),
    "4": (10, 20, 50, 60),
    "5": (10, 40, 220, 250),
    "6": (10, 20, 80, 90),
    "7": (10, 20, 50, 80),
    "8": (10, 110, 190, 220),
    "9": (10, 40, 190, 220),
    "10": (10, 20, 50, 60),
    "11": (10, 15, 75, 80),
    "12": (10, 15, 40, 45),
}
"""The seconds of each switch-on, then of each switch-off."""
_CHANNELS = InputOptions(rate=50_000, voltage="U1,U2,U3", current="I1,I2,I3", volts_scale=1, amps_scale=1)
_SAME_APPLIANCE = {
    "1-phase-asyn-motor": "1-phase-async-motor",
    "3-phase-asyn-motor": "3-phase-async-motor",
    "Lumilux": "Fluorescent-lamp",
    "Nistra": "1-phase-async-motor",
    "RC106": "Raclette",
    "Vacuum-clearner": "Vacuum-cleaner",
}
_PARTS = re.compile(r"single|double|triple|lilac", re.IGNORECASE)


def read_lilacd(files: Sequence[Path], options: InputOptions) -> Dataset | None:
    ours = [file for file in files if file.suffix == ".tdms" and any(map(_PARTS.match, file.parts[-4:-1]))]
    if not ours:
        return None
    clips = Clips()
    recordings, untimed = [], 0
    for file in ours:
        names = [_SAME_APPLIANCE.get(word, word) for word in file.stem.split("_") if not word.isdigit()]
        if len(names) == 1:
            recordings.append(_labelled(file, names[0], None, partial(_load_alone, file)))
            continue
        switches = list(_switches(file, names))
        untimed += not switches
        for name, direction, time_s in switches:
            first_s, next_s = clip_start_s(time_s), next_after(time_s, TIMETABLES[file.parent.name])
            event = LabelledEvent(time_s - first_s, direction, next_s=next_s - first_s)
            recordings.append(_labelled(file, name, event, partial(_load_clip, clips, file, time_s, event)))
    return Dataset(recordings, notes=[f"Files that fit no known timetable: {untimed}."] if untimed else [])


def _switches(file: Path, names: Sequence[str]) -> Iterator[tuple[str, Switch, int]]:
    """The digits that end the name number the appliances as they switch on, then off. One round serves for both."""
    digits = file.stem.rpartition("_")[2]
    order = digits * 2 if len(digits) == len(names) else digits
    timetable = TIMETABLES.get(file.parent.name, ())
    if len(order) == len(timetable) == 2 * len(names) and set(order) <= set("123"[: len(names)]):
        for turn, (digit, time_s) in enumerate(zip(order, timetable, strict=True)):
            yield names[int(digit) - 1], "on" if turn < len(names) else "off", time_s


def _labelled(file: Path, name: str, event: LabelledEvent | None, loader: Callable[[], Waveform]) -> LabelledRecording:
    origin = "/".join(file.parts[-3:])
    return LabelledRecording(
        name=f"{origin}, {name} {event.direction}" if event else origin,
        origin=origin,
        site="lilacd",
        appliance=name,
        type=type_of(name),
        category=name,
        batch=origin,
        events=(event,) if event else (),
        alone=event is None,
        loader=loader,
    )


@lru_cache(maxsize=1)
def _opened(file: Path) -> Recording:
    return open_recording(file, _CHANNELS)


def _load_alone(file: Path) -> Waveform:
    return one_phase(read(file, **vars(_CHANNELS)))


def _load_clip(clips: Clips, file: Path, time_s: float, event: LabelledEvent) -> Waveform:
    return one_phase(clips.around(_opened(file), time_s), event)
