"""A view of an event into a network's inputs. Training and recognition call the same functions."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from wattwho.view import EventView

Inputs = tuple[NDArray[np.float32], ...]

FEATURE_SETS = {
    "physics": "PhysicsFeatures",
    "bitmap": "BitmapFeatures",
    "spectrogram": "SpectrogramFeatures",
}
"""Each name is a module of this package, imported when a model asks for it."""


class FeatureSet(Protocol):
    """A frozen dataclass whose fields are its settings. They travel in the model's card."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def name(self) -> str: ...

    @property
    def context_s(self) -> float:
        """How much of the measured current it needs on each side of an event."""

    def __call__(self, view: EventView) -> Inputs:
        """One array for each of the network's inputs, with no batch axis."""


def feature_set(name: str, settings: Mapping[str, Any]) -> FeatureSet:
    features: FeatureSet = getattr(import_module(f"{__name__}.{name}"), FEATURE_SETS[name])(**settings)
    return features
