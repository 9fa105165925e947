"""Giving each group of runs its appliance, so that ids stay as they were and a user's edits win."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wattwho.learning.grouping import Group
from wattwho.learning.loads import LoadModel
from wattwho.learning.past import PastRun
from wattwho.learning.stored_loads import entry_of
from wattwho.recognition.matching import ENTRY_LENGTH, ExampleIndex
from wattwho.recognition.roster import MOST_LOADS, Roster, is_edited, spoken
from wattwho.records import CHARGER, OTHER, UNKNOWN, Appliance
from wattwho.uses import PROGRAMMES

_LEAST_OWNED = 0.4
"""A group goes to a user's appliance if that has this share of its energy."""
_LEAST_LOAD_SHARE = 0.02
_SLOW_KINDS = ("fridge", CHARGER)


class Standing(NamedTuple):
    """What is known from outside the past that is being grouped."""

    owned: set[int]
    """The appliances that a user has edited."""
    merged: set[int]
    """Those of them into which a user has merged another."""
    older: set[int]
    """Those that have runs from before this past."""
    is_sure: bool
    """Whether the past is long enough to show that a kind was wrong."""
    cut_s: float
    """A programme's run from before this may belong to a wash whose beginning is forgotten."""
    keeps_unread: bool = False
    """Runs that the kinds model did not read this time stay where they are. A machine's always do."""


def place_groups(groups: list[Group], runs: list[PastRun], roster: Roster, standing: Standing) -> list[int]:
    """The appliance of each run."""
    owned = standing.owned
    members = [[runs[place] for place in group.runs] for group in groups]
    holders = [_energy_by_appliance(own) for own in members]
    chosen: dict[int, int] = {}
    kinds: dict[int, str | None] = {}
    for k in sorted(range(len(groups)), key=lambda k: (not any(run.is_pinned for run in members[k]), -len(members[k]))):
        owner = max(holders[k].keys() & owned, key=holders[k].__getitem__, default=None)
        if owner is not None and holders[k][owner] > _LEAST_OWNED * holders[k].total():
            kind = kinds.setdefault(owner, roster[owner].kind or groups[k].kind or None)
            is_pinned = any(run.is_pinned and run.appliance_id == owner for run in members[k])
            if groups[k].kind in ("", kind) or is_pinned or (owner in standing.merged and _is_lost(groups[k], roster)):
                chosen[k] = owner
    for k, group in sorted(enumerate(groups), key=lambda pair: not pair[1].kind):
        if k in chosen:
            continue
        free = [
            each for each in roster.appliances if each.id not in owned and each.id not in kinds and each.kind != OTHER
        ]
        heir = _heir(group, holders[k], free, standing)
        is_worth_a_row = group.matters and (group.stands_out or not standing.older)
        if heir is None and is_worth_a_row:
            heir = roster.found(_main_type(members[k]))
        if heir and (is_worth_a_row or (heir.id in standing.older and not heir.provisional)):
            chosen[k], kinds[heir.id] = heir.id, group.kind or (None if standing.is_sure else heir.kind)
    for appliance_id, kind in kinds.items():
        roster.put(replace(roster[appliance_id], kind=kind))

    placed = [0] * len(runs)
    for k, group in enumerate(groups):
        for place, run in zip(group.runs, members[k], strict=True):
            stays = run.appliance_id in roster and _stays(run, roster[run.appliance_id], group, standing)
            placed[place] = run.appliance_id if stays else chosen.get(k) or _other(roster).id
    return placed


def _is_lost(group: Group, roster: Roster) -> bool:
    """Whether its own appliance may be the one that a user merged away. A machine's heat can look like a kettle's."""
    return group.kind in _SLOW_KINDS or all(each.kind != group.kind for each in roster.appliances)


def _stays(run: PastRun, holder: Appliance, group: Group, standing: Standing) -> bool:
    return (
        run.is_pinned
        or (holder.id in standing.owned and group.kind in ("", holder.kind))
        or ((standing.keeps_unread or holder.kind in PROGRAMMES) and not (group.is_read or holder.provisional))
        or (holder.kind in PROGRAMMES and run.track.run.on_s < standing.cut_s)
    )


