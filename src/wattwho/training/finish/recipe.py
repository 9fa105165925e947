"""`wattwho train --recipe finish`: the model that says when a programme has finished."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from joblib import delayed

from wattwho.recognition.model_card import CARD_FILE, NETWORK_FILE
from wattwho.simulation import open_traces
from wattwho.training.cores import on_every_core
from wattwho.training.credits import HOUSEHOLDS, TRACEBASE
from wattwho.training.export import count_parameters, write_onnx
from wattwho.training.finish.examples import blurred, followed
from wattwho.training.finish.network import FinishNetwork
from wattwho.training.loop import TrainingSchedule, fit
from wattwho.training.recipe_options import RecipeOptions
from wattwho.training.samples import Samples

HOMES = {followed: (range(1, 101), 3), blurred: (range(2001, 3001), 4)}
"""For each way of making examples, the homes' seeds and their days."""
EPOCHS = 12
_DESCRIPTION = (
    "A small network that reads a machine's latest use, its earlier ones, and the home's last hours. It gives the odds "
    "that the programme has finished."
)


def train_finish(options: RecipeOptions) -> None:
    """Every third measured device is kept out, so that the model which ships is the one that is scored."""
    work, (epochs, most_homes) = options.open_work(), (1, 1) if options.quick else (EPOCHS, None)
    traces = open_traces(options.traces).split("training") if options.traces else None
    jobs = [
        delayed(_cached)(work / f"{seed}.npz", partial(make, seed, 1 if options.quick else days, traces))
        for make, (seeds, days) in HOMES.items()
        for seed in seeds[:most_homes]
    ]
    homes = [each for each in on_every_core("Following homes", jobs) if len(each)]
    inputs = tuple(np.concatenate(parts) for parts in zip(*(each.inputs for each in homes), strict=True))
    samples, (spans, facts) = Samples(inputs, np.concatenate([each.targets for each in homes])), inputs
    torch.manual_seed(options.seed)
    network = FinishNetwork(spans.shape[1], spans.shape[2], facts.shape[1])
    schedule = TrainingSchedule(
        epochs=epochs, batch_size=256, learning_rate=3e-3, weight_decay=0.2, seed=options.seed, device=options.device
    )
    fit(network, samples, None, schedule)
    write_onnx(network, [each[:1].astype(np.float32) for each in inputs], options.out / NETWORK_FILE)
    card = {
        "format": 1,
        "name": "finish",
        "description": _DESCRIPTION,
        "parameters": count_parameters(network),
        "command": options.command,
        "sources": [HOUSEHOLDS, *([TRACEBASE] if traces else [])],
        "homes": len(jobs),
    }
    (options.out / CARD_FILE).write_text(json.dumps(card, indent=2) + "\n", "utf-8")


def _cached(path: Path, make: Callable[[], Samples]) -> list[Samples]:
    if not path.exists():
        found = make()
        np.savez(draft := path.with_suffix(".draft.npz"), *found.inputs, found.targets)
        draft.replace(path)
    with np.load(path) as arrays:
        *inputs, targets = arrays.values()
    return [Samples(tuple(inputs), targets)]
