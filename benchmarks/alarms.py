"""How the alarm does, as Markdown: `python -m benchmarks.alarms [--model DIR] COMMAND`."""

import itertools
import math
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks import composed, rectifiers
from benchmarks.harness import Table
from wattwho import Monitor, Waveform, analyze
from wattwho.alarms import verdict
from wattwho.alarms.finder import FinderState
from wattwho.alarms.watch import ChargeWatch, WatchState
from wattwho.datasets import open_dataset
from wattwho.evaluation.charges import rate_interval, share_interval
from wattwho.evaluation.days import Ratio, add_charges, match_charges
from wattwho.evaluation.homes import result_of, result_of_chunks
from wattwho.evaluation.scenes import score
from wattwho.simulation import MAKERS, Home, Sensor, Use, busy_schedule, charger, computer, random_grid
from wattwho.simulation.chance import one_of, spread
from wattwho.simulation.homes import HOUSEHOLD, standby
from wattwho.simulation.replay import read_takes
from wattwho.simulation.scenes import SCORED_FROM_W, scene

FIRST_SEED = 20_000
"""Lower seeds were used to train the model and to choose the thresholds. So were the next 100 lived homes."""

FRAMES_A_READING = 15
"""The detector brings 5 on a busy line, and up to 30 on a calm one."""
EARLY_SHARE = 0.3
"""A float draws less."""

app = typer.Typer(add_completion=False)


@app.callback()
def main(model: Annotated[Path, typer.Option(help="A folder that training wrote.")] = verdict.FOLDER):
    verdict.FOLDER = model


def among_others(seed, make_load, duration_s, every_s, takes=()):
    """One load of 95 to 520 W from 8 s on, while simulated appliances, or twelve recorded ones, come and go."""
    rng = np.random.default_rng(seed)
    grid = random_grid(rng, *[(230, 50), (120, 60)][seed % 2])
    if takes:
        grid = grid.shaped_like(one_of(rng, takes).volts[-1])
        names = rng.permutation(sorted({take.name for take in takes}))[:12]
        others = [(name, one_of(rng, [take for take in takes if take.name == name]).load(grid)) for name in names]
    else:
        others = [(name, habit.build(rng, grid)) for name, habit in HOUSEHOLD.items()]
    suspect = Use("suspect", make_load(rng, grid, spread(rng, 95, 520)), 8)
    uses = [suspect, *busy_schedule(rng, grid, others, 25, duration_s, every_s)]
    sensor = Sensor(rate=6400 if duration_s < 3600 else 1600, noise_amps=0.07 if takes else 0.03)
    return Home(uses, duration_s, grid, sensor, always_on=[standby(rng, grid)], seed=seed)


def waits_s(result, on_s):
    """How long after `on_s` each alarm that began no sooner was confirmed."""
    return [alarm.confirmed_s - on_s for alarm in result.alarms if alarm.confirmed_s and alarm.start_s > on_s - 3]


@app.command()
def verdicts(corpus: Path | None = None, scenes: int = 100):
    """Chargers against computers with the same pulses. With a corpus, its recordings are the other appliances."""
    takes = read_takes(open_dataset(corpus).classes()) if corpus else []
    takes = [take for take in takes if take.type != "ev_charger" and take.power_w >= SCORED_FROM_W]
    table = Table("Ten minutes of one rectifier", ["Load", "Scenes", "Raised", "Confirmed", "Latest confirmation"])
    makers = {
        "Charger, capacitor input": lambda *setting: charger(*setting, "capacitor"),
        "Charger with a choke": lambda *setting: charger(*setting, "choke"),
        "Charger, not quite steady": rectifiers.unsteady_charger,
        "Computer, drifting and jumping": computer,
        "Computer, on a random walk": rectifiers.computer_that(rectifiers.random_walk),
        "Computer, gliding": rectifiers.computer_that(rectifiers.glides),
        "Computer, still between steps": rectifiers.computer_that(rectifiers.steps),
    }
    for row, (name, make_load) in enumerate(makers.items()):
        seeds = range(FIRST_SEED + row * scenes, FIRST_SEED + (row + 1) * scenes)
        results = [result_of(among_others(seed, make_load, 600, 15, takes)) for seed in seeds]
        firsts_s = [min(waits) for result in results if (waits := waits_s(result, 8))]
        latest = f"{max(firsts_s):.0f} s" if firsts_s else ""
        table.add(name, scenes, sum(bool(result.alarms) for result in results), len(firsts_s), latest)
    print(table.markdown())