def describe(
    appliance: Appliance, runs: list[PastRun], loads: list[int], models: Mapping[int, LoadModel], roster: Roster
) -> Appliance:
    """With the type, name and loads that its runs show. Loads that this past did not see are kept."""
    if appliance.kind == OTHER:
        return appliance
    load_type = _main_type(runs)
    if load_type == CHARGER and appliance.kind != CHARGER:  # no alarm bore it out
        load_type = "electronics"
    by_load: dict[int, list[PastRun]] = {}
    for run, load in zip(runs, loads, strict=True):
        by_load.setdefault(load, []).append(run)
    total_wh = sum(run.track.run.energy_wh for run in runs)
    ranked = sorted(by_load.values(), key=lambda own: -sum(run.track.run.energy_wh for run in own))
    entries = [
        entry_of(_typical(own).track, next((models[run.load] for run in own if run.load and run.load in models), None))
        for own in ranked
        if sum(run.track.run.energy_wh for run in own) >= _LEAST_LOAD_SHARE * total_wh or len(own) > 2
    ]
    index = ExampleIndex([replace(appliance, signatures=(), loads=tuple(entries))])
    unseen = [entry for entry in appliance.loads if not index.holds(entry)]
    is_new, appliance = (
        appliance.provisional,
        replace(appliance, provisional=False, loads=tuple([*entries, *unseen][:MOST_LOADS])),
    )
    if appliance.taught:
        return appliance
    stem, name = spoken(appliance.kind or load_type), appliance.name
    if name.rstrip("0123456789").strip() != stem or (appliance.kind and name != stem and not roster.named(stem)):
        name = roster.unused(stem) if appliance.kind else roster.plain_name(load_type)
    elif is_new and not appliance.kind:  # its number was chosen among provisional ones, most of which have gone
        name = min(name, roster.plain_name(load_type), key=lambda each: (len(each), each))
    return replace(appliance, type=load_type, name=name)


def successors(roster: Roster, used: set[int], older: set[int]) -> dict[int, int]:
    """For each unnamed appliance that has fallen silent, the one in use that its main load's starts now go to."""
    index = ExampleIndex(each for each in roster.appliances if each.id in used and not (each.kind or is_edited(each)))
    silent = [
        each
        for each in roster.appliances
        if each.id in older - used - roster.merged_by_user and each.loads and not (each.kind or is_edited(each))
    ]
    takers = {each.id: index.nearest(UNKNOWN, each.loads[0][: ENTRY_LENGTH - 1]) for each in silent}
    return {gone: taker for gone, taker in takers.items() if taker}


def _heir(group: Group, holders: Counter[int], free: list[Appliance], standing: Standing) -> Appliance | None:
    """The appliance with most of the group's energy. Kinds count first, since heaters of one power look the same."""

    def may_take(each: Appliance) -> bool:
        if each.kind and each.id in standing.older and not standing.is_sure:
            return not group.kind
        return not each.kind or (group.is_learnt and each.kind in _SLOW_KINDS)

    same_kind = [each for each in free if group.kind and each.kind == group.kind]
    holding = [each for each in free if holders[each.id] > 0.1 * holders.total() and may_take(each)]
    candidates = [each for each in same_kind if holders[each.id] or group.kind != "fridge"] or holding
    return max(candidates, key=lambda each: (not each.provisional, holders[each.id]), default=None)


def _energy_by_appliance(runs: list[PastRun]) -> Counter[int]:
    energies = Counter[int]()
    for run in runs:
        if run.appliance_id:
            energies[run.appliance_id] += int(1000 * run.track.run.energy_wh) + 1
    return energies


def _main_type(runs: list[PastRun]) -> str:
    energies = Counter[str]()
    for run in runs:
        energies[run.track.run.type] += int(1000 * run.track.run.energy_wh) * (run.track.run.type != UNKNOWN)
    return energies.most_common(1)[0][0]


def _typical(runs: list[PastRun]) -> PastRun:
    """The one nearest the median signature."""
    signatures = np.array([run.track.signature for run in runs])
    return runs[int(np.linalg.norm(signatures - np.median(signatures, axis=0), axis=1).argmin())]


def _other(roster: Roster) -> Appliance:
    other = next((each for each in roster.appliances if each.kind == OTHER), None)
    return other or roster.put(Appliance(id=roster.new_id(), name=roster.unused(OTHER), type=UNKNOWN, kind=OTHER))
