"""`wattwho train --recipe alarm`: the networks that judge a load and follow it, from made-up scenes.

Every third measured device of each kind is kept out, so that the model which ships is the one that is scored.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from joblib import delayed
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from wattwho.alarms.evidence import MOVE_SCALE, STRIDE
from wattwho.alarms.follower import EDGE_INPUTS, MEMORY, MINUTE_INPUTS
from wattwho.alarms.verdict import Verdict
from wattwho.datasets import open_dataset
from wattwho.errors import InputError
from wattwho.progress import progress_bar
from wattwho.simulation.replay import Take, read_takes
from wattwho.training.alarm.behaviours import MeasuredLoads, is_kept_out
from wattwho.training.alarm.close_calls import close_call
from wattwho.training.alarm.examples import SERIES_STEP, examples
from wattwho.training.alarm.followed_scenes import followed_loads
from wattwho.training.alarm.follower_network import FollowerNetwork, OneStep
from wattwho.training.alarm.long_scenes import courses
from wattwho.training.alarm.network import RiseNetwork, StartNetwork
from wattwho.training.alarm.scenes import Stock
from wattwho.training.cores import on_every_core
from wattwho.training.credits import TRACEBASE, credits_for
from wattwho.training.export import count_parameters, write_onnx
from wattwho.training.recipe_options import RecipeOptions

DESCRIPTION = (
    "Two networks give the log odds that a load is an e-bike's charger. model.onnx judges a step of rectifier pulses "
    "from its shape, its start and its first 10 minutes. rise.onnx judges any load from its course over up to 8 hours. "
    "A third, follower.onnx, follows its power, its stage and its end. They have met only simulated chargers."
)
TRACE_CREDITS = TRACEBASE, "Charge curves logged by Colin Winslow (MIT) and Hilo Software (MIT)"
_SCENES = [Stock.busy_scene] * 14 + [Stock.scene] * 14 + [close_call] * 24
_COURSES, _FOLLOWED = 250, 100
"""What is made of each stock."""
_STOCKS_A_JOB = 10
_SCALE_WEIGHT, _COURSE_WEIGHT, _SHARE_WEIGHT = 0.15, 1.0, 2.0
_COURSE_LAGS = 1, 4
"""In strides. A course is judged by its changes over these."""
_STAGE_WEIGHT, _EDGE_WEIGHT = 0.15, 2.0
_USUAL_ROWS, _USUAL_MINUTES = 20, 50
_HARD_LOSS, _LEAST_CHANCE = 0.12, 0.12
"""Where an example's first two losses were small, it is taken at a chance in proportion to them."""

Examples = dict[int, list[Tensor]]
"""By their length, a column for each field. The first two are the network's inputs."""


class Task(NamedTuple):
    file: str
    examples: Callable[[Stock], Iterable[Any]]
    network: Callable[[Examples], nn.Module]
    losses: Callable[..., Tensor]
    """From the network and the columns, a row for each example. The first is the log loss of its main answer."""
    save: Callable[[nn.Module, Examples, Path], None]
    stocks: int
    epochs: int
    learning_rate: float
    batch_rows: int


def _start_losses(
    network: nn.Module, series: Tensor, summaries: Tensor, targets: Tensor, weights: Tensor, courses: Tensor
) -> Tensor:
    outputs = network(series.mul_(SERIES_STEP), summaries)
    supply, battery, continues = functional.binary_cross_entropy_with_logits(
        outputs[:, :3], targets[:, :3], reduction="none"
    ).T
    # The scale's error is taken to have a logistic distribution.
    errors = (outputs[:, 3] - targets[:, 3]) * torch.exp(-outputs[:, 4])
    scale = _SCALE_WEIGHT * (outputs[:, 4] + errors + 2 * functional.softplus(-errors))
    # The course's errors are taken to have a Cauchy distribution, since another load's step can pass for its own.
    errors = (outputs[:, len(Verdict._fields) :] - courses) / MOVE_SCALE
    changes = ((errors[:, lag:] - errors[:, :-lag]).square() / math.sqrt(lag * STRIDE) for lag in _COURSE_LAGS)
    course = _COURSE_WEIGHT * torch.stack([each.log1p().mean(1) for each in changes]).mean(0)
    losses = [battery, supply, continues * targets[:, 1], (scale + course) * targets[:, 0]]
    return torch.stack(losses, 1) * weights[:, None]


