"""The model of one phase: the running loads and the base are Gaussians, and their sum is what the sensor sees.

    y = b + Σ x_k + e        C = Σ_b + Σ Σ_k + R        x̂_k = μ_k + Σ_k C⁻¹ (y - b - Σ μ_k)

All are signatures in watts. Each load gets the part of the residual that its own covariance makes likely.
"""

import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field

from wattwho.mains.matrices import inverse
from wattwho.mains.signature import LENGTH
from wattwho.records import Floats
from wattwho.tracking import gaussians
from wattwho.tracking.base_load import BaseLoad
from wattwho.tracking.circuits import CIRCUITS, Fit
from wattwho.tracking.edges import Observation
from wattwho.tracking.likelihood import conditioned, trust_in, with_mode
from wattwho.tracking.loads import SMALLEST_LOAD_W, LoadTable, Rate, TrackedLoad

_FOLLOW_S = 60.0
"""The time constant with which a load's power follows its estimate."""
_SENSOR_NOISE = 0.15**2 * np.eye(LENGTH)
"""In W²: the least that a step is measured with."""
_LARGE_STEP_W, _LARGE_STEP_SIGMAS = 250.0, 16.0
_MOST_STOPPED = 24
_SUN_FLICKER, _CLOUD_EDGE = 0.03, 0.06
"""How far generation may move within a step of a load, as a share: at any time, and while a cloud's edge passes."""


