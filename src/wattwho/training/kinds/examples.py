"""The runs that a monitor finds in a home, each with the true appliance that made it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wattwho.learning.past import WINDOW_S
from wattwho.learning.run_table import RunTable
from wattwho.monitor import Monitor
from wattwho.records import UNKNOWN, Chunk, Floats
from wattwho.uses import PROGRAMME, PROGRAMMES

GHOST = "ghost"
"""The kind of the owner of runs that no appliance made."""
_EDGE_S = 4
_LEAST_HELD = 0.4
"""A run is a ghost if no appliance drew this share of its power."""
_LARGE_W = 600.0
_SIZE_SPREADS, _USE_SPREAD, _REACTIVE_SPREAD = (0.3, 0.12), 0.01, 0.3
"""In logarithms: of an appliance's small and large loads' powers, of those in each use, and of its reactive power."""
_LENGTH_SPREADS, _WARP_SPREAD, _WARP_S, _SHIFT_S = (0.12, 0.2), 0.25, 600.0, 3 * 3600.0
"""In logarithms: of all its times, without stages and with, and of each piece of this length. Then its shift."""
_USE_LENGTH_SHARE = 0.5
_MISSED = 0.4, 1.0
"""The beta distribution of the share of a machine's small runs that are left out."""
_REHEAT_CHANCE, _REHEAT_S = 0.3, (30.0, 400.0)
"""That a machine heats once more in each programme, and for how long."""
_HEAT_SPREAD, _TWO_PARTS_CHANCE, _MISTYPED_CHANCE = 0.25, 0.04, 0.05
"""In the logarithm of a heat's length. Then the chances that the tracker takes it for two loads, or another type."""
_PASTS_S = 3600.0 * np.array([1.5, 5, 15, 30, 72, 72])
"""A past is one to three times one of these."""
_COLUMNS = [each.name for each in fields(RunTable) if each.name != "span_s"]


class LabelledHome(NamedTuple):
    table: RunTable
    owners: Any
    """For each run, the place of its appliance in `kinds`."""
    kinds: Any
    """Each appliance's, also where the model has no such kind."""

    def save(self, path: Path) -> None:
        np.savez_compressed(path, owners=self.owners, kinds=self.kinds, **asdict(self.table))

    @classmethod
    def load(cls, path: Path) -> "LabelledHome":
        with np.load(path) as arrays:
            table = RunTable(**{name: arrays[name] for name in _COLUMNS}, span_s=float(arrays["span_s"]))
            return cls(table, arrays["owners"], arrays["kinds"])


def runs_found(chunks: Iterable[Chunk], rate: float, phases: int) -> RunTable:
    monitor = Monitor(rate, phases=phases)
    for chunk in chunks:
        monitor.push(chunk)
    monitor.flush()
    return monitor.household.run_table()


def label_runs(table: RunTable, kinds: Sequence[str], watts: Floats) -> LabelledHome:
    """A run's appliance drew its power, and rose and fell with it. `watts` has a row for each appliance."""
    watts = np.maximum(watts - np.percentile(watts[:, ::60], 1, axis=1, keepdims=True).clip(0), 0)
    totals_ws, last = watts.cumsum(axis=1), watts.shape[1] - 1 - _EDGE_S
    on = np.clip(table.on_s.astype(int), _EDGE_S, last - 1)
    off = np.clip(table.off_s.astype(int), on + 1, last)
    held = np.minimum((totals_ws[:, off] - totals_ws[:, on - 1]) / (3600 * table.energy_wh), 1)
    scores = np.full(held.shape, 0.2)
    for at in (on, off):
        edges_w = np.ptp(watts[:, at[:, None] + np.arange(-_EDGE_S, _EDGE_S + 1)], axis=2)
        scores += np.exp(-abs(np.log((edges_w + 1) / table.power_w)))
    # A learnt load may be only a part of its appliance's power, so its times count for more than its edges.
    for number in np.unique(table.learnt[table.learnt > 0]):
        is_own, is_on = table.learnt == number, np.zeros(watts.shape[1], bool)
        for first, end in zip(on[is_own], off[is_own], strict=True):
            is_on[first:end] = True
        shares = np.minimum(watts[:, ::30] / np.median(table.power_w[is_own]), 1)
        scores[:, is_own] += (
            3 * (shares @ is_on[::30] / np.sqrt((shares**2).sum(axis=1) * is_on[::30].sum() + 1))[:, None] ** 2
        )
    owners = np.where(held.max(axis=0) > _LEAST_HELD, (held * scores).argmax(axis=0), len(kinds))
    return LabelledHome(table, owners, np.array([*kinds, GHOST]))


def recombined(homes: Sequence[LabelledHome], rng: np.random.Generator) -> Iterator[LabelledHome]:
    """Without end: homes in which some kinds come from other homes, all varied, each cut to some length."""
    kinds = sorted({str(kind) for home in homes for kind in home.kinds})
    appliances = [
        [(kind, _rows(home.table, home.owners == k)) for k, kind in enumerate(home.kinds) if (home.owners == k).any()]
        for home in homes
    ]
    while True:
        host, parts = int(rng.integers(len(homes))), []
        is_moved = rng.random(len(kinds)) < rng.random()
        for kind, donor in zip(kinds, np.where(is_moved, rng.integers(len(homes), size=len(kinds)), host), strict=True):
            for table in (table for own, table in appliances[donor] if own == kind):
                renumbered = replace(table, learnt=(table.learnt > 0) * (table.learnt + 1000 * donor))
                table = _varied(_repeated(renumbered, rng), rng, donor != host, kind in PROGRAMMES)
                parts.append((kind, _with_other_heats(table, rng) if kind in PROGRAMMES else table))
        span_s = min(rng.choice(_PASTS_S) * rng.uniform(1, 3), WINDOW_S)
        end_s = rng.uniform(span_s, WINDOW_S)
        columns = {name: np.concatenate([getattr(table, name) for _, table in parts]) for name in _COLUMNS}
        table, owners = (
            RunTable(**columns, span_s=span_s),
            np.repeat(np.arange(len(parts)), [len(each) for _, each in parts]),
        )
        is_inside = (table.off_s >= end_s - span_s) & (table.on_s < end_s - 1)
        if is_inside.sum() > 1:
            table = _rows(_retimed(table, table.on_s, np.minimum(table.off_s, end_s)), is_inside)
            yield LabelledHome(table, owners[is_inside], np.array([kind for kind, _ in parts]))


