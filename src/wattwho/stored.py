"""Arrays inside the state that a monitor hands to a store."""

from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from wattwho.records import Floats

StoredFloats = Annotated[Floats, PlainValidator(np.array), PlainSerializer(np.ndarray.tolist)]
