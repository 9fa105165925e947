"""Fitting a kinds network to recombined homes, a part of one home at a step."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from wattwho.learning.features import Episodes, episodes_of
from wattwho.learning.kinds import KINDS
from wattwho.simulation.lived.habits import HABITS
from wattwho.training.kinds.examples import GHOST, LabelledHome, recombined
from wattwho.training.kinds.network import KindsNetwork

_LABELS = list(dict.fromkeys([*KINDS, GHOST, *HABITS]))
_LEARNING_RATE, _WEIGHT_DECAY, _WARM_UP_STEPS = 2e-3, 0.1, 300
_EPISODE_NOISE, _LOAD_NOISE, _HIDDEN_SHARE = 0.06, 0.2, 0.08
"""In standard deviations. The homes hold few devices, and the network must not know one by its features."""
_PART_EPISODES, _PARTS = (60, 130), 3
"""How many of a home's episodes one step sees, and how many steps a home gives."""
_LEARNT_NEARER = 4.0
"""A learnt load's episodes are seen from this many times as far, since they are judged by each other."""
_SHUFFLED = 60
"""A home's parts are spread among this many steps."""
_PAIR_LOSS_TIMES = 12.0


class HomePart(NamedTuple):
    inputs: dict[str, Tensor]
    labels: Tensor
    together: Tensor
    weights: Tensor


def parts_of(home: LabelledHome, rng: np.random.Generator) -> Iterator[HomePart]:
    """The episodes around some moments of a home. A step's work grows with the square of their number."""
    episodes = episodes_of(home.table, home.table.loads())
    energies = np.zeros((len(episodes.energy_wh) + 1, len(home.kinds)))
    np.add.at(energies, (episodes.of_runs, home.owners), home.table.energy_wh)
    owners, times_s = energies[:-1].argmax(axis=1), np.zeros(len(energies))
    times_s[episodes.of_runs] = home.table.on_s
    for _ in range(min(_PARTS, 1 + len(owners) // _PART_EPISODES[0])):
        apart_s = abs(times_s[:-1] - rng.choice(times_s[:-1])) / np.where(episodes.learnt, _LEARNT_NEARER, 1)
        chosen = apart_s.argsort()[: rng.integers(*_PART_EPISODES)]
        yield _part(episodes, chosen, owners[chosen], home.kinds)


def _part(episodes: Episodes, chosen: Any, owners: Any, kinds: Any) -> HomePart:
    """Important episodes weigh more, and an appliance with many does not outweigh one with few."""
    part = episodes._replace(
        features=episodes.features[chosen], pairs=episodes.pairs[np.ix_(chosen, chosen)], loads=episodes.loads[chosen]
    )
    weights = np.sqrt(episodes.importance_wh[chosen])
    weights /= np.sqrt(np.bincount(owners, weights)[owners])
    return HomePart(
        {name: torch.from_numpy(array) for name, array in part.inputs.items()},
        torch.tensor([_LABELS.index(kind) if kind in _LABELS else 0 for kind in kinds])[owners],
        torch.from_numpy((owners[:, None] == owners) & (kinds[owners] != GHOST)).float(),
        torch.from_numpy(weights / weights.sum()).float(),
    )


def fit(homes: Sequence[LabelledHome], steps: int, seed: int, network: KindsNetwork | None = None) -> KindsNetwork:
    """A new network, or the given one with further training."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    parts = (part for home in recombined(homes, rng) for part in parts_of(home, rng))
    waiting = list(itertools.islice(parts, _SHUFFLED))
    if network is None:
        widths = waiting[0].inputs["pairs"].shape[2], waiting[0].inputs["load_pairs"].shape[2]
        network = KindsNetwork(torch.cat([each.inputs["features"] for each in waiting]), *widths, len(_LABELS))
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda k: min((k + 1) / _WARM_UP_STEPS, 1 - k / steps))
    network.train()
    for new in itertools.islice(parts, steps):
        place = rng.integers(_SHUFFLED)
        part, waiting[place] = waiting[place], new
        features = _blurred(part.inputs["features"], part.inputs["loads"], network)
        optimiser.zero_grad()
        loss_of(part, *network(**part.inputs | {"features": features})).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
    return network.eval()


def _blurred(features: Tensor, loads: Tensor, network: KindsNetwork) -> Tensor:
    """A load's episodes share most of their noise, or attention would average it away."""
    shared = torch.randn(int(loads.max()) + 1, features.shape[1])[loads]
    noise = network.spread * (_LOAD_NOISE * shared + _EPISODE_NOISE * torch.randn_like(features))
    return torch.where(torch.rand(features.shape[1]) < _HIDDEN_SHARE, network.mean, features + noise)


def loss_of(part: HomePart, labels: Tensor, together: Tensor) -> Tensor:
    pair_weights = torch.outer(part.weights, part.weights).fill_diagonal_(0)
    pair_loss = binary_cross_entropy_with_logits(together, part.together, pair_weights, reduction="sum")
    return part.weights @ cross_entropy(labels, part.labels, reduction="none") + _PAIR_LOSS_TIMES * pair_loss
