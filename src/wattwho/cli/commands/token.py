"""`wattwho token`."""

from typing import Annotated

import typer

from wattwho.cli.site_options import SiteFlag


def register(app: typer.Typer) -> None:
    app.command()(token)


def token(
    site: SiteFlag,
    meter: Annotated[str | None, typer.Option(metavar="NAME", help="Print this meter's upload token instead.")] = None,
) -> None:
    """Print the token that opens a site's dashboard and API."""
    from wattwho.live.config import load_config
    from wattwho.live.tokens import Tokens
    from wattwho.store import Site

    Site.open(site).close()
    typer.echo(Tokens(site).owner if meter is None else Tokens(site, load_config(site).meters).of_meter(meter))
