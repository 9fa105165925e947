"""What `train`, `evaluate` and `reproduce` share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wattwho.cli.printing import printable, say
from wattwho.options import InputOptions

if TYPE_CHECKING:
    from wattwho.datasets import Dataset

DeviceFlag = Annotated[
    Literal["auto", "cpu", "cuda"], typer.Option("--device", help="auto takes CUDA if there is one.")
]
LabelFlag = Annotated[
    Literal["type", "category", "appliance"] | None,
    typer.Option("--label", help="What the classes are: types (the default), a public set's own, or appliances."),
]


def open_labelled(path: Path, options: InputOptions) -> "Dataset":
    from wattwho.datasets import open_dataset

    dataset = open_dataset(path, options)
    for note in dataset.notes:
        say(note)
    return dataset


def print_scores(scores: dict[str, Any], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(scores))
    elif "by_label" in scores:
        rows = {printable(label): row for label, row in scores["by_label"].items()}
        width = max(map(len, [*rows, "All (macro)"]))
        typer.echo(f"{'Label':{width}}  Events  Precision  Recall     F1")
        for label, row in [*rows.items(), ("All (macro)", scores)]:
            typer.echo(f"{label:{width}}{row['events']:8}{row['precision']:11.3f}{row['recall']:8.3f}{row['f1']:7.3f}")
        typer.echo(f"\nAccuracy {scores['accuracy']:.3f}")
    elif scores:
        typer.echo(json.dumps(scores, indent=2))
