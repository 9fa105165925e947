"""The card of a model folder: what the network takes, what it answers, and where it came from."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from wattwho.errors import InputError
from wattwho.features import FEATURE_SETS

CARD_FORMAT = 1
CARD_FILE = "card.json"
NETWORK_FILE = "model.onnx"


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: int = CARD_FORMAT
    name: str
    description: str = ""

    labels: tuple[str, ...] = Field(min_length=2)
    """In the order of the network's logits. `unknown` may be one of them."""
    features: str
    feature_settings: dict[str, Any] = {}
    temperature: float = Field(default=1.0, gt=0)
    """The logits are divided by this, so that a confidence of 0.9 is right nine times in ten."""
    unknown_below: float = Field(default=0.0, ge=0, le=1)
    """The answer is `unknown` when no label is this likely."""

    command: str = ""
    """What trains this model again."""
    training: dict[str, Any] = {}
    sources: tuple[str, ...] = ()
    scores: dict[str, Any] = {}

    @field_validator("features")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in FEATURE_SETS:
            raise ValueError(f"{name!r} is not one of {', '.join(FEATURE_SETS)}")
        return name

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / CARD_FILE
        try:
            document = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{path} cannot be read as a model card ({error}). Copy or train it again.") from error
        # Checked first: a later format may fail validation for reasons that would only mislead.
        written = document.get("format") if isinstance(document, dict) else None
        if isinstance(written, int) and written > CARD_FORMAT:
            raise InputError(
                f"{path} has format {written}, and this wattwho reads up to format {CARD_FORMAT}. Upgrade wattwho."
            )
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'the card'}: {e['msg']}" for e in error.errors())
            raise InputError(f"{path} is not a valid model card ({faults}). Mend it, or train it again.") from error

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
