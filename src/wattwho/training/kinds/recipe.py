"""`wattwho train --recipe kinds`: the model that gives appliances their kinds."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed

from wattwho.learning.features import episodes_of
from wattwho.learning.kinds import KINDS
from wattwho.learning.run_table import RunTable
from wattwho.progress import say
from wattwho.recognition.model_card import CARD_FILE, NETWORK_FILE
from wattwho.simulation import household_day, open_traces
from wattwho.simulation.lived.traces import Split, Traces
from wattwho.training.credits import HOUSEHOLDS, TRACEBASE
from wattwho.training.export import save_onnx
from wattwho.training.kinds.examples import LabelledHome, label_runs, runs_found
from wattwho.training.kinds.fitting import fit
from wattwho.training.kinds.network import Committee, KindsNetwork
from wattwho.training.recipe_options import RecipeOptions

HOMES, MEMBERS, STEPS = 200, 2, 21_000
RATE_HZ = 1600
_SUPPLIES: tuple[dict[str, Any], ...] = ({}, {}, {"mains_hz": 60}, {}, {}, {"phases": 3}, {}, {}, {}, {"solar": True})
_DESCRIPTION = (
    "The mean of a few small transformers that read a home's episodes, and give the kind of appliance that each "
    "belongs to and which belong to one. Its labels are model-labelled."
)


def train_kinds(options: RecipeOptions) -> None:
    """Run the monitor over simulated homes, label its runs, and fit the model to recombinations of them."""
    work, (count, days, steps) = options.open_work(), (1, 0.25, 20) if options.quick else (HOMES, 1, STEPS)
    homes = simulated_homes(work, options.traces, "all", count, days)
    write_model(fit_members(homes, steps, options.seed), homes[0].table, options.out)
    write_card(options.out, options.command, len(homes), bool(options.traces))


def fit_members(
    homes: Sequence[LabelledHome], steps: int, seed: int, members: Sequence[KindsNetwork | None] = (None,) * MEMBERS
) -> list[KindsNetwork]:
    """New networks, or these with further training. Each has a process, since a step is too small to share out."""
    return list(Parallel(MEMBERS)(delayed(fit)(homes, steps, seed + k, each) for k, each in enumerate(members)))


def simulated_homes(
    work: Path, traces: Path | None, side: Split, count: int = HOMES, days: float = 1
) -> list[LabelledHome]:
    """Homes are short and many, since the model needs many devices more than many days. Traces drive every fourth."""
    library, homes = open_traces(traces).split(side) if traces else None, []
    for seed in range(1, count + 1):
        own = None if seed % 4 else library
        homes.append(cached(work / f"{side if own else 'simulated'}-{seed}.npz", partial(_simulated, seed, own, days)))
    return homes


def cached(path: Path, label: Callable[[], LabelledHome]) -> LabelledHome:
    if not path.exists():
        say(f"Labelling the runs of {path.stem}.")
        label().save(draft := path.with_suffix(".draft.npz"))
        draft.replace(path)
    return LabelledHome.load(path)


def _simulated(seed: int, traces: Traces | None, days: float) -> LabelledHome:
    supply = _SUPPLIES[seed % len(_SUPPLIES)]
    home = household_day(seed, days * 86_400, RATE_HZ, start_hour=3, traces=traces, **supply)
    table = runs_found(home.chunks(), RATE_HZ, home.phases)
    watts = np.array([appliance.watts(home.start_s, int(home.duration_s)) for appliance in home.appliances])
    return label_runs(table, [appliance.kind for appliance in home.appliances], watts)


def write_model(members: list[KindsNetwork], example: RunTable, folder: Path) -> None:
    episodes, loads = torch.export.Dim("episodes"), torch.export.Dim("loads")
    shapes = {0: episodes}, {0: episodes, 1: episodes}, {0: episodes}, {0: loads, 1: loads}
    inputs = list(episodes_of(example, example.loads()).inputs.values())
    save_onnx(Committee(members), inputs, ["kinds", "together"], folder / NETWORK_FILE, shapes)


def write_card(folder: Path, command: str, homes: int, has_traces: bool) -> None:
    card = {
        "format": 1,
        "name": "kinds",
        "description": _DESCRIPTION,
        "labels": KINDS,
        "command": command,
        "sources": [HOUSEHOLDS, *([TRACEBASE] if has_traces else [])],
        "homes": homes,
    }
    (folder / CARD_FILE).write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")
