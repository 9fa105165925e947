"""Appliances that start small circuits of other sorts before their main one."""

from operator import attrgetter
from typing import NamedTuple

from wattwho.records import UNKNOWN
from wattwho.tracking.loads import TrackedLoad
from wattwho.tracking.runs import Runs
from wattwho.view import EventView


class LeadIn(NamedTuple):
    largest_w: dict[str, float]
    """The most that it draws without its main circuit, by the circuit that it then looks like."""
    longest_s: float


LEAD_INS = {"microwave": LeadIn({"inductive": 85.0, "corrected": 85.0, "phase_cut": 450.0, "other": 450.0}, 8.0)}
"""By type. From the corpus: a fan and a lamp, then the transformer, and up to 8 s later the magnetron. The 85 W for a
fan and a lamp were chosen on scenes mixed from it."""
_LEAST_MAIN_VA = 200.0


def lead_in_of(
    load: TrackedLoad, view: EventView, running: list[TrackedLoad], runs: Runs
) -> tuple[TrackedLoad, EventView | None] | None:
    """The running load that this start is a further circuit of, and their joint start if that is still going on.

    Together they must be of a type that starts so, and the start alone must be of no other type.
    """
    if load.anchor_size < _LEAST_MAIN_VA:
        return None
    for lead in sorted((each for each in running if each is not load), key=attrgetter("settled_s"), reverse=True):
        run, pause_s = runs.by_id[lead.run_id], load.on_s - lead.settled_s
        for name, most in LEAD_INS.items():
            largest_w = max(most.largest_w.values()) if run.type == name else most.largest_w.get(lead.circuit_name, 0)
            start = runs.starts.get(run.id) if pause_s < most.longest_s else None
            if lead.power_w < largest_w and (start or (run.type == name and lead.levels)):
                whole = start[0].then(view) if start else None
                if runs.classify(whole or view)[0] == name and (not whole or runs.classify(view)[0] in (name, UNKNOWN)):
                    return lead, whole
    return None
