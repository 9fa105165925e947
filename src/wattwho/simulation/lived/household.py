"""Furnishes a home by the habits, and gives each appliance its times."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wattwho.errors import InputError
from wattwho.mains.measure import HIGHEST_HZ, LOWEST_HZ
from wattwho.records import CHARGER
from wattwho.simulation.chance import Rng, spread
from wattwho.simulation.grid import Grid, random_grid
from wattwho.simulation.lived.appliance import SOLAR, Device, LivedAppliance, Programme
from wattwho.simulation.lived.curves import DAY_S, HOUR_S, MINUTE_S
from wattwho.simulation.lived.habits import HABITS, Habit
from wattwho.simulation.lived.home import LivedHome
from wattwho.simulation.lived.measured import measured
from wattwho.simulation.lived.traces import Traces
from wattwho.simulation.sensor import Sensor

Sittings = Callable[[], Iterator[tuple[float, float]]]
"""Gives each start and how long it is wanted, in seconds; the same ones at each call."""

_TWIN_CHANCE = 0.3
"""That a second fridge is of the same make as the first."""
_UNLISTED_CHANCE = 0.7
"""That a home has a measured kind of which the habits say nothing."""
_STRIP_CHANCE = 0.5
"""That an appliance which is used with another shares its switched power strip."""


def scheduled(name: str, kind: str, device: Device, sittings: Sittings, seed: int) -> LivedAppliance:
    """The device, run at these times. A start that finds it still running is passed over."""

    def programmes() -> Iterator[Programme]:
        rng, free_s = np.random.default_rng(seed), -np.inf
        for start_s, wanted_s in sittings():
            if start_s > free_s:
                device.run(rng, programme := Programme(start_s, wanted_s))
                free_s = programme.end_s + MINUTE_S
                yield programme

    return LivedAppliance(name=name, kind=kind, design=device.design, parts=device.parts, programmes=programmes)


def continuous(name: str, kind: str, device: Device, first_s: float, seed: int) -> LivedAppliance:
    """The device, with each use straight after the last."""

    def programmes() -> Iterator[Programme]:
        rng, start_s = np.random.default_rng(seed), first_s
        while True:
            device.run(rng, programme := Programme(start_s))
            start_s = programme.end_s
            yield programme

    return LivedAppliance(name=name, kind=kind, design=device.design, parts=device.parts, programmes=programmes)


def _own_times(habit: Habit, from_s: float, seed: int) -> Iterator[tuple[float, float]]:
    return (sitting for sitting in habit.sittings(np.random.default_rng(seed)) if sitting[0] > from_s)


def _with(leader: LivedAppliance, shares_strip: bool, seed: int) -> Iterator[tuple[float, float]]:
    rng = np.random.default_rng(seed)
    for programme in leader.programmes():
        late_s, longer_s = (0, 0) if shares_strip else (spread(rng, 2, 60), rng.uniform(-30, 30))
        yield programme.start_s + late_s, max(programme.end_s - programme.start_s - late_s + longer_s, MINUTE_S)


def _after(leader: LivedAppliance, seed: int) -> Iterator[tuple[float, float]]:
    rng = np.random.default_rng(seed)
    return ((each.end_s + MINUTE_S * spread(rng, 3, 60), 0.0) for each in leader.programmes() if rng.random() < 0.8)


def name_of(kind: str, number: int = 0) -> str:
    return kind.replace("_", " ") + (f" {number + 1}" if number else "")


def _wired(appliance: LivedAppliance, habit: Habit | None, phases: int, rng: Rng) -> LivedAppliance:
    wiring, first = habit.wiring if habit else "plug", int(rng.integers(phases))
    if wiring == "balanced":
        return replace(appliance, phases=dict.fromkeys(appliance.parts, tuple(range(phases))))
    shift = wiring == "spread"
    return replace(appliance, phases={name: ((first + shift * n) % phases,) for n, name in enumerate(appliance.parts)})


@dataclass
class _Furnisher:
    rng: Rng
    grid: Grid
    start_s: float
    habits: Mapping[str, Habit]

    def __post_init__(self) -> None:
        self._first: dict[str, tuple[Device, LivedAppliance]] = {}

    def from_habits(self) -> list[LivedAppliance]:
        habits = self.habits.items()
        return [self.appliance(kind, number) for kind, habit in habits for number in self._owned(habit.owned)]

    def from_traces(self, traces: Traces) -> list[LivedAppliance]:
        appliances = []
        for kind, devices in traces.devices.items():
            chances = self.habits[kind].owned if kind in self.habits else (_UNLISTED_CHANCE,)
            owned = range(len(devices)) if traces.is_one_home else self._owned(chances)
            for number, device in zip(owned, self.rng.permutation(list(devices)).tolist(), strict=False):
                appliances.append(measured(name_of(kind, number), kind, device, devices[device], self.grid, self.rng))
        return appliances

    def _owned(self, chances: tuple[float, ...]) -> range:
        return range(int((self.rng.random(len(chances)) < chances).sum()))

    def appliance(self, kind: str, number: int) -> LivedAppliance:
        rng, habit, name = self.rng, self.habits[kind], name_of(kind, number)
        is_twin = kind == "fridge" and kind in self._first and rng.random() < _TWIN_CHANCE
        device = self._first[kind][0] if is_twin else habit.maker(rng, self.grid)
        seed, times_seed = rng.integers(2**32, size=2).tolist()
        if habit.uses_a_day:
            made = scheduled(name, kind, device, self._sittings(kind, times_seed), seed)
        else:
            made = continuous(name, kind, device, 0.0 if kind == SOLAR else -rng.uniform(6, 12) * HOUR_S, seed)
        self._first.setdefault(kind, (device, made))
        return made

    def _sittings(self, kind: str, seed: int) -> Sittings:
        habit = self.habits[kind]
        if habit.follows and habit.follows[1] in self._first and self.rng.random() < habit.follows[2]:
            _, leader = self._first[habit.follows[1]]
            if habit.follows[0] == "after":
                return partial(_after, leader, seed)
            return partial(_with, leader, self.rng.random() < _STRIP_CHANCE, seed)
        # The truth of a charge includes its plug-in, so none begins before the recording.
        return partial(_own_times, habit, self.start_s if kind == CHARGER else -np.inf, seed)


def household_day(
    seed: int = 0,
    duration_s: float = DAY_S,
    rate: float = 6400.0,
    mains_hz: float = 50.0,
    volts: float | None = None,
    charges: int = 1,
    *,
    phases: int = 1,
    solar: bool = False,
    start_hour: float = 0.0,
    traces: Traces | None = None,
    habits: Mapping[str, Habit] = HABITS,
) -> LivedHome:
    """A household as it is lived in. The seed chooses its appliances, their times, its supply and its sensor.

    `charges` is the number of e-bikes, each charged on most days. They and `solar` change nothing else in the home.
    With `traces`, every other appliance draws what a measured device drew.
    """
    if phases not in (1, 3):
        raise InputError(f"A home has 1 phase or 3, and {phases} were asked for.")
    if not LOWEST_HZ <= mains_hz <= HIGHEST_HZ:
        raise InputError(f"A supply of {mains_hz} Hz cannot be simulated. Give {LOWEST_HZ:g} to {HIGHEST_HZ:g} Hz.")
    rng, start_s = np.random.default_rng(seed), start_hour * HOUR_S
    grid = random_grid(rng, volts or (230.0 if mains_hz < 55 else 120.0), mains_hz)
    grid = replace(grid, resistance_ohm=min(grid.resistance_ohm, 0.4 * (grid.volts / 230) ** 2))
    sensor = Sensor(
        rate=rate, gain=rng.normal(1, 0.005), lead_deg=rng.normal(0, 1), noise_amps=spread(rng, 0.005, 0.03)
    )
    furnisher = _Furnisher(rng, grid, start_s, habits)
    appliances = furnisher.from_traces(traces) if traces else furnisher.from_habits()
    appliances += [furnisher.appliance(CHARGER, number) for number in range(charges)]
    appliances += [furnisher.appliance(SOLAR, 0)] if solar else []
    wired = [
        _wired(each, habits.get(each.kind), phases, np.random.default_rng([seed, 3, number]))
        for number, each in enumerate(appliances)
    ]
    return LivedHome(wired, duration_s, grid, sensor, phases=phases, start_s=start_s, seed=seed)
