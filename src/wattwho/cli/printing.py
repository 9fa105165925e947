"""What every command shares: its output options, its messages, and a terminal on which text stays text."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattwho.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

JsonFlag = Annotated[bool, typer.Option("--json", help="Print everything as JSON, in place of the table.")]
CsvFlag = Annotated[Path | None, typer.Option("--csv", metavar="DIR", help="Write the tables as CSV into this folder.")]
ReportFlag = Annotated[Path | None, typer.Option("--report", metavar="FILE.html", help="Write a report with charts.")]
ModelFlag = Annotated[str, typer.Option("--model", metavar="NAME|DIR", help="default, deit, concat or a model folder.")]
SensitivityFlag = Annotated[
    float,
    typer.Option(min=0, max=1, help="Of the e-bike alarm: 0 for the fewest false alarms, 1 for the fewest misses."),
]

# Control codes, line separators, changes of writing direction, and the stand-ins for bytes that were not text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """A user's text with whatever would steer a terminal spelt out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    typer.echo(printable(message), err=True)


def plain_console() -> "Console":
    """Stdout, on which text is only text. A pipe or file has no edge, so there a row stays on one line."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000)


def plain_table() -> "Table":
    from rich import box
    from rich.table import Table

    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def check_outputs(csv_folder: Path | None, report: Path | None) -> None:
    """Refuse a bad destination before a long analysis, not after it."""
    if report and (report.suffix.lower() not in (".html", ".htm") or report.is_dir()):
        raise InputError(f"--report would write over {report}. Give it a file name that ends in .html.")
    for folder in filter(None, (csv_folder, report and report.parent)):
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float | None], None]]:
    """Yields `progress(done_s, total_s)`, which draws on stderr if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done_s, total_s: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, emoji=False)
    with Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(title)), total=None)
        yield lambda done_s, total_s: bar.update(task, completed=done_s, total=total_s)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}. Choose another place.") from error
