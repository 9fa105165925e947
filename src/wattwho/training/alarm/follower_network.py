"""The network that follows a load: a filter whose gains a recurrent unit sets."""

import torch
from torch import Tensor, nn

from wattwho.alarms.follower import EDGE_INPUTS, MEMORY, MINUTE_INPUTS, VIEWS

_WIDTH, _HIDDEN = 96, MEMORY - 2 * VIEWS
_FACTS = 2 * VIEWS + 5
_MINUTE = [VIEWS] * 7 + [3, 3, 2]
"""The parts of `Follower.minute_inputs`."""
_POWERS = [0, VIEWS - 1]
"""The views that read the load's power."""
_MEASURES = 12
_RATE = 0.02
"""The share of its power that a taper loses in a minute, roughly."""


class FollowerNetwork(nn.Module):
    """Its state is the load's share of its first power, the unit's own, and two guesses at the other loads' level.

    In each minute it chooses among several measures of the load's move, and how far each guess follows the line.
    A guess that waits while a drum turns shows afterwards how the load changed meanwhile.
    """

    def __init__(self) -> None:
        super().__init__()
        self.minutes = nn.Linear(MINUTE_INPUTS + 2 * VIEWS + 2 + _FACTS, _WIDTH)
        self.surprises = nn.Linear(4 * VIEWS + 7, _WIDTH, bias=False)
        self.unit = nn.GRUCell(_WIDTH, _HIDDEN)
        self.gains = nn.Linear(_HIDDEN + _WIDTH, _MEASURES + 4)
        self.stages = nn.Sequential(nn.Linear(_HIDDEN, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, 3))
        self.edges = nn.Sequential(
            nn.Linear(EDGE_INPUTS + 4 * VIEWS + 5 + _HIDDEN + _FACTS, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, 1),
        )
        with torch.no_grad():  # it begins by remembering long and moving little
            self.unit.bias_hh[_HIDDEN : 2 * _HIDDEN] = torch.linspace(-1, 4, _HIDDEN)
            self.gains.bias[_MEASURES] = 4

    def forward(self, rows: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
        """A row has a minute, and then some edges within it. It gives the beliefs after each minute and each edge."""
        state = torch.cat([facts[:, 2 * VIEWS, None], facts.new_zeros(len(facts), MEMORY)], 1)
        beliefs, edge_odds, _ = self.follow(rows, facts, state)
        return beliefs, edge_odds

    def follow(self, rows: Tensor, facts: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        minutes, own, facts = rows[..., :MINUTE_INPUTS], facts[:, :VIEWS], _squeezed(facts, 0.3)[:, None]
        move, slope, fall, level, _, _, _, filtered, _, least = torch.split(minutes, _MINUTE, 2)
        fine = _squeezed(torch.cat([move, slope, filtered[..., :2]], 2), 0.004)
        seen = self.minutes(torch.cat([_squeezed(minutes, 0.1), fine, facts.expand(-1, rows.shape[1], -1)], 2))
        moves = torch.cat([move[..., _POWERS], slope[..., _POWERS], filtered[..., :2]], 2)
        states = [state]
        for minute in zip(*(each.unbind(1) for each in (seen, moves, move, fall, level, least)), strict=True):
            states.append(self._step(states[-1], own, *minute))
        before, after = torch.stack(states[:-1], 1), torch.stack(states[1:], 1)
        beliefs = torch.cat([after[..., :1], 4 * self.stages(after[..., 1 : 1 + _HIDDEN])], 2)
        edges = torch.unflatten(rows[..., MINUTE_INPUTS:], 2, (-1, EDGE_INPUTS))
        return beliefs, self._edge_odds(edges, before[:, :, None], own[:, None, None], facts[:, None]), states[-1]

    def _step(
        self,
        state: Tensor,
        own: Tensor,
        seen: Tensor,
        moves: Tensor,
        move: Tensor,
        fall: Tensor,
        level: Tensor,
        least: Tensor,
    ) -> Tensor:
        share, hidden, others = torch.split(state, [1, _HIDDEN, 2 * VIEWS], 1)
        load, others, known = share * own, torch.unflatten(others, 1, (2, VIEWS)), share.detach()
        left = (level - load)[:, None] - others
        # A stop's move and fall are the load itself, so these two are then near nothing.
        misfits = torch.stack([move + known * own, fall - known * own], 1) / known[..., None]
        surprises = torch.cat([_squeezed(left.detach(), 0.02), _squeezed(misfits, 0.1)], 1)
        ratios = torch.cat([known, least / known + 0.01], 1).log()
        inputs = (seen + self.surprises(torch.cat([surprises.flatten(1), ratios, _sizes(surprises)], 1))).relu()
        hidden = self.unit(inputs, hidden)
        choice, rate, follows = self.gains(torch.cat([hidden, inputs], 1)).split([_MEASURES + 1, 1, 2], 1)
        measures = torch.cat([moves, left[:, :, _POWERS].flatten(1), level[:, _POWERS] - share], 1).clamp(-1, 1)
        change = (choice.softmax(1)[:, :-1] * measures).sum(1, keepdim=True) + _RATE * rate * rate.abs() * known
        after = (share + change).clamp(0.02, 4.0)
        others = others + (3 * follows).sigmoid()[..., None] * (left - ((after - share) * own)[:, None])
        return torch.cat([after, hidden, others.flatten(1)], 1)

    def _edge_odds(self, edges: Tensor, state: Tensor, own: Tensor, facts: Tensor) -> Tensor:
        share, hidden, others = torch.split(state, [1, _HIDDEN, 2 * VIEWS], 3)
        share, others = share.detach(), torch.unflatten(others.detach(), 3, (2, VIEWS))
        views = torch.unflatten(edges[..., : 3 * VIEWS], 3, (3, VIEWS))
        misfits = torch.cat([views[..., :2, :] - (share * own)[..., None, :], views[..., 2:, :] - others], 3)
        misfits = _squeezed(misfits / share[..., None], 0.1)
        same = (each.expand(*edges.shape[:3], -1) for each in (share.log(), hidden, facts))
        inputs = torch.cat([_squeezed(edges, 0.1), misfits.flatten(3), _sizes(misfits), *same], 3)
        return 4 * self.edges(inputs)[..., 0]  # type: ignore[no-any-return]


class OneStep(nn.Module):
    """As `Follower` runs it: the fields of a Belief, and then the next state."""

    def __init__(self, network: FollowerNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, row: Tensor, facts: Tensor, state: Tensor) -> Tensor:
        beliefs, edge_odds, state = self.network.follow(row[:, None], facts, state)
        return torch.cat([beliefs[:, 0], edge_odds[:, 0], state], 1)


def _squeezed(shares: Tensor, scale: float) -> Tensor:
    """Linear up to the scale, and logarithmic beyond."""
    return shares.sign() * (shares.abs() / scale).log1p() / 2


def _sizes(views: Tensor) -> Tensor:
    return (views.abs().mean(-1) + 0.03).log()
