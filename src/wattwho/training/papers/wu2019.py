"""The experiments of Wu and Wang 2019: which way of looking past a background works, and how far down."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from wattwho.datasets import Dataset
from wattwho.errors import InputError
from wattwho.evaluation.classification import classification_scores
from wattwho.features.spectrogram import PAPER_BLOCKS, SpectrogramFeatures
from wattwho.simulation import Traces
from wattwho.training.examples import Example, to_samples, with_targets
from wattwho.training.loop import LearningCurve, TrainingSchedule, fit, predict
from wattwho.training.networks.concatenate import ConcatenateNetwork, PlainNetwork
from wattwho.training.papers.boosting import fit_boosting, harmonic_features
from wattwho.training.papers.premises import premises
from wattwho.training.papers.results import Figures, ResultTable, TrialLog, percent
from wattwho.training.papers.wandering import Wandering
from wattwho.training.papers.wu2019_events import RATIOS_DB, Events, MeasuredEvents, MixedEvents
from wattwho.training.samples import Samples

Build = Callable[[str, Sequence[int], int], nn.Module]

SMALLEST_BLOCKS = SpectrogramFeatures(frame_cycles=2, bins=32)

RAW, SUBTRACTION, BOOSTING = "Concatenate network, raw", "Spectral subtraction, then CNN", "Gradient boosting on ΔI"
NETWORKS: dict[str, tuple[Build, bool]] = {
    RAW: (ConcatenateNetwork, False),
    "Raw, with shared embedding weights": (partial(ConcatenateNetwork, shared=True), False),
    "Raw, with no similarity module": (partial(ConcatenateNetwork, similarity=False), False),
    "Plain CNN, whole spectrogram": (partial(PlainNetwork, whole=True), False),
    SUBTRACTION: (partial(PlainNetwork, whole=False), True),
    "Concatenate network, centred": (ConcatenateNetwork, True),
}
"""How each is built, and whether its blocks are centred. A centred mixed block is the mix less the background."""
METHODS = (*NETWORKS, BOOSTING)
MAIN_METHODS = (RAW, SUBTRACTION, BOOSTING)
"""The paper's main claim is about the first two."""
CONVERGED_GAIN = 0.05
"""A network has converged when twice the epochs lower its validation loss by less than this share."""
_PARTS = (*(f"{ratio:+d} dB" for ratio in RATIOS_DB), "Still", "Moved", "All")


@dataclass(frozen=True, kw_only=True)
class WuSize:
    events: int = 48_000
    """How many are mixed for training. Measured events are all used."""
    epochs: int = 16
    convergence_epochs: tuple[int, ...] = (4, 8, 16, 32, 64, 128)
    """RAW and SUBTRACTION also train afresh for each of these, until they have converged."""
    batch_size: int = 256
    seeds: int = 1
    held_out_sites: int | None = None
    """At most. None is every site that can be tested."""
    backbone: str = "small_resnet"
    blocks: SpectrogramFeatures = SMALLEST_BLOCKS
    mixed_precision: bool = False


SIZES = {
    "quick": WuSize(events=128, epochs=1, convergence_epochs=(1, 2), batch_size=128, held_out_sites=1),
    "default": WuSize(),
    "full": WuSize(
        events=9600, epochs=32, batch_size=128, backbone="densenet121", blocks=PAPER_BLOCKS, mixed_precision=True
    ),
}


def reproduce(
    dataset: Dataset, size: WuSize, folder: Path, device: str = "auto", traces: Traces | None = None
) -> Iterator[ResultTable]:
    """`traces` make the backgrounds of mixed events wander."""
    wandering = {kind: list(devices) for kind, devices in traces.devices.items()} if traces else "steady"
    setting = dataset, size.events, size.batch_size, size.backbone, size.blocks, wandering
    log = TrialLog(folder / "wu2019.json", repr(setting))
    source: MixedEvents | MeasuredEvents
    if all(recording.alone for recording in dataset):
        source = MixedEvents(dataset, size.events, size.blocks.context_s, traces)
        yield from premises(source.takes)
        if traces:
            yield from Wandering(traces).tables()
    elif traces:
        raise InputError("These are whole-home recordings, whose backgrounds are their own. Leave out --traces.")
    else:
        source = MeasuredEvents(dataset, size.blocks.context_s)

    def trials(part: str, experiment: Callable[[], Experiment], name: str, epochs: int = size.epochs) -> list[Figures]:
        key = f"{part}, {name}" + (f", {epochs} epochs" if name in NETWORKS else "")
        return log.trials(key, size.seeds, lambda seed: experiment().run(name, epochs, seed))

    # Events are mixed only if a trial is missing, and only one set of them is in memory.
    within = cache(lambda: Experiment(source.within_sites(), size, device))
    yield convergence(size, partial(trials, "within", within))
    yield _comparison("Within a site", size, {name: trials("within", within, name) for name in METHODS})
    within.cache_clear()
    results: dict[str, list[Figures]] = {name: [] for name in MAIN_METHODS}
    for site in (sites := source.testable_sites()[: size.held_out_sites]):
        across = cache(partial(lambda site: Experiment(source.across_sites(site), size, device), site))
        for name, so_far in results.items():
            so_far += trials(f"without {site}", across, name)
    if sites:
        yield _comparison(f"Across sites ({', '.join(sites)} held out in turn)", size, results)


