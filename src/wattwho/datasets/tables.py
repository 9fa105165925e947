"""Label tables, as people save them."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Row:
    origin: str
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        return float(self.text(column)) if self.text(column) else None


def read_table(path: Path) -> list[Row]:
    rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    return [Row(f"{path.name}, row {number}", cells) for number, cells in enumerate(rows, 2)]
