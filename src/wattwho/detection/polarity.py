"""Which way the current clamp faces.

Negative power means a reversed clamp or a home that exports. Loads tell them apart: a rectifier's pulses and a start's
inrush go the way that loads draw, a dead-quiet line can only start to draw, and drawing more pulls the voltage down.
"""

from dataclasses import dataclass, replace

import numpy as np

from wattwho.detection.readings import Lull, Mark, Reading, Steady, Step
from wattwho.mains.front_end import Condition
from wattwho.mains.pulses import pulse_direction
from wattwho.options import Clamp

LONGEST_WAIT_S = 60.0
_STANDBY_W, _IDLE_W = 4.0, 12.0
_LEAST_EXPORT_W = 300.0
"""Less than this, drawn, is not taken for an export through a reversed clamp."""
_CONVINCING = 2
_MOST_VOTES = 6
_PULSE_VOTES = 3


@dataclass
class Facing:
    sign: int = 1
    votes: int = 0
    """For the samples being the right way up, from all but the latest pulses."""
    has_drawn: bool = False
    has_exported: bool = False
    reported_reversed: bool = False
    reported_unclear: bool = False


class Polarity:
    """Passes readings on the right way up, holding them back for a while where the first ones cannot tell."""

    def __init__(self, clamp: Clamp, facing: Facing) -> None:
        self.facing = facing
        self._is_fixed = clamp != "auto"
        if self._is_fixed:
            facing.sign = 1 if clamp == "forward" else -1
        self._held: list[Reading] = []
        self._pulse_votes = 0
        self._energy_offset_ws = 0.0
        self._has_passed = False
        self._since_s: float | None = None

    def admit(self, reading: Reading) -> list[Reading | Condition]:
        if self._is_fixed:
            return [self._upright(reading)]
        facing = self.facing
        mark, steady = (reading.start, reading.after) if isinstance(reading, Step) else (reading.mark, reading.steady)
        self._since_s = mark.time_s if self._since_s is None else self._since_s
        if isinstance(reading, Step) and not self._held and not facing.has_exported and _is_mirror(reading):
            self._turn(mark)
            self._since_s, facing.votes, self._pulse_votes = mark.time_s, -facing.votes, -self._pulse_votes
            return self._report(reading.decided_s, is_sure=True)

        power_w = steady.power_w
        is_first = isinstance(reading, Lull) and reading.place == "first"
        self._weigh(reading, steady, power_w, is_first)
        votes = facing.votes + self._pulse_votes
        is_sure = abs(votes) >= _CONVINCING
        is_last = isinstance(reading, Lull) and reading.place == "last"
        self._held.append(reading)
        is_doubtful = not is_sure and not self._has_passed and (len(self._held) > 1 or facing.sign * power_w < -_IDLE_W)
        if is_doubtful and not is_last and mark.time_s - self._since_s < LONGEST_WAIT_S:
            return []

        passed = self._turn_if(self._wanted_sign(votes, is_doubtful, power_w), reading)
        passed += [self._upright(held, reading.decided_s) for held in self._held]
        self._held.clear()
        self._has_passed = True
        facing.has_drawn |= abs(power_w) > _IDLE_W
        facing.has_exported |= is_sure and facing.sign * power_w < -_IDLE_W
        return self._report(reading.decided_s, is_sure, is_doubtful) + passed

    def _weigh(self, reading: Reading, steady: Steady, power_w: float, is_first: bool) -> None:
        facing = self.facing
        drawn_w, votes = facing.sign * power_w, 0
        if is_first:  # the clamp may have been moved while the signal was away
            facing.votes = facing.sign if drawn_w > _IDLE_W else int(np.sign(facing.votes))
        if is_first or self._held or drawn_w < -_IDLE_W:
            self._pulse_votes = _PULSE_VOTES * pulse_direction(steady.volts, steady.amps)
        elif facing.sign * facing.votes >= _CONVINCING:
            self._pulse_votes = 0

        if isinstance(reading, Step):
            from_idle = not facing.has_drawn and not self._held and abs(reading.before.power_w) < _IDLE_W < abs(power_w)
            if from_idle:
                votes = _MOST_VOTES * int(np.sign(power_w))
            elif facing.sign * facing.votes < _MOST_VOTES:
                votes = 3 * _inrush_direction(reading) + _sag_direction(reading)
        elif drawn_w < -_IDLE_W:
            votes = int(np.sign(self._pulse_votes))  # lasting pulses wear an old verdict down
        elif _IDLE_W < drawn_w < _LEAST_EXPORT_W and not self._held:
            votes = _MOST_VOTES * facing.sign
        elif drawn_w > _IDLE_W and reading.decided_s - (self._since_s or 0) > LONGEST_WAIT_S / 4:
            votes = facing.sign
        facing.votes = min(max(facing.votes + votes, -_MOST_VOTES), _MOST_VOTES)

    def _wanted_sign(self, votes: int, is_doubtful: bool, power_w: float) -> int:
        if abs(votes) >= _CONVINCING:
            return 1 if votes > 0 else -1
        if not is_doubtful:
            is_standby = not self._has_passed and not self.facing.has_drawn and power_w < -_STANDBY_W
            return -1 if is_standby else self.facing.sign
        # A line that only ever "exports" is far more often a reversed clamp than a solar home.
        powers = [(held.after if isinstance(held, Step) else held.steady).power_w for held in self._held]
        return int(np.sign(votes)) or (1 if max(powers) > _IDLE_W else -1)

    def _turn_if(self, sign: int, reading: Reading) -> list[Reading | Condition]:
        if sign == self.facing.sign:
            return []
        mark, steady = (reading.start, reading.before) if isinstance(reading, Step) else (reading.mark, reading.steady)
        self._turn(mark)
        if not self._has_passed:
            return []
        # What was passed on so far was upside down, so the tracker must look afresh.
        return [self._upright(Lull(steady, mark, reading.decided_s, "first"))]

    def _turn(self, at: Mark) -> None:
        self._energy_offset_ws += 2 * self.facing.sign * at.energy_ws
        self.facing.sign = -self.facing.sign

    def _report(self, decided_s: float, is_sure: bool, is_doubtful: bool = False) -> list[Reading | Condition]:
        facing, since_s = self.facing, self._since_s or 0.0
        conditions: list[Reading | Condition] = []
        if (is_doubtful and not facing.reported_unclear) or (is_sure and facing.reported_unclear):
            facing.reported_unclear = is_doubtful
            conditions.append(
                Condition("unclear_direction", is_doubtful, since_s if is_doubtful else decided_s, decided_s)
            )
        if facing.reported_reversed != (facing.sign < 0):
            facing.reported_reversed = facing.sign < 0
            conditions.append(Condition("reversed_current", facing.sign < 0, since_s, decided_s))
        return conditions

    def _upright(self, reading: Reading, decided_s: float | None = None) -> Reading:
        if decided_s is not None and decided_s > reading.decided_s:
            reading = replace(reading, decided_s=decided_s)
        if self.facing.sign > 0 and not self._energy_offset_ws:
            return reading
        reading = reading.reversed() if self.facing.sign < 0 else reading
        if isinstance(reading, Step):
            return replace(reading, start=self._metered(reading.start), settled=self._metered(reading.settled))
        return replace(reading, mark=self._metered(reading.mark))

    def _metered(self, mark: Mark) -> Mark:
        return replace(mark, energy_ws=self._energy_offset_ws + self.facing.sign * mark.energy_ws)


