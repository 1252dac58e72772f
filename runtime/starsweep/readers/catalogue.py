"""Reading a catalogue: a table with a row for each star."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError
from starsweep.likelihood.term import Term
from starsweep.quantities import QUANTITIES
from starsweep.readers import names
from starsweep.readers.formats import existing, naming, read_tables
from starsweep.readers.layout import OPTIONS, Cells, Layout, find_layout
from starsweep.readers.options import SpectrumOptions
from starsweep.readers.spectra import read_file
from starsweep.readers.table import Table, plain
from starsweep.readers.xp import XpRecord, XpTable, find_xp, open_xp
from starsweep.spectrum import Spectrum
from starsweep.star import Star
from starsweep.values import SEXAGESIMAL, degrees, sky_position
from starsweep.xp.spectrum import XpSpectrum

_ROUNDED_ID = re.compile(r"(?i)\d[.,]\d+e\+1[5-9]")
_FILES = ("spectrum", "xp")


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
    source_id: str = ""  # Gaia's, where it is not the name
    xp: XpRecord | None = None  # from the catalogue itself, or from the file that goes with it
    terms: tuple[Term, ...] = ()

    def star(self, *, with_spectra: bool = True) -> Star:
        """Read the row's spectra and check its cells. Any error is this row's alone.

        Its BP/RP spectrum is read even when the others are not wanted.
        """
        with naming(self.source):
            if self.fault:
                raise StarsweepError(self.fault)
            coordinates = sky_position((self._angle("ra"), self._angle("dec")))
            return Star(
                name=self.name,
                photometry=self.layout.photometry(self.cells),
                measurements=self.layout.measurements(self.cells),
                coordinates=coordinates,
                spectra=self._spectra(coordinates) if with_spectra else (),
                xp=self._xp(),
                terms=self.terms,
            )

    def _xp(self) -> XpSpectrum | None:
        if not self._xp_file:
            return self.xp.spectrum() if self.xp else None
        found = open_xp(self.folder / Path(self._xp_file).expanduser())
        with naming(self._xp_file):
            return found.find(self.source_id or self.name).spectrum()

    @property
    def _xp_file(self) -> str:
        return str(self.cells.get("xp", "")).replace("\\", "/")

    def _angle(self, meaning: str) -> float:
        cell = str(self.cells.get(meaning, ""))
        if SEXAGESIMAL.fullmatch(cell):
            return degrees(cell, meaning, hours=meaning == "ra")
        return self.layout.number(self.cells, meaning)

    @property
    def files(self) -> list[str]:
        """All that the row names, relative to `folder`."""
        return [*self._spectrum_files, *filter(None, [self._xp_file])]

    @property
    def _spectrum_files(self) -> list[str]:
        cell = str(self.cells.get("spectrum", "")).replace("\\", "/")
        # Unlike Path.is_file, this does not raise for a list too long to be a file's name.
        return [cell] if os.path.isfile(self.folder / cell) else _parts(cell)  # noqa: PTH113

    def _spectra(self, coordinates: tuple[float, float] | None) -> list[Spectrum]:
        files = self._spectrum_files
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
    xp: XpTable | None = None  # `table` itself, or a file whose stars are matched by source_id
    terms: Mapping[str, tuple[Term, ...]] = field(default_factory=dict)  # by the star's name

    def __len__(self) -> int:
        return len(self.table)

    @property
    def _name_column(self) -> str | None:
        return next(filter(None, map(self.layout.columns.get, ("name", "spectrum", "xp"))), None)

    @property
    def has_xp(self) -> bool:
        return bool(self.xp) or "xp" in self.layout.columns

    @cached_property
    def _id_column(self) -> str | None:
        return names.find(self.table.columns, names.GAIA_ID) if self.has_xp else None

    @cached_property
    def names(self) -> list[str]:
        """Each row's name, else its spectrum's, else 'row N'. They need not be distinct."""
        cells = self.table.columns[self._name_column] if self._name_column else [""] * len(self)
        return [_name(plain(cell), index) for index, cell in enumerate(cells)]

    @property
    def unused_columns(self) -> tuple[str, ...]:
        used = {*self.layout.columns.values(), self._id_column}
        if self.xp and self.xp.table is self.table:
            used |= {column for column in self.table.columns if self.xp.owns(column)}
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
        where, name, xp = self.table.where(index), _name(cell, index), None
        fault = self.table.fault(index).replace(where, "the row")
        source_id = str(self.table.row(index, [self._id_column])[0]) if self._id_column else ""
        if self.xp and self.xp.table is self.table:
            xp = self.xp.record(index)
        elif self.xp:
            try:
                xp = self.xp.find(source_id or name, lone_will_do=len(self) == 1)
            except StarsweepError as error:
                fault = fault or f"the BP/RP file: {error}"
        return Entry(
            name=name,
            source=f"{self.path.name}, {where}",
            folder=self.path.parent,
            cells=self.layout.cells(self.table, index),
            layout=self.layout,
            options=self.options,
            fault=fault,
            source_id=source_id,
            xp=xp,
            terms=self.terms.get(name, ()),
        )


def own_xp(tables: list[Table], mapped: Iterable[str]) -> XpTable | None:
    """The BP/RP spectra of a file that holds them itself, and so names no other files."""
    files = {key for meaning in _FILES for key in names.CATALOGUE[meaning].split()}
    has_files = not files.isdisjoint([*map(names.key, max(tables, key=len).columns), *mapped])
    return None if has_files else find_xp(tables, any_sampling=False)


def read_catalogue(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    options: SpectrumOptions | None = None,
    bands: Iterable[str] = (),
    xp: str | Path | None = None,
) -> Catalogue:
    """Open a catalogue.

    `columns` maps the file's columns to their meanings, as {"Vmag": "Bessell_V"}; "" leaves one
    out. `options` apply to the spectra of rows that do not say otherwise; their medium, resolution
    and frame only where the file does not say either. `bands` are further band names to recognise,
    such as those of a model set with the user's own filters. `xp` is a file of BP/RP spectra, which
    rows find by their source_id; a file of them may also be the catalogue.
    """
    path, bands = existing(path), list(bands)
    shared = open_xp(xp) if xp else None
    with naming(path):
        tables = read_tables(path, [*(columns or ()), *bands])
        own = None if shared else own_xp(tables, (columns or {}).values())
        table = own.table if own else max(tables, key=len)
        layout = find_layout(table, columns, bands)
        table.row(len(table) - 1, list(layout.columns.values()))  # HDF5 columns can be too short
        if shared and "xp" in layout.columns:
            raise StarsweepError("it names its own BP/RP files, so it takes no other")
        has_data = own or shared or layout.bands
        if not has_data and layout.columns.keys().isdisjoint({*_FILES, *QUANTITIES}):
            found = ", ".join(table.columns)[:200] if table.has_header else "rows with no header"
            raise StarsweepError(
                f"no column is a spectrum, a band or a quantity with its error, among {found}: "
                "rename the columns, or map them"
            )
    return Catalogue(path.absolute(), table, layout, options or SpectrumOptions(), own or shared)
