"""PLAID (Gao et al. 2014; Medico et al. 2020): 30 kHz, 60 Hz, current first. Sub-metered and aggregated."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wattwho.datasets.labelled import Dataset, LabelledEvent, LabelledRecording, next_after
from wattwho.datasets.names import type_of
from wattwho.datasets.own import SWITCHES
from wattwho.errors import InputError, needs_extra
from wattwho.options import InputOptions
from wattwho.records import Waveform
from wattwho.sources import read

RATE = 30_000
_TYPE_BY_STATUS = {"highfan": "motor", "lowfan": "motor", "noheat": "motor", "off-defroster": "heater"}
"""Settings in which the appliance is another kind of load."""

Loader = Callable[[], Waveform]


def read_plaid(files: Sequence[Path], options: InputOptions) -> Dataset | None:
    metadata = {
        part: [file for file in files if file.name == f"metadata_{part}.json"] for part in ("submetered", "aggregated")
    }
    if not metadata["submetered"]:  # the 2014 release, which the later one repeats
        metadata["submetered"] = [file for file in files if file.match("meta*.json") and _is_2014(file)]
    if not any(metadata.values()):
        return None
    recordings: list[LabelledRecording] = []
    absent = 0
    for part, paths in metadata.items():
        loaders = _loaders(files, part) if paths else {}
        for path in paths:
            for number, entry in _entries(path):
                absent += number not in loaders
                if number in loaders:
                    recordings += _labelled(f"{part}/{number}", f"{path.name}, entry {number}", entry, loaders[number])
    return Dataset(recordings, notes=[f"Records in the metadata with no file here: {absent:,}."] if absent else [])


def _is_2014(path: Path) -> bool:
    head = path.read_bytes()[:4000]
    return b'"meta"' in head and b'"collection_time"' in head


def _entries(path: Path) -> list[tuple[str, Mapping[str, Any]]]:
    try:
        metadata = json.loads(path.read_bytes())
        return (
            list(metadata.items())
            if isinstance(metadata, dict)
            else [(str(each["id"]), each["meta"]) for each in metadata]
        )
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not PLAID's metadata ({error!r}). Download it again.") from error


def _loaders(files: Sequence[Path], part: str) -> dict[str, Loader]:
    loaders: dict[str, Loader] = {}
    for file in files:
        if file.suffix == ".csv" and file.parent.name.startswith("aggregated") == (part == "aggregated"):
            loaders[file.stem] = partial(read, file, rate=RATE, current="1", voltage="2", volts_scale=1, amps_scale=1)
        elif file.suffix in (".hdf5", ".h5"):
            with _open_hdf5(file) as archive:
                loaders |= {number: partial(_read_hdf5, file, f"{part}/{number}") for number in archive.get(part, ())}
    return loaders


def _open_hdf5(path: Path) -> Any:
    with needs_extra("formats", "PLAID in HDF5"):
        import h5py
    return h5py.File(path)


def _read_hdf5(path: Path, name: str) -> Waveform:
    with _open_hdf5(path) as archive:
        amps, volts = archive[name][:].T
    return Waveform(volts, amps, RATE)


def _labelled(name: str, origin: str, entry: Mapping[str, Any], loader: Loader) -> list[LabelledRecording]:
    try:
        return list(_appliances(name, origin, entry, loader))
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{origin}: It is not in PLAID's form ({error!r}). Download the file again.") from error


def _appliances(name: str, origin: str, entry: Mapping[str, Any], loader: Loader) -> Iterator[LabelledRecording]:
    alone = "appliances" not in entry
    appliances = [entry["appliance"]] if alone else entry["appliances"]
    # Of a start in two steps, the first is the switch.
    switches = [
        {way: int(at) / RATE for way in SWITCHES for at in appliance.get(way, "").strip("[] ").split()[:1]}
        for appliance in appliances
    ]
    times_s = sorted(time_s for own in switches for time_s in own.values())
    for place, (appliance, own) in enumerate(zip(appliances, switches, strict=True), 1):
        category = "Soldering Iron" if appliance["type"].lower() == "iron solder" else appliance["type"]
        yield LabelledRecording(
            name=name if alone else f"{name}, appliance {place}",
            origin=origin,
            # House numbers begin again with each collection.
            site=f"{entry['location']} ({entry['header']['collection_time']})",
            appliance=category,
            type=_TYPE_BY_STATUS.get(appliance.get("status", ""), type_of(category)),
            category=category,
            batch="" if alone else name,
            events=tuple(LabelledEvent(at_s, way, 0.5, next_s=next_after(at_s, times_s)) for way, at_s in own.items()),
            alone=alone,
            loader=loader,
        )