def _is_mirror(step: Step) -> bool:
    """Whether the whole current turned over, as it does when someone refits the clamp."""
    before_w = step.before.power_w
    if abs(before_w) < _IDLE_W or before_w * step.after.power_w > 0:
        return False
    return bool((step.before.amps + step.after.amps).std() < 0.01 + 0.06 * step.before.amps.std())


def _inrush_direction(step: Step) -> int:
    before_w, after_w = step.before.power_w, step.after.power_w
    transient = step.trace_w[step.start_cycle : step.settled_cycle + 1]
    above, below = transient.max() - max(before_w, after_w), min(before_w, after_w) - transient.min()
    ripple = np.ptp(step.trace_w[step.settled_cycle + 6 :][-24:]) if len(step.trace_w) > step.settled_cycle + 6 else 0
    ripple = max(ripple, np.ptp(step.trace_w[max(step.start_cycle - 24, 0) : max(step.start_cycle - 2, 1)]))
    direction = 1 if above > below else -1
    is_clear = max(above, below) > max(25.0, 0.4 * abs(after_w - before_w), 3 * ripple)
    return direction if is_clear and direction * (after_w - before_w) > 0 else 0


def _sag_direction(step: Step) -> int:
    change_w = step.after.power_w - step.before.power_w
    fall = 1 - step.after.volts_rms / step.before.volts_rms
    return int(np.sign(change_w * fall)) if abs(change_w) > 400 and abs(fall) > 0.003 else 0
