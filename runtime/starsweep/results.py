"""Tables of results, with a row for each star, in the format that the file's extension names."""

import csv
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError
from starsweep.files import atomic_path
from starsweep.quantities import unit_of

FORMAT_VERSION = 1
FORMATS = {".csv": "csv", ".ecsv": "ascii.ecsv", ".fits": "fits"}
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d .]+$)")

Row = Mapping[str, Any]


def results_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise StarsweepError(f"{path}: results must end in {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def _csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads it."""
    if isinstance(value, float):
        return f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_results(rows: Sequence[Row], path: Path, provenance: Mapping[str, Any]) -> None:
    """None, or a missing key, is an empty cell. CSV has no room for units or provenance."""
    kind, names = results_format(path), list(dict.fromkeys(key for row in rows for key in row))
    with atomic_path(path) as temporary:
        if kind == "csv":
            with temporary.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(names)
                writer.writerows([_csv_cell(row.get(name)) for name in names] for row in rows)
            return
        from astropy.table import Table

        table = Table(
            rows=[{key: value for key, value in row.items() if value is not None} for row in rows],
            units={name: unit_of(name) or None for name in names},
            meta={"version": FORMAT_VERSION, "made": json.dumps(provenance)},
        )
        table.write(temporary, format=kind)
