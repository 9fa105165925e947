"""What is known of a load before it has been met: the circuits that homes hold, and the currents that they draw."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from wattwho.compiled import compiled, compiled_part
from wattwho.lanes import LANES, lane, load, row, set_row, spread, store, total
from wattwho.mains.matrices import cholesky, dot, inverse, times, whiten
from wattwho.mains.signature import LENGTH, ORDERS, components
from wattwho.records import CYCLE_POINTS, Floats
from wattwho.tracking.likelihood import DEGREES_OF_FREEDOM, Spread, covariance_of, log_density, with_mode


class LevelLaw(NamedTuple):
    """How a signature follows its load's power, as exponents of g = P / P₀. See `at_power`."""

    reactive: float
    harmonic: float
    widening: float
    shift_rad: float


@dataclass(frozen=True, kw_only=True)
class Circuit:
    """The priors of one kind of circuit.

    Exponents and laws follow from the circuit's equations. Spreads were read from the simulator's circuit models and
    the corpus, and rates and sizes from the tracebase traces (Reinhardt et al. 2012). None is fitted: all are
    estimates that were adjusted on simulated homes.
    """

    share: float
    """Of the loads that a home has not met."""
    median_w: float
    log_sigma: float
    """Of the power of such loads."""
    voltage_exponent: float
    """n in P ∝ Vⁿ."""
    law: LevelLaw
    between: Spread
    """Among loads of this circuit, about the nearest template."""
    within: Spread
    """Of one load, from one time to another."""
    wander: float
    """The standard deviation of its power between steps, as a share."""
    restart: float
    """The same, from one of its starts to the next."""
    steps_per_hour: float
    median_step: float
    """As a share of its power."""
    stage_s: float
    """The mean pause before the next stage of a start."""
    largest_slow_w: float
    """Up to this power, its runs are left in the minutes that learning reads."""
    exponent_sigma: float = 0.5
    least_level: float = 0.0
    """The least share of its power that one step can leave. If less is left, it has stopped."""
    is_chopped: bool = False
    """A controller sets its level anew every few seconds, as a drum's does."""
    keeps_shape: bool = True
    """Its law holds from one level to the next. A triac's firing sets the shape anew."""

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        """The law and the two spreads, for compiled functions."""
        return np.array(self.law, float), np.array(self.between, float), np.array(self.within, float)