@dataclass(eq=False)
class Line:
    loads: list[TrackedLoad] = field(default_factory=list)
    stopped: Annotated[list[TrackedLoad], Field(exclude=True)] = field(default_factory=list)
    """Loads that may start again, the latest last. They are not worth storing."""
    base: BaseLoad = field(default_factory=BaseLoad)
    starts: Rate = field(default_factory=Rate)
    """Of loads that are not duty-cycled."""
    false_steps: Rate = field(default_factory=Rate)
    reference_volts: float = 0.0
    followed_s: float = 0.0

    def __post_init__(self) -> None:
        self.volts: Floats = np.eye(LENGTH)[0] * self.reference_volts
        self.covariance, self.residual = np.empty((LENGTH, LENGTH)), np.empty(LENGTH)
        """Those of the latest observation. The next one overwrites them."""
        self._weights, self._base_correction = np.zeros(LENGTH), np.zeros(LENGTH)
        self._table, self._observed_s = LoadTable(), 0.0
        self._precision: Floats | None = None
        self._uncertainties: dict[tuple[TrackedLoad, ...], Floats] = {}

    @property
    def records(self) -> gaussians.Records:
        """Those of the running loads, in their order."""
        return self._table.records_of(self.loads)

    @property
    def sine(self) -> Floats:
        """The signature of one watt from an inverter: a sine current, with the distortion that clouds have shown."""
        sine: Floats = self.volts / -self.volts[0]
        sine[0] = 1.0
        return sine + self.base.distortion

    def chopper(self, circuit_name: str) -> TrackedLoad | None:
        """The running load of this circuit that a controller keeps changing."""
        alike = (load for load in self.loads if load.circuit_name == circuit_name)
        return next((load for load in alike if load.is_chopping(self._observed_s)), None)

    def observe(self, observation: Observation, time_s: float) -> None:
        """Estimate each load's signature, and note an export. No load's power changes."""
        (volts, signature, noise), base = observation, self.base
        self.observation, self._precision, ratio = observation, None, self._take_volts(volts)
        self._observed_s = time_s
        if signature.item(0) < -SMALLEST_LOAD_W:
            base.saw_export(time_s)
        if sigma_w := base.generation_sigma_w(time_s):
            noise = with_mode(noise + base.distortion_covariance, sine := self.sine, sigma_w)
            signature = signature + base.generation_w * sine
        self.misfit = gaussians.observe(
            self.records, base.signature, base.covariance, volts, ratio, signature, noise,
            self.covariance, self.residual, self._weights, self._base_correction,
        )  # fmt: skip
        """The squared Mahalanobis distance."""
        base.power_w = max(base.signature.item(0) + self._base_correction.item(0), 0.0)
        self._uncertainties.clear()

    def follow(self, time_s: float) -> None:
        """Move each power towards its latest estimate, and the less so the worse the loads fit the line."""
        elapsed_s, self.followed_s = max(time_s - self.followed_s, 0), time_s
        trust, base = trust_in(self.misfit), self.base
        gain = -math.expm1(-elapsed_s / _FOLLOW_S) * trust
        for load, correction_w in zip(self.loads, self.records["correction_w"].tolist(), strict=True):
            load.move(gain * correction_w)
        if (sigma_w := base.generation_sigma_w(time_s)) or base.generation_w:
            base.generate(base.generation_w - sigma_w**2 * float(self.sine.dot(self._weights)), time_s)
        base.follow(trust * self._base_correction, elapsed_s, is_alone=not self.loads)

    def uncertainty(self, *loads: TrackedLoad) -> Floats:
        """The covariance of the sum of these loads' estimates: Σ - Σ C⁻¹ Σ."""
        if loads not in self._uncertainties:
            own = loads[0].numbers["observed_covariance"]
            for load in loads[1:]:
                own = own + load.numbers["observed_covariance"]
            self._precision = inverse(self.covariance) if self._precision is None else self._precision
            self._uncertainties[loads] = conditioned(own, self._precision)
        return self._uncertainties[loads]

    def cross(self, after: Observation, noise_w: float, jump_w: float) -> tuple[Floats, Floats]:
        """The change from the latest observation to `after` that the voltage does not explain, and its covariance.

        `jump_w` is the size of the step's sharpest jump. The sun makes none, so it can have made only the rest.
        """
        before, base = self.observation, self.base
        circuit = CIRCUITS[base.circuit_name]
        rise = math.log(after.volts.item(0) / before.volts.item(0))
        change = after.signature - before.signature - math.expm1(rise * circuit.voltage_exponent) * base.signature
        noise: Floats = before.noise + after.noise
        # The windows also hold the voltage's flicker and skipped cycles, which the detector's `noise_w` leaves out.
        limit_w = min(max(abs(change.item(0)), _LARGE_STEP_W) / _LARGE_STEP_SIGMAS, 2 * noise_w + 1)
        if (share := limit_w**2 / (noise.item(0) + 1e-9)) < 1:
            noise *= share
        noise = noise + _SENSOR_NOISE + base.flicker_covariance
        gaussians.follow_voltage(self.records, rise, after.volts.item(0) / self.reference_volts, change, noise)
        if base.generation_w:
            sun_w = _SUN_FLICKER * base.generation_w + abs(abs(change.item(0)) - jump_w)
            noise = with_mode(noise, self.sine, min(sun_w, _CLOUD_EDGE * base.generation_w))
        self._take_volts(after.volts)
        return change, with_mode(noise, base.signature, circuit.exponent_sigma * rise)

    def share_flicker(self, change: Floats, noise: Floats) -> None:
        """Share a step that was no switching among the loads, and learn how much each one flickers."""
        precision = inverse(noise)
        weights = precision.dot(change)
        trust = trust_in(float(weights.dot(change)))
        for load in self.loads:
            variance, tangent = load.flicker_w**2, load.tangent
            change_w = variance * float(tangent.dot(weights))
            left = max(variance - variance**2 * float(tangent.dot(precision).dot(tangent)), 0.0)
            load.move(change_w * math.sqrt(trust), flicker_w=math.sqrt(trust * change_w**2 + left))

    def load_of(self, fit: Fit, on_s: float, settled_s: float, cycles: int = 0) -> TrackedLoad:
        signature, covariance = fit.posterior()
        scale = self._scale(CIRCUITS[fit.circuit].voltage_exponent)
        anchor = signature / scale
        load = TrackedLoad(
            circuit_name=fit.circuit,
            anchor=anchor,
            anchor_covariance=(covariance + covariance.T) / 2,
            power_w=float(anchor[0]),
            on_s=on_s,
            settled_s=settled_s,
            steps=Rate(on_s),
            cycles=cycles,
        )
        load.numbers["scale"], load.numbers["estimate"] = scale, signature
        return load

    def remember(self, load: TrackedLoad, off_s: float) -> None:
        load.off_s = off_s
        self.stopped = [*self.stopped[1 - _MOST_STOPPED :], load]

    def _scale(self, exponent: float) -> float:
        return math.pow(self.volts.item(0) / self.reference_volts, exponent)

    def _take_volts(self, volts: Floats) -> float:
        """It returns V / V₀."""
        self.volts, self.reference_volts = volts, self.reference_volts or volts.item(0)
        return float(volts.item(0) / self.reference_volts)
