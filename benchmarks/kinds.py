"""Trains the kinds model's twin, which has not met the measured devices that are kept out, and then the model itself.

python -m benchmarks.kinds DAYS WORK OUT

It writes OUT/twin, and OUT/kinds, which is the twin after more training with all devices.

This is `wattwho train --recipe kinds` with more homes, in which the traces drive measured cycles. DAYS holds the traces
and their composer, as `benchmarks.composed` describes. WORK keeps each home's labelled runs.
"""

from functools import partial
from pathlib import Path

import numpy as np
import typer

from benchmarks.composed import composer_home, library_of, waveforms_of
from wattwho.records import CYCLE_POINTS
from wattwho.training.kinds import recipe
from wattwho.training.kinds.examples import label_runs, runs_found

SEEDS = {"training": range(11, 47), "kept-out": range(1, 11)}
STAGES = ("training", "twin", recipe.STEPS), ("kept-out", "kinds", recipe.STEPS // 3)
REPEATS = 2
"""A composed home lasts three days and a simulated one a day, so it is drawn more often."""


def composed_homes(folder, work, side):
    label = partial(_labelled, folder, library_of(folder, work / side, side))
    return [recipe.cached(work / f"composed-{seed}.npz", partial(label, seed)) for seed in SEEDS[side]]


def _labelled(folder, library, seed):
    home = composer_home(folder, library, seed, days=3)
    table = runs_found(waveforms_of(home), home.rate, 1)
    watts = [sum(part.shapes @ home._supply / CYCLE_POINTS @ part.watts for part in a.parts) for a in home.appliances]
    return label_runs(table, [appliance.kind for appliance in home.appliances], np.array(watts))


def main(days: Path, work: Path, out: Path):
    work.mkdir(parents=True, exist_ok=True)
    homes, members = recipe.simulated_homes(work, days, "training"), [None] * recipe.MEMBERS
    count = len(homes)
    for stage, (side, name, steps) in enumerate(STAGES):
        composed = composed_homes(days, work, side)
        homes, count = homes + REPEATS * composed, count + len(composed)
        members = recipe.fit_members(homes, steps, 100 * stage, members)
        (out / name).mkdir(parents=True, exist_ok=True)
        recipe.write_model(members, homes[0].table, out / name)
        recipe.write_card(out / name, "python -m benchmarks.kinds DAYS WORK OUT", count, has_traces=True)


if __name__ == "__main__":
    main.__doc__ = __doc__
    typer.run(main)
