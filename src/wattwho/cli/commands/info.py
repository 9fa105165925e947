"""`wattwho info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from wattwho.cli.options import with_input_options
from wattwho.cli.printing import JsonFlag, progress_bar
from wattwho.options import InputOptions


def register(app: typer.Typer) -> None:
    app.command()(info)


@with_input_options
def info(
    recordings: Annotated[
        list[Path], typer.Argument(metavar="RECORDING...", help="A file, or one meter's files or their folder.")
    ],
    options: InputOptions,
    as_json: JsonFlag = False,
) -> None:
    """Check a recording's wiring and scales: channels, rate, volts, watts and signal faults."""
    from wattwho.inspection import inspect
    from wattwho.sources.source import NoMainsError

    with progress_bar(recordings[0].name) as progress:
        found = inspect(recordings, options, progress)
    if as_json:
        typer.echo(json.dumps(found.to_dict()))
    else:
        from wattwho.cli.info_sheet import print_inspection

        print_inspection(found, options)
    # That a file holds no mains is an answer; any other problem is the user's to mend.
    if found.problem and not isinstance(found.problem, NoMainsError):
        raise found.problem
