"""Jobs on every core, with a progress bar."""

from collections.abc import Iterator, Sequence
from typing import Any

from joblib import Parallel

from wattwho.progress import progress_bar

_FEW_JOBS = 3
"""These take less time than starting the workers."""


def on_every_core(title: str, jobs: Sequence[Any]) -> Iterator[Any]:
    """The items that each of joblib's delayed jobs gives, in order."""
    with progress_bar(title, len(jobs)) as advance:
        for items in Parallel(-1 if len(jobs) > _FEW_JOBS else 1, return_as="generator", max_nbytes=None)(jobs):
            yield from items
            advance()
