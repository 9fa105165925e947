"""What became of one meter."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from wattwho.result import Result


@dataclass(frozen=True, kw_only=True)
class MeterReport:
    meter: str
    status: Literal["analysed", "unchanged", "failed"]
    alarms: int = 0
    """E-bike alarms that were not withdrawn."""
    confirmed_alarms: int = 0
    charging_s: float = 0.0
    duration_s: float = 0.0
    energy_wh: float = 0.0
    events: int = 0
    problems: tuple[str, ...] = ()
    """Files that were left out or cut short, or why the meter failed."""

    @classmethod
    def of(cls, meter: str, result: Result, problems: Iterable[str]) -> "MeterReport":
        alarms = [alarm for alarm in result.alarms if alarm.state != "withdrawn"]
        return cls(
            meter=meter,
            status="analysed",
            alarms=len(alarms),
            confirmed_alarms=sum(alarm.confirmed_s is not None for alarm in alarms),
            charging_s=float(sum((alarm.cleared_s or result.duration_s) - alarm.start_s for alarm in alarms)),
            duration_s=result.duration_s,
            energy_wh=result.energy_wh,
            events=len(result.events),
            problems=(*problems, *(issue.detail for issue in result.quality if issue.kind == "truncated")),
        )

    @classmethod
    def failed(cls, meter: str, why: str) -> "MeterReport":
        return cls(meter=meter, status="failed", problems=(why,))


def ranked(reports: Iterable[MeterReport]) -> list[MeterReport]:
    """The meter to visit first comes first."""
    return sorted(reports, key=lambda each: (-each.alarms, -each.confirmed_alarms, -each.charging_s, each.meter))
