"""The explanations that compete for a step, or for a current that the running loads do not add up to.

Each scores ln(its rate, in 1/s) + ln p(what was measured | it), and the highest wins. The rates and chances below were
adjusted on simulated homes and on measured traces.
"""

import itertools
import math
from collections.abc import Iterator
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from wattwho.mains.signature import LENGTH, size
from wattwho.records import Floats
from wattwho.tracking.circuits import CIRCUITS, Fit, fit_circuit
from wattwho.tracking.edges import Edge
from wattwho.tracking.gaussians import compare, log_density_of_move, log_density_of_return
from wattwho.tracking.likelihood import Spread, log_density, log_density_of_shape, log_lognormal
from wattwho.tracking.line import Line
from wattwho.tracking.loads import FADED_W, SMALLEST_LOAD_W, TrackedLoad

STARTS_PER_HOUR = 10.0
RESTART_SHARE = 0.15
"""How often each load that has been met starts, beside all those that have not."""
TWIN_SHARE = 0.03
"""How often a load starts that is built like one that is running. Rectifiers on one supply are much alike."""
FALSE_STEPS_PER_HOUR = 4.0
"""Steps that are only the running loads' flicker."""
BASE_STEPS_PER_HOUR = 0.05
CLOUDS_PER_HOUR, UNEXPECTED_CLOUDS_PER_HOUR = 40.0, 0.001
"""In a home that has been seen to generate, and in one that has not."""
STAGE_CHANCE = 0.3
"""That a start has another stage."""
RETURN_CHANCE = 0.02
"""That a load comes back within any factor of e in time since its stop. Each earlier return adds three times this."""
TOGETHER_CHANCE = 0.02
"""That a second load switches within the same step."""
SURGE_CHANCE = 0.01
"""That a step which is not a start has a surge."""
ABRUPT_STAGE_CHANCE, ABRUPT_CLOUD_CHANCE = 0.03, 1e-4
"""That a stage with the shape of the one before it, or a cloud, comes as a jump."""
RAMP_CHANCE = 1e-4
"""That a load with a sine current ramps. A cloud has nearly a heater's signature, so this is what tells them apart."""
CHOPPER_STEP_S, CHOPPER_PAUSE_S = 10.0, 120.0
"""A chopper's mean time between steps, and the longest pause after which it may come back at any level."""
DIMMER_STEPS_PER_HOUR = 0.2
SECOND_CHOPPER_CHANCE = 1e-5
"""That a load of a chopped circuit starts or stops beside one that is chopping, and is not that one."""
LIKE_DRIVE_CHANCE = 3e-4
"""The same for a load with the shape of a drive that is turning."""
_DRIVE_LEVELS = 130.0, 1.0
"""The median of a drum's levels in watts, and the spread of their logarithms."""
_SETTLING_S = 1.0
"""How long a step takes to settle."""
_LOG_SIGMA_STEP, _LOG_SIGMA_STAGE = 0.9, 1.0
_BASE_STEP_SPREAD = np.array(Spread(reactive=0.15, shift_rad=0.05, width=0.1, harmonic=0.1, floor=0.1))
_CLOUD_SPREADS = [np.array(Spread(reactive=0.03, shift_rad=0, width=0, harmonic=0, floor=x)) for x in (0.003, 0.015)]
"""Of an inverter whose distortion is known, and of one whose is not. It may be 5% in all (IEEE 1547)."""
_LEAST_UNEXPECTED_CLOUD_W = 200.0
_NO_CHANGE = np.zeros(LENGTH)
_FLICKER_MARGIN = 5.0
_RIVAL_STEPS = 4
"""A move is a start's rival if it would have won after its load had made this many more: two bursts."""
_LEAST_REST = 0.02
_JOINT_FROM_VA = 40.0
"""Smaller steps are not worth the search for two loads."""


class Explanation(NamedTuple):
    log_p: float
    what: Literal["nothing", "switch", "move", "stage", "level", "split", "base_move", "base_split", "cloud"] = (
        "nothing"
    )
    stops: tuple[TrackedLoad, ...] = ()
    start: Fit | None = None
    """A load that starts, in a `switch`; or the part that stops, in a split."""
    load: TrackedLoad | None = None
    """The running load that changes; or, in a `switch`, the stopped one that `start` is the return of."""
    becomes: Fit | None = None
    """What `load` is afterwards."""
    rival: TrackedLoad | None = None
    """The running load of which a start could also have been a move."""


_log_p = attrgetter("log_p")


