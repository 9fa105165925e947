"""The kinds model: a small transformer over a home's episodes, whose attention also reads each pair's features."""

import torch
from torch import Tensor, nn

from wattwho.learning.kinds import KINDS

WIDTH, PAIR_WIDTH, HEADS, LAYERS = 64, 24, 4, 4
_DROPOUT = 0.1


class _Layer(nn.Module):
    """Each head gathers the other episodes' values and the pairs' features, or nothing if none is relevant."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.project, self.bias = (
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 3 * WIDTH),
            nn.Linear(PAIR_WIDTH, HEADS),
        )
        self.mix = nn.Sequential(
            nn.Linear(2 * WIDTH + HEADS * PAIR_WIDTH, 2 * WIDTH),
            nn.ReLU(),
            nn.Linear(2 * WIDTH, WIDTH),
            nn.Dropout(_DROPOUT),
        )

    def forward(self, states: Tensor, pairs: Tensor) -> Tensor:
        own = self.norm(states)
        queries, keys, values = self.project(own).unflatten(1, (3, HEADS, -1)).permute(1, 2, 0, 3)
        logits = queries @ keys.transpose(1, 2) * (HEADS / WIDTH) ** 0.5 + 3 * self.bias(pairs).permute(2, 0, 1)
        attention = nn.functional.pad(logits, (0, 1), value=3.0).softmax(dim=2)[..., :-1]
        gathered = (attention @ values).transpose(0, 1).flatten(1), (attention.transpose(0, 1) @ pairs).flatten(1)
        return states + self.mix(torch.cat([own, *gathered], dim=1))  # type: ignore[no-any-return]


class KindsNetwork(nn.Module):
    """It learns more `labels` than KINDS, since a toaster and a coffee maker are easier to part once each is known."""

    mean: Tensor
    spread: Tensor

    def __init__(self, examples: Tensor, pair_features: int, load_pair_features: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("mean", examples.mean(dim=0))
        self.register_buffer("spread", examples.std(dim=0) + 1e-3)
        self.embed = nn.Sequential(nn.Linear(examples.shape[1], 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))
        self.embed_pairs = nn.Linear(pair_features, PAIR_WIDTH)
        self.embed_load_pairs = nn.Linear(load_pair_features, PAIR_WIDTH, bias=False)
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYERS))
        self.norm, self.label = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, labels)
        self.sides, self.relate = nn.Linear(WIDTH, 3 * PAIR_WIDTH), nn.Linear(PAIR_WIDTH, PAIR_WIDTH)
        self.judge = nn.Linear(PAIR_WIDTH, 1)

    def forward(self, features: Tensor, pairs: Tensor, loads: Tensor, load_pairs: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each episode's label, and of each pair's being one appliance."""
        habits = self.embed_load_pairs(load_pairs).index_select(1, loads).index_select(0, loads)
        states, pairs = (
            self.embed((features - self.mean) / self.spread),
            (2 * (self.embed_pairs(pairs) + habits)).relu(),
        )
        for layer in self.layers:
            states = layer(states, pairs)
        states = self.norm(states)
        one, other, place = self.sides(states).chunk(3, dim=1)
        logits = self.judge((2 * self.relate(pairs) + one[:, None] + other).relu())[..., 0]
        products = place @ place.T / PAIR_WIDTH**0.5
        squares = (place * place).sum(dim=1) / PAIR_WIDTH**0.5
        return self.label(states), logits + logits.T + products - (squares[:, None] + squares) / 2


class Committee(nn.Module):
    """What ships: the mean of a few networks, with every label that is not one of KINDS counted as no kind."""

    def __init__(self, members: list[KindsNetwork]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, features: Tensor, pairs: Tensor, loads: Tensor, load_pairs: Tensor) -> tuple[Tensor, Tensor]:
        logits = (member(features, pairs, loads, load_pairs) for member in self.members)
        labels, together = map(torch.stack, zip(*logits, strict=True))
        kinds = labels.softmax(dim=2).mean(dim=0)[:, 1 : len(KINDS)]
        return torch.cat([1 - kinds.sum(dim=1, keepdim=True), kinds], dim=1), together.sigmoid().mean(dim=0)
