"""A load on one phase, as a Gaussian over signatures."""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from wattwho.mains.signature import size
from wattwho.records import Floats
from wattwho.stored import StoredFloats
from wattwho.tracking.circuits import CIRCUITS, DRIVES
from wattwho.tracking.gaussians import LOAD, Records, predict

SMALLEST_LOAD_W = 15.0
FADED_W = 6.0
"""A load that has tapered to this has stopped."""
_LEAST_WANDER_W = 1.0
_FLICKER = 0.3
"""How far a new load is expected to move within a step of another, as a share of its wander."""
_FLICKER_MEMORY = 10.0
"""In steps."""
_LONGEST_CHOPPING_S = 300.0
"""A drum steps at least this often. A chopped load that holds still for longer was set and left, as a dimmer is."""
_LEAST_CHOPPED_VA = 40.0
_LEAST_CYCLES = 3
"""A load that has come back soon this many times in a row is under a controller, and has one run from then on."""


@dataclass
class Rate:
    """How often something happens, as the mean of a Gamma-Poisson model that forgets: (r₀T₀ + n) / (T₀ + t)."""

    since_s: float = 0.0
    count: float = 0.0
    counted_s: float = 0.0

    PRIOR_S = 300.0
    MEMORY_S = 1200.0

    def per_second(self, prior_per_hour: float, time_s: float) -> float:
        watched_s = self.MEMORY_S * -math.expm1(min(self.since_s - time_s, 0) / self.MEMORY_S)
        return self.weight(prior_per_hour, time_s) / (self.PRIOR_S + watched_s)

    def weight(self, prior_per_hour: float, time_s: float) -> float:
        """r₀T₀ + n: how many occurrences the estimate rests on."""
        return prior_per_hour / 3600 * self.PRIOR_S + self._recent(time_s)

    def add(self, time_s: float) -> None:
        self.count, self.counted_s = self._recent(time_s) + 1, time_s

    def _recent(self, time_s: float) -> float:
        return self.count * math.exp(min(self.counted_s - time_s, 0) / self.MEMORY_S)


