"""`wattwho evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from wattwho.cli.options import with_input_options
from wattwho.cli.printing import JsonFlag, ModelFlag, check_outputs, say
from wattwho.cli.training_options import LabelFlag, open_labelled, print_scores
from wattwho.errors import InputError, needs_extra
from wattwho.options import InputOptions

PICTURES = (".png", ".svg", ".pdf")


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


@with_input_options
def evaluate(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Labelled recordings.")],
    options: InputOptions,
    model: ModelFlag = "default",
    label: LabelFlag = None,
    confusion: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the confusion matrix, as PNG, SVG or PDF.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model on labelled recordings that it was not trained on."""
    if confusion and (confusion.suffix.lower() not in PICTURES or confusion.is_dir()):
        raise InputError(f"--confusion would write over {confusion}. Give a file name ending in {', '.join(PICTURES)}.")
    from wattwho.recognition.model import load_model

    loaded = load_model(model)
    dataset = open_labelled(data, options).labelled_by(label or loaded.card.training.get("label", "type")).classes()
    with needs_extra("train", "Scoring a model"):
        from wattwho.training import metrics, scoring

    check_outputs(confusion and confusion.parent, None)
    scores = scoring.evaluate(loaded, dataset)
    if confusion:
        metrics.draw_confusion(scores, confusion)
        say(f"Confusion matrix: {confusion}")
    print_scores(scores, as_json)
