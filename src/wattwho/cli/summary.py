"""A result on one screen: alarms first, then who used what, then faults in the signal."""

import textwrap
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from wattwho.cli.printing import plain_console, plain_table, printable
from wattwho.records import ALARM_CAVEAT, Alarm, QualityIssue
from wattwho.report.content import appliance_totals
from wattwho.result import Result

MOST_ALARMS = 5
MOST_APPLIANCES = 20
_PROSE_COLUMNS = 78


def print_summary(result: Result, title: str) -> None:
    console = plain_console()
    for part in (_heading(result, title), "", *_alarms(result), "", _energy(result), *_faults(result)):
        console.print(part, soft_wrap=not isinstance(part, Table))


def _heading(result: Result, title: str) -> Text:
    since = f" from {_moment(result, 0)}" if result.start else ""
    events = _count(len(result.events), "event")
    about = f"{_duration(result.duration_s)}{since}, {_watt_hours(result.energy_wh)}, {events}"
    return Text.assemble((f"{printable(title)}: " if title else "", "bold"), about)


def _alarms(result: Result) -> Iterator[RenderableType]:
    standing = [alarm for alarm in result.alarms if alarm.state != "withdrawn"]
    standing.sort(key=lambda alarm: (alarm.cleared_s is not None, alarm.confirmed_s is None))
    for alarm in standing[:MOST_ALARMS]:
        yield _headline(result, alarm)
        yield _indented(alarm.evidence)
    if len(standing) > MOST_ALARMS:
        yield Text(f"And {_count(len(standing) - MOST_ALARMS, 'more alarm')}: see --json or --csv.", "bold red")
    if result.duration_s and not standing:
        yield Text("No e-bike charging was found.", "green")
    if withdrawn := len(result.alarms) - len(standing):
        yield f"{_count(withdrawn, 'alarm')} raised and then withdrawn."
    yield Text(ALARM_CAVEAT, "dim")


def _headline(result: Result, alarm: Alarm) -> Text:
    label, style = ("POSSIBLE E-BIKE CHARGING", "bold yellow")
    if alarm.confirmed_s is not None:
        label, style = ("E-BIKE CHARGING", "bold red")
    length = "still on at the end" if alarm.cleared_s is None else f"for {_duration(alarm.cleared_s - alarm.start_s)}"
    overdue = "" if alarm.overdue_s is None else ", past the set time"
    return Text.assemble((label, style), f" from {_moment(result, alarm.start_s)}, {length}{overdue}")


def _energy(result: Result) -> Table:
    totals = appliance_totals(result)
    rest_wh = {"Always on": result.always_on_wh, "Unassigned": result.unassigned_wh}
    if len(totals) > MOST_APPLIANCES + 1:
        others = totals[MOST_APPLIANCES:]
        rest_wh = {f"{len(others)} more": sum(other["energy_wh"] for other in others), **rest_wh}
        del totals[MOST_APPLIANCES:]
    drawn_wh = sum(max(energy_wh, 0) for energy_wh in (*rest_wh.values(), *(each["energy_wh"] for each in totals)))

    def amount(energy_wh: float) -> tuple[str, str]:
        share = f"{energy_wh / drawn_wh:.0%}" if energy_wh > 0 else ""
        return _watt_hours(energy_wh), "<1%" if share == "0%" else share

    table = plain_table()
    table.add_column("Appliance", overflow="fold")
    table.add_column("Type", no_wrap=True)
    for heading in ("Runs", "Time on", "Power", "Energy", "Share"):
        table.add_column(heading, justify="right", no_wrap=True)
    for total in totals:
        table.add_row(*_describe(total), *amount(total["energy_wh"]))
    for name, energy_wh in rest_wh.items():
        table.add_row(name, "", "", "", "", *amount(energy_wh), style="dim")
    return table


def _describe(total: dict[str, Any]) -> tuple[str, ...]:
    name, kind = printable(total["name"]), printable(total["type"])
    return name, kind, str(len(total["runs"])), _duration(total["on_s"]), f"{total['power_w']:,.0f} W"


def _faults(result: Result) -> Iterator[RenderableType]:
    by_kind: dict[str, list[QualityIssue]] = {}
    for issue in result.quality:
        by_kind.setdefault(issue.kind, []).append(issue)
    if by_kind:
        yield Text("\nSignal faults", "bold yellow")
    for kind, (first, *later) in by_kind.items():
        again = f" and {_count(len(later), 'more time')}" if later else ""
        yield _indented(f"{kind} at {_moment(result, first.start_s)}{again}: {first.detail}")


def _indented(text: str) -> str:
    return textwrap.fill(printable(text), _PROSE_COLUMNS, initial_indent="  ", subsequent_indent="  ")


def _moment(result: Result, time_s: float) -> str:
    if result.start:
        return f"{(result.start + timedelta(seconds=time_s)).astimezone():%Y-%m-%d %H:%M:%S %Z}"
    minutes, seconds = divmod(int(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "min"), (seconds, "s")][0 if days else 1 if hours else 2 :]
    return " ".join(f"{many} {unit}" for many, unit in parts[:2] if many)


def _watt_hours(energy_wh: float) -> str:
    return f"{energy_wh / 1000:,.2f} kWh" if abs(energy_wh) >= 1000 else f"{energy_wh:z.1f} Wh"


def _count(many: int, noun: str) -> str:
    return f"{many:,} {noun}{'' if many == 1 else 's'}"
