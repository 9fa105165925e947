"""A quarter of an hour of a home as frames, with no waveform in between: each load's harmonics times its watts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from wattwho.mains.frames import FRAME, ORDERS, Frames, cycles_in_frame
from wattwho.mains.harmonics import harmonics
from wattwho.records import CHARGER, CYCLE_POINTS, Floats, Phasors
from wattwho.simulation.appliances import MAKERS
from wattwho.simulation.appliances.supplies import active_pfc, rectifier
from wattwho.simulation.chance import Rng, one_of, phasor, pick, spread
from wattwho.simulation.grid import Grid, random_grid
from wattwho.simulation.lived.appliance import Device, Programme
from wattwho.simulation.lived.habits import HABITS
from wattwho.simulation.loads import LEVELS, Load, Supply
from wattwho.simulation.replay import Take
from wattwho.training.alarm import behaviours
from wattwho.training.alarm.behaviours import MeasuredLoads

SECONDS, BUSY_S = 900, 600
_ORDERS = np.array(ORDERS)
_BASIS = np.ascontiguousarray(harmonics(np.eye(CYCLE_POINTS))[:, ORDERS])
_PLAIN = {"capacitor": 6, "small": 1, "choke": 3.5, "transformer": 0.8}
_CORRECTED = dict.fromkeys(("clean", "light_load", "dead_band", "block", "two_stage", "flat_top"), 1.0)
_SCREENS = {"computer": 3, "television": 3, "monitor": 2, "laptop": 2.5, "games_console": 0.5, "amplifier": 0.7}
_TRACED = {"fridge": "compressor", "dishwasher": "motor", "dryer": "motor", "microwave": "microwave", "iron": "heater",
           "coffee_maker": "heater"}  # fmt: skip
_USUAL = {"screen": 7, "small": 3, "computer": 1.6, "staged": 1.5, "drum": 3, "traced": 2.5, "made": 4,
          "recorded": 3, "thermostat": 1, "brushed": 1, "lived": 6, "strip": 1.2}  # fmt: skip
_LIVED = {("washing_machine", None): 2.5, ("fridge", "inverter"): 2.5, ("fridge", None): 3, ("heat_pump", None): 0.7,
          ("dryer", None): 1, ("dishwasher", None): 0.7, ("microwave", None): 1, ("hob", None): 0.7,
          ("vacuum_cleaner", None): 1, ("power_tool", None): 0.5, ("television", None): 1, ("computer", None): 1,
          ("lamp", "dimmed"): 0.3}  # fmt: skip
_RESTLESS = {"computer": 1, "drum": 1}
_BUSY = {"made": 2, "recorded": 2, "laptop": 0.35, "linear": 0.15}
_ON_ONE_SWITCH = {"linear": 3, "made": 1, "recorded": 1, "small": 0.5, "screen": 0.5}


@dataclass
class Scene:
    frames: Frames
    supplies: list[tuple[Floats, bool]]
    """For each supply with no power-factor correction: its watts in each frame, and whether it charges a battery."""
    has_drum: bool
    other_phases: list[Frames]


class Stock:
    """Circuits that are solved once on one grid, and then used in many scenes."""

    def __init__(self, rng: Rng, traces: MeasuredLoads, takes: Sequence[Take]) -> None:
        self.rng, self.traces = rng, traces
        self._supplies: list[tuple[Floats, bool]] = []
        self._has_drum = False
        grid = random_grid(rng, *pick(rng, {(230.0, 50.0): 3, (None, None): 2}))
        self.grid: Grid = grid.shaped_like(one_of(rng, takes).volts[-1]) if takes and rng.random() < 0.6 else grid
        self._frame_cycles = cycles_in_frame(grid.hz)
        # Some sensors send only a burst of five cycles each second.
        self._cycles_read = np.arange(5) if rng.random() < 0.12 else np.linspace(0, 47, 12).round().astype(int)
        self.plain = [self._ladder(rectifier(rng, self.grid, pick(rng, _PLAIN))) for _ in range(24)]
        self.corrected = [self._ladder(active_pfc(rng, self.grid, pick(rng, _CORRECTED))) for _ in range(6)]
        self.made = {kind: [make(rng, self.grid) for _ in range(4)] for kind, make in MAKERS.items() if kind != CHARGER}
        self.made["brushed_motor"] += [MAKERS["brushed_motor"](rng, self.grid) for _ in range(4)]
        names = sorted({take.name for take in takes})
        self.recorded = [one_of(rng, [take for take in takes if take.name == name]).load(self.grid) for name in names]
        self.recorded = [load.without_start() if rng.random() < 0.3 else load for load in self.recorded]
        self.recorded = [load for load in self.recorded if load.type != "ev_charger" or rng.random() < 0.25]

    def _ladder(self, supply: Supply) -> tuple[Floats, Phasors, Phasors]:
        """Its power at each level, its harmonics there, and those that its inrush adds to a frame; all per unit."""
        phasors = supply.ladder @ _BASIS
        rated = phasors[LEVELS.searchsorted(1.0), 0].real
        inrush = (supply.inrush @ _BASIS).sum(axis=0) / self.grid.hz
        return np.maximum.accumulate(phasors[:, 0].real / rated), phasors / rated, inrush / rated

    def supply(self, watts: Floats, sort: Literal["plain", "battery", "drum", "corrected"] = "plain") -> Phasors:
        """The harmonics in watts of a supply that draws `watts`."""
        rng = self.rng
        shares, ladder, surge = one_of(rng, self.corrected if sort == "corrected" else self.plain)
        if sort in ("plain", "battery"):
            self._supplies.append((watts, sort == "battery"))
        rated_w = max(np.sort(watts)[len(watts) * 49 // 50], 0.7 * watts.max(), 1.0)
        if rng.random() < 0.15:  # its pulses keep their shape at every load
            ladder = shares[:, None] * ladder[-2]
        if rng.random() < 0.15:  # its two half cycles differ
            ladder = ladder + np.outer(shares, phasor(rng, spread(rng, 0.01, 0.12)) * (_ORDERS == 2))
        if rng.random() < 0.04:  # the clamp saturates
            cycles = np.ascontiguousarray(ladder).view(float) @ np.linalg.pinv(_BASIS.view(float))
            limit = rng.uniform(0.5, 0.9) * np.abs(cycles[-2]).max()
            ladder = np.clip(cycles, -limit, limit) @ _BASIS
        place = np.interp(watts / rated_w, shares, np.arange(len(shares)))
        phasors = _blend(ladder, place) * (watts > 0)[:, None]
        starts = np.flatnonzero((watts[1:] > 0) & (watts[:-1] == 0))
        phasors[np.maximum(starts + rng.integers(-1, 2), 0)] += (
            surge * (sort != "drum" and rng.random() < 0.7) * rng.uniform(0.2, 1.2)
        )
        return np.asarray(phasors * rated_w)

    def played(self, load: Load, on_s: int, off_s: int) -> Phasors:
        """A load with its own start, averaged over some cycles of each frame."""
        table = load.table @ _BASIS * self.grid.volts
        phasors = np.zeros((SECONDS, len(ORDERS)), complex)
        seconds = np.arange(max(on_s, 0), min(off_s, SECONDS))
        if len(seconds):
            ages = ((seconds - on_s)[:, None] * self._frame_cycles + self._cycles_read).ravel()
            phasors[seconds] = _blend(table, load.course(ages)).reshape(len(seconds), -1, len(ORDERS)).mean(axis=1)
        return phasors

    def shaped(self, load: Load, watts: Floats) -> Phasors:
        steady = load.amps(load.steady_from + np.arange(1, 13)).mean(axis=0) @ _BASIS
        if self.rng.random() < 0.35:  # a make that was never met. In WHITED, motors have a third harmonic of up to 25%
            sizes = spread(self.rng, 0.03, 0.45) * self.rng.random(len(ORDERS)) ** (_ORDERS != 3) * (3 / _ORDERS) ** 1.5
            steady = steady + abs(steady[0]) * (_ORDERS > 2) * sizes * np.exp(7j * self.rng.random(len(ORDERS)))
        return np.outer(watts, steady / max(steady[0].real, 0.2 * abs(steady[0])))

    def drum(self, watts: Floats) -> Phasors:
        """A brushed motor behind a triac that fires earlier for more power, or a motor behind an inverter."""
        rng, self._has_drum = self.rng, True
        heater_w = (
            np.where(watts > 1300, watts - np.minimum(watts - np.percentile(watts[watts > 1300], 10), 400), 0)
            if watts.max() > 1300
            else 0 * watts
        )
        motor_w = (watts - heater_w) * spread(rng, 0.75, 1.4)
        if rng.random() < 0.25:
            return self.supply(motor_w, "drum") + np.outer(heater_w, self.grid.harmonics[_ORDERS])
        angles, lag = np.arange(CYCLE_POINTS) * (2 * np.pi / CYCLE_POINTS), rng.uniform(0.08, 0.5)
        fired = np.radians(np.linspace(rng.uniform(125, 150), rng.uniform(45, 80), rungs := int(rng.integers(3, 9))))[
            :, None
        ]
        since = (angles - fired) % np.pi
        amps = np.sin(fired + since - lag) - np.sin(fired - lag) * np.exp(-since / np.tan(lag))
        ladder = (np.maximum(amps, 0) * (fired + since < 4.2) * np.sign(np.sin(angles - fired + 1e-9))) @ _BASIS
        ladder /= ladder[:, :1].real
        rungs_w = np.linspace(20, rng.uniform(400, 800), rungs)
        per_watt = np.array([np.interp(motor_w, rungs_w, column) for column in ladder.T]).T
        return np.asarray(per_watt * motor_w[:, None] + np.outer(heater_w, self.grid.harmonics[_ORDERS]))

    def programme(self, kinds: Mapping[tuple[str, Any], float], wanted_s: float) -> tuple[Device, Programme]:
        kind, design = pick(self.rng, kinds)
        device, programme = HABITS[kind].maker(self.rng, self.grid, design), Programme(0, wanted_s)
        device.run(self.rng, programme)
        self._has_drum |= kind == "washing_machine"
        return device, programme

    def drawn(self, device: Device, programme: Programme, time_s: Floats) -> Phasors:
        """A simulated appliance's harmonics, for the mean of its power over each row of `time_s`."""
        phasors = np.zeros((len(time_s), len(ORDERS)), complex)
        for name, curve in programme.curves().items():
            part, watts = device.parts[name], curve.at(time_s).mean(axis=1)
            place = np.interp(watts, part.rungs_w, np.arange(len(part.rungs_w)))
            beyond = np.maximum(watts / part.rungs_w[-1], 1) * (watts > 0)
            phasors += _blend(part.ladder @ _BASIS * self.grid.volts, place) * beyond[:, None]
        return phasors

    def lived(self, start_s: int | None, kinds: Mapping[tuple[str, Any], float] = _LIVED) -> Phasors:
        """A piece of a simulated appliance's programme. One of its parts starts at `start_s`."""
        rng = self.rng
        device, programme = self.programme(kinds, spread(rng, 200, 3000))
        largest = max(programme.curves().values(), key=lambda curve: curve.watts.mean() * rng.random())
        at_s = (
            rng.uniform(0, programme.end_s)
            if start_s is None
            else one_of(rng, largest.time_s[largest.switchings()[0]].tolist())
        )
        return self.drawn(device, programme, np.arange(SECONDS)[:, None] + [0.25, 0.75] + at_s - (start_s or 0))

    def battery(self, power_w: float, start_s: int, stop_s: int, most_w: float = np.inf) -> Phasors:
        watts = power_w * behaviours.charge(self.rng, self.traces, SECONDS, start_s) * _is_on(0, stop_s)
        watts = watts * min(most_w / watts.max(initial=1), 1)
        return self.supply(watts, "battery")

    def replugged(self, power_w: float) -> Phasors:
        """A charger that is tried for a minute or so, again and again."""
        rng, watts = self.rng, np.zeros(SECONDS)
        on_s, ramp_s = int(rng.integers(8, 200)), spread(rng, 0.1, 6)
        while on_s < BUSY_S:
            seconds = int(spread(rng, 20, 120))
            watts[on_s : on_s + seconds] = power_w * behaviours.ramp(seconds, 0, ramp_s)
            on_s += seconds + int(spread(rng, 4, 300))
        return self.supply(watts, "battery")

    def strip(self, on_s: int) -> Phasors:
        """A few screens on one switch, which carry on at once from where they were."""
        rng, phasors = self.rng, np.zeros((SECONDS, len(ORDERS)), complex)
        for _ in range(rng.integers(2, 5)):
            watts = self.traces.piece(rng, self.screen_kind(), SECONDS, None)
            phasors += self.screen(watts * _is_on(on_s, SECONDS), plain_share=0.25)
        return phasors

    def motor(self, on_s: int) -> Phasors:
        """A compressor or another induction motor, solved or recorded."""
        kind = pick(self.rng, {"compressor": 3, "motor": 1})
        loads = self.made[kind] + [each for each in self.recorded if each.type == kind]
        played = self.played(load := one_of(self.rng, loads), on_s, SECONDS)
        if self.rng.random() < 0.5:  # the same start, with other harmonics
            played += (self.shaped(load, played[-1:, 0].real) - played[-1]) * (played[:, :1] != 0)
        return played * spread(self.rng, 0.7, 2)

    def screen_kind(self) -> str:
        return pick(self.rng, _SCREENS)

    def screen(self, watts: Floats, plain_share: float = 0.55) -> Phasors:
        """Under 75 W a supply needs no power-factor correction. Of the larger ones, `plain_share` have none."""
        is_plain = np.percentile(watts, 90) < 75 or self.rng.random() < plain_share
        return self.supply(watts, "plain" if is_plain else "corrected")

    def other_load(self, start_s: int | None, sorts: Mapping[str, float] = _USUAL, longest_s: int = 6000) -> Phasors:
        """Anything but an e-bike's charger. It starts at `start_s`, or with None is already in use."""
        rng, on_s = self.rng, -600 if start_s is None else start_s
        off_s = max(on_s, 0) + int(spread(rng, 20, longest_s))
        sort = pick(rng, sorts)
        if sort == "screen":
            watts = self.traces.piece(rng, self.screen_kind(), SECONDS, start_s)
            return self.screen(watts * pick(rng, {1.0: 2, spread(rng, 0.7, 1.6): 1}))
        if sort == "small":
            return self.battery(rng.uniform(12, 70), on_s, off_s, most_w=70)
        if sort == "laptop":
            course = 1 + spread(rng, 0.01, 0.15) * behaviours.flicker(rng, SECONDS)
            return self.supply(spread(rng, 12, 65) * course.clip(0.3) * _is_on(on_s, off_s))
        if sort == "strip":
            return self.strip(on_s)
        if sort == "lived":
            return self.lived(start_s)
        if sort in ("computer", "staged"):
            manner = behaviours.computer if sort == "computer" else behaviours.staged
            return self.supply(spread(rng, 50, 550 if sort == "computer" else 250) * manner(rng, SECONDS, on_s))
        if sort == "drum":
            return self.drum(self.traces.piece(rng, "washing_machine", SECONDS, None, pick(rng, {20: 1, 250: 1})))
        if sort == "traced":
            kind = one_of(rng, list(_TRACED))
            watts = self.traces.piece(rng, kind, SECONDS, start_s)
            load = one_of(rng, self.made[_TRACED[kind] if watts.max() < 1300 or kind == "microwave" else "heater"])
            return self.shaped(load, watts)
        if sort == "thermostat":
            watts = spread(rng, 400, 2500) * behaviours.thermostat(rng, SECONDS)
            return self.shaped(one_of(rng, self.made[pick(rng, {"heater": 5, "induction_cooker": 1})]), watts)
        if sort == "brushed":
            loads = [each for each in self.recorded + self.made["brushed_motor"][:3] if each.type == "brushed_motor"]
            course = 1 + spread(rng, 0.002, 0.06) * behaviours.wander(rng, SECONDS)
            return self.shaped(one_of(rng, loads), spread(rng, 200, 2000) * course * _is_on(on_s, off_s))
        if sort == "linear":
            kind = pick(rng, {"heater": 2, "motor": 2, "compressor": 1, "filament_lamp": 1})
            return self.played(one_of(rng, self.made[kind]), on_s, SECONDS) * spread(rng, 0.7, 3)
        loads = self.recorded if sort == "recorded" and self.recorded else one_of(rng, list(self.made.values()))
        played = self.played(one_of(rng, loads), on_s, off_s)
        depth = pick(rng, {0.0: 3, spread(rng, 0.3, 8) / (np.abs(played[:, 0]).max() + 30): 1})
        return np.asarray(played * (1 + depth * behaviours.flicker(rng, SECONDS))[:, None])

    def scene(self) -> Scene:
        """Up to two chargers among a home's usual loads."""
        rng = self.rng
        loads = [self.supply(np.full(SECONDS, rng.uniform(3, 35)))] * (rng.random() < 0.85)
        loads += [self.other_load(None) for _ in range(rng.poisson(pick(rng, {0.7: 1, 2.5: 1})))]
        loads += [self.other_load(None, _RESTLESS) for _ in range(rng.random() < 0.2)]
        for _ in range(pick(rng, {0: 1.5, 1: 6, 2: 2.5})):
            start_s = (
                -600
                if rng.random() < 0.15
                else int(spread(rng, 10, 450) if rng.random() < 0.4 else rng.integers(160, 400))
            )
            stop_s = SECONDS if rng.random() < 0.85 else max(start_s, 0) + int(spread(rng, 20, 300))
            power_w = spread(rng, *pick(rng, {(52, 72): 0.7, (74, 110): 4, (110, 520): 5, (520, 1550): 1}))
            loads.append(self.battery(power_w, start_s, stop_s))
            if start_s > 0 and rng.random() < 0.15:
                loads.append(self.other_load(start_s + int(rng.integers(-2, 3)), _ON_ONE_SWITCH))
        loads += [self.other_load(start_s) for start_s in rng.integers(10, 500, rng.integers(1, 4)).tolist()]
        return self.mixed(loads, SECONDS)

    def busy_scene(self) -> Scene:
        """Ten minutes of a charger, a computer or brief charges, while something else switches every few seconds."""
        rng = self.rng
        loads = [self.supply(np.full(SECONDS, rng.uniform(3, 35)))]
        loads += [self.other_load(on_s, _BUSY, 120) for on_s in rng.integers(10, BUSY_S, rng.integers(10, 42)).tolist()]
        start_s, power_w = pick(rng, {8: 1, int(rng.integers(8, 200)): 1}), spread(rng, 90, 540)
        role = pick(rng, {"computer": 4, "charger": 4.5, "brief charges": 1.7})
        if role == "computer":
            loads.append(self.supply(power_w * behaviours.computer(rng, SECONDS, start_s)))
        elif role == "charger":
            loads.append(self.battery(power_w, start_s, SECONDS))
        else:
            loads += [self.replugged(spread(rng, 90, 540)) for _ in range(2)]
        return self.mixed(loads, BUSY_S)

    def elsewhere(self) -> Phasors:
        """The loads of another phase."""
        own, rng = (self._supplies.copy(), self._has_drum), self.rng
        starts_s = [None, *rng.integers(10, 500, rng.integers(3)).tolist()]
        phasors = sum(self.other_load(start_s) for start_s in starts_s)
        self._supplies, self._has_drum = own
        return np.asarray(phasors)

    def mixed(self, loads: list[Phasors], seconds: int, other_phases: Sequence[Phasors] = ()) -> Scene:
        # A switching falls anywhere within a frame.
        shares = self.rng.random(len(loads))
        total = sum(
            load * share + np.concatenate([load[:1], load[:-1]]) * (1 - share)
            for load, share in zip(loads, shares, strict=True)
        )
        frames, *others = (sensed(self.rng, self.grid, np.asarray(each)[:seconds]) for each in (total, *other_phases))
        scene = Scene(frames, self._supplies, self._has_drum, others)
        self._supplies, self._has_drum = [], False
        return scene


