"""A voltage and a current for each phase, from the channels of a file."""

from dataclasses import dataclass

from wattwho.errors import InputError
from wattwho.records import PHASES
from wattwho.sources.checks import check_rate, check_scales, doubts
from wattwho.sources.roles import find_currents, find_voltages, given_channels, is_split_phase_leg
from wattwho.sources.survey import Survey
from wattwho.sources.trace import Trace, listed

Mix = tuple[tuple[int, float], ...]
"""A signal as a sum of channels: the index and weight of each."""

_BETWEEN_LINES = ["ab", "bc", "ca"]


@dataclass(frozen=True)
class Wiring:
    volts: tuple[Mix, ...]
    amps: tuple[Mix, ...]
    notes: tuple[str, ...] = ()


def choose_wiring(survey: Survey) -> Wiring:
    given_volts, given_amps = given_channels(survey, "voltage"), given_channels(survey, "current")
    currents = [trace for trace, _ in given_amps]
    voltages = [trace for trace, _ in given_volts] or find_voltages(survey, currents)
    if both := [trace for trace in voltages if trace in currents]:
        raise InputError(f"--voltage and --current both name {both[0].label}. Give each its own channel.")
    highest = max(voltages, key=lambda trace: trace.volts)
    check_rate(survey, highest)
    currents = currents or find_currents(survey, voltages)
    check_scales(survey, voltages, currents)

    volts, amps = _mixes(voltages, given_volts), _mixes(currents, given_amps)
    notes = list(doubts(survey, highest))
    if [trace.meaning.phase for trace in voltages] == _BETWEEN_LINES:
        volts = [_weighted(volts[phase], 1 / 3) + _weighted(volts[phase - 1], -1 / 3) for phase in range(3)]
        notes.append("The voltages are between lines, so each phase is taken against their star point.")
    if len(volts) == 1 and len(amps) == 2 and is_split_phase_leg(survey, voltages[0]):
        volts.append(_weighted(volts[0], -1))
        notes.append("Split-phase: the second leg's voltage is taken as the first's, inverted.")
    if len(volts) != len(amps):
        volts = _on_own_phases(survey, dict(zip(voltages, volts, strict=False)), currents)
    if len(volts) > len(PHASES):
        raise InputError(
            f"{survey.path.name} has {len(volts)} pairs of voltage and current, and a meter has up to three. "
            "Choose them with --voltage and --current."
        )
    return Wiring(tuple(volts), tuple(amps), tuple(notes))


def _mixes(traces: list[Trace], given: list[tuple[Trace, float]]) -> list[Mix]:
    return [((trace.index, sign),) for trace, sign in given or [(trace, 1.0) for trace in traces]]


def _weighted(mix: Mix, factor: float) -> Mix:
    return tuple((index, weight * factor) for index, weight in mix)


def _on_own_phases(survey: Survey, volts: dict[Trace, Mix], currents: list[Trace]) -> list[Mix]:
    """The voltage of the phase that each current's name gives."""
    by_phase = {trace.meaning.phase[:1]: mix for trace, mix in volts.items() if trace.meaning.phase}
    if all(trace.meaning.phase in by_phase for trace in currents):
        return [by_phase[trace.meaning.phase] for trace in currents]
    first = next(iter(volts)).choice
    raise InputError(
        f"{survey.path.name} has the voltage in {listed(list(volts))} and the current in {listed(currents)}. "
        f"Name one voltage for each current. Two circuits on one phase take --voltage {first},{first}, and the legs "
        f"of a split-phase supply --voltage {first},-{first}; three phases need three measured voltages."
    )
