"""A load's power over hours, from the line's moves between minutes, and the stages of a charge.

Other supplies move the line in the same direction as a charger does, so a plain sum of the moves drifts by tens of
watts. An interacting multiple-model filter (Blom and Bar-Shalom 1988) tells them apart. Its modes are constant current,
a taper at each of five rates, and a level after the taper. On a calm line the power follows the moves, and on a
restless one the likeliest mode.
"""

import itertools
import statistics
from dataclasses import dataclass, field

import numpy as np

from wattwho.alarms.rise import LONGEST_S
from wattwho.records import Floats, Stage
from wattwho.stored import StoredFloats

_RATES = np.array([0, 0.008, 0.014, 0.025, 0.045, 0.09, 0])
"""Each mode's fall in a minute, as a share of √(power · peak). The measured tapers have 0.008 to 0.025."""
_FIRST_RATES = np.array([0.3, 0.4, 0.25, 0.04, 0.01])
"""The chance that a taper begins at each."""
_CONSTANT, _TAPERS, _LEVEL = 0, slice(1, -1), -1
_UNEVENNESS, _WOBBLE = 0.3, 0.001
"""How far a minute's move strays from its mode's, as shares of that fall and of the peak."""
_UNDONE = 0.8
"""The share of the other loads' wander in one minute that the next takes back."""
_NOISE_A_CHANGE = 0.8
"""The spread of that wander, over the median difference between two moves."""
_KNEE, _NEXT_RATE, _LEVELS_OFF, _RESUMES, _ANOTHER_S_TAPER = 0.004, 0.02, 0.01, 0.02, 0.25
"""The chances of the changes of mode, in a minute."""
_SWITCHINGS = 0.02
"""The likelihood of a move that holds another load's switching, where a move that fits exactly has 1."""
_LEAST_NOISE_W = 0.1
_WANDER_KEPT, _HIDDEN_FALL = 0.985, 10
"""A minute keeps this share of the largest wander, which can hide a fall of so many times its size."""
_USUAL_RISE, _FASTEST_RISE = 0.0004, 0.005
"""At constant current, as shares of the power in a minute. The measured curves have the first."""
_KEPT_MOVES, _MOST_POINTS = 10, 240
_FLOAT_BELOW, _IDLE_BELOW, _IDLE_W = 0.28, 0.09, 9.0
"""Shares of the peak. In measured logs a charger left in the wall draws 5%; a lead-acid float is 11 to 25%."""
_IDLE_MINUTES, _FLOAT_MINUTES = 5, 20
_BACK_WITHIN = 0.45
_LAPTOP_W = 80.0


def _transitions(is_low: bool, may_be_another_s: bool) -> Floats:
    """The chance of each column's mode after each row's."""
    chances, tapers = np.zeros((len(_RATES), len(_RATES))), len(_RATES[_TAPERS])
    chances[_TAPERS, _TAPERS] = _NEXT_RATE * (np.eye(tapers, k=1) + np.eye(tapers, k=-1))
    chances[_CONSTANT, _TAPERS], chances[_LEVEL, _TAPERS] = _KNEE * _FIRST_RATES, _RESUMES * _FIRST_RATES
    chances[_TAPERS, _LEVEL] = _LEVELS_OFF if is_low or may_be_another_s else _LEVELS_OFF**3
    chances[_LEVEL, _CONSTANT] = _ANOTHER_S_TAPER * may_be_another_s
    return np.asarray(chances + np.diag(1 - chances.sum(axis=1)))


_TRANSITIONS = [[_transitions(low, other) for other in (False, True)] for low in (False, True)]


