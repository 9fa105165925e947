"""COOLL (Picon et al. 2016): starts at 100 kHz, with the voltage and the current in a file each."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from wattwho.datasets.labelled import Dataset, LabelledRecording
from wattwho.datasets.names import type_of
from wattwho.datasets.public.audio import read_audio
from wattwho.errors import InputError
from wattwho.options import InputOptions
from wattwho.records import Waveform

LABELS, FACTORS = "appliances_and_action_delays.txt", "scaleFactors.txt"
_LABEL = re.compile(r"\s*(\d+):\s*((.+?)_\d+)_\d+ms\s*")
_OWN_TYPES = {
    "Lamp_1": "electronics",  # LED
    "Lamp_2": "electronics",  # compact fluorescent
    "Lamp_3": "filament_lamp",
    "Lamp_4": "filament_lamp",
    "Router_1": "brushed_motor",  # for wood
}


def read_cooll(files: Sequence[Path], options: InputOptions) -> Dataset | None:
    by_name = {file.name: file for file in files}
    if LABELS not in by_name:
        return None
    if FACTORS not in by_name:
        raise InputError(f"COOLL's {FACTORS} is not beside {by_name[LABELS]}. Download it too.")
    factors = by_name[FACTORS].read_text(encoding="utf-8", errors="replace").splitlines()
    recordings, absent = [], 0
    for row, line in enumerate(by_name[LABELS].read_text(encoding="utf-8", errors="replace").splitlines(), 1):
        if not (match := _LABEL.fullmatch(line)):
            continue
        number, appliance, category = int(match[1]), match[2], match[3]
        volts, amps = (by_name.get(f"scenario{letter}1_{number}.flac") for letter in "VC")
        if not (volts and amps):
            absent += 1
            continue
        recording = LabelledRecording(
            name=f"scenario1_{number}",
            origin=f"{LABELS}, row {row}",
            site="cooll",
            appliance=appliance,
            type=_OWN_TYPES.get(appliance) or type_of(category),
            category=category,
            loader=partial(_load, volts, amps, *_scales(factors, number)),
        )
        recordings.append(recording)
    return Dataset(recordings, notes=[f"Measurements that lack a file here: {absent}."] if absent else [])


def _scales(lines: Sequence[str], number: int) -> tuple[float, float]:
    try:
        amps_scale, volts_scale = map(float, lines[number - 1].split())
    except (ValueError, IndexError) as error:
        raise InputError(f"{FACTORS}, row {number}: Expected two numbers. Download the file again.") from error
    return volts_scale, amps_scale


def _load(volts_path: Path, amps_path: Path, volts_scale: float, amps_scale: float) -> Waveform:
    (volts, rate), (amps, _) = read_audio(volts_path), read_audio(amps_path)
    length = min(volts.shape[1], amps.shape[1])
    return Waveform(volts[0, :length] * volts_scale, amps[0, :length] * amps_scale, rate)
