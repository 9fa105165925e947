"""The one pass over the samples: a phase-locked loop that cuts them into cycles and measures each.

Cycles abut, so their energies add up exactly. Their ends fall between samples, and the sums integrate the straight
line between samples, which keeps the noise in P far below that of whole-sample windows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wattwho.compiled import compiled_in_place, compiled_part
from wattwho.lanes import HALF_LANES, Lanes, above, equal, half_ramp, half_spread, load_half, total
from wattwho.mains.clipping import is_clipped
from wattwho.mains.measure import HIGHEST_HZ, LEAST_PURITY, LOWEST_HZ, LOWEST_VOLTS
from wattwho.records import Floats


class Cycle(NamedTuple):
    zero: float
    """The sample number of the fundamental's upward zero."""
    period: float
    """In samples."""
    volts_rms: float
    amps_rms: float
    power_w: float
    reactive_var: float
    clipped: float
    """1 or 0."""
    energy_ws: float
    """All that was metered before this cycle."""
    metered_s: float
    needed: int
    """How many samples had to come before it could be measured."""


CYCLE = np.dtype(list(Cycle.__annotations__.items()))
LOOP = np.dtype(
    [
        ("rate", "f8"),
        ("phase_error", "f8"),  # radians by which the sensor's current leads
        ("position", "f8"),  # the sample number at which the next cycle starts
        ("period", "f8"),
        ("lateness", "f8"),  # samples by which the last cycle started after the voltage's zero
        ("tabled_period", "f8"),
        ("usual_volts", "f8"),
        ("amps_rms", "f8"),
        ("amps_dc", "f8"),
        ("energy_ws", "f8"),
        ("metered_s", "f8"),
        ("sag_cycles", "i8"),
        ("clipping_hold", "i8"),  # cycles until clipping counts as over
        ("locked", "i8"),
        ("hidden_sag_cycles", "i8"),  # a deep sag is not listed until it is longer than this
    ]
)

MARGIN = 10
"""Samples wanted past a cycle's end, for interpolation."""
CLIPPING_HOLD_CYCLES = 50
WILD_AMPS = 1000.0
"""A lone sample above this is corrupt. No inrush is so large, and a real current of that size follows the mains."""
LEAST_WILD_PURITY = 0.15
_PHASE_GAIN, _PERIOD_GAIN = 0.25, 0.02
_LARGEST_PHASE_JUMP = 0.3
_SAG_BEGINS, _SAG_ENDS, _DEEP_SAG = 0.90, 0.92, 0.82
HIDDEN_SAG_CYCLES = 100
_USUAL_VOLTS_CYCLES = 3000


@compiled_in_place
def follow_cycles(volts: Floats, amps: Floats, first: int, loops: Any, tables: Floats, cycles: Any) -> int:
    """Measure whole cycles into `cycles` and count them. `volts[0]` is sample number `first`.

    It returns early when the lock is lost, or a sag or clipping begins or ends, so that the caller can say so.
    The cycles of a short, deep sag are metered but not listed: loads react to it, and nothing has switched.
    """
    loop = loops[0]
    turn_cos, turn_sin = math.cos(loop.phase_error), math.sin(loop.phase_error)
    count = 0
    while count < len(cycles):
        length = loop.period - _PHASE_GAIN * loop.lateness
        start, end = loop.position, loop.position + length
        head, tail = int(start), int(end)
        if tail + MARGIN >= first + len(volts):
            break
        if abs(loop.period - loop.tabled_period) > 1e-4 * loop.period:
            loop.tabled_period = loop.period
            _fill_tables(tables[0], tables[1], loop.period)

        at, samples = head - first, tail - head + 2
        sums = _sum_cycle(volts, amps, tables, at, samples, start - head, end - head, loop)
        share = 1 / length
        v_dc, i_dc = total(sums[0]) * share, total(sums[1]) * share
        v_square, i_square = total(sums[2]) * share - v_dc * v_dc, total(sums[3]) * share - i_dc * i_dc
        v_re, v_im = total(sums[5]) * share, total(sums[6]) * share
        i_re, i_im = total(sums[7]) * share, total(sums[8]) * share
        # The phase is best known mid-cycle, where it should be π.
        angle = _small_angle(v_re, v_im) + math.tau * (start - head + length / 2) / loop.tabled_period - math.pi
        if not (
            v_square > LOWEST_VOLTS**2
            and 2 * (v_re * v_re + v_im * v_im) > LEAST_PURITY * v_square
            and v_re > 0
            and abs(angle) < _LARGEST_PHASE_JUMP
            and v_square + i_square < 1e12
            and (i_square < WILD_AMPS**2 * share or 2 * (i_re * i_re + i_im * i_im) > LEAST_WILD_PURITY * i_square)
            and LOWEST_HZ * loop.period < loop.rate < HIGHEST_HZ * loop.period
        ):
            loop.locked = 0
            break

        active, reactive = 2 * (v_re * i_re + v_im * i_im), 2 * (v_im * i_re - v_re * i_im)
        power = total(sums[4]) * share - v_dc * i_dc + active * (turn_cos - 1) - reactive * turn_sin
        volts_rms = math.sqrt(v_square)
        loop.amps_rms, loop.amps_dc = math.sqrt(max(i_square, 0.0)), i_dc
        loop.lateness = angle * loop.period / (2 * math.pi)
        loop.period -= _PERIOD_GAIN * loop.lateness
        loop.position = end

        was = (loop.sag_cycles > 0, loop.clipping_hold > 0)
        level, clipped = max(3.0, 0.04 * length), False
        for channel in range(2 if total(sums[9] + sums[10]) >= level else 0):  # one call compiles quicker than two
            flat, values = (sums[10], amps) if channel else (sums[9], volts)
            clipped = clipped or (total(flat) >= level and is_clipped(values[at : at + samples]))
        _note_condition(loop, volts_rms, clipped)
        if loop.sag_cycles > loop.hidden_sag_cycles or volts_rms > _DEEP_SAG * loop.usual_volts:
            cycle = cycles[count]
            cycle.zero, cycle.period = start + (length - loop.period) / 2 - loop.lateness, loop.period
            cycle.volts_rms, cycle.amps_rms, cycle.clipped = volts_rms, loop.amps_rms, clipped
            cycle.power_w, cycle.reactive_var = power, reactive * turn_cos + active * turn_sin
            cycle.energy_ws, cycle.metered_s, cycle.needed = loop.energy_ws, loop.metered_s, tail + MARGIN + 1
            count += 1
        loop.energy_ws += power * length / loop.rate
        loop.metered_s += length / loop.rate
        if was != (loop.sag_cycles > 0, loop.clipping_hold > 0):
            break
    return count


