"""Which runs are the charges that the alarm has confirmed."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wattwho.learning.run_table import RunTable
from wattwho.mains.signature import components
from wattwho.records import PHASES, Alarm

_SAME_SHAPE = 0.9
"""A cosine similarity."""
_LEAST_SHARED = 0.4
"""Of the mean of a run's energy and a charge's."""


def are_charges(table: RunTable, alarms: Iterable[Alarm]) -> Any:
    """For each alarm, it marks the run of its shape that shares the most of its energy."""
    is_charge, sizes = np.zeros(len(table), bool), np.linalg.norm(table.signatures, axis=1)
    for alarm in alarms:
        if (curve := alarm.curve) is None:
            continue
        shape, end_s = components(curve.amps), alarm.cleared_s or table.off_s.max()
        is_alike = table.signatures @ shape > _SAME_SHAPE * sizes * np.linalg.norm(shape)
        is_alike &= (table.phases >> PHASES.index(alarm.phase) & 1) > 0
        charge_w = np.interp(np.linspace(alarm.start_s, end_s), curve.time_s, curve.power_w).mean()
        joint_s = np.minimum(table.off_s, end_s) - np.maximum(table.on_s, alarm.start_s)
        shared_wh = joint_s * np.minimum(table.energy_wh / table.length_s, charge_w / 3600)
        shares = is_alike * 2 * shared_wh / (table.energy_wh + charge_w * (end_s - alarm.start_s) / 3600)
        is_charge[shares.argmax()] |= shares.max() > _LEAST_SHARED
    return is_charge
