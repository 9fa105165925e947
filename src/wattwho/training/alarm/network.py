"""The networks that judge a start and a slow rise."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wattwho.alarms.evidence import MEASURES, MOVE_SCALE, STRIDE

_WIDTH, _HIDDEN, _COURSE_WIDTH = 64, 128, 32
_MOVES = slice(10, 17, 2)
"""The columns of a series that read a move in the power, the third harmonic, the higher ones and all of them."""
_MOVES_A_STRIDE = 4 * STRIDE
_COURSE_LAGS = 1, 2, 4, 8
"""In strides."""
_JITTER = 0.05
_PLACES = -100.0, -6.0, 0.0, 6.0, 40.0, 250.0
"""In frames from the edge. Each is the middle of one pool."""
_FINE = 8.0
_RECENT = 2
"""The last pool takes this many strides, in which a stop shows."""
_PAIR_WIDTH = 32
_LAGS = 1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 25, 31
"""In rows."""
_ROW = [1, 1, 1, 1, 1, 8]
"""The columns of `rise.rows_of`."""


class StartNetwork(nn.Module):
    """Convolutions over the frames, pooled by where they lie from the edge.

    It first decides how much of each move is the load's own, and adds those up to the load's course. Training knows
    the true course, which teaches far more than one label for each start does.

    `summaries` are examples, from which its inputs are standardised. The outputs are the fields of a Verdict, and
    then the course at the end of each stride, as a share of the load that it has gained since its edge.
    """

    mean: Tensor
    scale: Tensor
    places: Tensor

    def __init__(self, channels: int, summaries: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", summaries.mean(0))
        self.register_buffer("scale", 1 / (summaries.std(0) + 0.02))
        self.register_buffer("places", torch.tensor(_PLACES).asinh()[:, None])
        self.frames, self.neighbours = nn.Linear(channels, _WIDTH // 2), nn.Linear(3 * _WIDTH, _WIDTH)
        self.strides, self.gates = nn.Linear(_WIDTH // 2 * STRIDE, _WIDTH), nn.Linear(_WIDTH, _MOVES_A_STRIDE)
        self.courses = nn.Sequential(
            nn.Linear(len(_COURSE_LAGS) + 2, _COURSE_WIDTH),
            nn.ReLU(),
            nn.Linear(_COURSE_WIDTH, _COURSE_WIDTH),
            nn.ReLU(),
        )
        facts = summaries.shape[1] + MEASURES
        self.context = nn.Sequential(nn.Linear(facts, _WIDTH), nn.SiLU())
        self.gains = nn.Linear(_WIDTH, _WIDTH)
        pooled = (_WIDTH + _COURSE_WIDTH) * (len(_PLACES) + 1) + _WIDTH + facts
        self.head = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(pooled, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, 5 + MEASURES),
        )

    def forward(self, series: Tensor, summary: Tensor) -> Tensor:
        measures, count = summary[:, :MEASURES], series.shape[0]
        # Measures that agree do so to within a few percent, which would be lost beside those that do not.
        summary = torch.cat([(summary - self.mean) * self.scale, (_FINE * measures).tanh()], 1)
        if self.training:  # exact summaries would let it learn each start by heart
            summary = summary + _JITTER * torch.randn_like(summary)
        context = self.context(summary)
        # Convolutions are written as products, which is twice as quick at this width.
        steps = self.strides(self.frames(series).relu_().reshape(count, -1, _WIDTH // 2 * STRIDE)).relu_()
        padded = functional.pad(steps, (0, 0, 1, 1))
        steps = self.neighbours(torch.cat([padded[:, :-2], steps, padded[:, 2:]], 2))
        steps = (steps + self.gains(context)[:, None]).relu_()
        course, course_steps = self._course(series, steps)
        steps = torch.cat([steps, course_steps], 2)
        place, is_seen = series[:, None, STRIDE // 2 :: STRIDE, 0], series[:, None, STRIDE // 2 :: STRIDE, 1]
        weights = torch.exp(-((place - self.places) ** 2) / 2) * is_seen
        pools = torch.cat(
            [weights / (weights.sum(2, keepdim=True) + 0.3) @ steps, steps[:, -_RECENT:].mean(1, keepdim=True)], 1
        )
        # A logarithm lets one rare move count, and makes a difference between two pools a ratio.
        outputs = self.head(torch.cat([torch.log1p(8 * pools).flatten(1), context, summary], 1))
        odds, correction, spread, choice = outputs.split([3, 1, 1, MEASURES], 1)
        # One of the measures is mostly exact, so it chooses among them and seldom needs to correct that.
        log_scale = (choice.softmax(1) * measures).sum(1, keepdim=True) + 0.02 * correction * (1 + correction.abs())
        return torch.cat([odds, log_scale, spread.clamp(min=-3) - 2.5, course * MOVE_SCALE], 1)

    def _course(self, series: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
        """The sum of the load's own moves since its edge, and what that says in each stride."""
        moves = series[..., _MOVES].sinh() * (series[..., :1] > 1)
        gates = (self.gates(steps) - 2).sigmoid()
        course = (gates * moves.reshape(series.shape[0], -1, _MOVES_A_STRIDE)).sum(2).cumsum(1)
        changes = [course - functional.pad(course, (lag, 0))[:, :-lag] for lag in _COURSE_LAGS]
        views = torch.cat([torch.stack([*changes, course], 2).asinh(), 4 * gates.mean(2, keepdim=True)], 2)
        return course, self.courses(views)


