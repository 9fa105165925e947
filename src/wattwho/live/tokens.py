"""The secrets that guard a site: one for its owner, and one for each meter that lets it upload and nothing more."""

import hmac
import secrets
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from wattwho.errors import InputError
from wattwho.store import NotFound

MIN_LENGTH = 20


class Tokens:
    """Each is made on first use, and kept in a file of its own. Deleting the file revokes it at the next start."""

    def __init__(self, folder: Path, meter_names: Iterable[str] = ()) -> None:
        self._folder = Path(folder, "tokens")
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with FileLock(self._folder / ".lock"):
                self.owner = self._read_or_make("owner")
                self._meters = {name: self._read_or_make(f"meter-{name}") for name in meter_names}
        except OSError as error:
            raise InputError(
                f"The tokens in {self._folder} cannot be read or made: {error.strerror}. Run as the site's owner."
            ) from error

    def of_meter(self, meter: str) -> str:
        if meter not in self._meters:
            raise NotFound(f"site.toml has no meter {meter!r}. It has: {', '.join(self._meters) or 'none'}.")
        return self._meters[meter]

    def is_owner(self, token: str) -> bool:
        return _same(token, self.owner)

    def may_upload(self, token: str, meter: str) -> bool:
        return meter in self._meters and _same(token, self._meters[meter])

    def _read_or_make(self, name: str) -> str:
        path = self._folder / name
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_hex(20) + "\n")
        token = path.read_text("utf-8-sig", "replace").strip()
        if len(token) < MIN_LENGTH or not token.isascii():
            raise InputError(
                f"{path} holds no token of {MIN_LENGTH} or more ASCII characters. Delete it, and a new one is made."
            )
        return token


def _same(given: str, expected: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, expected)
