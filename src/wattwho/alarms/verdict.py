"""The network's verdict on a start, and the thresholds that `sensitivity` sets on it."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from wattwho.alarms.evidence import STRIDE, Evidence
from wattwho.errors import InputError
from wattwho.networks import open_network

FOLDER = Path(__file__).parents[1] / "models" / "alarm"
LAPTOP_W = 72.5
"""A laptop charges at up to 70 W, and the commonest e-bike charger from 75 W."""
_WELL_WITHIN = 0.06
_CLEAN_FROM, _CLEAN_SLOPE, _CLEAN_MOST = 3.0, 0.3, 1.5
"""Where the log odds of a supply pass the first, those of a battery gain this share of the excess, up to the third.
They were chosen on 900 lived days and 945 busy scenes."""
_DEFAULTS = -2.5, -0.3, 0.8, 0.7, 4.0


class Verdict(NamedTuple):
    """The first three are log odds."""

    supply: float
    """That a supply with no power-factor correction was switched on in the edge, and still runs."""
    battery: float
    """That it is also a battery's charger, of any size."""
    continues: float
    """That the charger's start had begun before the edge."""
    log_scale: float
    """The logarithm of its power over that of the measured step."""
    log_spread: float
    """The logarithm of the scale of that figure's error, whose distribution is logistic."""

    @property
    def is_measured_well(self) -> bool:
        return abs(self.log_scale) + math.exp(self.log_spread) < _WELL_WITHIN

    @property
    def battery_in_a_home(self) -> float:
        """`battery`, calibrated: computers that start as cleanly as a charger are rarer in homes than in training."""
        return self.battery + min(_CLEAN_SLOPE * max(self.supply - _CLEAN_FROM, 0), _CLEAN_MOST)

    def size_odds(self, step_w: float) -> float:
        """The log odds that it draws more than a laptop does."""
        return (math.log(step_w / LAPTOP_W) + self.log_scale) / math.exp(self.log_spread)


class Gains(NamedTuple):
    """A load's course as the network reads it: the share of its step that it has gained, at some of the frames."""

    places: NDArray[np.float32]
    """As the series gives them."""
    shares: NDArray[np.float32]

    def by_frame(self) -> list[tuple[int, float]]:
        """For the frames since its edge, which count from 0."""
        numbers = np.sinh(self.places).round().astype(int) - 1
        return list(dict(zip(numbers[numbers >= 0].tolist(), self.shares[numbers >= 0].tolist(), strict=True)).items())


def both(one: float, other: float) -> float:
    """The log odds that two independent things are both true."""
    least = min(one, other, one + other)
    return least - math.log(sum(math.exp(least - each) for each in (one, other, one + other)))


class Thresholds(NamedTuple):
    """In log odds."""

    withdraw: float
    suspect: float
    """From here an alarm is raised, and stays so after the last review."""
    confirm: float
    supply: float
    """A start that is this surely a large supply's is raised at once, before its course can tell more."""
    rise: float
    """From here a slow rise confirms it."""

    @classmethod
    def at(cls, sensitivity: float) -> "Thresholds":
        if not 0 <= sensitivity <= 1:
            raise InputError(f"The sensitivity is {sensitivity}. Give a number from 0 to 1; the default is 0.5.")
        shift = 6 * (0.5 - sensitivity)
        return cls(*(each + shift for each in _DEFAULTS))


def verdict_on(evidence: Evidence) -> tuple[Verdict, Gains]:
    outputs, fields = outputs_of("model", series=evidence.series, summary=evidence.summary), len(Verdict._fields)
    return Verdict(*outputs[:fields].tolist()), Gains(evidence.series[STRIDE - 1 :: STRIDE, 0], outputs[fields:])


def outputs_of(network: str, **inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    (outputs,) = _network(FOLDER, network).run(None, {name: each[None] for name, each in inputs.items()})
    return np.asarray(outputs[0])


@cache
def _network(folder: Path, name: str) -> onnxruntime.InferenceSession:
    return open_network(folder / f"{name}.onnx")
