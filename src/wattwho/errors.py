"""The mistakes that a user can make and mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message says what was found, what was expected and what to do; the command line exits with 2."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the package {error.name}, which is not installed. "
            f"In your wattwho checkout, run: pip install '.[{extra}]'"
        ) from error
