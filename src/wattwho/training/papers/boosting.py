"""The baseline of both experiments: gradient boosting on the harmonics of ΔI."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from wattwho.mains.harmonics import harmonics
from wattwho.records import Floats
from wattwho.view import EventView

ORDERS = [2, 3, 4, 5, 7, 9, 11, 13]
"""Those that 1.6 kHz carries on either grid."""


def harmonic_features(views: Sequence[EventView]) -> Floats:
    """Power, the fundamental's phase, and each harmonic relative to the fundamental's size."""
    phasors = harmonics(np.array([view.amps for view in views]))
    relative = phasors[:, ORDERS] / np.maximum(np.abs(phasors[:, [1]]), 1e-6)
    power_w = [view.power_w for view in views]
    return np.column_stack([power_w, np.angle(phasors[:, 1]), np.abs(relative), relative.real, relative.imag])


def fit_boosting(features: Floats, targets: NDArray[np.int64], seed: int) -> HistGradientBoostingClassifier:
    trees = HistGradientBoostingClassifier(
        max_features=0.5, l2_regularization=1.0, early_stopping=False, random_state=seed
    )
    return trees.fit(features, targets)
