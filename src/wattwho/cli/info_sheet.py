"""An inspection on one screen."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from wattwho.cli.printing import plain_console, printable
from wattwho.inspection import Calibration, Inspection
from wattwho.inspection.gauge import MEASURED_S
from wattwho.options import InputOptions
from wattwho.records import PHASES, QualityIssue
from wattwho.sources.source import NoMainsError

_MOST_FAULTS = 10
_NEGLIGIBLE_DEG = 0.5


def print_inspection(found: Inspection, options: InputOptions) -> None:
    console = plain_console()
    for part in _parts(found, options):
        console.print(part, soft_wrap=not isinstance(part, Table))


def _parts(found: Inspection, options: InputOptions) -> Iterator[RenderableType]:
    yield Text.assemble((printable(found.name), "bold"), ": ", ", ".join(_outline(found)))
    yield from ("", _channels(found))
    if found.power_w is not None:
        yield from ("", _phases(found), "")
        if (found.duration_s or 0) > MEASURED_S + 1:
            yield f"That is the first minute. Over the whole recording the mean is {_amount(found.power_w, 'W', 0)}."
        elif len(found.phases) > 1:
            yield f"Together the phases draw {_amount(found.power_w, 'W', 0)}."
        yield _calibration(found.calibration, options)
    if found.quality:
        yield Text("\nSignal faults", "bold yellow")
        yield from (_fault(issue, len(found.phases)) for issue in found.quality[:_MOST_FAULTS])
        if more := len(found.quality[_MOST_FAULTS:]):
            yield f"  And {more:,} more: see --json."
    elif found.power_w is not None:
        yield Text("No signal faults.", "green")
    yield from (Text(printable(note), "yellow") for note in found.notes)
    if isinstance(found.problem, NoMainsError):
        yield Text(f"\n{printable(str(found.problem))}", "yellow")


def _outline(found: Inspection) -> Iterator[str]:
    yield printable(found.format) + (f" in {found.files:,} files" if found.files > 1 else "")
    yield f"{found.rate_hz:,.1f}".removesuffix(".0") + " samples a second" if found.rate_hz else "no sample rate"
    if (length_s := found.duration_s) is not None:
        yield (
            f"{1000 * length_s:.4g} ms"
            if length_s < 1
            else f"{length_s:.4g} s"
            if length_s < 600
            else str(timedelta(seconds=round(length_s)))
        )
    if found.start:
        yield f"from {found.start.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def _table(headings: Sequence[str], right: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, justify="right" if heading in right else "left", overflow="fold")
    return table


def _channels(found: Inspection) -> Table:
    table = _table(("Channel", "Name", "First RMS, unscaled", "Read as"), right=("Channel", "First RMS, unscaled"))
    for channel in found.channels:
        name = printable(f"{channel.name} ({channel.unit})" if channel.unit else channel.name)
        rms = "" if channel.rms is None else f"{channel.rms:.4g}"
        table.add_row(str(channel.number), name, rms, channel.role, style="" if channel.role else "dim")
    return table


def _phases(found: Inspection) -> Table:
    headings = ("Phase", "Mains", "Voltage", "Current", "Power", "Reactive", "DC, ignored")
    table = _table(headings, right=headings[1:])
    for name, each in zip(PHASES, found.phases, strict=False):
        if each is None:
            table.add_row(name, "none")
            continue
        table.add_row(
            name,
            f"{each.mains_hz:.2f} Hz",
            _amount(each.volts_rms, "V", 1),
            _amount(each.amps_rms, "A", 2),
            _amount(each.power_w, "W", 0),
            _amount(each.reactive_var, "var", 0),
            f"{each.volts_dc:z.1f} V {each.amps_dc:z.2f} A",
        )
    return table


def _amount(value: float, unit: str, decimals: int) -> str:
    if abs(value) >= 1e6:
        return f"{value / 1e6:.2f} M{unit}"
    return (
        f"{value / 1e3:.2f} k{unit}" if abs(value) >= (1e3 if decimals else 1e5) else f"{value:z,.{decimals}f} {unit}"
    )


def _calibration(calibration: Calibration | None, options: InputOptions) -> str:
    if calibration is None:
        return "To measure the clamp's phase error, record a kettle or another heater switching on."
    basis = f"a {calibration.power_w:,.0f} W heater's start at {calibration.time_s:.1f} s"
    if calibration.starts > 1:
        basis += f" and {calibration.starts - 1} more"
    left_deg = calibration.phase_error_deg - options.phase_error_deg
    if abs(left_deg) < _NEGLIGIBLE_DEG:
        return f"The clamp's phase is right to within {_NEGLIGIBLE_DEG}°, by {basis}."
    return (
        f"The current {'leads' if left_deg > 0 else 'lags'} by {abs(left_deg):.1f}°, by {basis}. "
        f"Correct it with --phase-error {calibration.phase_error_deg:g}"
    )


def _fault(issue: QualityIssue, phases: int) -> str:
    until = " on" if issue.end_s is None else f" to {issue.end_s:,.2f} s"
    when = f"at {issue.start_s:,.2f} s" if issue.end_s == issue.start_s else f"from {issue.start_s:,.2f} s{until}"
    return f"  {issue.kind}{f' on {issue.phase}' if phases > 1 else ''} {when}: {printable(issue.detail)}"