@compiled_part
def _fill_tables(sines: Floats, cosines: Floats, period: float) -> None:
    step_cos, step_sin = math.cos(2 * math.pi / period), math.sin(2 * math.pi / period)
    cosine, sine = 1.0, 0.0
    for k in range(len(sines)):
        sines[k], cosines[k] = sine, cosine
        cosine, sine = cosine * step_cos - sine * step_sin, sine * step_cos + cosine * step_sin


@compiled_part
def _sum_cycle(
    volts: Floats, amps: Floats, tables: Floats, head: int, count: int, start: float, end: float, loop: Any
) -> tuple[Lanes, ...]:
    """Integrals of v, i, v², i², vi and both against sine and cosine; then how many high samples repeat, for each.

    Each is still to be summed over its lanes. The cycle runs from `start` to `end` within `count` samples from `head`.
    """
    sv = si = svv = sii = svi = svs = svc = sis = sic = flat_v = flat_i = half_spread(0)
    high_v, high_i = loop.usual_volts**2, max(loop.amps_rms, 0.5) ** 2
    for done in range(0, count, HALF_LANES):
        at, weight, is_new = min(done, count - HALF_LANES), half_spread(1), half_spread(1)
        if done == 0:
            weight = 0.5 - _area_of_hat(start - half_ramp())
        elif done + HALF_LANES + 2 > count:
            numbers = half_ramp() + float(at)
            is_new = above(numbers, done - 0.5, 1.0, 0.0)
            weight = is_new * (_area_of_hat(end - numbers) + 0.5)
        v, i = load_half(volts, head + at), load_half(amps, head + at)
        sines, cosines = load_half(tables[0], at), load_half(tables[1], at)
        wv, wi, ac = weight * v, weight * i, i - loop.amps_dc
        sv, si, svv, sii, svi = sv + wv, si + wi, svv + wv * v, sii + wi * i, svi + wv * i
        svs, svc, sis, sic = svs + wv * sines, svc + wv * cosines, sis + wi * sines, sic + wi * cosines
        flat_v += equal(v, load_half(volts, head + at + 1)) * above(v * v, high_v, is_new, 0.0)
        flat_i += equal(i, load_half(amps, head + at + 1)) * above(ac * ac, high_i, is_new, 0.0)
    return sv, si, svv, sii, svi, svs, svc, sis, sic, flat_v, flat_i


@compiled_part
def _area_of_hat(x: Lanes) -> Lanes:
    """From 0 to x, under the triangle max(1 - |x|, 0) by which a sample counts in linear interpolation."""
    x = above(x, 1.0, 1.0, above(-1.0, x, -1.0, x))
    return x - x * x * above(x, 0.0, 0.5, -0.5)


@compiled_part
def _small_angle(re: float, im: float) -> float:
    """A Padé approximant of atan2(im, re), within 1e-6 up to half a radian. It takes a quarter of the time."""
    a, b = re * re, im * im
    return im * (945 * a * a + 735 * a * b + 64 * b * b) / (re * (945 * a * a + 1050 * a * b + 225 * b * b))


@compiled_part
def _note_condition(loop: Any, volts_rms: float, clipped: bool) -> None:
    loop.clipping_hold = CLIPPING_HOLD_CYCLES if clipped else max(loop.clipping_hold - 1, 0)
    sagging = volts_rms < (_SAG_ENDS if loop.sag_cycles else _SAG_BEGINS) * loop.usual_volts
    loop.sag_cycles = loop.sag_cycles + 1 if sagging else 0
    loop.usual_volts += (volts_rms - loop.usual_volts) / min(10 + 50 * loop.metered_s, _USUAL_VOLTS_CYCLES)
