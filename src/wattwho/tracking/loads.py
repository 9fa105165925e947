"""A running load, and what its type leads us to expect of it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from wattwho.mains.signature import PULSED, distortion, size
from wattwho.records import CHARGER, PHASES, Floats, Run
from wattwho.stored import StoredFloats

SMALLEST_LOAD_W = 15.0
LARGEST_LAPTOP = 160.0
"""The size of the signature of a plain 80 W supply."""
STARTING_S = 10.0
"""A start may gain another stage for this long after the last one."""
_MOST_LEVELS = 4
_RESTLESS_S = 600.0
_SETTLING_S = 6.0


class Traits(NamedTuple):
    drift: float
    """The share by which its power moves by itself in a few seconds."""
    slack: float
    """The share by which its off event may differ from what was tracked."""
    holding: float = 0.5
    """How far it holds its power when the voltage moves: 0 follows V², and 1 not at all."""
    is_electronic: bool = False
    """It sets its own power, so it may start in stages or move to any level."""


_TRAITS = {
    "heater": Traits(0.002, 0.012, holding=0.0),
    "filament_lamp": Traits(0.003, 0.03, holding=0.2),
    "motor": Traits(0.02, 0.06),
    "compressor": Traits(0.02, 0.06, holding=0.8),
    "brushed_motor": Traits(0.02, 0.04, holding=0.2),
    "microwave": Traits(0.02, 0.015),
    "electronics": Traits(0.03, 0.12, holding=1.0, is_electronic=True),
    "induction_cooker": Traits(0.02, 0.04, holding=1.0, is_electronic=True),
    CHARGER: Traits(0.012, 0.04, holding=1.0, is_electronic=True),
    "ev_charger": Traits(0.02, 0.03, holding=1.0, is_electronic=True),
}
_OTHER_TRAITS = Traits(0.02, 0.06)


def traits_of(kind: str, signature: Floats) -> Traits:
    """Where a model does not know a load, or has labels of its own, pulses still mean electronics."""
    return _TRAITS.get(kind) or (_TRAITS["electronics"] if distortion(signature) > 0.5 else _OTHER_TRAITS)


@dataclass(eq=False, kw_only=True)
class Load:
    id: int
    on_s: float
    settled_s: float
    """When the last stage of its start ended."""
    signature: StoredFloats
    """As it is now, at the reference voltage, with one stretch for each phase."""
    settled_signature: StoredFloats
    """As its last event left it: a second opinion, for when the drift was really another load's."""
    doubt_w: float
    """How noisy the line was when the signature was taken."""
    peak: float = 0.0
    """The largest size that its signature has had."""
    levels: list[StoredFloats] = field(default_factory=list)
    """Other signatures that it is known to take."""
    type: str = ""
    confidence: float = 0.0
    appliance: str = ""
    appliance_id: int = 0
    phase_w: dict[int, float] = field(default_factory=dict)
    energy_wh: float = 0.0
    wobble: float = 0.0
    """The share by which it has lately been seen to move by itself, from one look to the next."""
    wandered_s: float | None = None
    """When it last stepped to a level of its own choosing."""
    parent_id: int = 0
    """A larger rectifier of which this may be no more than a step up. It is folded in if that proves restless."""
    is_distinct: bool = False
    """Its start had a surge or a charger's ramp, so it is surely a load of its own."""
    ran_up: bool = False
    """It is a motor whose run-up was seen."""
    guest_id: int = 0
    """The appliance that last came and went during its run, and may have been only a faster speed of it."""
    burst_w: float = 0.0
    """How much more it has been seen to draw for a moment."""
    reported_change_s: float | None = None
    is_inherited: bool = False
    """It was running when we first looked, so it may be several loads."""
    pauses: int = 0
    events: int = 0

    @property
    def traits(self) -> Traits:
        return traits_of(self.type, self.signature)

    @property
    def is_supply(self) -> bool:
        """Its steps are its own wander, and not levels that a user chose."""
        return self.type == CHARGER or self.traits is _TRAITS["electronics"]

    def mobility(self, time_s: float) -> float:
        """The spread of its next slow change, as a share of its signature."""
        now = size(self.signature) + 1
        self.peak = max(self.peak, now)
        drift = max(self.traits.drift, min(self.wobble, 0.1))
        if self.parent_id:  # its parent is to take the drift
            return 0.005
        if self.type == CHARGER and time_s - self.on_s > _RESTLESS_S:  # it has had time to show any wander
            drift = max(drift / 2, self.wobble)
        if self.type == "electronics":  # a small supply's load comes and goes by whole watts
            drift = max(drift, min(0.1, 5 / now))
        settling = 1 + 5 * math.exp(min(self.settled_s - time_s, 0) / _SETTLING_S)
        tapered = max(1.0, 0.5 * self.peak / now) if self.traits.is_electronic else 1.0
        return settling * drift * tapered

    def note_move(self, moved_w: float, time_s: float) -> None:
        if time_s - self.settled_s > _SETTLING_S / 2:
            self.wobble += (2 * max(moved_w, 0) / self.peak - self.wobble) / 6

    def remember(self, level: Floats) -> None:
        """Keep a level that it may step to, unless it is at it or knows it."""
        if all(size(level - known) > 0.2 * size(known) for known in (self.signature, *self.levels)):
            self.levels = [*self.levels, level][-_MOST_LEVELS:]

    def is_restless(self, time_s: float) -> bool:
        return self.wobble > 0.02 or (self.wandered_s is not None and time_s - self.wandered_s < _RESTLESS_S)

    @property
    def phase(self) -> str:
        return "".join(PHASES[phase] for phase in sorted(self.phase_w))

    @property
    def power_w(self) -> float:
        return sum(self.phase_w.values())

    def run(self, off_s: float | None = None) -> Run:
        lasted_s = 0.0 if off_s is None else off_s - self.on_s
        return Run(
            id=self.id,
            appliance=self.appliance,
            type=self.type,
            on_s=round(self.on_s, 3),
            off_s=None if off_s is None else round(off_s, 3),
            energy_wh=self.energy_wh,
            power_w=round(self.energy_wh * 3600 / lasted_s if lasted_s > 0 else self.power_w, 1),
            phase=self.phase,
            appliance_id=self.appliance_id,
        )


def neighbours_w(load: Load, loads: list[Load]) -> float:
    """The power of the other rectifiers, whose wander may be taken for this load's."""
    others = (other for other in loads if other is not load and other.type == "electronics" and not other.parent_id)
    return sum(other.power_w for other in others if distortion(other.signature) > PULSED / 2)