def _is_on(on_s: int, off_s: int) -> Floats:
    return np.asarray((on_s <= np.arange(SECONDS)) & (np.arange(SECONDS) < off_s), float)


def _blend(table: Phasors, places: Floats) -> Phasors:
    """The rows at these places. A fraction blends two rows."""
    rows = places.astype(int)
    return np.asarray(
        table[rows] + (table[np.minimum(rows + 1, len(table) - 1)] - table[rows]) * (places - rows)[:, None]
    )


def sensed(rng: Rng, grid: Grid, watts: Phasors) -> Frames:
    """Frames from harmonics in watts, through a sensor with a delay, noise, and perhaps a sound card's high-pass."""
    count = len(watts)
    level = 1 + 0.003 * behaviours.wander(rng, count, "walk") - grid.resistance_ohm * watts[:, 0].real / grid.volts**2
    level = level.clip(0.5)  # a rare pile of loads would pull a weak grid below zero
    volts = np.outer(level * grid.volts, grid.harmonics[_ORDERS])
    # Some of the loads hold their power as the voltage moves, and the others their impedance.
    amps = watts / grid.volts * level[:, None] ** rng.uniform(-1, np.where(watts[:, :1].real > 600, 1, -0.9).mean())
    corner_hz = pick(rng, {0.0: 6, rng.uniform(1, 8): 1, rng.uniform(15, 23): 1})
    passed = 1 / (1 - 1j * corner_hz / (grid.hz * _ORDERS))
    passed *= np.exp(-1j * np.angle(passed[0]) * _ORDERS) / np.hypot(1, (_ORDERS / spread(rng, 9, 60)) ** 4)
    amps = amps * passed * np.exp(1j * np.radians(rng.normal(0, 1.7)) * _ORDERS) * rng.normal(1, 0.007)
    if rng.random() < 0.1:  # with no anti-alias filter, the pulses' high orders fold down and beat with the mains
        beats = np.arange(count)[:, None] * spread(rng, 0.05, 3) + rng.uniform(0, 7, len(ORDERS))
        amps += np.abs(amps[:, -2:-1]) * spread(rng, 0.01, 0.12) * np.exp(1j * beats)
    frames = np.zeros(count, FRAME)
    frames["start_s"], frames["end_s"] = np.arange(count), np.arange(count) + 1
    frames["volts"] = (volts * passed).view(float)
    frames["amps"] = amps.view(float) + rng.normal(0, spread(rng, 1e-4, 7e-3), (count, 2 * len(ORDERS)))
    return frames