class Geometry(NamedTuple):
    """A running load beside a step. It rules out most explanations before their densities are worked out."""

    power_w: float
    size: float
    after_w: float
    """If the whole step was this load's, like the next three."""
    after_size: float
    along: float
    """The size of the part of the step that lies along the load's tangent."""
    to_w: float
    """At the reference voltage."""


def explain_step(line: Line, edge: Edge) -> Explanation:
    found = [*_no_switching(line, edge)]
    is_large = edge.size > _JOINT_FROM_VA
    start = None
    if edge.change_w > SMALLEST_LOAD_W / 2 or (is_large and edge.change_w > -(edge.noise[0, 0] ** 0.5)):
        start = fit if (fit := _fit_newcomer(line, edge.change, edge.noise)).power_w > SMALLEST_LOAD_W else None
    if start:
        found += _starts(line, edge, start)
    figures = np.empty((len(line.loads), len(Geometry._fields)))
    compare(line.records, edge.change, figures)
    running = dict(zip(line.loads, map(Geometry._make, figures.tolist()), strict=True))
    for load, geometry in running.items():
        found += _stop_or_change(line, load, geometry, edge, start)
    if is_large and line.loads:
        # No density is above that of the noise at its centre, so explanations that are rarer than this cannot win.
        least_log_rate = max(map(_log_p, found)) - log_density(_NO_CHANGE, edge.noise)
        found += _two_at_once(line, running, edge, least_log_rate)
    if edge.change_w < -SMALLEST_LOAD_W:
        found += _splits(line, running if is_large else {}, edge, max(map(_log_p, found)))
    best = max(found, key=_log_p)
    is_start = best.what == "switch" and best.start and not edge.has_surge
    return best._replace(rival=_rival(best, found, edge.start_s)) if is_start else best


def _rival(start: Explanation, found: list[Explanation], time_s: float) -> TrackedLoad | None:
    move = max((each for each in found if each.what == "move"), key=_log_p, default=None)
    if move is None or (load := move.load) is None:
        return None
    log_gain = math.log1p(_RIVAL_STEPS / load.steps.weight(load.circuit.steps_per_hour, time_s))
    return load if move.log_p + log_gain > start.log_p else None


def explain_level(line: Line, log_prior: float) -> Explanation:
    """What switched unseen, if anything. `log_prior` is that of one such switching."""
    residual, covariance = line.residual, line.covariance
    found = [Explanation(log_density(residual, covariance))]
    moments = {load: (load.mean, load.covariance) for load in line.loads}
    for stops in itertools.chain([()], *(itertools.combinations(line.loads, count) for count in (1, 2))):
        rest, without = residual, covariance
        for mean, own in map(moments.__getitem__, stops):
            rest, without = rest + mean, without - own
        if stops:
            # The estimate of generation grows to make up for a load that has stopped unseen.
            made_up_w = line.base.generation_w and min(max(rest.item(0), 0.0), line.base.generation_w)
            log_p = log_density(rest - made_up_w * line.sine if made_up_w else rest, without)
            found.append(Explanation((1 + len(stops)) / 2 * log_prior + log_p, "switch", stops))
        if (
            len(stops) < 2
            and rest[0] > SMALLEST_LOAD_W / 2
            and (fit := _fit_newcomer(line, rest, without, stops)).power_w > SMALLEST_LOAD_W
        ):
            found.append(Explanation((2 + len(stops)) / 2 * log_prior + fit.log_p, "switch", stops, fit))
    if residual[0] < -SMALLEST_LOAD_W / 2:
        part = _fit_newcomer(line, -residual, covariance)
        if SMALLEST_LOAD_W < part.power_w < 1.1 * line.base.signature[0]:
            found.append(
                Explanation(log_prior + part.log_p + _log_odds_in_base(line, residual), "base_split", start=part)
            )
    sigma_w = line.base.generation_sigma_w(line.followed_s)
    if 0 < sigma_w < abs(residual[0]) and residual[0] < line.base.generation_w + line.base.hidden_w + sigma_w:
        found.append(Explanation(log_prior / 2 + _log_cloud(line, residual, covariance), "cloud"))
    return max(found, key=_log_p)


def _fit_newcomer(line: Line, measured: Floats, noise: Floats, leaving: tuple[TrackedLoad, ...] = ()) -> Fit:
    """A signature, taken for a load that is none of the running ones."""
    fit = fit_circuit(measured, noise)
    if CIRCUITS[fit.circuit].is_chopped and line.chopper(fit.circuit) not in (None, *leaving):
        return fit._replace(log_p=fit.log_p + math.log(SECOND_CHOPPER_CHANCE))
    return fit


