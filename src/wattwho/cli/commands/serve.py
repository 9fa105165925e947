"""`wattwho serve`."""

from pathlib import Path
from typing import Annotated

import typer

from wattwho.errors import InputError, needs_extra


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    site: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The site, whose site.toml names its meters.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Watch a simulated home. Nothing is kept.")] = False,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where to listen. By default, only this computer can connect.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = None,
) -> None:
    """Watch a site's meters without end, with a dashboard, a REST API and alerts."""
    if demo and site:
        raise InputError("--demo would put a simulated home into your site. Give --site or --demo, not both.")
    if not (demo or site):
        raise InputError("There is nothing to serve. Give --site DIR, or try a simulated home with --demo.")
    with needs_extra("serve", "wattwho serve"):
        from wattwho.server.running import serve_demo, serve_site

    if site:
        serve_site(site, host, port)
    else:
        serve_demo(host, port)
