"""`wattwho train --recipe default`: the model on the whole corpus, with the scores of its held-out twins."""

from pathlib import Path
from tempfile import TemporaryDirectory

from wattwho.errors import InputError
from wattwho.recognition.model import Model
from wattwho.records import TYPES
from wattwho.training.default.accuracy import unseen_sites
from wattwho.training.default.held_out import Study
from wattwho.training.default.recipe import EPOCHS, train_on
from wattwho.training.default.sources import credits_for

DESCRIPTION = (
    "A small perceptron on physics features of an event. It has met only simulated e-bike chargers. A plain rectifier "
    "of about 85 W or more is called a charger; one with active power-factor correction is called electronics."
)
_SCORES = ("starts", "event_f1", "type_f1", "ebike_starts", "ebike_recall", "false_alarms")


def train_default(out: Path, corpus: Path | None, *, seed: int = 0, device: str = "auto", quick: bool = False) -> Model:
    """With no corpus it learns from circuit models alone, and its card has no scores."""
    with TemporaryDirectory() as folder:
        sizes = {"lessons": 60, "scenes": 1} if quick else {}
        study = Study(corpus, Path(folder), seed=seed, device=device, **sizes)
        if corpus and not study.takes:
            raise InputError(
                f"{corpus} holds no recording of one appliance alone with one of the types {', '.join(TYPES)}. "
                "Label it with those, or leave out --recipe to train on your own labels."
            )
        command = (
            f"wattwho train {'CORPUS ' * bool(corpus)}--recipe default --seed {seed} {'--quick ' * quick}--out DIR"
        )
        return ship(study, out, command)


def ship(study: Study, out: Path, command: str) -> Model:
    scores = {}
    if study.sites:
        *_, pooled = unseen_sites(study)
        about = "Scenes mixed from measured recordings with their starts cut off, and simulated chargers."
        figures = {key: round(pooled[key], 4) for key in _SCORES if pooled[key] is not None}
        scores["sites left out"] = {"about": about} | figures
    training = {"recordings": len(study.takes), "events": len(study.lessons.samples), "epochs": EPOCHS}
    card = {"description": DESCRIPTION, "command": command, "sources": credits_for(take.site for take in study.takes)}
    return train_on(study.lessons, out, study.seed, study.device, scores=scores, training=training, **card)
