"""The default network: a small residual perceptron on one vector of features."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

WIDTH = 144
BLOCKS = 2
JITTER = 0.2
"""Noise on the standardised features in training: a real appliance lies near the simulated ones, not among them."""


class Perceptron(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, features: Tensor, classes: int, width: int, blocks: int) -> None:
        super().__init__()
        self.register_buffer("mean", features.mean(0))
        # The floor keeps a feature that barely varied in training from being magnified without limit in use.
        self.register_buffer("scale", 1 / features.std(0).nan_to_num().clamp(min=0.2))
        self.entry = nn.Linear(features.shape[1], width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(blocks)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(self, features: Tensor) -> Tensor:
        standard = (features - self.mean) * self.scale
        hidden = self.entry(standard + JITTER * torch.randn_like(standard) if self.training else standard)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        logits: Tensor = self.head(hidden)
        return logits


def build(inputs: Sequence[NDArray[Any]], classes: int, width: int = WIDTH, blocks: int = BLOCKS) -> nn.Module:
    """An untrained network that standardises its input by the training features."""
    return Perceptron(torch.as_tensor(inputs[0]).float(), classes, width, blocks)