def _fit_level(load: TrackedLoad, measured: Floats, noise: Floats) -> Fit:
    """A signature, taken for the next level of a chopped load."""
    fit, circuit = fit_circuit(measured, noise, load.circuit_name), load.circuit
    if not (circuit.keeps_shape and fit.power_w):
        return fit
    # Other loads have a drive's circuit too, so it is known by its own shape.
    log_p = log_density_of_return(load.record, fit.power_w, measured, noise) - math.log(LIKE_DRIVE_CHANCE)
    log_size = log_lognormal(fit.power_w, *_DRIVE_LEVELS) if fit.power_w < circuit.largest_slow_w else -math.inf
    return fit._replace(log_p=log_p + log_size)


def _log_stop_rate(on_s: float, time_s: float) -> float:
    """Runs last anything from half a minute to a day, about evenly in the logarithm, so the hazard falls as 1/t."""
    return math.log(0.3 / (max(time_s - on_s, 0) + 30))


def _log_usual(load: TrackedLoad, power_w: float) -> float:
    """A load tends back to the power of its anchor, so a step away from that is less likely than one back."""
    return -math.log1p((math.log(power_w / load.anchor_w) / (3 * load.circuit.restart)) ** 2)


def _log_no_start(edge: Edge) -> float:
    return edge.has_surge * math.log(SURGE_CHANCE)


def _log_cloud(line: Line, change: Floats, noise: Floats) -> float:
    mean = float(change[0]) * line.sine
    return max(log_density_of_shape(change - mean, noise, mean, spread, 1.0) for spread in _CLOUD_SPREADS)


def _no_switching(line: Line, edge: Edge) -> Iterator[Explanation]:
    change, base, log_surge = edge.change, line.base, _log_no_start(edge)
    # Heavy tails forgive any size of change if the other directions fit, so its own is also held to a Gaussian.
    sigmas = edge.size**2 / (_FLICKER_MARGIN * math.sqrt(change.dot(edge.noise).dot(change)) + 1e-9)
    log_rate = math.log(line.false_steps.per_second(FALSE_STEPS_PER_HOUR, edge.start_s))
    yield Explanation(log_rate + log_surge + log_density(change, edge.noise) - sigmas**2 / 2)
    length, base_size = edge.size, size(base.signature)
    if base_size > 2 * SMALLEST_LOAD_W and base.signature.item(0) + edge.change_w > 0 and length > 1:
        along = base.signature * (length / base_size)
        log_p = log_density_of_shape(change, edge.noise, along, _BASE_STEP_SPREAD, 1.0)
        log_rate = math.log(base.steps.per_second(BASE_STEPS_PER_HOUR, edge.start_s))
        log_size = log_lognormal(length / base_size, 0.15, 0.7)
        yield Explanation(log_rate + log_size + log_surge + log_p, "base_move")
    sigma_w = base.generation_sigma_w(edge.start_s)
    may_be_sun = edge.is_ramp or change[0] > -3 * sigma_w  # an inverter can trip at once, but it always ramps up
    if sigma_w and may_be_sun and change[0] < base.generation_w + base.hidden_w + 3 * sigma_w:
        rate = CLOUDS_PER_HOUR * (1 / RAMP_CHANCE if edge.is_ramp else ABRUPT_CLOUD_CHANCE)
        yield Explanation(math.log(rate / 3600) + log_surge + _log_cloud(line, change, edge.noise), "cloud")
    elif edge.is_ramp and change[0] < -_LEAST_UNEXPECTED_CLOUD_W:
        yield Explanation(math.log(UNEXPECTED_CLOUDS_PER_HOUR / 3600) + _log_cloud(line, change, edge.noise), "cloud")


def _starts(line: Line, edge: Edge, fit: Fit) -> Iterator[Explanation]:
    time_s = edge.start_s
    start_rate = line.starts.per_second(STARTS_PER_HOUR, time_s)
    yield Explanation(math.log(start_rate) + fit.log_p, "switch", start=fit)
    for load in line.stopped:
        pause_s, circuit = max(time_s - load.off_s, 0), load.circuit
        if circuit.is_chopped and pause_s < CHOPPER_PAUSE_S and not line.chopper(load.circuit_name):
            own = _fit_level(load, edge.change, edge.noise)
            yield Explanation(math.log(0.5 / (pause_s + CHOPPER_STEP_S)) + own.log_p, "switch", start=own, load=load)
        elif abs(log_ratio := math.log(fit.power_w / load.anchor_w)) < 3 * circuit.restart + 0.1 and (
            edge.change.dot(load.anchor) > 0.9 * edge.size * load.anchor_size
        ):
            rate = RESTART_SHARE * start_rate + RETURN_CHANCE * (1 + 3 * min(load.cycles, 3)) / (pause_s + 10)
            sigma = math.hypot(
                circuit.restart, math.sqrt(edge.noise.item(0) + load.anchor_covariance.item(0)) / fit.power_w
            )
            log_size = -2.5 * math.log1p((log_ratio / sigma) ** 2 / 4) - math.log(sigma)
            log_p = log_density_of_return(load.record, fit.power_w, edge.change, edge.noise)
            yield Explanation(math.log(rate) + log_size + log_p, "switch", (), fit, load)