@app.command()
def brief(corpus: Path, count: int = 60):
    """Charges of a minute or so among twelve recorded appliances, which are raised and cleared but not confirmed."""
    takes, names = read_takes(open_dataset(corpus).classes()), ["starts", "recall", "cleared"]
    small = [take for take in takes if take.type != "ev_charger"]
    table = Table("Brief charges", ["Scenes", *(f"`ebike_{name}`" for name in names), "`false_alarms`"])
    for name, own, settings in (
        ("6.4 kHz", small, {}),
        ("1.6 kHz", small, {"rate": 1600.0}),
        ("120 V, with no recorded starts", small, {"volts": 120.0, "with_starts": False}),
        ("With cars' chargers among the appliances", takes, {}),
    ):
        homes = [scene(FIRST_SEED + n, own, mains_hz=(50, 60)[n % 2], **settings) for n in range(count)]
        figures = score((home.truth(), result_of(home).to_dict()) for home in homes)
        table.add(name, *(f"{figures[f'ebike_{each}']:.3g}" for each in names), figures["false_alarms"])
    print(table.markdown())


@app.command()
def pairs(scenes: int = 100):
    """A second rectifier that starts when the first has been judged."""
    table = Table("Two rectifiers", ["Running", "Then starts", "Scenes", "Raised", "Confirmed in 5 minutes"])
    makers = {
        "Charger": lambda rng, *rest: charger(rng, *rest, one_of(rng, ["capacitor", "choke"])),
        "Computer": computer,
    }
    for names in itertools.product(makers, repeat=2):
        raised = confirmed = 0
        for seed in range(FIRST_SEED, FIRST_SEED + scenes):
            rng = np.random.default_rng(seed)
            grid = random_grid(rng)
            loads = [makers[name](rng, grid, spread(rng, 95, 520)) for name in names]
            uses = [Use("first", loads[0], 5), Use("second", loads[1], 320)]
            result = result_of(Home(uses, 620, grid, Sensor(rate=1600), seed=seed))
            raised += any(317 < alarm.start_s < 330 for alarm in result.alarms)
            confirmed += bool(waits_s(result, 320))
        table.add(*names, scenes, raised, confirmed)
    print(table.markdown())


@app.command()
def pfc(scenes: int = 20):
    """Active-PFC chargers, which only their slow rise betrays, with another start every ten minutes."""
    table = Table("Three hours of an active-PFC charger", ["Scenes", "Confirmed", "Median wait"])
    homes = (
        among_others(FIRST_SEED + n, lambda *each: charger(*each, "active_pfc"), 10800, 600) for n in range(scenes)
    )
    found = [[alarm.confirmed_s for alarm in result_of(home).alarms if alarm.confirmed_s] for home in homes]
    waits_min = [times_s[0] / 60 for times_s in found if times_s]
    table.add(scenes, len(waits_min), f"{np.median(waits_min):.0f} min" if waits_min else "")
    print(table.markdown())


@app.command()
def days(
    folder: Path,
    homes: int = 100,
    sensitivity: Annotated[list[float] | None, typer.Option()] = None,
    samples: Annotated[bool, typer.Option(help="Render each home at 1.6 kHz, and run the whole monitor.")] = False,
    first_seed: int = FIRST_SEED + 100,
):
    """Three lived days of each home, from the measured devices that are kept out. See `composed`."""
    tallies = {each: Counter() for each in sensitivity or (0.25, 0.5, 0.75)}
    with tempfile.TemporaryDirectory() as library:
        composed.kept_out_library(folder, Path(library))
        for seed in range(first_seed, first_seed + homes):
            frames, truth = composed.composed_home(folder, library, seed, 3)
            for each, tally in tallies.items():
                home = samples and composed.composer_home(folder, library, seed, 3)
                tally.update(counts_of(truth, alarms_from_samples(home, each) if home else alarms_in(frames, each)))
    columns = ["`charges_10_min`", "`charges_found`", "`false_confirmed`", "`false_raised`", "Escalated with no charge"]
    table = Table(
        f"{3 * homes} lived days",
        ["Sensitivity", *columns, "Ended late", "Ended early"],
        note=f"With 95% intervals. Rates are a day. Late is by over a minute, and early is with over {EARLY_SHARE:.0%} "
        "of its first power still drawn.",
    )
    for each, tally in tallies.items():
        pairs = (tally["prompt"], tally["large"]), (tally["found"], tally["owed"])
        shares = ["{} of {}: {:.2f} ({:.2f} to {:.2f})".format(a, b, a / b, *share_interval(a, b)) for a, b in pairs]
        counts = [tally[key] for key in ("confirmed", "raised", "escalated")]
        rates = ["{:.3f} ({:.3f} to {:.3f})".format(n / 3 / homes, *rate_interval(n, 3 * homes)) for n in counts]
        table.add(each, *shares, *rates, tally["late"], tally["early"])
    print(table.markdown())


def alarms_in(frames, sensitivity):
    watch, alarms = ChargeWatch(WatchState([FinderState()]), sensitivity=sensitivity), {}
    for first in range(0, len(frames), FRAMES_A_READING):
        for alarm in watch.read(0, frames[first : first + FRAMES_A_READING], first + FRAMES_A_READING + 1.0):
            alarms[alarm.id] = alarm
    return [alarm.to_dict() for alarm in alarms.values()]


def alarms_from_samples(home, sensitivity):
    result = result_of_chunks(Monitor(home.rate, sensitivity=sensitivity), composed.waveforms_of(home))
    return [alarm.to_dict() for alarm in result.alarms]


