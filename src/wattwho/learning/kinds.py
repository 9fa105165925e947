"""The kinds model: the kind of appliance that each episode belongs to, and which episodes belong to one."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from wattwho.learning.features import Episodes
from wattwho.networks import open_network
from wattwho.recognition.model import SHIPPED_FOLDER
from wattwho.recognition.model_card import CARD_FILE, NETWORK_FILE
from wattwho.records import Floats
from wattwho.uses import PROGRAMMES

FOLDER = SHIPPED_FOLDER / "kinds"
NO_KIND = ""
KINDS = (NO_KIND, "fridge", *PROGRAMMES, "kettle", "microwave")


class Beliefs(NamedTuple):
    kinds: Floats
    """For each episode, the probability of each of KINDS."""
    together: Floats
    """For each pair, the probability that one appliance made both."""


@cache
def _network(folder: Path) -> Any:
    assert tuple(json.loads((folder / CARD_FILE).read_text(encoding="utf-8"))["labels"]) == KINDS
    return open_network(folder / NETWORK_FILE)


def believe(episodes: Episodes) -> Beliefs:
    return Beliefs(*_network(FOLDER).run(None, episodes.inputs))