def _rise_losses(network: nn.Module, rows: Tensor, facts: Tensor, shares: Tensor, is_charging: Tensor) -> Tensor:
    odds, found = network(rows, facts).unbind(2)
    charger = functional.binary_cross_entropy_with_logits(odds, is_charging, reduction="none")
    share = _SHARE_WEIGHT * (found - shares).abs() * (0.15 + is_charging.amax(1, keepdim=True))
    return torch.stack([charger.sum(1), share.sum(1)], 1) / _USUAL_ROWS


def _follower_losses(network: nn.Module, rows: Tensor, facts: Tensor, targets: Tensor, edge_weights: Tensor) -> Tensor:
    beliefs, edge_odds = network(rows, facts)
    odds, shares, labels = torch.cat([beliefs[..., 1:], edge_odds], 2), targets[..., 0], targets[..., 1:]
    losses = functional.binary_cross_entropy_with_logits(odds, labels.nan_to_num(), reduction="none") * (labels >= 0)
    runs = labels[..., 0] != 1
    # The root lets small errors count, since most lines are calm.
    share = (((beliefs[..., 0] - shares).square() + 1e-4) ** 0.35 - 0.04) * runs
    stages = _STAGE_WEIGHT * losses[..., 1:3].sum(2) * runs
    parts = [losses[..., 0] + _EDGE_WEIGHT * (losses[..., 3:] * edge_weights).sum(2), share, stages]
    return torch.stack(parts, 2).sum(1) / _USUAL_MINUTES


def _save_for_any_length(network: nn.Module, found: Examples, path: Path) -> None:
    inputs = [each[:1].float().numpy() for each in found[max(found)][:2]]
    write_onnx(network, inputs, path, ({1: torch.export.Dim.DYNAMIC}, None))


def _save_one_step(network: nn.Module, found: Examples, path: Path) -> None:
    rows, facts = (each.numpy() for each in found[max(found)][:2])
    inputs = rows[:, 0, : MINUTE_INPUTS + EDGE_INPUTS], facts, np.ones((1, 1 + MEMORY), np.float32)
    assert isinstance(network, FollowerNetwork)
    write_onnx(OneStep(network), inputs, path)


def _start_network(found: Examples) -> StartNetwork:
    return StartNetwork(found[min(found)][0].shape[2], torch.cat([summaries for _, summaries, *_ in found.values()]))


START = Task(
    "model.onnx",
    lambda stock: (each for make in _SCENES for each in examples(make(stock), stock.rng)),
    _start_network,
    _start_losses,
    _save_for_any_length,
    stocks=1750,
    epochs=10,
    learning_rate=4e-3,
    batch_rows=48_000,
)
RISE = Task(
    "rise.onnx",
    lambda stock: courses(stock, _COURSES),
    lambda found: RiseNetwork(found[min(found)][1].shape[1]),
    _rise_losses,
    _save_for_any_length,
    stocks=400,
    epochs=12,
    learning_rate=5e-3,
    batch_rows=1500,
)
FOLLOWER = Task(
    "follower.onnx",
    lambda stock: followed_loads(stock, _FOLLOWED),
    lambda _: FollowerNetwork(),
    _follower_losses,
    _save_one_step,
    stocks=300,
    epochs=20,
    learning_rate=5e-3,
    batch_rows=16_000,
)