def _rows(table: RunTable, chosen: Any) -> RunTable:
    return replace(table, **{name: getattr(table, name)[chosen] for name in _COLUMNS})


def _retimed(table: RunTable, on_s: Floats, off_s: Floats) -> RunTable:
    return replace(
        table, on_s=on_s, off_s=off_s, energy_wh=table.energy_wh * np.maximum(off_s - on_s, 1) / table.length_s
    )


def _repeated(table: RunTable, rng: np.random.Generator) -> RunTable:
    """A short past again and again, at other hours unless the appliance runs all day."""
    count = round(WINDOW_S / table.span_s)
    is_constant = table.length_s.sum() > table.span_s / 5
    shifts_s = np.arange(count) * (table.span_s + (not is_constant) * rng.normal(0, _SHIFT_S / 2, count))
    shifts_s, table = np.repeat(shifts_s, len(table)), _rows(table, np.tile(np.arange(len(table)), count))
    return replace(table, on_s=table.on_s + shifts_s, off_s=table.off_s + shifts_s)


def _varied(table: RunTable, rng: np.random.Generator, is_moved: bool, has_stages: bool) -> RunTable:
    """Another device of its kind: its large and its small loads are resized apart, and its times are warped."""
    uses, is_large = table.series(np.zeros(len(table), int), PROGRAMME.longest_pause_s), table.power_w > _LARGE_W
    sizes = np.exp(rng.normal(0, _SIZE_SPREADS))[is_large.astype(int)]
    sizes *= np.exp(rng.normal(0, _USE_SPREAD, uses.max() + 1)[uses] * (table.learnt == 0))
    signatures = table.signatures * sizes[:, None]
    signatures[:, 1] *= np.exp(rng.normal(0, _REACTIVE_SPREAD))
    table = replace(table, energy_wh=table.energy_wh * sizes, signatures=signatures)
    if not is_moved:
        return table
    # Each use is warped about its own start, so that it stays on its day.
    firsts_s = np.full(uses.max() + 1, np.inf)
    np.minimum.at(firsts_s, uses, table.on_s)
    knots_s, stretches = (
        _WARP_S * np.arange(WINDOW_S / _WARP_S),
        rng.normal(0, _LENGTH_SPREADS[has_stages], len(firsts_s)),
    )
    warped_s = _WARP_S * np.cumsum(np.exp(rng.normal(0, _WARP_SPREAD * has_stages, len(knots_s))))
    stretches, begins_s = (
        np.exp(stretches[0] + _USE_LENGTH_SHARE * stretches)[uses],
        firsts_s[uses] + rng.normal(0, _SHIFT_S),
    )
    on_s, off_s = (
        begins_s + stretches * (np.interp(times_s - firsts_s[uses], knots_s, warped_s) - warped_s[0])
        for times_s in (table.on_s, table.off_s)
    )
    # The tracker can miss a machine's small loads, altogether or in part.
    loads = np.unique(np.where(table.learnt > 0, -table.learnt, np.arange(len(table))), return_inverse=True)[1]
    is_kept = is_large | (rng.random(len(table))[loads] > has_stages * rng.beta(*_MISSED))
    return _rows(_retimed(table, on_s, off_s), is_kept)


def _with_other_heats(table: RunTable, rng: np.random.Generator) -> RunTable:
    """Other programmes of a machine, and the mistakes that the tracker makes with a heater above a turning drum."""
    heats = np.flatnonzero((table.power_w > _LARGE_W) & (table.length_s > _REHEAT_S[0]))
    if not len(heats):
        return table
    uses = table.series(np.zeros(len(table), int), PROGRAMME.longest_pause_s)
    again = heats[np.unique(uses[heats], return_index=True)[1]] if rng.random() < _REHEAT_CHANCE else heats[:0]
    parted = heats[rng.random(len(heats)) < _TWO_PARTS_CHANCE]
    lengths_s = table.length_s
    lengths_s[heats] *= np.exp(rng.normal(0, _HEAT_SPREAD) + rng.normal(0, _HEAT_SPREAD / 2, len(heats)))
    sizes, shares = np.ones(len(table)), rng.uniform(0.15, 0.85, len(parted))
    sizes[parted] = shares
    sizes = np.concatenate([sizes, 1 - shares, np.ones(len(again))])
    later_s = table.on_s[again] + lengths_s[again] + np.exp(rng.uniform(np.log(30), np.log(1200)))
    on_s = np.concatenate([table.on_s, table.on_s[parted] + 1, later_s])
    lengths_s = np.concatenate(
        [lengths_s, lengths_s[parted], np.full(len(again), np.exp(rng.uniform(*np.log(_REHEAT_S))))]
    )
    table = _retimed(_rows(table, np.concatenate([np.arange(len(table)), parted, again])), on_s, on_s + lengths_s)
    types = np.where(
        rng.random(len(table)) < _MISTYPED_CHANCE, rng.choice(["microwave", UNKNOWN], len(table)), table.types
    )
    return replace(table, energy_wh=table.energy_wh * sizes, signatures=table.signatures * sizes[:, None], types=types)
