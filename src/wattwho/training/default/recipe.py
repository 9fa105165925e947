"""The one recipe behind the shipped default model and behind every held-out figure for it."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from wattwho.features.physics import PhysicsFeatures
from wattwho.recognition.model import Model
from wattwho.training.calibration import fit_temperature
from wattwho.training.default.lessons import LABELS, Lessons
from wattwho.training.default.network import build
from wattwho.training.export import export
from wattwho.training.loop import Schedule, fit, predict
from wattwho.training.samples import Samples

LESSONS = 12_000
EPOCHS = 12
UNKNOWN_BELOW = 0.35
_VALIDATE_EVERY = 25


def train_network(samples: Samples, seed: int = 0, device: str = "cpu") -> nn.Module:
    torch.manual_seed(seed)
    network = build(samples.inputs, len(LABELS))
    schedule = Schedule(epochs=EPOCHS, batch_size=512, learning_rate=6e-3, weight_decay=0.1, seed=seed, device=device)
    fit(network, samples, None, schedule, title="Training the default model")
    return network


def train_on(lessons: Lessons, folder: Path, seed: int = 0, device: str = "cpu", **card: Any) -> Model:
    held = lessons.lesson % _VALIDATE_EVERY == 0
    validation = lessons.samples[held]
    network = train_network(lessons.samples[~held], seed, device)
    logits = predict(network, validation.inputs)
    return export(
        network,
        PhysicsFeatures(),
        validation.inputs,
        folder,
        name="default",
        labels=LABELS,
        temperature=fit_temperature(logits, validation.targets),
        unknown_below=UNKNOWN_BELOW,
        **card,
    )
