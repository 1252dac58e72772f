"""Reading a catalogue: a table with a row for each star."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError
from starsweep.quantities import QUANTITIES
from starsweep.readers.formats import existing, naming, read_tables
from starsweep.readers.layout import OPTIONS, Cells, Layout, find_layout
from starsweep.readers.options import SpectrumOptions
from starsweep.readers.spectra import read_file
from starsweep.readers.table import Table, plain
from starsweep.spectrum import Spectrum
from starsweep.star import Star
from starsweep.values import SEXAGESIMAL, degrees, sky_position

_ROUNDED_ID = re.compile(r"(?i)\d[.,]\d+e\+1[5-9]")


@dataclass(frozen=True)
class Entry:
    """One row, not yet checked: small enough to send to a worker, which calls `star`."""

    name: str
    source: str  # the file and row, for messages
    folder: Path
    cells: Cells
    layout: Layout
    options: SpectrumOptions
    fault: str

    def star(self) -> Star:
        """Read the row's spectra and check its cells. Any error is this row's alone."""
        with naming(self.source):
            if self.fault:
                raise StarsweepError(self.fault)
            coordinates = sky_position((self._angle("ra"), self._angle("dec")))
            return Star(
                name=self.name,
                photometry=self.layout.photometry(self.cells),
                measurements=self.layout.measurements(self.cells),
                coordinates=coordinates,
                spectra=self._spectra(coordinates),
            )

    def _angle(self, meaning: str) -> float:
        cell = str(self.cells.get(meaning, ""))
        if SEXAGESIMAL.fullmatch(cell):
            return degrees(cell, meaning, hours=meaning == "ra")
        return self.layout.number(self.cells, meaning)

    @property
    def files(self) -> list[str]:
        """The row's spectra, relative to `folder`."""
        cell = str(self.cells.get("spectrum", "")).replace("\\", "/")
        # Unlike Path.is_file, this does not raise for a list too long to be a file's name.
        return [cell] if os.path.isfile(self.folder / cell) else _parts(cell)  # noqa: PTH113

    def _spectra(self, coordinates: tuple[float, float] | None) -> list[Spectrum]:
        files = self.files
        stated = {OPTIONS[key]: _parts(cell) for key, cell in self.cells.items() if key in OPTIONS}
        for option, values in stated.items():
            if files and len(values) not in {1, len(files)}:
                raise StarsweepError(f"{len(values)} values of {option} for {len(files)} spectra")
        # One setting for a whole survey must not overrule the files that know better.
        shared = self.options.model_dump(
            exclude_none=True, exclude={"medium", "resolution", "frame"}
        )
        spectra = []
        for index, file in enumerate(files):
            own = {option: values[index % len(values)] for option, values in stated.items()}
            options = {"position": coordinates} | shared | own
            spectra += read_file(self.folder / Path(file).expanduser(), options, self.options)
        return spectra


def _parts(cell: Any) -> list[str]:
    """A star with several spectra lists them, and any option that differs, between semicolons."""
    return [part.strip() for part in str(cell).split(";") if part.strip()]


def _name(cell: Any, index: int) -> str:
    text = "" if isinstance(cell, float) and math.isnan(cell) else str(cell).replace("\0", "")
    return unicodedata.normalize("NFC", text) or f"row {index + 1}"


@dataclass(frozen=True)
class Catalogue:
    """The rows of a catalogue. Its columns are checked on opening, and each row when it is used."""

    path: Path
    table: Table
    layout: Layout
    options: SpectrumOptions

    def __len__(self) -> int:
        return len(self.table)

    @property
    def _name_column(self) -> str | None:
        return self.layout.columns.get("name") or self.layout.columns.get("spectrum")

    @cached_property
    def names(self) -> list[str]:
        """Each row's name, else its spectrum's, else 'row N'. They need not be distinct."""
        cells = self.table.columns[self._name_column] if self._name_column else [""] * len(self)
        return [_name(plain(cell), index) for index, cell in enumerate(cells)]

    @property
    def unused_columns(self) -> tuple[str, ...]:
        used = set(self.layout.columns.values())
        return tuple(column for column in self.table.columns if column not in used)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should hear before a survey starts."""
        notes = list(self.layout.notes)
        first = [self.entry(index).name for index in range(min(len(self), 5))]
        if any(map(_ROUNDED_ID.fullmatch, first)):
            notes.append("the names are IDs that have been rounded to fewer digits")
        return tuple(notes)

    def entry(self, index: int) -> Entry:
        index = range(len(self))[index]
        cell = self.table.row(index, [self._name_column])[0] if self._name_column else ""
        where = self.table.where(index)
        return Entry(
            name=_name(cell, index),
            source=f"{self.path.name}, {where}",
            folder=self.path.parent,
            cells=self.layout.cells(self.table, index),
            layout=self.layout,
            options=self.options,
            fault=self.table.fault(index).replace(where, "the row"),
        )


def read_catalogue(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    options: SpectrumOptions | None = None,
    bands: Iterable[str] = (),
) -> Catalogue:
    """Open a catalogue.

    `columns` maps the file's columns to their meanings, as {"Vmag": "Bessell_V"}; "" leaves one
    out. `options` apply to the spectra of rows that do not say otherwise; their medium, resolution
    and frame only where the file does not say either. `bands` are further band names to recognise,
    such as those of a model set with the user's own filters.
    """
    path, bands = existing(path), list(bands)
    with naming(path):
        table = max(read_tables(path, [*(columns or ()), *bands]), key=len)
        layout = find_layout(table, columns, bands)
        table.row(len(table) - 1, list(layout.columns.values()))  # HDF5 columns can be too short
        if not layout.bands and layout.columns.keys().isdisjoint({"spectrum", *QUANTITIES}):
            found = ", ".join(table.columns)[:200] if table.has_header else "rows with no header"
            raise StarsweepError(
                f"no column is a spectrum, a band or a quantity with its error, among {found}: "
                "rename the columns, or map them"
            )
    return Catalogue(path.absolute(), table, layout, options or SpectrumOptions())
