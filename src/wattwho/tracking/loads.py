"""A running load, and what its type leads us to expect of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from wattwho.records import CHARGER, Run
from wattwho.stored import StoredFloats

SMALLEST_LOAD_W = 15.0
STARTING_S = 10.0
"""A start may gain another stage for this long after the last one."""


class Traits(NamedTuple):
    drift: float
    """The share by which its power moves by itself in a few seconds."""
    slack: float
    """The share by which its off event may differ from what was tracked."""
    is_electronic: bool = False
    """It sets its own power, so it may start in stages or move to any level."""


_TRAITS = {
    "heater": Traits(0.002, 0.012),
    "filament_lamp": Traits(0.003, 0.03),
    "motor": Traits(0.02, 0.06),
    "compressor": Traits(0.02, 0.06),
    "brushed_motor": Traits(0.02, 0.04),
    "microwave": Traits(0.02, 0.015),
    "electronics": Traits(0.03, 0.12, is_electronic=True),
    "induction_cooker": Traits(0.02, 0.04, is_electronic=True),
    CHARGER: Traits(0.03, 0.04, is_electronic=True),
    "ev_charger": Traits(0.02, 0.03, is_electronic=True),
}
_OTHER_TRAITS = Traits(0.02, 0.06)


def traits_of(kind: str) -> Traits:
    return _TRAITS.get(kind, _OTHER_TRAITS)


@dataclass(eq=False, kw_only=True)
class Load:
    id: int
    phase: str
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
    is_inherited: bool = False
    """It was running when we first looked, so it may be several loads."""
    pauses: int = 0

    @property
    def traits(self) -> Traits:
        return traits_of(self.type)

    @property
    def is_restless(self) -> bool:
        return self.wobble > 0.015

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
