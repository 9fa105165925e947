"""The one driver that trains every shipped model: `wattwho train --recipe NAME`."""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from wattwho.errors import InputError
from wattwho.recognition.model_card import CARD_FILE
from wattwho.training.alarm.recipe import train_alarm
from wattwho.training.checkpoint import discard_checkpoints
from wattwho.training.default.recipe import train_default
from wattwho.training.finish.recipe import train_finish
from wattwho.training.kinds.recipe import train_kinds
from wattwho.training.papers.recipe import train_paper_model
from wattwho.training.recipe_options import RecipeOptions


class Trainer(NamedTuple):
    train: Callable[[RecipeOptions], None]
    """Writes the model folder."""
    reads_corpus: bool = True
    reads_traces: bool = False
    uses_gpu: bool = True


RECIPES = {
    "default": Trainer(train_default),
    "deit": Trainer(train_paper_model),
    "concat": Trainer(train_paper_model),
    "alarm": Trainer(train_alarm, reads_traces=True, uses_gpu=False),
    "kinds": Trainer(train_kinds, reads_corpus=False, reads_traces=True, uses_gpu=False),
    "finish": Trainer(train_finish, reads_corpus=False, reads_traces=True, uses_gpu=False),
}


def run_recipe(options: RecipeOptions) -> dict[str, Any]:
    """Write the model to `options.out`, and return the scores in its card."""
    recipe = RECIPES[options.name]
    if options.corpus and not recipe.reads_corpus:
        raise InputError(f"The {options.name} recipe reads no labelled recordings. Leave out {options.corpus}.")
    if options.traces and not recipe.reads_traces:
        raise InputError(f"The {options.name} recipe reads no power traces. Leave out --traces.")
    if options.device == "cuda" and not recipe.uses_gpu:
        raise InputError(f"The {options.name} recipe trains on the CPU alone. Leave out --device.")
    recipe.train(options if recipe.uses_gpu else replace(options, device="cpu"))
    if options.work.exists():
        shutil.rmtree(options.work)
    discard_checkpoints(options.out)
    scores: dict[str, Any] = json.loads((options.out / CARD_FILE).read_bytes()).get("scores", {})
    return scores
