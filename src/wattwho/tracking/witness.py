"""How far a suspected charger's own power moves, read straight from the line.

Its tracked power will not do: every other load's event leaves a small error in that, and a few of those add up to a
calm computer's wander. So only steady windows with no switching between them are compared.
"""

import math
from collections.abc import Callable

import numpy as np

from wattwho.compiled import compiled
from wattwho.detection.cusum import BLOCK
from wattwho.detection.readings import Mark, Steady
from wattwho.mains.signature import LENGTH, PULSED, components, distortion, size
from wattwho.records import CHARGER, Floats, Move
from wattwho.tracking.books import Books
from wattwho.tracking.drift import own_share
from wattwho.tracking.loads import LARGEST_LAPTOP, Load, neighbours_w
from wattwho.tracking.switching import Switching

MovesOf = Callable[[int], list[Move] | None]
"""From a run's id to the list in which its moves are wanted, if they are."""

_SETTLING_S = 3.0
_ELECTRONICS, _OTHERS = 1.7, 0.3
"""Factors on a load's mobility. Within seconds a laptop can burst, and a motor hardly moves."""
_UNFORESEEN = 0.03
"""Real laptops move in ways that the model lacks. This share of their power may be taken for the suspect's."""
_LAW_DOUBT = 0.5
"""How far a load's `holding` may be from its type's. Only a heater's is sure."""
_TRUST = 0.7
"""A few dozen cycles give the harmonics' correlations only roughly."""
_EACH = np.eye(LENGTH)


class Witness:
    def __init__(self, books: Books, moves_of: MovesOf) -> None:
        self._books, self._moves_of = books, moves_of
        self._last: dict[int, tuple[Steady, float]] = {}

    def skip_to(self, phase: int, steady: Steady, mark: Mark) -> None:
        """Go on from a window, with no claim about what led to it."""
        self._last[phase] = steady, mark.time_s

    def see(self, phase: int, steady: Steady, mark: Mark) -> None:
        """Take a window that follows the last one with no switching between."""
        before, before_s = self._last[phase]
        if steady is before:  # the detector found the power unmoved, and the next window will cover this time
            before_s = mark.time_s
        else:
            self.skip_to(phase, steady, mark)
        for load, moves in self._suspects(phase, mark.time_s):
            if min(len(before.cycles_amps), len(steady.cycles_amps)) >= 2 * BLOCK:
                share, error = self._measure(load, phase, before, steady, mark.time_s)
                moves.append(self._move(load, before, steady, mark.time_s, mark.time_s - before_s, share, error))

    def cross(self, switching: Switching, is_explained: bool) -> None:
        """Take a step that the tracker has dealt with. One that it could not explain is a drift like any other."""
        time_s, change = switching.time_s, switching.change
        for phase, step in switching.steps.items():
            suspects = self._suspects(phase, time_s)
            for load, moves in suspects:
                if load.wandered_s == time_s:
                    share = math.copysign(change.size / size(load.signature), change.power_w)
                    move = self._move(load, step.before, step.after, time_s, 0.0, share, 0.0)
                    moves.append(move._replace(step_w=switching.view.power_w))
            is_slight = all(change.size < 0.5 * size(load.signature) for load, _ in suspects)
            is_drift = not is_explained and is_slight and not switching.has_surge
            (self.see if is_drift else self.skip_to)(phase, step.after, step.settled)

    def _move(
        self, load: Load, before: Steady, after: Steady, time_s: float, lasted_s: float, share: float, error: float
    ) -> Move:
        beat = after.beat - before.beat
        return Move(time_s, lasted_s, share, error, self._is_drowned(load, time_s), beat.real, beat.imag)

    def _suspects(self, phase: int, time_s: float) -> list[tuple[Load, list[Move]]]:
        return [
            (load, moves)
            for load in self._books.loads
            if (moves := self._moves_of(load.id)) is not None
            and phase in load.phase_w
            and time_s - load.settled_s > _SETTLING_S
        ]

    def _is_drowned(self, load: Load, time_s: float) -> bool:
        """Whether a computer is running, whose steps may be taken for this load's, or of which it may be a part."""

        def is_computer(other: Load) -> bool:
            is_confirmed = other.type == CHARGER and self._moves_of(other.id) is None
            return not is_confirmed and other.is_restless(time_s) and distortion(other.signature) > PULSED

        least = min(LARGEST_LAPTOP, load.peak)
        others = (other for other in self._books.on_phase(min(load.phase_w)) if other is not load)
        return any(other.peak > least and is_computer(other) for other in others)

    def _measure(self, load: Load, phase: int, before: Steady, after: Steady, time_s: float) -> tuple[float, float]:
        ledger, loads = self._books.ledgers[phase], self._books.on_phase(phase)
        span, swell = ledger.span, (after.volts_rms / before.volts_rms) ** 2 - 1
        drift = components(after.amps - before.amps_under(after.volts)) * after.volts_rms
        spreads, pulsed = np.zeros((len(loads), LENGTH)), np.zeros(len(loads))
        for row, other in enumerate(loads):
            signature, traits = other.signature[span], other.traits
            if traits.holding:
                drift += swell * traits.holding * signature
            if load.id not in (other.id, other.parent_id):
                mobility = other.mobility(time_s) * (_ELECTRONICS if other.type == "electronics" else _OTHERS)
                spreads[row] = signature * math.hypot(mobility, swell * _LAW_DOUBT * (traits.holding > 0))
                pulsed[row] = traits.is_electronic

        noise = _EACH * (0.1 + 0.005 * size(ledger.base)) ** 2
        for steady in (before, after):
            _add_scatter(components(steady.cycles_amps), steady.volts_rms, noise)
        share, error = own_share(drift, load.signature[span], spreads, pulsed, noise)
        neighbours = _UNFORESEEN * neighbours_w(load, loads) / max(load.power_w, 1.0)
        return share, math.hypot(error, swell * _LAW_DOUBT, neighbours)


@compiled
def _add_scatter(cycles: Floats, volts: float, covariance: Floats) -> None:
    """Add the covariance of a window's mean signature. Cycles a BLOCK apart are alike even if a cooker skips some."""
    scale = volts**2 / (2 * (len(cycles) - BLOCK) * len(cycles))
    for cycle in range(BLOCK, len(cycles)):
        for j in range(LENGTH):
            stray = scale * (cycles[cycle, j] - cycles[cycle - BLOCK, j])
            for k in range(LENGTH):
                covariance[j, k] += stray * (cycles[cycle, k] - cycles[cycle - BLOCK, k]) * (1 if j == k else _TRUST)
