"""When to learn, and how much. It follows the stream's own times, so any chunking gives the same."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from wattwho.learning.past import WINDOW_S
from wattwho.tracking.circuits import CIRCUITS
from wattwho.tracking.outputs import Track

LEAST_PAST_S = 3600.0
"""Nothing is learnt from less."""
LEARN_EVERY_S = 3 * 3600.0
SEARCH_EVERY_S = 24 * 3600.0
"""The search for new loads is the slow part. It runs whenever the past has trebled, and at least this often."""
_ROUNDS = 2
_OVERLAP_S = 2 * 3600.0
"""With no search, only the time since the last learning is decoded again, and this much before it."""
_QUIET_S, _LONGEST_WAIT_S = 150.0, 900.0
"""Learning waits for this long after a slow load's start or stop, which the minutes could not yet show."""
_PROGRAMME_WH, _WASHING_WH, _PROGRAMME_QUIET_S = 200.0, 15.0, 200.0
"""Once fast loads have used this much and then rested, a wash may have ended. Less is enough while one is on."""


class Plan(NamedTuple):
    oldest_s: float
    """What is older is forgotten."""
    decode_from_s: float
    rounds: int
    """Of the search."""


@dataclass
class Schedule:
    began_s: float = math.inf
    learnt_s: float = -math.inf
    searched_s: float = -math.inf
    switched_s: float = -math.inf
    awaited_wh: float = math.inf
    """Learning comes early once fast runs have ended with this much energy."""
    rested_s: float = math.inf
    """When the last of them ended."""
    fast_ids: set[int] = field(default_factory=set)
    """Of those that are on."""

    def note(self, track: Track) -> None:
        """A run has started, changed or stopped."""
        run = track.run
        if _is_working(track):
            self.fast_ids.add(run.id)
        elif run.id in self.fast_ids or (run.off_s is not None and track.is_fast):
            self.fast_ids.discard(run.id)
            self.awaited_wh, self.rested_s = self.awaited_wh - run.energy_wh, run.off_s or self.rested_s
        else:
            self.switched_s = max(self.switched_s, run.off_s or run.on_s)

    def expect(self, running: list[Track], has_machine: bool, is_washing: bool) -> None:
        """After a learning. The end of a wash is news, so its runs should not wait for the next learning."""
        self.fast_ids = {track.run.id for track in running if _is_working(track)}
        self.awaited_wh = _WASHING_WH if is_washing else _PROGRAMME_WH if has_machine else math.inf

    def is_due(self, now_s: float) -> bool:
        late_s = now_s - max(self.learnt_s + LEARN_EVERY_S, self.began_s + LEAST_PAST_S)
        if self.awaited_wh < 0 and not self.fast_ids:
            late_s = max(late_s, now_s - self.rested_s - _PROGRAMME_QUIET_S)
        return late_s > _LONGEST_WAIT_S or (late_s > 0 and now_s - self.switched_s > _QUIET_S)

    def take(self, now_s: float, is_last: bool) -> Plan | None:
        """What to learn now, if the past is long enough."""
        if now_s - self.began_s < LEAST_PAST_S:
            return None
        oldest_s, last_s = max(self.began_s, now_s - WINDOW_S), self.learnt_s
        self.learnt_s = now_s
        if is_last or now_s - self.searched_s > min(2 * (self.searched_s - self.began_s), SEARCH_EVERY_S):
            self.searched_s = now_s
            return Plan(oldest_s, oldest_s, _ROUNDS)
        return Plan(oldest_s, max(oldest_s, (last_s - _OVERLAP_S) // 60 * 60), 0)


def _is_working(track: Track) -> bool:
    """A heater's run can go on after its stop, with the pump that started with it."""
    circuit = CIRCUITS[track.circuit]
    is_drum = circuit.is_chopped or track.pauses > 0
    return track.run.off_s is None and track.is_fast and (is_drum or track.run.power_w > circuit.largest_slow_w)