@dataclass
class Course:
    power_w: float
    points: list[tuple[float, float]] = field(default_factory=list)
    """Seconds and watts, thinned as they grow."""
    stage: Stage = "constant_current"
    peak_w: float = 0.0
    modes: StoredFloats | None = None
    """Three rows, end to end: each mode's chance, the power under it, and the error that it expects undone."""
    moves_w: list[float] = field(default_factory=list)
    """The line's move in each recent minute, as this load's watts."""
    wander_w: float = 0.0
    """The most that the other loads have lately wandered in a minute."""
    departure_w: float = 1e9
    least_departure_w: float = 1e9
    """How near the line has come, in the taper, to where it was before the start."""
    level_minutes: int = 0
    """The minutes that it has lain level after a taper, less those in which it fell again."""

    def add(self, time_s: float, move_w: float, departure_w: float, most_w: float) -> None:
        """Take a minute: the line's move, its distance from where it was before the start, and all that it holds."""
        self.moves_w = [*self.moves_w[1 - _KEPT_MOVES :], round(move_w, 3)]
        may_rise = not self.points or time_s - self.points[0][0] < LONGEST_S
        chances, powers_w = self._filter(move_w, _USUAL_RISE * self.peak_w * may_rise)
        # A line that has fallen back to where it began bounds the power, even if the stop went unseen.
        lasting_w, self.departure_w = max(departure_w, self.departure_w), departure_w
        if max(lasting_w, self.power_w + sum(self.moves_w[-3:])) < _BACK_WITHIN * self.power_w:
            most_w = 0.0
        elif self.stage != "constant_current":
            most_w = min(most_w, lasting_w + 0.5 * self.power_w * (self.power_w > _FLOAT_BELOW * self.peak_w))
        np.minimum(powers_w[1:], max(most_w, 1e-3), out=powers_w[1:])
        if chances[_CONSTANT] > (0.1 if self.stage == "constant_current" else 0.9):
            self.stage, self.least_departure_w = "constant_current", lasting_w
            self.peak_w = max(min(powers_w[_CONSTANT], 2 * most_w + _IDLE_W), 1e-3)
            self.power_w = max(min(self.peak_w, most_w), 1e-3)
        else:
            self.stage = "constant_voltage" if self.stage == "constant_current" else self.stage
            self.power_w = float(chances[1:] @ powers_w[1:] / chances[1:].sum())
            self.least_departure_w = min(self.least_departure_w, departure_w)
        self.level_minutes = max(self.level_minutes + (1 if chances[_LEVEL] > 0.5 else -1), 0)
        self._settle_stage(most_w)
        if not self.points or time_s - self.points[-1][0] > (time_s - self.points[0][0]) / _MOST_POINTS:
            self.points.append((round(time_s, 1), round(self.power_w, 2)))
            self.points = self.points[:: 1 + (len(self.points) > _MOST_POINTS)]

    def resize(self, power_w: float) -> None:
        """Take a better measure of its first power."""
        if self.stage == "constant_current":
            self.power_w = self.peak_w = power_w

    def catch_up(self, start_s: float, now_s: float, share: float) -> None:
        """Begin to follow a load that now draws this share of its first power."""
        if not self.moves_w:
            self.points = self.points or [(start_s, round(self.power_w, 2))]
            self.resize(self.power_w * max(share, _IDLE_BELOW))
            self.points.append((round(now_s, 1), round(self.power_w, 2)))

    def _mixed_modes(self) -> Floats:
        """The rows of `modes` after a minute's changes of mode."""
        if self.modes is None:
            first = np.eye(len(_RATES))[_CONSTANT if self.stage == "constant_current" else _LEVEL]
            self.modes = np.concatenate([first, np.full(len(first), self.power_w), 0 * first])
        modes, is_low = self.modes.reshape(3, -1), self.power_w < 1.5 * _FLOAT_BELOW * self.peak_w
        modes[1, _CONSTANT] = self.peak_w
        is_slight = self.peak_w - self.power_w < min(_LAPTOP_W, 0.35 * self.peak_w)
        may_be_another_s = is_slight or self._is_laptop_s()
        flows = _TRANSITIONS[int(is_low)][int(may_be_another_s)] * (modes[0, :, None] + 1e-12)
        modes[0] = flows.sum(axis=0)
        modes[1:] = modes[1:] @ flows / modes[0]
        return modes

    def _filter(self, move_w: float, assumed_w: float) -> tuple[Floats, Floats]:
        """Update `modes` with a move, and give its first two rows."""
        chances, powers_w, carried_w = self._mixed_modes()
        changes_w = [abs(a - b) for a, b in itertools.pairwise(self.moves_w)]
        noise_w = max(_NOISE_A_CHANGE * statistics.median_low(changes_w or [0]), _LEAST_NOISE_W)
        falls_w = _RATES * np.sqrt(powers_w * self.peak_w)
        own = (_UNEVENNESS * falls_w) ** 2 + (_WOBBLE * self.peak_w) ** 2
        variances, errors_w = own + noise_w**2, move_w + falls_w + carried_w
        # Student's t with 3 degrees of freedom.
        fits = (1 + errors_w**2 / (3 * variances)) ** -2 * (noise_w / np.sqrt(variances))
        likelihoods = fits + _SWITCHINGS * noise_w / (noise_w + 0.05 * self.peak_w)
        chances *= likelihoods / (chances @ likelihoods)
        gains, errors_w = own / variances, errors_w * fits / likelihoods
        carried_w[:] = _UNDONE * (1 - gains) * errors_w
        powers_w[:] = np.maximum(powers_w - falls_w + gains * errors_w, 1e-3)
        usual_w, most_w = statistics.median(self.moves_w), _FASTEST_RISE * self.peak_w
        self.wander_w = max(_WANDER_KEPT * self.wander_w, min(noise_w, abs(move_w - usual_w)) - abs(usual_w) / 2)
        # The slow rise is far smaller than a minute's noise, so it is read from the usual move, or else assumed.
        trust = chances[_CONSTANT] / (1 + (noise_w / most_w) ** 2)
        rise_w = trust * min(max(usual_w, -most_w), most_w) + (chances[_CONSTANT] - trust) * assumed_w
        powers_w[_CONSTANT] = self.peak_w + rise_w
        return chances, powers_w

    def _is_laptop_s(self) -> bool:
        """Whether the taper is no larger than a laptop's, and has left the line where this load alone would have it."""
        return self.peak_w - self.power_w < _LAPTOP_W and 0.8 < self.least_departure_w / self.peak_w < 1.25

    def _settle_stage(self, most_w: float) -> None:
        idle_w = max(_IDLE_BELOW * self.peak_w, _IDLE_W)
        # Once it has stopped falling, a power that cannot be told from idling is not taken for a float.
        margin_w = min(_HIDDEN_FALL * self.wander_w, 0.4 * self.peak_w) * (self.level_minutes >= _IDLE_MINUTES)
        if most_w < idle_w or (self.power_w < idle_w + margin_w and not self._is_laptop_s()):
            self.stage = "finished"
        elif self.level_minutes >= _FLOAT_MINUTES and self.power_w <= _FLOAT_BELOW * self.peak_w:
            self.stage = "float"