def convergence(size: WuSize, trials: Callable[[str, int], list[Figures]]) -> ResultTable:
    """One run's curve always ends flat, as its learning rate falls to zero. Only a longer run can show convergence."""
    rows = []
    for name in (RAW, SUBTRACTION):
        previous_loss = math.inf
        for epochs in size.convergence_epochs:
            results = trials(name, epochs)
            loss = statistics.fmean(each["validation"] for each in results)
            rows.append([f"{name}, {epochs}", f"{loss:.3f}", *(percent(results, part) for part in _PARTS)])
            if loss > (1 - CONVERGED_GAIN) * previous_loss:
                break
            previous_loss = loss
    columns = ["Method, epochs", "Validation loss", *_PARTS]
    return ResultTable("Convergence within a site: Brier score, and macro F1 (%) on the test", columns, rows)


def _comparison(title: str, size: WuSize, results: Mapping[str, list[Figures]]) -> ResultTable:
    rows = [[name, *(percent(trials, part) for part in _PARTS)] for name, trials in results.items()]
    return ResultTable(f"{title}: macro F1 (%) after {size.epochs} epochs", ["Method", *_PARTS], rows)


class Experiment:
    """One set of events, on which each method trains and is tested."""

    def __init__(self, events: Events, size: WuSize, device: str) -> None:
        self._events, self._size, self._device = events, size, device
        self._labels = sorted({each.type for each in events.training})
        self._test = self._known(events.test)
        self._samples = cache(self._make_samples)

    def run(self, name: str, epochs: int, seed: int) -> Figures:
        if name == BOOSTING:
            return self._figures(self._boosting_answers(seed))
        answers, curve = self._network_answers(name, epochs, seed)
        return self._figures(answers) | {"validation": min(curve.validation_loss, default=math.nan)}

    def _figures(self, answers: NDArray[np.int64]) -> Figures:
        true, said = np.array([each.type for each in self._test]), np.array(self._labels)[answers]
        is_known = [each.type in self._labels for each in self._events.test]
        ratios = np.array(self._events.test_ratios_db)[is_known]
        parts = {f"{ratio:+d} dB": ratios == ratio for ratio in RATIOS_DB} | {"All": np.ones(len(true), bool)}
        shares = {}
        if self._events.test_moved:
            moved = np.array(self._events.test_moved)[is_known]
            parts |= {"Still": ~moved, "Moved": moved}
            shares = {"share moved": float(moved.mean())}
        return shares | {
            key: classification_scores(list(true[rows]), list(said[rows]))["f1"]
            for key, rows in parts.items()
            if rows.any()
        }

    def _known(self, examples: Sequence[Example]) -> list[Example]:
        return [each for each in examples if each.type in self._labels]

    def _make_samples(self, centred: bool) -> list[Samples]:
        blocks = replace(self._size.blocks, centred=centred)
        parts = self._events.training, self._known(self._events.validation), self._test
        return [to_samples(with_targets(part, self._labels), blocks) for part in parts]

    def _network_answers(self, name: str, epochs: int, seed: int) -> tuple[NDArray[np.int64], LearningCurve]:
        build, centred = NETWORKS[name]
        training, validation, test = self._samples(centred)
        size = self._size
        schedule = TrainingSchedule(
            epochs=epochs,
            batch_size=size.batch_size,
            seed=seed,
            device=self._device,
            mixed_precision=size.mixed_precision,
        )
        torch.manual_seed(seed)
        network = build(size.backbone, training.inputs[0].shape[1:], len(self._labels))
        curve = fit(network, training, validation, schedule, title=name)
        return predict(network, test.inputs, self._device).argmax(1), curve

    def _boosting_answers(self, seed: int) -> NDArray[np.int64]:
        views, targets = zip(*with_targets(self._events.training, self._labels), strict=True)
        trees = fit_boosting(harmonic_features(views), np.array(targets), seed)
        answers: NDArray[np.int64] = trees.predict(harmonic_features([each.view for each in self._test]))
        return answers