def _stop_or_change(
    line: Line, load: TrackedLoad, geometry: Geometry, edge: Edge, start: Fit | None
) -> Iterator[Explanation]:
    time_s, circuit = edge.start_s, load.circuit
    if geometry.after_size < 0.8 * edge.size or geometry.after_size < 0.8 * geometry.size:
        log_p = log_density(load.estimate + edge.change, edge.noise + line.uncertainty(load))
        is_chopper = circuit.is_chopped and load is line.chopper(load.circuit_name)
        log_rate = -math.log(CHOPPER_STEP_S) if is_chopper else _log_stop_rate(load.on_s, time_s)
        yield Explanation(log_rate + log_p, "switch", (load,))
    if geometry.after_w < FADED_W or geometry.after_w < circuit.least_level * load.power_w:
        return
    if circuit.is_chopped:
        yield from _chop(line, load, edge)
    may_move = geometry.along > 0.5 * edge.size and geometry.to_w > FADED_W
    may_move = may_move and abs(math.log(geometry.to_w / load.power_w)) > 1e-4
    is_fall, stage = geometry.after_w < geometry.power_w, None
    if time_s - load.settled_s - _SETTLING_S < 5 * circuit.stage_s and (is_fall or may_move):
        stage = _stage(load, edge)
    if stage and stage.becomes and is_fall:  # a start winding or an inrush has ended
        yield stage._replace(log_p=stage.log_p + math.log(0.1) + stage.becomes.log_p)
    if may_move:
        yield from _moves(line, load, geometry.to_w, edge, start, stage)
    if load.levels:
        yield from _earlier_levels(line, load, edge)


def _chop(line: Line, load: TrackedLoad, edge: Edge) -> Iterator[Explanation]:
    own = _fit_level(load, load.estimate + edge.change, edge.noise + 0.1 * line.uncertainty(load))
    rate = min(10 * load.steps.per_second(load.circuit.steps_per_hour, edge.start_s), 1 / CHOPPER_STEP_S)
    rate = rate if load.is_chopping(edge.start_s) else DIMMER_STEPS_PER_HOUR / 3600
    if own.power_w > FADED_W:
        yield Explanation(math.log(rate) + _log_no_start(edge) + own.log_p, "level", load=load, becomes=own)


def _stage(load: TrackedLoad, edge: Edge) -> Explanation | None:
    """The step as another stage of the load's start, scored by its rate alone."""
    pause_s, stage_s = max(edge.start_s - load.settled_s - _SETTLING_S, 0), load.circuit.stage_s
    whole = fit_circuit(load.estimate + edge.change, edge.noise + load.anchor_covariance)
    log_rate = math.log(STAGE_CHANCE / stage_s) - pause_s / stage_s
    return Explanation(log_rate, "stage", load=load, becomes=whole) if whole.power_w > FADED_W else None


def _moves(
    line: Line, load: TrackedLoad, to_w: float, edge: Edge, start: Fit | None, stage: Explanation | None
) -> Iterator[Explanation]:
    """The step has the shape of a change in the load's power."""
    circuit, log_ratio = load.circuit, abs(math.log(to_w / load.power_w))
    log_p = log_density_of_move(load.record, to_w, edge.change, edge.noise)
    if start:
        log_rate = math.log(TWIN_SHARE * line.starts.per_second(STARTS_PER_HOUR, edge.start_s))
        log_size = log_lognormal(start.power_w, circuit.median_w, circuit.log_sigma)
        yield Explanation(log_rate + log_size + log_p, "switch", (), start)
    log_p += _log_no_start(edge)
    log_p += math.log(abs(1 - load.power_w / to_w) / log_ratio)  # the priors are over ln(log_ratio)
    log_rate = math.log(load.steps.per_second(circuit.steps_per_hour, edge.start_s))
    log_rate += _log_usual(load, to_w) - _log_usual(load, load.power_w)
    log_size = log_lognormal(log_ratio, circuit.median_step, _LOG_SIGMA_STEP)
    yield Explanation(log_rate + log_size + log_p, "move", (), None, load)
    if stage:
        log_size = log_lognormal(log_ratio, 0.5, _LOG_SIGMA_STAGE)
        log_abrupt = 0.0 if edge.is_gradual else math.log(ABRUPT_STAGE_CHANCE)
        yield stage._replace(log_p=stage.log_p + log_size + log_abrupt + log_p)


