"""The temperature and the `unknown` threshold of a card, from the validation part."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from wattwho.records import Floats

TEMPERATURES = np.geomspace(1.0, 8.0, 43)
"""Never under 1: a small validation part with no mistakes in it would ask for certainty."""
THRESHOLDS = np.linspace(0.0, 0.9, 19)


def fit_temperature(logits: Floats, targets: NDArray[np.int64]) -> float:
    """The temperature with the least cross-entropy (Guo et al. 2017)."""
    losses = [-log_softmax(logits / each, axis=1)[np.arange(len(targets)), targets].mean() for each in TEMPERATURES]
    return round(float(TEMPERATURES[np.argmin(losses)]), 3)


def fit_unknown_threshold(logits: Floats, targets: NDArray[np.int64], temperature: float) -> float:
    """The lowest threshold that gives the most right answers less wrong ones: under it, most answers are wrong."""
    confidence = softmax(logits / temperature, axis=1).max(1)
    worth = np.where(logits.argmax(1) == targets, 1, -1)
    return round(float(THRESHOLDS[np.argmax([worth[confidence >= each].sum() for each in THRESHOLDS])]), 2)
