"""A result as the report's script wants it."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from wattwho.records import Alarm, ChargeCurve, Event, EventShape, Floats, Run
from wattwho.report.power import power_by_appliance
from wattwho.result import Result


def report_content(result: Result) -> dict[str, Any]:
    return {
        "start": result.start and result.start.isoformat(),
        "duration_s": result.duration_s,
        "energy_wh": result.energy_wh,
        "always_on_wh": result.always_on_wh,
        "unassigned_wh": result.unassigned_wh,
        "alarms": [_alarm(alarm) for alarm in result.alarms],
        "appliances": appliance_totals(result),
        "power": power_by_appliance(result),
        "events": [_event(event) for event in result.events],
        "quality": [issue.to_dict() for issue in result.quality],
    }


def appliance_totals(result: Result) -> list[dict[str, Any]]:
    """Each appliance that ran, with its runs as (on, off), its energy and its mean power; the largest user first."""
    runs_of: defaultdict[int, list[Run]] = defaultdict(list)
    for run in result.runs:
        runs_of[run.appliance_id].append(run)
    totals: list[dict[str, Any]] = []
    for appliance_id, runs in runs_of.items():
        spans = [(run.on_s, result.duration_s if run.off_s is None else run.off_s) for run in runs]
        on_s, energy_wh = sum(off - on for on, off in spans), sum(run.energy_wh for run in runs)
        totals.append(
            {
                "id": appliance_id,
                "name": runs[-1].appliance,
                "type": runs[-1].type,
                "runs": spans,
                "on_s": on_s,
                "energy_wh": energy_wh,
                "power_w": 3600 * energy_wh / on_s if on_s > 0 else runs[-1].power_w,
            }
        )
    return sorted(totals, key=lambda total: -total["energy_wh"])


def _decimals(values: Floats) -> Any:
    return values.astype(float).round(3).tolist()


def picture_dict(picture: EventShape | ChargeCurve, encode: Callable[[Floats], Any] = _decimals) -> dict[str, Any]:
    values = {field.name: getattr(picture, field.name) for field in fields(picture)}
    return {name: encode(value) if isinstance(value, np.ndarray) else float(value) for name, value in values.items()}


def _alarm(alarm: Alarm) -> dict[str, Any]:
    return alarm.to_dict() | {"curve": alarm.curve and picture_dict(alarm.curve)}


def _event(event: Event) -> dict[str, Any]:
    return event.to_dict() | {"shape": event.shape and picture_dict(event.shape, _packed)}


def _packed(values: Floats) -> tuple[float, str]:
    """A scale and base64 of int16: a third of the size of decimals, and unpacked only for the event on show."""
    values = np.where(np.isfinite(values), values, 0)
    scale = float(np.abs(values).max(initial=1e-6)) / 32767
    return scale, b64encode(np.rint(values / scale).astype("<i2").tobytes()).decode()
