"""`wattwho train`."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from wattwho.cli.options import with_input_options
from wattwho.cli.printing import JsonFlag, check_outputs, say
from wattwho.cli.training_options import DeviceFlag, LabelFlag, open_labelled, print_scores
from wattwho.errors import InputError, needs_extra
from wattwho.options import InputOptions


def register(app: typer.Typer) -> None:
    app.command()(train)


def _share(part: str) -> Any:
    return typer.Option(min=0, max=0.9, metavar="SHARE", help=f"The share of the groups that {part}: 0.2 unless given.")


@with_input_options
def train(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    options: InputOptions,
    data: Annotated[Path | None, typer.Argument(metavar="DATA", help="Labelled recordings.")] = None,
    network: Annotated[
        Literal["physics", "deit", "concat"] | None,
        typer.Option(help="physics, unless given, is the default model's; the others are the papers'."),
    ] = None,
    label: LabelFlag = None,
    split: Annotated[
        Literal["appliance", "site", "batch", "take"] | None,
        typer.Option(help="What is held out whole: an appliance unless given."),
    ] = None,
    validation: Annotated[float | None, _share("choose the epoch and the thresholds")] = None,
    test: Annotated[float | None, _share("give the score")] = None,
    mixes: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Scenes mixed from the recordings: 1000 unless given.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, metavar="N", help="12 unless given.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=2, metavar="N", help="128 unless given.")] = None,
    learning_rate: Annotated[float | None, typer.Option(min=1e-9, metavar="X", help="0.002 unless given.")] = None,
    backbone: Annotated[str | None, typer.Option(metavar="NAME", help="deit, concat: any timm model.")] = None,
    pretrained: Annotated[bool | None, typer.Option("--pretrained", help="deit, concat: fetch its weights.")] = None,
    distillation: Annotated[
        Literal["soft", "hard", "none"] | None, typer.Option(help="deit: soft unless given.")
    ] = None,
    teacher: Annotated[str | None, typer.Option(metavar="NAME", help="deit: resnet18 unless given.")] = None,
    bitmap: Annotated[int | None, typer.Option(min=8, max=256, metavar="M", help="deit: 32 unless given.")] = None,
    patch: Annotated[int | None, typer.Option(min=1, metavar="PIXELS", help="deit: 8 unless given.")] = None,
    blocks: Annotated[
        Literal["centred", "small", "paper"] | None,
        typer.Option(help="concat: centred unless given; paper is 2 kHz and 7 s."),
    ] = None,
    recipe: Annotated[
        Literal["default", "deit", "concat", "alarm", "kinds", "finish"] | None,
        typer.Option(help="Train a shipped model again, on DATA and simulated loads, or on those alone."),
    ] = None,
    traces: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The alarm, kinds and finish recipes: measured power traces.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A check in seconds, whose model is of no use.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N")] = 0,
    device: DeviceFlag = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model that is in the folder.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on labelled recordings. After a break, the same command carries on."""
    design = _given(
        network=network, backbone=backbone, pretrained=pretrained, distillation=distillation, teacher=teacher,
        bitmap=bitmap, patch=patch, blocks=blocks,
    )  # fmt: skip
    plan = _given(label=label, split=split, validation=validation, test=test, mixes=mixes)
    pace = _given(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate)
    if recipe and (fixed := design | plan | pace | ({"the input options": True} if options != InputOptions() else {})):
        raise InputError(f"A recipe fixes {', '.join(fixed).replace('_', ' ')}. Leave that out, or leave out --recipe.")
    if not recipe and not data:
        raise InputError("There is nothing to train on. Give labelled recordings, or --recipe for a shipped model.")
    if traces and not recipe:
        raise InputError("Only a recipe reads --traces. Leave it out.")
    _check_folder(out, overwrite)
    dataset = open_labelled(data, options) if data else None
    with needs_extra("train", "Training"):
        from wattwho.datasets import check_for_training
        from wattwho.training import loop, methods, own_data
        from wattwho.training.recipe_options import RecipeOptions
        from wattwho.training.recipes import run_recipe

    loop.pick_device(device)
    if recipe:
        if dataset is not None:
            check_for_training(dataset)
        check_outputs(out, None)
        scores = run_recipe(RecipeOptions(recipe, out, data, traces, seed, device, quick))
    else:
        assert dataset is not None
        method = methods.choose_method(**design)
        data_plan = own_data.DataPlan(**_given(mixes=20 if quick else None) | plan)
        schedule = replace(
            loop.TrainingSchedule(epochs=1 if quick else 12, batch_size=128, seed=seed, device=device), **pace
        )
        check_outputs(out, None)
        command = shlex.join(["wattwho", *sys.argv[1:]])
        scores = own_data.train_on_dataset(dataset, method, data_plan, schedule, out, command).card.scores
    print_scores(scores, as_json)
    if recipe in ("alarm", "kinds", "finish"):  # --model chooses only what gives an event its type
        say(f"Wrote the model. To use it, copy its files over those in the package's models/{recipe}.")
    else:
        say(f"Wrote the model. To use it: wattwho analyze RECORDING --model {shlex.quote(str(out.absolute()))}")


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _check_folder(out: Path, overwrite: bool) -> None:
    from wattwho.recognition.model_card import CARD_FILE, NETWORK_FILE

    if not overwrite and any((out / name).exists() for name in (CARD_FILE, NETWORK_FILE)):
        raise InputError(f"{out} already holds a model. Choose another folder, or add --overwrite.")
