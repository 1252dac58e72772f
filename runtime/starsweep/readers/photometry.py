"""Reading one star's magnitudes."""

import re
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError
from starsweep.readers import names
from starsweep.readers.formats import existing, naming, read_tables
from starsweep.readers.layout import find_layout
from starsweep.readers.table import Table, from_astropy, number
from starsweep.readers.text import TextTable
from starsweep.star import Measurement, clean_photometry


def read_photometry(path: str | Path) -> dict[str, Measurement]:
    """{band: (magnitude, error)} from a table with a row for each band, or one catalogue row."""
    path = existing(path)
    with naming(path):
        return table_photometry(read_tables(path)[0])


def convert_table(table: Any) -> dict[str, Measurement]:
    with naming("the photometry table"):
        return table_photometry(from_astropy(table))


def _listing(table: Table, name_keys: list[str]) -> list[str]:
    name, value = (names.find(table.columns, keys) for keys in (name_keys, names.MAGNITUDE))
    if not name or not value:
        return []
    kinds = names.error_keys(value) | names.error_keys("mag") | names.ERROR_KINDS
    error = names.find(table.columns, (key for key, kind in kinds.items() if kind == "sigma"))
    others = (c for c in table.columns if re.match("(?i)(?!.*flux).*(err|sig|unc|±|σ)", c))
    error = error or next(others, None)
    return [name, value, *([error] if error else [])]


def band_columns(table: Table) -> list[str]:
    """The columns of band, magnitude and perhaps error. Empty if this is another kind of table."""
    if not table.has_header:
        return list(table.columns) if len(table.columns) in {2, 3} else []
    return _listing(table, names.BAND)


def listed_quantities(table: Table) -> list[tuple[str, list[float]]]:
    """The rows of MINESweeper's table of parameter, value and error. Empty for any other table."""
    columns = _listing(table, ["parameter", "quantity"])
    return [_row(table, index, columns) for index in range(len(table))] if columns else []


def table_photometry(table: Table) -> dict[str, Measurement]:
    if columns := band_columns(table):
        names.require_magnitudes(columns[1], table.unit(columns[1]))
        rows = [_row(table, index, columns) for index in range(len(table))]
        system = names.find(table.columns, names.SYSTEM)
        for index, (band, _) in enumerate(rows):
            stated = table.row(index, [system])[0] if system else table.unit(columns[1])
            names.require_system(band, str(stated or columns[1]).replace("_", " "))
        return clean_photometry(rows)
    if len(table) == 1 and (layout := find_layout(table)).bands:
        if fault := table.fault():
            raise StarsweepError(fault)
        return layout.photometry(layout.cells(table, 0))
    found = ", ".join(table.columns) if table.has_header else f"{len(table.columns)} unnamed ones"
    raise StarsweepError(
        "photometry needs the columns band, magnitude and error, with a row for each band, "
        f"not {found[:200]}"
    )


def _row(table: Table, index: int, columns: list[str]) -> tuple[str, list[float]]:
    # A row may stop short, where a band has no error, but one that runs over has shifted.
    if isinstance(table, TextTable) and table.widths.get(index, 0) > len(table.columns):
        raise StarsweepError(table.fault(index))
    band, magnitude, error, *_ = *table.row(index, columns), ""
    what = f"{table.where(index)}: the"
    factor = names.magnitude_factor(table.unit(columns[-1]))
    values = [number(magnitude, f"{what} magnitude"), factor * number(error, f"{what} error")]
    if not any(map(str.isalpha, str(band))):
        raise StarsweepError(f"{table.where(index)} does not start with a band's name")
    return str(band), values
