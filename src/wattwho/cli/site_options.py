"""The flags of the commands that work on a site."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from wattwho.store import MeterStore

SiteFlag = Annotated[Path, typer.Option("--site", metavar="DIR", help="The site's folder.")]
MeterFlag = Annotated[str | None, typer.Option("--meter", metavar="NAME", help="Which of its meters, if several.")]


@contextmanager
def open_meter(folder: Path, meter: str | None, create: bool = False) -> Iterator["MeterStore"]:
    from wattwho.store import Site

    with Site.open(folder, create) as site:
        yield site.meter(meter, create)
