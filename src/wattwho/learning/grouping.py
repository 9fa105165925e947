"""Episodes into groups, each of which is one appliance."""

from typing import Any, NamedTuple

import numpy as np

from wattwho.learning.features import Episodes
from wattwho.learning.kinds import KINDS, NO_KIND, Beliefs
from wattwho.learning.run_table import RunTable
from wattwho.records import CHARGER, Floats
from wattwho.uses import PROGRAMME, PROGRAMMES

LEAST_WH_A_DAY, _LEAST_WH_A_DAY_WITH_KIND = 20.0, 4.0
"""An appliance that uses less is not worth a row of its own."""
_SETTLED_DAYS, _LEAST_OCCASIONS, _OCCASION_PAUSE_S = 14, 3, 6 * 3600.0
"""Once a home is known, a newcomer needs the energy of this many days, or must have recurred."""
_SINGLE_KINDS = (*PROGRAMMES, "kettle", "microwave")
"""A home seldom has two of one of these."""
_JOIN_FROM = 0.3
"""The mean probability from which two clusters are joined. It gave the best energy F1 on lived days of traces."""
_HABIT_ODDS = 3.0
"""How much likelier two episodes are to be one appliance if an established one has held them both."""
_CHARGED_SHARE = 0.25
"""A group is a charger if this share of its energy is in confirmed charges. An alarm can miss a charge."""
_LEAST_FRIDGE_W = 5.0
"""Its mean power. The most frugal fridges on sale take about 50 kWh a year."""


class Group(NamedTuple):
    kind: str
    runs: Any
    """Places in the table."""
    matters: bool
    is_learnt: bool
    stands_out: bool = False
    """It is unlikely to be a stray part of another appliance."""
    is_read: bool = True
    """False for the runs that the kinds model had no room for."""


def group_runs(table: RunTable, episodes: Episodes, beliefs: Beliefs, is_charge: Any, holders: Any) -> list[Group]:
    """The groups, the largest in energy first. Chargers come before all, if a charge had to be moved to one.

    `is_charge` marks the runs that are confirmed charges. `holders` has each run's established appliance, or 0.
    """
    weights = np.sqrt(episodes.energy_wh)
    # One appliance has one kind, so two episodes are no likelier to be one appliance than to be of one kind.
    # The root allows for the model's being too sure of a device that it has not met.
    same_kind = np.sqrt(np.minimum(beliefs.kinds[:, None], beliefs.kinds).sum(axis=2))
    together = _with_habits(np.minimum(beliefs.together, same_kind), episodes, holders, table.energy_wh)
    members = _agglomerate(_first_clusters(episodes, beliefs), together, weights)
    members = members[(-(members @ episodes.energy_wh)).argsort(kind="stable")]
    days, groups = max(table.span_s / 86_400, 0.5), list[Group]()
    for own, kind in zip(members, _likeliest_kinds(members * weights, beliefs.kinds), strict=True):
        runs = np.flatnonzero(np.append(own, False)[episodes.of_runs])
        energy_wh, is_learnt = table.energy_wh[runs].sum(), bool(table.learnt[runs].any())
        if table.energy_wh[runs] @ is_charge[runs] > _CHARGED_SHARE * energy_wh:
            kind = CHARGER
        elif (kind in PROGRAMMES and energy_wh < PROGRAMME.least_wh) or (
            kind == "fridge" and energy_wh * is_learnt < _LEAST_FRIDGE_W * table.span_s / 3600
        ):
            kind = NO_KIND
        matters = energy_wh > days * (_LEAST_WH_A_DAY_WITH_KIND if kind else LEAST_WH_A_DAY)
        occasions = 1 + np.count_nonzero(np.diff(np.sort(table.on_s[runs])) > _OCCASION_PAUSE_S)
        stands_out = bool(kind or occasions >= _LEAST_OCCASIONS or energy_wh > _SETTLED_DAYS * LEAST_WH_A_DAY)
        groups.append(Group(kind, runs, matters, is_learnt, stands_out))
    groups.append(Group(NO_KIND, np.flatnonzero(episodes.of_runs < 0), False, False, is_read=False))
    return _with_every_charge(groups, is_charge)


def _with_every_charge(groups: list[Group], is_charge: Any) -> list[Group]:
    """A charger can share a learnt load with a larger supply of its shape. Its alarms show which runs are its own."""
    others = [group for group in groups if group.kind != CHARGER]
    if not len(strays := np.concatenate([group.runs[is_charge[group.runs]] for group in others])):
        return groups
    first, *rest = [group for group in groups if group.kind == CHARGER] or [Group(CHARGER, strays, True, True, True)]
    others = [group._replace(runs=group.runs[~is_charge[group.runs]]) for group in others]
    return [first._replace(runs=np.union1d(first.runs, strays)), *rest, *others]


def _with_habits(together: Floats, episodes: Episodes, holders: Any, energy_wh: Floats) -> Floats:
    """Without this, an appliance whose loads are in doubt would part and join again from day to day."""
    ids, places = np.unique(holders, return_inverse=True)
    energies = np.zeros((len(together) + 1, len(ids)))
    np.add.at(energies, (episodes.of_runs, places), energy_wh)
    own = ids[energies[:-1].argmax(axis=1)]
    odds = np.where((own[:, None] == own) & (own > 0), _HABIT_ODDS, 1.0)
    return np.asarray(odds * together / (1 + (odds - 1) * together))


def _first_clusters(episodes: Episodes, beliefs: Beliefs) -> Any:
    """Each machine's episodes, each learnt load's, and every other by itself. Two machines' pumps can be one load."""
    count = len(episodes.energy_wh)
    labels = np.where(episodes.learnt > 0, count + episodes.learnt, np.arange(count))
    of_machines = beliefs.kinds[:, [KINDS.index(kind) for kind in PROGRAMMES]]
    labels = np.where(of_machines.sum(axis=1) > 0.5, -1 - of_machines.argmax(axis=1), labels)
    return np.unique(labels)[:, None] == labels


def _agglomerate(members: Any, together: Floats, weights: Floats) -> Any:
    """Average linkage: join the two clusters that are likeliest to be one appliance, and repeat."""
    sizes, is_left = members @ weights, np.ones(len(members), bool)
    means = members * weights / sizes[:, None]
    links = means @ together @ means.T
    np.fill_diagonal(links, -1)
    while links.max() > _JOIN_FROM:
        one, other = np.unravel_index(links.argmax(), links.shape)
        links[one] = links[:, one] = np.average(links[[one, other]], axis=0, weights=sizes[[one, other]])
        links[other] = links[:, other] = links[one, one] = -1
        members[one] |= members[other]
        sizes[one], is_left[other] = sizes[one] + sizes[other], False
    return members[is_left]


def _likeliest_kinds(weights: Floats, kinds: Floats) -> list[str]:
    """From each cluster's weights of the episodes. Of several that seem to be the kettle, only the best is."""
    sizes = weights.sum(axis=1, keepdims=True)
    probabilities = weights @ kinds / sizes
    places = probabilities.argmax(axis=1)
    # Size counts less than probability, since a machine's heat that was mistaken for a boil is large.
    merits = probabilities**2 * np.sqrt(sizes) * (places[:, None] == np.arange(len(KINDS)))
    return [
        NO_KIND if KINDS[place] in _SINGLE_KINDS and merits[:, place].argmax() != k else KINDS[place]
        for k, place in enumerate(places)
    ]