def counts_of(truth, alarms):
    result, figures = {"alarms": alarms}, defaultdict(Ratio)
    pairs, false = match_charges(truth, result)
    counts = Counter(raised=len(false))
    for charge, alarm in pairs:
        if alarm and alarm["confirmed_s"]:
            cleared_s = alarm["cleared_s"] or 3 * composed.DAY_S
            left_w = charge["watts"][math.ceil(cleared_s - charge["on_s"]) :]
            is_early = left_w.max(initial=0) > EARLY_SHARE * charge["start_w"]
            counts.update(late=cleared_s > charge["off_s"] + 60, early=is_early)
    for alarm in false:
        counts.update(confirmed=alarm["confirmed_s"] is not None, escalated=alarm["escalated_s"] is not None)
    add_charges(figures, {"duration_s": 0} | truth, result)
    prompt, found = figures["charges_10_min"], figures["charges_found"]
    counts.update(large=int(prompt.whole), prompt=int(prompt.part), owed=int(found.whole), found=int(found.part))
    return counts


@app.command()
def scenes(count: int = 20):
    """Twelve minutes of one simulated charger in a hard place. It starts at 60 s."""
    table = Table("Hard scenes", ["The charger", "Scenes", "Confirmed once within 10 minutes"])
    for row, name in enumerate(HARD_SCENES):
        seeds = range(FIRST_SEED + row * count, FIRST_SEED + (row + 1) * count)
        waits = [waits_s(analyze(hard_scene(name, seed)), 0) for seed in seeds]
        table.add(name, count, sum(len(each) == 1 and 60 < each[0] < 660 for each in waits))
    print(table.markdown())


HARD_SCENES = (
    "Starts with another load", "Under a thermostat", "Beside a computer", "Wobbles by 2%", "Has a 30 s soft start",
    "Draws 78 W", "Draws 1.1 kW", "Behind a sound card", "On a clamp that saturates",
)  # fmt: skip


def hard_scene(name, seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng, 230, 50)
    power_w = {"Draws 78 W": 78, "Draws 1.1 kW": 1100}.get(name, spread(rng, 100, 400))
    courses = {
        "Wobbles by 2%": rectifiers.wobble(rng),
        "Has a 30 s soft start": lambda time_s: np.minimum(time_s / 30, 1),
    }
    uses = [Use("bike", rectifiers.charger_that(rng, grid, power_w, courses.get(name, np.ones_like)), 60)]
    if name == "Starts with another load":
        other = HOUSEHOLD[one_of(rng, ["kettle", "lamp", "fan", "pump", "fridge", "television"])].build(rng, grid)
        uses.append(Use("other", other, 60 + rng.uniform(-2, 2)))
    elif name == "Under a thermostat":
        hob = MAKERS["heater"](rng, grid, spread(rng, 800, 2000), "element")
        uses += [Use("hob", hob, on_s, on_s + 4) for on_s in np.arange(rng.uniform(5, 13), 720, 8)]
    elif name == "Beside a computer":
        uses.append(Use("computer", computer(rng, grid, spread(rng, 95, 250)), -100))
    home = Home(uses, 720, grid, Sensor(rate=3200, noise_amps=0.03), always_on=[standby(rng, grid)], seed=seed)
    volts, amps = (waveform := home.waveform()).volts, waveform.amps
    if name == "Behind a sound card":
        hz = np.fft.rfftfreq(len(volts), 1 / home.rate)
        volts, amps = (np.fft.irfft(np.fft.rfft(each) * hz / (hz - 20j)) for each in (volts, amps))
    elif name == "On a clamp that saturates":
        amps = amps.clip(-(limit := 0.7 * amps[-3200:].max()), limit)
    return Waveform(volts, amps, home.rate)


@app.command()
def sets(corpus: Path, count: int = 100):
    """Two to four recorded appliances for twelve minutes. In half of the scenes all are already running."""
    takes = [take for take in read_takes(open_dataset(corpus).classes()) if take.type != "ev_charger"]
    names, states = sorted({take.name for take in takes}), Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        rng = np.random.default_rng(seed)
        grid = random_grid(rng, 230, 50).shaped_like(one_of(rng, takes).volts[-1])
        chosen = [one_of(rng, [take for take in takes if take.name == name]) for name in rng.permutation(names)[:4]]
        uses = [Use(take.name, take.load(grid), rng.uniform(5, 60)) for take in chosen[: rng.integers(2, 5)]]
        uses = [replace(use, on_s=-60) for use in uses] if seed % 2 else uses
        alarms = result_of(Home(uses, 720, grid, Sensor(rate=3200, noise_amps=0.05), seed=seed)).alarms
        states.update(raised=bool(alarms), confirmed=any(alarm.confirmed_s for alarm in alarms))
    table = Table("Sets of recorded appliances", ["Scenes", "Raised", "Confirmed"])
    table.add(count, states["raised"], states["confirmed"])
    print(table.markdown())


if __name__ == "__main__":
    app()
