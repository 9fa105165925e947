"""The `wattwho` program."""

import gc
import logging
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from wattwho import precompile
from wattwho.cli.printing import say
from wattwho.errors import InputError

COMMANDS = (
    "demo", "info", "calibrate", "analyze", "captures", "teach", "watch", "serve", "token", "history", "appliances",
    "fleet", "simulate", "score", "train", "evaluate", "reproduce",
)  # fmt: skip

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"wattwho {version('wattwho')}")
        raise typer.Exit


@app.callback()
def wattwho(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Which appliance switched, what each one uses, and when an e-bike is charging, from one mains sensor."""


for name in COMMANDS:
    import_module(f"wattwho.cli.commands.{name}").register(app)
for command in app.registered_commands:  # the list of commands would cut these short
    command.short_help = (command.callback.__doc__ or "").partition("\n")[0]


def main() -> None:
    logging.basicConfig(format="wattwho: %(message)s")
    logging.getLogger("wattwho").setLevel(logging.INFO)
    gc.set_threshold(200_000)  # importing numba makes that many lasting objects, and walking them costs 0.3 s
    precompile.allow()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a taught name may not fit the terminal's encoding
    try:
        app()
    except (InputError, OSError) as error:
        say(f"wattwho: {error}")
        sys.exit(2)
    finally:
        gc.freeze()  # nor need they be walked on the way out