@dataclass(eq=False, kw_only=True)
class TrackedLoad:
    """One measurement, the anchor, fixes its shape. Only its power is tracked, so that errors cannot pile up."""

    circuit_name: str
    anchor: StoredFloats
    """Its signature as last measured by itself, at the reference voltage."""
    anchor_covariance: StoredFloats
    power_w: float
    """The fundamental's, at the reference voltage."""
    on_s: float
    settled_s: float
    """When the last stage of its start ended."""
    off_s: float = 0.0
    flicker_w: float = 0.0
    steps: Rate = field(default_factory=Rate)
    levels: list[StoredFloats] = field(default_factory=list)
    """Other anchors that it has had."""
    cycles: int = 0
    """How many times in a row it has come back soon. A drive's quick return counts twice."""
    run_id: int = 0
    rival_id: int = 0
    """The run of which its start may have been only a step up."""

    def __post_init__(self) -> None:
        self.circuit = CIRCUITS[self.circuit_name]
        self.is_controlled = self.cycles >= _LEAST_CYCLES
        self.may_be_drive = self.circuit_name in DRIVES and self.power_w < self.circuit.largest_slow_w
        if self.is_controlled and self.may_be_drive:
            self.circuit = DRIVES[self.circuit_name]
        self.was_fast = False
        """At the latest observation."""
        self.anchor_w, self.anchor_size = self.anchor.item(0), size(self.anchor)
        self.flicker_w = self.flicker_w or _FLICKER * self.circuit.wander * self.power_w + 0.3
        self._bytes = _blank_record(self.circuit_name)
        self.move_record(bytearray(LOAD.itemsize))
        self.numbers["anchor"], self.numbers["anchor_covariance"] = self.anchor, self.anchor_covariance
        self.numbers["power_w"] = self.power_w
        self._predict()
        self.numbers["estimate"] = self.numbers["predicted"]

    def move_record(self, place: bytearray | memoryview) -> None:
        """Its vectors and covariances lie in one record, which compiled functions change in place."""
        place[:] = self._bytes  # NumPy would copy it field by field
        self._bytes, self.record = place, np.frombuffer(place, LOAD)
        self.numbers = self.record[0]
        self.estimate: Floats = self.numbers["estimate"]
        """Its signature, given the latest observation. The next one overwrites it."""

    @property
    def signature(self) -> Floats:
        """At the reference voltage."""
        return self.numbers["predicted"] + (self.power_w - self._predicted[0]) * self.tangent  # type: ignore[no-any-return]

    @property
    def tangent(self) -> Floats:
        return self.numbers["tangent"]  # type: ignore[no-any-return]

    @property
    def scale(self) -> float:
        return float(self.numbers["scale"])

    @property
    def mean(self) -> Floats:
        return self.scale * self.signature

    @property
    def covariance(self) -> Floats:
        return self.numbers["covariance"]  # type: ignore[no-any-return]

    def is_chopping(self, time_s: float) -> bool:
        return self.circuit.is_chopped and self._has_stepped(time_s)

    def is_fast(self, time_s: float) -> bool:
        """Whether its edges say more than the minutes could: it is large, or its controller keeps changing it."""
        if (self.circuit.is_chopped or self.is_controlled) and self._has_stepped(time_s):
            return self.power_w > _LEAST_CHOPPED_VA or size(self.signature) > _LEAST_CHOPPED_VA
        return self.power_w > self.circuit.largest_slow_w

    def move(self, change_w: float, flicker_w: float | None = None) -> None:
        """Follow a change of its power. The covariances are worked out anew only when they would differ."""
        self.numbers["power_w"] = self.power_w = max(self.power_w + change_w, 0.5)
        if flicker_w is not None:
            self.flicker_w = math.sqrt(self.flicker_w**2 + (flicker_w**2 - self.flicker_w**2) / _FLICKER_MEMORY)
        power_w, flicker_w = self._predicted
        if abs(self.power_w / power_w - 1) > 0.08 or abs(self.flicker_w / flicker_w - 1) > 0.3:
            self._predict()

    def _has_stepped(self, time_s: float) -> bool:
        return time_s - max(self.on_s, self.steps.counted_s) < _LONGEST_CHOPPING_S

    def _predict(self) -> None:
        wander_w = math.hypot(self.circuit.wander * self.power_w, _LEAST_WANDER_W, 1.5 * self.flicker_w)
        self.variance = predict(self.record, wander_w, self.flicker_w)
        """Of its power."""
        self._predicted = self.power_w, self.flicker_w


class LoadTable:
    """Keeps the records of a line's loads side by side, and moves only those after the first that has changed."""

    def __init__(self) -> None:
        self._loads: list[TrackedLoad] = []
        self._bytes = memoryview(bytearray())
        self._records = np.frombuffer(self._bytes, LOAD)

    def records_of(self, loads: list[TrackedLoad]) -> Records:
        if loads != self._loads:
            self._rearrange(loads)
        return self._records

    def _rearrange(self, loads: list[TrackedLoad]) -> None:
        kept, width = 0, LOAD.itemsize
        if len(loads) * width > len(self._bytes):
            self._bytes = memoryview(bytearray(2 * len(loads) * width))
        else:
            while kept < min(len(loads), len(self._loads)) and loads[kept] is self._loads[kept]:
                kept += 1
        for load in self._loads[kept:]:
            load.move_record(bytearray(width))
        for k in range(kept, len(loads)):
            loads[k].move_record(self._bytes[k * width : (k + 1) * width])
        self._loads, self._records = list(loads), np.frombuffer(self._bytes, LOAD, len(loads))


@cache
def _blank_record(circuit_name: str) -> bytearray | memoryview:
    circuit, record = CIRCUITS[circuit_name], np.zeros(1, LOAD)
    record["voltage_exponent"], record["exponent_sigma"] = circuit.voltage_exponent, circuit.exponent_sigma
    (record["law"], record["between"], record["within"]), record["scale"] = circuit.arrays, 1.0
    return memoryview(record.tobytes())
