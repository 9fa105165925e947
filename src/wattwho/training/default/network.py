"""The default network: a small residual perceptron on one vector of features."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

WIDTH = 144
BLOCKS = 2
JITTER = 0.2
"""Noise on the standardised features in training: a real appliance lies near the simulated ones, not among them."""


class Perceptron(nn.Module):
    mean: Tensor
    scale: Tensor
    jitter: Tensor

    def __init__(self, features: Tensor, classes: int, jitter: Tensor) -> None:
        super().__init__()
        self.register_buffer("jitter", jitter, persistent=False)
        self.register_buffer("mean", features.mean(0))
        # The floor keeps a feature that barely varied in training from being magnified without limit in use.
        self.register_buffer("scale", 1 / features.std(0).nan_to_num().clamp(min=0.2))
        self.entry = nn.Linear(features.shape[1], WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
            for _ in range(BLOCKS)
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, classes)

    def embed(self, features: Tensor) -> Tensor:
        standard = (features - self.mean) * self.scale
        hidden = self.entry(standard + self.jitter * torch.randn_like(standard) if self.training else standard)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        embedding: Tensor = self.norm(hidden)
        return embedding

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.head(self.embed(features))
        return logits


def build(inputs: Sequence[NDArray[Any]], classes: int, jitter: ArrayLike = JITTER) -> Perceptron:
    """An untrained network that standardises its input by the training features. `jitter` may be one for each."""
    return Perceptron(torch.as_tensor(inputs[0]).float(), classes, torch.as_tensor(jitter).float())
