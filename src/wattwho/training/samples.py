"""What a network learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Samples:
    """Features with their labels. Inputs may be stored in a narrower type; batches are float32."""

    inputs: tuple[NDArray[Any], ...]
    targets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Any) -> "Samples":
        return Samples(tuple(each[rows] for each in self.inputs), self.targets[rows])