# fmt: off
CIRCUITS = {
    # Heating elements and filaments.
    "resistive": Circuit(
        share=0.3, median_w=500, log_sigma=1.6, voltage_exponent=2, law=LevelLaw(1, 1, 0, 0),
        between=Spread(0.03, 0, 0, 0, 0.003), within=Spread(0.002, 0, 0, 0.1, 0.0007),
        wander=0.005, restart=0.03, steps_per_hour=1, median_step=0.015, stage_s=0.7, largest_slow_w=350,
        exponent_sigma=0.1, least_level=0.2,
    ),
    # Induction motors, whose magnetising current does not follow their load. A run capacitor can make one lead.
    "inductive": Circuit(
        share=0.2, median_w=110, log_sigma=1.0, voltage_exponent=1, law=LevelLaw(0, 0, 0, 0),
        between=Spread(0.13, 0, 0, 0, 0.045), within=Spread(0.015, 0, 0, 0.05, 0.006),
        wander=0.04, restart=0.15, steps_per_hour=0.2, median_step=0.15, stage_s=0.6, largest_slow_w=600,
    ),
    # Supplies with power-factor correction, behind a filter capacitor.
    "corrected": Circuit(
        share=0.1, median_w=120, log_sigma=0.9, voltage_exponent=0, law=LevelLaw(0.5, 1, 0, 0),
        between=Spread(0.11, 0.05, 0.2, 0.3, 0.02), within=Spread(0.01, 0, 0, 0.05, 0.004),
        wander=0.05, restart=0.25, steps_per_hour=0.5, median_step=0.15, stage_s=1.2, largest_slow_w=600,
    ),
    # A bridge rectifier into a capacitor.
    "pulsed": Circuit(
        share=0.25, median_w=50, log_sigma=1.0, voltage_exponent=0, law=LevelLaw(1, 1, 0.5, 0),
        between=Spread(0.02, 0.04, 0.08, 0.08, 0.05), within=Spread(0.005, 0.008, 0.015, 0.01, 0.008),
        wander=0.06, restart=0.3, steps_per_hour=2, median_step=0.3, stage_s=2.5, largest_slow_w=600,
    ),
    # A triac: washing machines' drums, dimmers and speed controls.
    "phase_cut": Circuit(
        share=0.05, median_w=150, log_sigma=1.1, voltage_exponent=1, law=LevelLaw(0.5, 0.3, 0, 0.27),
        between=Spread(0.06, 0.05, 0.15, 0.2, 0.07), within=Spread(0.05, 0.04, 0.1, 0.15, 0.03),
        wander=0.15, restart=0.5, steps_per_hour=100, median_step=0.4, stage_s=1.0, largest_slow_w=350,
        is_chopped=True, keeps_shape=False,
    ),
    # All else: magnetrons, brushed motors, half-wave heaters.
    "other": Circuit(
        share=0.1, median_w=500, log_sigma=1.4, voltage_exponent=1, law=LevelLaw(1, 1, 0, 0),
        between=Spread(0.4, 0, 0, 0, 0.2), within=Spread(0.025, 0, 0, 0.05, 0.012),
        wander=0.03, restart=0.1, steps_per_hour=1, median_step=0.1, stage_s=1.5, largest_slow_w=350,
    ),
}
# fmt: on

DRIVES = {
    name: replace(CIRCUITS[name], restart=0.5, steps_per_hour=100, median_step=0.6, wander=0.06, is_chopped=True)
    for name in ("inductive", "corrected", "pulsed")
}
"""The circuits that an inverter's drum can look like, as they behave in one. It is known by its quick returns."""


