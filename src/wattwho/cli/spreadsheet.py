"""Tables as CSV that is safe to open in a spreadsheet."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from wattwho.errors import InputError

# A cell that starts so is run as a formula. Where lists are split at semicolons or tabs, a cell may start there too.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@])"


def write_tables(tables: Mapping[str, pl.DataFrame], folder: Path) -> None:
    """Write NAME.csv for each table, over an earlier one but never over another file."""
    paths = {name: folder / f"{name}.csv" for name in tables}
    for name, path in paths.items():
        if path.exists() and not _holds(path, tables[name]):
            raise InputError(f"{path} exists and is not wattwho's table of {name}. Give --csv another folder.")
    for name, table in tables.items():
        text = table.with_columns(pl.col(pl.String).str.replace_all(_FORMULA, "$1'$2")).write_csv()
        # Excel reads UTF-8 only after a byte-order mark, which plain ASCII is better off without.
        paths[name].write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")


def _holds(path: Path, table: pl.DataFrame) -> bool:
    header = ",".join(table.columns[:3])
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(header)) in ("", header)