def train_alarm(options: RecipeOptions) -> None:
    if not options.traces:
        raise InputError("The alarm learns from measured power traces. Give their folder with --traces.")
    takes = kept_in(read_takes(open_dataset(options.corpus).classes())) if options.corpus else []
    traces, parameters = MeasuredLoads(options.traces), {}
    scores: dict[str, Any] = {"about": "New scenes of the same devices."}
    options.out.mkdir(parents=True, exist_ok=True)
    for number, whole in enumerate((RISE, START, FOLLOWER)):
        task = whole._replace(stocks=1, epochs=1) if options.quick else whole
        found = examples_of(task, traces, takes, [options.seed, number, 0])
        torch.manual_seed(options.seed)
        fit(task, network := task.network(found), found)
        task.save(network, found, options.out / task.file)
        found = examples_of(task._replace(stocks=task.stocks // 60 + 1), traces, takes, [options.seed, number, 1])
        parameters[task.file], scores[task.file] = count_parameters(network), score(task, network, found)
    card = {"format": 1, "name": "alarm", "description": DESCRIPTION, "parameters": parameters}
    sources = [*credits_for(take.site for take in takes), *TRACE_CREDITS]
    card |= {"command": options.command, "sources": sources, "scores": scores}
    (options.out / "card.json").write_text(json.dumps(card, indent=2) + "\n", "utf-8")


def kept_in(takes: Sequence[Take]) -> list[Take]:
    names = {take.type: [other.name for other in takes if other.type == take.type] for take in takes}
    return [take for take in takes if not is_kept_out(take.name, names[take.type])]


def examples_of(task: Task, traces: MeasuredLoads, takes: Sequence[Take], seed: list[int]) -> Examples:
    seeds, by_length = [[*seed, number] for number in range(task.stocks)], defaultdict(list)
    jobs = [
        delayed(_columns_of)(task, traces, takes, seeds[first : first + _STOCKS_A_JOB])
        for first in range(0, task.stocks, _STOCKS_A_JOB)
    ]
    for length, columns in on_every_core("Making scenes", jobs):
        by_length[length].append(columns)
    return {
        length: [torch.from_numpy(np.concatenate(parts)) for parts in zip(*by_length.pop(length), strict=True)]
        for length in sorted(by_length)
    }


def _columns_of(
    task: Task, traces: MeasuredLoads, takes: Sequence[Take], seeds: list[list[int]]
) -> list[tuple[int, list[NDArray[Any]]]]:
    by_length = defaultdict(list)
    for seed in seeds:
        for example in task.examples(Stock(np.random.default_rng(seed), traces, takes)):
            by_length[len(example[0])].append(example)
    return [(length, [np.array(column) for column in zip(*rows, strict=True)]) for length, rows in by_length.items()]


def _batches(task: Task, chances: dict[int, Tensor]) -> Iterator[tuple[int, Tensor]]:
    """Each batch's length and examples. An example is taken at its chance."""
    for length, own in chances.items():
        taken = torch.randperm(len(own))
        taken = taken[torch.rand(len(own)) < own[taken]]
        for numbers in taken.tensor_split(math.ceil(len(taken) * length / task.batch_rows)) if len(taken) else ():
            yield length, numbers


def fit(task: Task, network: nn.Module, found: Examples) -> None:
    """AdamW with importance sampling: most examples are soon easy, so those are taken seldom and then count for more.

    Batches differ in length, which the shared loop does not allow.
    """
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.12, fused=True)
    chances = {length: torch.ones(len(columns[0])) for length, columns in found.items()}
    network.train()
    with progress_bar("Training", task.epochs) as advance:
        for epoch in range(task.epochs):
            batches = list(_batches(task, chances))
            for step, index in enumerate(torch.randperm(len(batches)).tolist(), 1):
                done, (length, numbers) = (epoch + step / len(batches)) / task.epochs, batches[index]
                optimizer.param_groups[0]["lr"] = task.learning_rate * min(25 * done, 1.001 - done)
                losses = task.losses(network, *(each[numbers].float() for each in found[length]))
                optimizer.zero_grad()
                torch.autograd.backward((losses.sum(1) / chances[length][numbers]).sum() / 256)
                nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
                optimizer.step()
                chances[length][numbers] = (losses.detach()[:, :2].sum(1) / _HARD_LOSS).clamp(_LEAST_CHANCE, 1)
            advance()
    network.eval()


def score(task: Task, network: nn.Module, found: Examples) -> dict[str, Any]:
    batches = _batches(task, {length: torch.ones(len(columns[0])) for length, columns in found.items()})
    with torch.no_grad():
        losses = torch.cat([task.losses(network, *(each[rows].float() for each in found[n])) for n, rows in batches])
    return {"examples": len(losses), "log_loss": round(float(losses[:, 0].mean()), 4)}
