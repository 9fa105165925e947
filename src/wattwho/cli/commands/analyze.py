"""`wattwho analyze`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from wattwho.alarms import SENSITIVITY
from wattwho.cli.commands.captures import print_captures
from wattwho.cli.options import with_input_options
from wattwho.cli.outputs import print_result
from wattwho.cli.printing import (
    CsvFlag,
    JsonFlag,
    ModelFlag,
    ReportFlag,
    SensitivityFlag,
    check_outputs,
    progress_bar,
    say,
)
from wattwho.cli.site_options import MeterFlag
from wattwho.options import InputOptions


def register(app: typer.Typer) -> None:
    app.command()(analyze)


@with_input_options
def analyze(
    recordings: Annotated[
        list[Path], typer.Argument(metavar="RECORDING", help="A file, or one meter's files or their folder.")
    ],
    options: InputOptions,
    model: ModelFlag = "default",
    site: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the names taught to this site, and add to its history.")
    ] = None,
    meter: MeterFlag = None,
    overdue_after: Annotated[float, typer.Option(metavar="HOURS", min=0, help="Warn of a charge this long.")] = 8,
    sensitivity: SensitivityFlag = SENSITIVITY,
    as_json: JsonFlag = False,
    csv_folder: CsvFlag = None,
    step: Annotated[float, typer.Option(metavar="SECONDS", min=1, help="The step of power.csv, in --csv.")] = 60,
    report: ReportFlag = None,
) -> None:
    """Find the events, appliances, energy and e-bike alarms in a recording."""
    from wattwho import analysis
    from wattwho.sources.short_files import SeparateCapturesError

    check_outputs(csv_folder, report)
    title = recordings[0].absolute().name + (f" and {len(recordings) - 1} more" if recordings[1:] else "")
    try:
        with progress_bar(title) as progress:
            result = analysis.analyze(
                recordings,
                model=model,
                site=site,
                meter=meter,
                overdue_after_s=3600 * overdue_after,
                sensitivity=sensitivity,
                keep_shapes=report is not None,
                progress=progress,
                **asdict(options),
            )
    except SeparateCapturesError:
        if site or report:
            raise
        say("These are separate captures, so each is read on its own, as `wattwho captures` does.")
        print_captures(recordings, options, model, as_json, csv_folder)
        return
    print_result(result, as_json=as_json, csv_folder=csv_folder, step_s=step, report=report, title=title)
