"""`wattwho simulate`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wattwho.cli.printing import progress_bar, say
from wattwho.errors import InputError
from wattwho.records import MIN_RATE_HZ

if TYPE_CHECKING:
    from wattwho.simulation import Home

Kind = Literal["busy", "day", "tour"]
_LONGEST_S = 31 * 86_400


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def simulate(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .flac or .wav file. The truth goes beside it.")],
    kind: Annotated[
        Kind,
        typer.Option(
            help="busy: a start every 15 s. day: a real pace, with look-alikes and a whole charge. "
            "tour: the busy home's appliances one at a time, for teaching."
        ),
    ] = "busy",
    seconds: Annotated[
        int | None, typer.Option(min=1, max=_LONGEST_S, help="How long. By default 600, or 86400 for a day.")
    ] = None,
    rate: Annotated[int, typer.Option(min=MIN_RATE_HZ, max=250_000, help="Samples a second.")] = 6400,
    mains_hz: Annotated[Literal[50, 60], typer.Option(help="The grid's frequency.")] = 50,
    volts: Annotated[int | None, typer.Option(min=100, max=250, help="By default 230, or 120 at 60 Hz.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the appliances, the grid and the schedule.")] = 0,
    corpus: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Replay this labelled corpus. Only the chargers are simulated.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT and its truth if they exist.")] = False,
) -> None:
    """Write a simulated home's voltage and current, and the truth of what ran."""
    from wattwho.simulation.writing import AMPS_SCALE, VOLTS_SCALE, check_target, truth_path, write_home

    check_target(out, force)
    if kind == "tour" and seconds:
        raise InputError("A tour lasts 20 s for each appliance, so --seconds cannot set its length. Leave it out.")
    grid = {"rate": rate, "mains_hz": mains_hz, "volts": volts or {50: 230, 60: 120}[mains_hz]}
    length = {"duration_s": seconds} if seconds else {}
    home = _home(kind, seed, corpus, grid | length)
    with progress_bar(out.name) as progress:
        write_home(home, out, progress)
    say(f"Wrote {out} ({home.duration_s:,.0f} s, {len(home.uses)} runs) and {truth_path(out).name}. Try:")
    say(f"  wattwho analyze {shlex.quote(str(out))} --volts-scale {VOLTS_SCALE:g} --amps-scale {AMPS_SCALE:g}")


def _home(kind: Kind, seed: int, corpus: Path | None, settings: dict[str, int]) -> "Home":
    from wattwho.simulation import household_day, simulate_home, tour

    if corpus is None:
        return (simulate_home if kind == "busy" else household_day if kind == "day" else tour)(seed, **settings)
    if kind == "day":
        raise InputError("A day is made from circuit models only. Leave out --corpus, or use --kind busy or tour.")

    from wattwho.datasets import open_dataset
    from wattwho.simulation.replay import read_takes
    from wattwho.simulation.scenes import scene, scene_tour

    takes = read_takes(open_dataset(corpus).classes())
    return scene(seed, takes, **settings) if kind == "busy" else scene_tour(seed, takes, **settings)  # type: ignore[arg-type]
