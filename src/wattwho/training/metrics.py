"""How well a list of answers matches its labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

MISSED = "(not detected)"


def classification_scores(true: Sequence[str], said: Sequence[str]) -> dict[str, Any]:
    """Accuracy, and macro precision, recall and F1 over the true labels. Any other answer is a wrong one."""
    labels = sorted(set(true))
    answers = labels + sorted(set(said) - set(labels))
    precision, recall, f1, events = precision_recall_fscore_support(true, said, labels=labels, zero_division=0.0)
    figures = {"precision": precision, "recall": recall, "f1": f1}
    return {
        "events": len(true),
        "accuracy": round(float(np.mean(np.array(true) == np.array(said))), 4),
        **{name: round(float(values.mean()), 4) for name, values in figures.items()},
        "by_label": {
            label: {"events": int(events[i]), **{name: round(float(values[i]), 4) for name, values in figures.items()}}
            for i, label in enumerate(labels)
        },
        "confusion": {
            "rows": labels,
            "columns": answers,
            "counts": confusion_matrix(true, said, labels=answers)[: len(labels)].tolist(),
        },
    }


def draw_confusion(scores: dict[str, Any], path: Path) -> None:
    """Each cell shows its count, and is shaded by its share of the row."""
    rows, columns, counts = (scores["confusion"][key] for key in ("rows", "columns", "counts"))
    shares = counts / np.sum(counts, axis=1, keepdims=True)
    figure = Figure(figsize=(3.2 + 0.5 * len(columns), 2.2 + 0.45 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.set(xlabel="Answer", ylabel="Label")
    axes.set_title(f"{scores['events']} events: accuracy {scores['accuracy']:.3f}, F1 {scores['f1']:.3f}", fontsize=11)
    for row, column in zip(*np.nonzero(shares), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row][column]), ha="center", va="center", color=colour)
    figure.savefig(path, dpi=150)
