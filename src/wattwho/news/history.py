"""What news is decided from: the last weeks of one home, as they are known at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from functools import cached_property

import numpy as np

from wattwho.records import Appliance, Floats, Run
from wattwho.spans import Spans

HOUR_S, DAY_S = 3600.0, 86_400.0
RUNS_KEPT_S = 14 * DAY_S
"""What is usual for an appliance is taken from this long."""
DAYS_KEPT = 28
LONG_RUN_S = HOUR_S
RECENT_S = 4 * HOUR_S
"""About the longest programme."""
POWER_KEPT_S, POWER_STEP_S = 3600, 5
SHORT_GAP_S = 60.0
"""No programme or fridge cycle fits into a gap as short as this, which a restart makes."""
WHOLE_SHARE = 0.95
"""A span that was watched for this share of its time can be compared with others."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Day:
    """One calendar day that has ended. Without a tariff it has no cost."""

    date: date
    start_s: float
    end_s: float
    energy_wh: float
    always_on_wh: float
    appliances_wh: Mapping[int, float] = field(default_factory=dict)
    cost: float | None = None
    always_on_cost: float | None = None


@dataclass(frozen=True, kw_only=True)
class History:
    """Times are seconds from `epoch`, a Unix time."""

    now_s: float
    """How far the energy has been booked. It stands still while the sensor is silent."""
    watched: Spans
    """The time in which every phase was seen."""
    appliances: Mapping[int, Appliance]
    runs: Sequence[Run] = ()
    """Earliest first."""
    long_runs: Sequence[Run] = ()
    """Those of any appliance that have lasted LONG_RUN_S, earliest first."""
    recent_runs: Sequence[Run] = ()
    """Those of any appliance that began in the last RECENT_S."""
    power_w: Floats = field(default_factory=lambda: np.zeros(POWER_KEPT_S // POWER_STEP_S))
    """The home's mean power in each POWER_STEP_S of the last POWER_KEPT_S."""
    days: Sequence[Day] = ()
    """Earliest first, up to yesterday."""
    epoch: float = 0.0
    zone: tzinfo | None = None
    currency: str = ""

    @cached_property
    def watched_since_s(self) -> float:
        """The end of the last gap that was not short, or now if a gap lasts."""
        spans = Spans(self.watched.pairs(), SHORT_GAP_S).pairs()
        return spans[-1][0] if spans and spans[-1][1] >= self.now_s - 1 else self.now_s

    def watched_s(self, start_s: float, end_s: float) -> float:
        return self.watched.within(start_s, end_s).total_s

    def is_whole(self, start_s: float, end_s: float) -> bool:
        return self.watched_s(start_s, end_s) >= WHOLE_SHARE * (end_s - start_s)

    def runs_of(self, appliance: Appliance) -> list[Run]:
        return [run for run in self.runs if run.appliance_id == appliance.id]

    def local(self, time_s: float) -> datetime:
        return datetime.fromtimestamp(self.epoch + time_s, self.zone)