def _templates() -> list[tuple[str, Floats]]:
    """Half a cycle of each circuit's current, over the range of its designs."""
    angle = np.arange(CYCLE_POINTS // 2) * 2 * np.pi / CYCLE_POINTS

    def pulse(centre_deg: float, width_deg: float, rise: int = 1, fall: int = 1) -> Floats:
        across = np.clip((np.degrees(angle) - centre_deg) / width_deg + rise / (rise + fall), 0, 1)
        return np.asarray(4 * across**rise * (1 - across) ** fall)

    def cut(firing_deg: float, lag_rad: float) -> Floats:
        firing = math.radians(firing_deg)
        since = (angle - firing) % np.pi
        amps = np.sin(firing + since - lag_rad) - math.sin(firing - lag_rad) * np.exp(-since / lag_rad)
        return np.asarray(np.where(angle < firing, -1, 1) * np.maximum(amps, 0) * (firing + since < np.pi + 1))

    halves = [("resistive", np.sin(angle))]
    halves += [("inductive", np.sin(angle - lag_rad)) for lag_rad in (-0.25, 0.12, 0.45, 0.75, 1.05)]
    halves += [("corrected", np.sin(angle + 0.2) + share * pulse(90, 30)) for share in (0, 0.25, 0.6)]
    pulses = [*itertools.product(range(50, 113, 6), (18, 30, 44, 62, 85, 120), ((1, 1), (1, 2)))]
    pulses += itertools.product(range(86, 123, 6), (70, 100, 130), [(2, 1)])  # behind a choke, they rise slowly
    halves += [("pulsed", pulse(centre, width, *skew)) for centre, width, skew in pulses]
    halves += [("phase_cut", cut(firing, lag_rad)) for firing in range(50, 151, 10) for lag_rad in (0.02, 0.25)]
    halves += [("other", np.sin(angle - lag_rad)) for lag_rad in (0.0, 1.1)]
    cycles = [(name, np.concatenate([half, -half])) for name, half in halves]
    # Behind one diode, either way round.
    cycles += [
        ("other", np.roll(np.append(sign * pulse(90, 110), 0 * angle), len(angle) * (sign < 0))) for sign in (1, -1)
    ]
    signatures = [(name, components(cycle)) for name, cycle in cycles]
    return [(name, signature / signature[0]) for name, signature in signatures]


class _Bank(NamedTuple):
    """Templates, each for one watt."""

    names: tuple[str, ...]
    signatures: Floats
    groups: Floats
    """The same, with LANES templates side by side in each group."""
    covariances: Floats
    priors: Floats
    """For each: ln(share), the median and log_sigma of its power."""
    bounds: Any
    """Where each circuit's templates begin, and where the last ones end."""


@cache
def _bank(only: str | None) -> _Bank:
    names, shapes = zip(*(each for each in _templates() if only in (None, each[0])), strict=True)
    covariances, priors = [], []
    for name, shape in zip(names, shapes, strict=True):
        circuit, count = CIRCUITS[name], names.count(name)
        covariances.append(with_mode(covariance_of(shape, circuit.arrays[1]), shape, 1.0))
        priors.append((math.log((1 if only else circuit.share) / count), circuit.median_w, circuit.log_sigma))
    bounds = np.array(sorted({len(names), *map(names.index, names)}))
    groups = np.resize(shapes, (math.ceil(len(shapes) / LANES), LANES, LENGTH)).transpose(0, 2, 1)
    return _Bank(
        names, np.array(shapes), groups.astype(np.float32, "C"), np.array(covariances), np.array(priors), bounds
    )


_ORDERS = np.array(ORDERS, float)


class Fit(NamedTuple):
    """A measured signature, taken for one load that has not been met."""

    log_p: float
    circuit: str
    power_w: float
    measured: Floats
    noise: Floats
    template: Floats
    template_covariance: Floats

    def posterior(self) -> tuple[Floats, Floats]:
        """The load's own signature and its covariance: μ + Σ(Σ + R)⁻¹(y - μ), and Σ - Σ(Σ + R)⁻¹Σ."""
        signature = self.power_w * self.template
        return signature, _update(signature, self.power_w**2 * self.template_covariance, self.measured, self.noise)


@compiled
def _update(mean: Floats, prior: Floats, measured: Floats, noise: Floats) -> Floats:
    """Move `mean` to the posterior's, and give its covariance."""
    residual, both, widening = row(measured, 0) - row(mean, 0), np.empty((LENGTH, LENGTH)), 1.0
    for _ in range(2):  # the first pass finds how far the heavy tails widen the prior
        for a in range(len(noise)):
            set_row(both, a, set_row(prior, a, widening * row(prior, a)) + row(noise, a))
        precision = inverse(both)
        weights = times(residual, precision)
        widening = max((DEGREES_OF_FREEDOM + total(weights * residual)) / (DEGREES_OF_FREEDOM + LENGTH), 1.0)
    set_row(mean, 0, row(mean, 0) + times(weights, prior))
    mean[0] = max(mean[0], 1.0)
    for a in range(len(noise)):
        set_row(both, a, times(times(row(prior, a), precision), noise))
    return both


def fit_circuit(measured: Floats, noise: Floats, only: str | None = None) -> Fit:
    """p(y) = Σ_templates share · p(P) · t(y; P m, P² Σ_m + R), by its largest term, with P from least squares.

    A signature that draws no power has `log_p` -∞ and `power_w` 0.
    """
    bank = _bank(only)
    log_p, best, power_w = _best_template(measured, noise, *bank[1:])
    return Fit(log_p, bank.names[best], power_w, measured, noise, bank.signatures[best], bank.covariances[best])


@compiled
def _best_template(
    measured: Floats,
    noise: Floats,
    signatures: Floats,
    groups: Floats,
    covariances: Floats,
    priors: Floats,
    bounds: Any,
) -> tuple[float, int, float]:
    """The closest template of each circuit is scored."""
    projections = _project(measured, noise, groups)
    products, squares = projections[0], projections[1]
    covariance, residual = np.empty((LENGTH, LENGTH)), np.empty(LENGTH)
    best, best_k, best_w = -np.inf, 0, 0.0
    for circuit in range(len(bounds) - 1):
        k = bounds[circuit]
        for other in range(k + 1, bounds[circuit + 1]):
            if products[other] * abs(products[other]) * squares[k] > products[k] * abs(products[k]) * squares[other]:
                k = other
        power_w = np.float64(products[k] / squares[k])
        if power_w < 1:
            continue
        set_row(residual, 0, row(measured, 0) - power_w * row(signatures, k))
        for a in range(len(noise)):
            set_row(covariance, a, row(noise, a) + power_w * power_w * row(covariances, k * LENGTH + a))
        log_size = -0.5 * (math.log(power_w / priors[k, 1]) / priors[k, 2]) ** 2 - math.log(priors[k, 2])
        log_p = priors[k, 0] + log_size + log_density(residual, covariance)
        if log_p > best:
            best, best_k, best_w = log_p, k, power_w
    return best, best_k, best_w


@compiled_part
def _project(measured: Floats, noise: Floats, groups: Floats) -> Floats:
    """mᵀR⁻¹y and mᵀR⁻¹m for each template m, where R is the noise plus 4% of the signature in every direction."""
    covariance, loading = np.empty((LENGTH, LENGTH)), 0.04**2 * dot(measured, measured)
    for a in range(len(noise)):
        set_row(covariance, a, row(noise, a))
        covariance[a, a] += loading
    factor = cholesky(covariance)
    target, count = whiten(factor, row(measured, 0)), len(groups) * LANES
    whitened, projections = np.empty((LENGTH, LANES), np.float32), np.empty((2, count), np.float32)
    for group in range(len(groups)):
        products = squares = spread(0)
        for a in range(groups.shape[1]):
            rest = load(groups, (group * LENGTH + a) * LANES)
            for b in range(a):
                rest -= load(whitened, b * LANES) * factor[b, a]
            rest = store(whitened, a * LANES, rest * (1 / factor[a, a]))
            products, squares = products + rest * lane(target, a), squares + rest * rest
        store(projections, group * LANES, products)
        store(projections, count + group * LANES, squares)
    return projections


@compiled
def at_power(signature: Floats, power_w: float, law: Floats) -> Floats:
    """The signature that a load takes at another power. With g = P / P₀ and ρ_h = |z_h / z_1|:

    Q = Q₀ g^reactive        z_h = z_h₀ g^(harmonic + widening · ln ρ_h + j h · shift_rad)
    """
    ratio, moved = power_w / signature[0], np.empty(LENGTH)
    # The law is local, so beyond a factor of e³ either way the signature only scales.
    log_g = min(max(math.log(ratio), -3.0), 3.0)
    scale, fundamental = ratio / math.exp(log_g), math.hypot(signature[0], signature[1])
    moved[0], moved[1] = power_w, scale * signature[1] * math.exp(law[0] * log_g)
    for k in range(1, len(signature) // 2):
        re, im = signature[2 * k], signature[2 * k + 1]
        share = min(max(math.sqrt(re * re + im * im) / fundamental, 0.2), 1.0)
        narrowing = law[2] * math.log(share) if k > 1 and law[2] else 0.0
        gain, angle = scale * math.exp((law[1] + narrowing) * log_g), _ORDERS[k] * law[3] * log_g
        cosine, sine = gain * math.cos(angle), gain * math.sin(angle)
        moved[2 * k], moved[2 * k + 1] = re * cosine - im * sine, re * sine + im * cosine
    return moved
