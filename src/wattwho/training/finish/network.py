"""The network that judges whether a programme has finished."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

_WIDTH, _FACTS_WIDTH, _HIDDEN, _DROPOUT = 48, 96, 128, 0.1


class FinishNetwork(nn.Module):
    """It reads each span in the light of the facts, and then beside the next span. The logits are for no and yes."""

    def __init__(self, channels: int, spans: int, facts: int) -> None:
        super().__init__()
        self.facts = nn.Sequential(nn.Dropout(_DROPOUT / 2), nn.Linear(facts, _FACTS_WIDTH), nn.SiLU())
        self.spans, self.context = nn.Linear(channels, _WIDTH), nn.Linear(_FACTS_WIDTH, _WIDTH)
        self.ages = nn.Parameter(torch.zeros(spans, _WIDTH))
        self.pairs = nn.Linear(2 * _WIDTH, _WIDTH)
        self.answer = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear((spans - 1) * _WIDTH + _FACTS_WIDTH, _HIDDEN),
            nn.SiLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(_HIDDEN, 2),
        )

    def forward(self, spans: Tensor, facts: Tensor) -> Tensor:
        facts = self.facts(facts)
        spans = silu(self.spans(spans.transpose(1, 2)) + self.ages + self.context(facts)[:, None])
        pairs = silu(self.pairs(torch.cat([spans[:, 1:], spans[:, :-1]], 2)))
        return self.answer(torch.cat([pairs.flatten(1), facts], 1))  # type: ignore[no-any-return]