def _earlier_levels(line: Line, load: TrackedLoad, edge: Edge) -> Iterator[Explanation]:
    after, scale, circuit = load.estimate + edge.change, load.scale, load.circuit
    for level in load.levels:
        if size(residual := after - scale * level) < 0.3 * edge.size:
            noise = edge.noise + line.uncertainty(load)
            if (fit := fit_circuit(after, noise)).power_w > FADED_W:
                log_p = log_density_of_shape(residual, noise, level, circuit.arrays[2], circuit.restart)
                yield Explanation(_log_stop_rate(load.on_s, edge.start_s) + log_p, "level", load=load, becomes=fit)


def _two_at_once(
    line: Line, running: dict[TrackedLoad, Geometry], edge: Edge, least_log_rate: float
) -> Iterator[Explanation]:
    length, time_s = edge.size, edge.start_s
    smaller = [load for load, geometry in running.items() if geometry.after_w < 0.3 * length]
    for one, other in itertools.combinations(smaller, 2):
        if abs(running[one].after_w + running[other].power_w) >= 0.3 * length:  # the next test, on the power alone
            continue
        if size(after := edge.change + one.estimate + other.estimate) < 0.3 * length:
            log_rate = _log_stop_rate(max(one.on_s, other.on_s), time_s) + math.log(TOGETHER_CHANCE)
            yield Explanation(
                log_rate + log_density(after, edge.noise + line.uncertainty(one, other)), "switch", (one, other)
            )
    for load, geometry in running.items():
        if geometry.after_w <= SMALLEST_LOAD_W or not 0.03 * length < geometry.size < 3 * length:
            continue
        if (log_rate := _log_stop_rate(load.on_s, time_s) + 2 * math.log(TOGETHER_CHANCE)) > least_log_rate:
            fit = _fit_newcomer(line, edge.change + load.estimate, edge.noise + line.uncertainty(load), (load,))
            if fit.power_w > SMALLEST_LOAD_W:
                yield Explanation(log_rate + fit.log_p, "switch", (load,), fit)


def _splits(line: Line, hosts: dict[TrackedLoad, Geometry], edge: Edge, least_log_p: float) -> Iterator[Explanation]:
    """A part of a load stops. The odds that it was two are p(joint start) p(part) p(rest) / p(whole).

    Those that cannot reach `least_log_p` are left out.
    """
    part, time_s, base = _fit_newcomer(line, -edge.change, edge.noise), edge.start_s, line.base
    if part.power_w < SMALLEST_LOAD_W:
        return
    for load, geometry in hosts.items():
        is_smaller = _LEAST_REST * geometry.size < geometry.after_size < geometry.size
        if geometry.after_w > SMALLEST_LOAD_W and is_smaller and not load.circuit.is_chopped:
            noise = edge.noise + line.uncertainty(load)
            rest = fit_circuit(load.estimate + edge.change, noise)
            log_rate = _log_stop_rate(load.on_s, time_s) + 1.5 * math.log(TOGETHER_CHANCE)
            most = max(part.log_p, rest.log_p)  # a host that fits no template must not make any split of it likely
            if rest.power_w > SMALLEST_LOAD_W and log_rate + most > least_log_p:
                log_p = min(part.log_p + rest.log_p - fit_circuit(load.estimate, noise).log_p, most)
                yield Explanation(log_rate + log_p, "split", (), part, load, rest)
    log_p = _log_stop_rate(base.since_s - 300, time_s) + part.log_p
    if base.signature[0] > 0.8 * part.power_w and log_p > least_log_p:
        yield Explanation(log_p + _log_odds_in_base(line, edge.change), "base_split", start=part)


def _log_odds_in_base(line: Line, change: Floats) -> float:
    """Whether the base looks more like a load, or less, without the part that seems to have left it."""
    base = line.base
    if size(base.signature + change) < 0.2 * size(change) + SMALLEST_LOAD_W:
        return 0.0
    whole, rest = fit_circuit(base.signature, base.covariance), fit_circuit(base.signature + change, base.covariance)
    return min(max(rest.log_p - whole.log_p, -30.0), 0.0) if whole.power_w else -30.0