class RiseNetwork(nn.Module):
    """It compares each row with earlier ones. Two rows between which no other load changed show the load's own change.

    For each row it gives the log odds of a charge and the load's share of its first power, from the rows until then.
    """

    lags: Tensor

    def __init__(self, facts: int) -> None:
        super().__init__()
        self.register_buffer("lags", torch.tensor(_LAGS))
        self.rows = nn.Sequential(nn.Linear(facts + 7, _PAIR_WIDTH), nn.SiLU())
        self.later = nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH)
        self.pairs = nn.Linear(16, _PAIR_WIDTH)
        self.matches = nn.Linear(_PAIR_WIDTH, _PAIR_WIDTH)
        self.pools = nn.Parameter(torch.randn(2, len(_LAGS)))
        self.steps = nn.Sequential(nn.Linear(3 * _PAIR_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU())
        self.head = nn.Sequential(
            nn.Linear(2 * _WIDTH + _PAIR_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, 2),
        )

    def forward(self, rows: Tensor, facts: Tensor) -> Tensor:
        earlier = torch.arange(rows.shape[1])[:, None] - self.lags
        pairs = _pair_inputs(rows[:, :, None], rows[:, earlier.clamp(min=0)])
        own_rows = self.rows(torch.cat([_row_inputs(rows), facts[:, None].expand(-1, rows.shape[1], -1)], 2))
        matches = self.matches((self.pairs(pairs) + self.later(own_rows)[:, :, None]).relu_()).relu_()
        pools = (self.pools.sigmoid() * (earlier >= 0)[:, None]) @ matches
        steps = self.steps(torch.cat([pools.flatten(2).log1p(), own_rows], 2))
        odds, share = self.head(torch.cat([steps.cumsum(1).log1p(), steps.log1p(), own_rows], 2)).split(1, 2)
        return torch.cat([2 * odds, 1 + share / 4], 2)


def _row_inputs(rows: Tensor) -> Tensor:
    hours, _, level, slope, unrest, strays = torch.split(rows, _ROW, -1)
    shares = [10 * slope, 4 * unrest, level - level[:, :1], level / 50, strays[..., :1] / 50]
    return torch.cat([_squeezed(torch.cat(shares, -1)), hours.log(), hours[:, :1].log().expand_as(hours)], -1)


def _pair_inputs(later: Tensor, earlier: Tensor) -> Tensor:
    """The factors bring each input to about the same size."""
    hours, volts, level, _, _, strays = torch.split(later - earlier, _ROW, -1)
    *_, slope, unrest, _ = torch.split(earlier, _ROW, -1)
    sizes = (strays[..., 2::2] ** 2 + strays[..., 3::2] ** 2).sqrt()
    own = [2 * level, level / (hours + 0.01), level / (10 * sizes[..., 1:2] + 0.1), 20 * slope]
    others = [4 * volts, 4 * unrest, strays[..., :2].abs(), 4 * sizes, strays[..., :6:2], strays[..., 5:6]]
    return torch.cat([_squeezed(torch.cat(own + others, -1)), (hours + 0.1).log()], -1)


def _squeezed(shares: Tensor) -> Tensor:
    """Linear up to 2%, and logarithmic beyond."""
    return shares.sign() * (shares.abs() / 0.02).log1p()
