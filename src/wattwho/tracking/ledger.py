"""One phase's books: the loads' signatures and the base always add up to what the sensor sees, and so does energy."""

from dataclasses import dataclass, field

import numpy as np

from wattwho.detection.readings import Mark, Steady, Step
from wattwho.mains.signature import LENGTH, TELLING, components, cycle_of, size
from wattwho.records import CHARGER, Floats, Usage
from wattwho.stored import StoredFloats
from wattwho.tracking.drift import share_drift
from wattwho.tracking.loads import Load, neighbours_w

LARGEST_NEW_ALWAYS_ON_W = 300.0
"""More than this counts as always on only once it has been there for half a day."""
_HALF_DAY_S = 12 * 3600.0
_SUN_W = 40.0
"""How far a generator's power may move from one look to the next, however little it makes."""
_ANCHOR_S = 1800.0


def _nothing() -> Floats:
    return np.zeros(LENGTH)


@dataclass(eq=False)
class Ledger:
    phase: int
    reference_volts: float = 0.0
    base: StoredFloats = field(default_factory=_nothing)
    """The signature of all that belongs to no run."""
    anchor: StoredFloats = field(default_factory=_nothing)
    """Where the base has usually been. A departure from it is an event that was missed."""
    base_since_s: float = 0.0
    base_least_w: float = 0.0
    """What the base has held all the time since `base_since_s`."""
    watts: StoredFloats = field(default_factory=_nothing)
    """Its product with a signature is the power at the latest voltage."""
    lowest_w: list[float] = field(default_factory=lambda: [LARGEST_NEW_ALWAYS_ON_W, 1e9])
    """The base's lowest power in the last half day, and in this one."""
    lowest_since_s: float = 0.0
    mark: Mark | None = None
    """How far the energy has been booked."""
    exports: bool = False
    """The base includes a generator, so it may be negative and move as it likes."""

    @property
    def span(self) -> slice:
        return slice(self.phase * LENGTH, (self.phase + 1) * LENGTH)

    @property
    def base_w(self) -> float:
        return float(self.base.dot(self.watts))

    @property
    def always_on_w(self) -> float:
        return max(min(*self.lowest_w, self.base_w), 0.0)

    def signature(self, volts: Floats, amps: Floats) -> Floats:
        """A cycle's signature, as the load would draw it at the reference voltage if it followed V²."""
        return components(amps) * self._take_volts(volts)

    def cross(self, step: Step, loads: list[Load]) -> Floats:
        """Move on to the voltage after a step, and give the part of the step that the chargers only seemed to make.

        Steps are measured as if all loads followed V². A charger holds its power, and so gains as the voltage falls.
        """
        seeming, jump = _nothing(), (step.before.volts_rms / step.after.volts_rms) ** 2 - 1
        for load in loads:
            if load.type == CHARGER:
                gain = load.signature[self.span] * jump
                load.signature[self.span] += gain
                load.settled_signature[self.span] += gain
                seeming += gain
        self._take_volts(step.after.volts)
        self.price(loads)
        return seeming

    def _take_volts(self, volts: Floats) -> float:
        """Make this the latest voltage, and give the factor from amperes at it to a signature."""
        harmonics = components(volts)
        fundamental = float(harmonics[0])
        self.reference_volts = self.reference_volts or fundamental
        scale = self.reference_volts**2 / fundamental
        self.watts = harmonics / scale
        return scale

    def amps_of(self, signature: Floats) -> Floats:
        """The cycle that a signature stands for, at the latest voltage."""
        return cycle_of(signature * self.watts[0] ** 0.5 / self.reference_volts)

    def unexplained(self, steady: Steady, loads: list[Load]) -> Floats:
        span, rest = self.span, self.signature(steady.volts, steady.amps) - self.base
        for load in loads:
            rest -= load.signature[span]
        return rest

    def share_out(self, drift: Floats, loads: list[Load], time_s: float) -> None:
        """Give each load the part of a slow change that it most likely made; the base takes the rest."""
        if loads:
            span = self.span
            if not self.exports:  # the base is the steadiest of all, so what it took is offered round again
                drift, self.base = drift + self.base - self.anchor, self.anchor
            spreads = np.array([load.signature[span] * load.mobility(time_s) for load in loads])
            pulsed = np.array([float(load.traits.is_electronic) for load in loads])
            base_variances = np.full(LENGTH, (0.2 + 0.01 * size(self.base)) ** 2)
            base_variances[0] += self.exports * (_SUN_W + 0.05 * abs(self.base[0])) ** 2
            shares = np.empty_like(spreads)
            share_drift(drift, spreads, pulsed, base_variances, shares)
            noise_w = 1.5 + 0.002 * sum(load.power_w for load in loads)
            for load, share in zip(loads, shares, strict=True):
                load.signature[span] += share
                if load.traits.is_electronic:
                    moved_w = size(share[TELLING]) - noise_w
                    load.note_move(moved_w - 0.2 * neighbours_w(load, loads) if moved_w > 0 else 0.0, time_s)
                drift = drift - share
        self.base = self.base + drift
        self.price(loads)

    def price(self, loads: list[Load]) -> None:
        span = self.span
        for load in loads:
            load.phase_w[self.phase] = max(float(load.signature[span].dot(self.watts)), 0.0)

    def holds(self, signature: Floats) -> bool:
        """Whether a load of this signature can have been a part of the base all along."""
        if self.exports:  # the base says nothing, so go by how long ago we first looked
            return self.mark is not None and self.mark.time_s - self.base_since_s < _ANCHOR_S
        is_within = size(self.base - signature) < size(self.base) - 0.3 * size(signature)
        return bool(is_within and signature[0] < 1.4 * self.base_least_w)

    def move_base(self, change: Floats) -> None:
        self.base, self.anchor = self.base + change, self.anchor + change
        self.lowest_w[1] += float(change.dot(self.watts))
        self.base_least_w += min(float(change[0]), 0.0)

    def book(self, mark: Mark, loads: list[Load], starting: Load | None = None) -> list[Usage]:
        """Share out the energy up to `mark`. A `starting` load takes whatever the others did not."""
        last = self.mark
        if last is None or mark.metered_s <= last.metered_s:
            return []
        self.mark = mark
        hours = (mark.metered_s - last.metered_s) / 3600
        energy_wh, base_w = (mark.energy_ws - last.energy_ws) / 3600, self.base_w
        runs_wh = {load.id: load.phase_w[self.phase] * hours for load in loads if load is not starting}
        claimed_wh, available_wh = sum(runs_wh.values()), energy_wh - base_w * hours
        if starting is not None:
            runs_wh[starting.id] = max(available_wh - claimed_wh, 0.0)
        elif loads:
            # Between looks the voltage moves and noisy loads vary. The least certain loads answer for the difference.
            doubts_w = [load.doubt_w + (0.02 + load.wobble) * load.phase_w[self.phase] for load in loads]
            excess = (available_wh - claimed_wh) / (sum(doubts_w) + 1e-9)
            if abs(excess) < 4 * hours:
                for load, doubt_w in zip(loads, doubts_w, strict=True):
                    runs_wh[load.id] = max(runs_wh[load.id] + excess * doubt_w, 0.0)
        for load in loads:
            load.energy_wh += runs_wh[load.id]

        if mark.time_s - self.lowest_since_s > _HALF_DAY_S:
            self.lowest_w, self.lowest_since_s = [self.lowest_w[1], base_w], mark.time_s
        # The lowest level rises slowly to meet the base, so that one noisy dip does not set it for a day.
        self.lowest_w[1] = min(self.lowest_w[1] + 20 * hours, base_w if base_w > 0 else self.lowest_w[1])
        self.anchor = self.anchor + (self.base - self.anchor) * min(hours * 3600 / _ANCHOR_S, 1.0)
        self.base_least_w = min(self.base_least_w, float(self.anchor[0]))
        usage = Usage(
            start_s=last.time_s,
            end_s=mark.time_s,
            energy_wh=energy_wh,
            always_on_wh=self.always_on_w * hours,
            runs_wh=runs_wh,
        )
        return [usage]
