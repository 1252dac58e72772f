"""The Gaia archive's BP/RP files: continuous or sampled, of one star or many."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers import names
from starsweep.readers.formats import existing, naming, read_tables
from starsweep.readers.table import MISSING, Table, from_astropy, number, plain
from starsweep.values import floats
from starsweep.xp.spectrum import (
    BASES,
    FLUX_UNIT,
    SIDES,
    ContinuousXp,
    Release,
    SampledXp,
    XpCoefficients,
    XpSpectrum,
)

_PARTS = ("coefficients", "coefficienterrors", "coefficientcorrelations")
# A column for each coefficient: bp_coeff_0 and e_bp_coeff_0, or bp_coefficient_errors_0.
_ONE_COEFFICIENT = re.compile(r"(e?)(bp|rp)coef(?:f|ficients?)?(err|errors?)?(\d+)")
_ABOUT_A_FIT = re.compile(r"[br]p(n|basis|degrees|standard|chi|relative).*")
_SOLUTIONS: dict[str, Release] = {"45454690": "DR3", "45457856": "DR4"}  # how their IDs start
_SPAN = (336.0, 1020.0)  # nm, of a sampled spectrum
_SAMPLINGS: dict[int, Release] = {343: "DR3", 685: "DR4"}
_ANGSTROMS_FROM = 2000.0  # no BP/RP wavelength in nm is as large, and none in Å as small
_ID = re.compile(r"(?i)(?:gaia\s*e?dr\d\s*)?(\d+)(?:\.0*)?")


def _values(cell: Any, what: str) -> Array | None:
    """The numbers of a cell that holds an array, as such or as text. None if it has none."""
    if isinstance(cell, str | bytes):
        parts = plain(cell).strip("()[] ").replace(",", " ").split()
        try:
            cell = np.array(parts, dtype=float)
        except ValueError:
            cell = np.array([number(part, what) for part in parts])
    values = floats(cell, what)
    return None if values.ndim == 0 or np.isnan(values).all() else values


@lru_cache(maxsize=16)
def _factor(unit: str, standard: str) -> float:
    if unit == "nm" or (standard == "nm" and unit.lower() in names.ANGSTROMS_PER):
        return names.ANGSTROMS_PER[unit.lower()] / 10
    return names.unit_factor(unit, standard, "a column")


@dataclass(frozen=True)
class XpRecord:
    """One star's cells, not yet checked. `units` are those of the wavelength, flux and error."""

    cells: Mapping[str, Any]
    units: Mapping[str, str]

    @property
    def content(self) -> bytes:
        """All that it says, for a hash."""
        parts = (
            np.asarray(c).tobytes() if np.ndim(c) else str(c).encode() for c in self.cells.values()
        )
        return b"|".join(parts)

    def _array(self, meaning: str) -> Array | None:
        return _values(self.cells[meaning], meaning) if meaning in self.cells else None

    def _in_unit(self, meaning: str, unit: str) -> Array | None:
        values, stated = self._array(meaning), self.units.get(meaning)
        return values * _factor(stated, unit) if stated and values is not None else values

    def _release(self, by_shape: Release) -> Release:
        return _SOLUTIONS.get(str(plain(self.cells.get("solution")))[:8], by_shape)

    def _sampled(self) -> SampledXp:
        if (flux := self._in_unit("flux", FLUX_UNIT)) is None:
            raise StarsweepError("its BP/RP flux is empty")
        wavelength = self._in_unit("wavelength", "nm")
        if wavelength is None:
            if len(flux) not in _SAMPLINGS:
                raise StarsweepError(
                    f"its {len(flux)} fluxes are not the archive's 343, and have no wavelengths"
                )
            wavelength = np.linspace(*_SPAN, len(flux))
        elif not self.units.get("wavelength") and np.nanmin(wavelength) > _ANGSTROMS_FROM:
            wavelength = wavelength / 10
        release = self._release(_SAMPLINGS.get(len(flux), "DR3"))
        return SampledXp(wavelength, flux, self._in_unit("error", FLUX_UNIT), release=release)

    def spectrum(self) -> XpSpectrum:
        if "flux" in self.cells:
            return self._sampled()
        sides = {}
        for side in SIDES:
            values, *others = (self._array(side + part) for part in _PARTS)
            if values is not None and values.any():
                sides[side] = XpCoefficients(values, *others)
        is_dr4 = "bp" in sides and len(sides["bp"].values) == BASES["DR4"]["bp"]
        release = self._release("DR4" if is_dr4 else "DR3")
        return ContinuousXp(bp=sides.get("bp"), rp=sides.get("rp"), release=release)


@dataclass(frozen=True)
class XpTable:
    """A row for each star. `columns` names, by meaning, the column or the run of them."""

    table: Table
    columns: Mapping[str, Sequence[str]]

    @cached_property
    def _runs(self) -> dict[str, Array]:
        """Of binary tables, which are slow to read a cell at a time."""
        runs = {} if hasattr(self.table, "lines") else self.columns
        numbers = self.table.numbers
        return {m: np.column_stack([*map(numbers, run)]) for m, run in runs.items() if run[1:]}

    @cached_property
    def _units(self) -> dict[str, str]:
        units = {meaning: self.table.unit(run[0]) for meaning, run in self.columns.items()}
        units["error"] = units.get("error") or units.get("flux", "")
        return {meaning: unit for meaning, unit in units.items() if unit}

    @cached_property
    def used_columns(self) -> list[str]:
        return [column for m, run in self.columns.items() if m not in self._runs for column in run]

    def owns(self, column: str) -> bool:
        """Whether a column is part of the spectra, or of the archive's account of their fit."""
        return any(column in run for run in self.columns.values()) or bool(
            _ABOUT_A_FIT.fullmatch(names.key(column))
        )

    def record(self, index: int) -> XpRecord:
        row = iter(self.table.row(index, self.used_columns))
        cells = {meaning: run[index] for meaning, run in self._runs.items()}
        for meaning, run in self.columns.items():
            if meaning not in cells:
                cells[meaning] = " ".join(next(row) or "nan" for _ in run) if run[1:] else next(row)
        return XpRecord(cells, self._units)

    @cached_property
    def _places(self) -> dict[str, int]:
        column = names.find(self.table.columns, [*names.GAIA_ID, *names.CATALOGUE["name"].split()])
        cells = self.table.columns[column] if column else ()
        return {_identifier(cell): index for index, cell in enumerate(cells)}

    def find(self, name: str, *, lone_will_do: bool = True) -> XpRecord:
        """The record whose source_id is `name`, or the only one."""
        index = 0 if lone_will_do and len(self.table) == 1 else self._places.get(_identifier(name))
        if index is None:
            raise StarsweepError(
                f"none of its {len(self.table)} BP/RP spectra has the source_id '{name}'"
            )
        if fault := self.table.fault(index):
            raise StarsweepError(fault)
        return self.record(index)


def _identifier(cell: Any) -> str:
    text = str(plain(cell))
    return found[1] if (found := _ID.fullmatch(text)) else text


def _coefficient_columns(table: Table) -> dict[str, list[str]]:
    wanted = [side + part for side in SIDES for part in _PARTS]
    found = {key: [column] for key in wanted if (column := names.find(table.columns, [key]))}
    runs: dict[str, dict[int, str]] = {}
    for column in table.columns:
        if parts := _ONE_COEFFICIENT.fullmatch(names.key(column)):
            meaning = parts[2] + _PARTS[bool(parts[1] or parts[3])]
            runs.setdefault(meaning, {})[int(parts[4])] = column
    found = {meaning: [run[k] for k in sorted(run)] for meaning, run in runs.items()} | found
    return found if any(side + _PARTS[0] in found for side in SIDES) else {}


def _sample_columns(table: Table) -> dict[str, list[str]]:
    if not (flux := names.find(table.columns, ["xpflux", *names.FLUX])):
        return {}
    errors = [key for key, kind in names.error_keys(flux).items() if kind == "sigma"]
    found = {
        "flux": flux,
        "error": names.find(table.columns, [*errors, "error", "err"]),
        "wavelength": names.find(table.columns, names.WAVELENGTH),
    }
    return {meaning: [column] for meaning, column in found.items() if column}


def _holds_arrays(table: Table, column: str) -> bool:
    cells = (table.row(index, [column])[0] for index in range(min(len(table), 100)))
    cell = next((cell for cell in cells if np.ndim(cell) or str(cell).lower() not in MISSING), "")
    return bool(np.ndim(cell)) or str(cell).startswith(("(", "["))


def _stacked(tables: Sequence[Table]) -> XpTable | None:
    """Tables with a row for each wavelength, each of one star or of several in turn."""
    stars: list[dict[str, Any]] = []
    for table in tables:
        if not {"wavelength", "flux"} <= (columns := _sample_columns(table)).keys():
            return None
        if fault := table.fault():
            raise StarsweepError(fault)
        units = {meaning: table.unit(run[0]) for meaning, run in columns.items()}
        arrays = {meaning: table.numbers(run[0]) for meaning, run in columns.items()}
        column = names.find(table.columns, ["sourceid"])
        ids = table.columns[column] if column else [table.meta.get("SOURCE_ID", "")] * len(table)
        rows: dict[str, list[int]] = {}
        for index, cell in enumerate(ids):
            rows.setdefault(str(plain(cell)), []).append(index)
        for name, own in rows.items():
            about = {"source_id": name, "solution": table.meta.get("SOLUTION_ID", "")}
            stars.append(about | {meaning: each[own] for meaning, each in arrays.items()})
    keys = ["source_id", "solution", *units]
    stacked = Table({key: [star.get(key, "") for star in stars] for key in keys}, units, {})
    return XpTable(stacked, {key: [key] for key in keys[1:]})


def _is_archive_sampling(found: XpTable) -> bool:
    record = found.record(0)
    flux, wavelength = (_values(record.cells.get(key, ""), key) for key in ("flux", "wavelength"))
    if flux is None or flux.shape not in [(count,) for count in _SAMPLINGS]:
        return False
    return wavelength is None or np.allclose(wavelength.ravel()[[0, -1]], _SPAN)


def find_xp(tables: Sequence[Table], *, any_sampling: bool) -> XpTable | None:
    """The BP/RP spectra in a file's tables, if any.

    Unless `any_sampling`, fluxes count only if they are sampled as the archive's are.
    """
    table = max(tables, key=len)
    solution = names.find(table.columns, ["solutionid"])
    about = {"solution": [solution]} if solution else {}
    if columns := _coefficient_columns(table):
        return XpTable(table, columns | about)
    if not (columns := _sample_columns(table)):
        return None
    if _holds_arrays(table, columns["flux"][0]):
        found: XpTable | None = XpTable(table, columns | about)
    else:
        is_whole = any(len(table) % count == 0 for count in _SAMPLINGS)
        found = _stacked(tables) if any_sampling or is_whole else None
    return found if found and (any_sampling or _is_archive_sampling(found)) else None


def _require_xp(tables: Sequence[Table]) -> XpTable:
    if found := find_xp(tables, any_sampling=True):
        return found
    raise StarsweepError(
        "it holds no BP/RP spectrum: that needs the columns bp_coefficients and rp_coefficients, "
        "or wavelength and flux"
    )


@lru_cache(maxsize=2)
def _opened(path: Path, size: int, changed: int) -> XpTable:
    return _require_xp(read_tables(path))


def open_xp(path: str | Path) -> XpTable:
    """A file that many rows name is read once."""
    status = (path := existing(path)).stat()
    with naming(path):
        return _opened(path.absolute(), status.st_size, status.st_mtime_ns)


def read_xp(source: Any, source_id: int | str | None = None) -> XpSpectrum:
    """One star's BP/RP spectrum, from a file or an astropy table.

    `source_id` chooses among several stars.
    """
    is_table = hasattr(source, "colnames")
    found = _require_xp([from_astropy(source)]) if is_table else open_xp(source)
    with naming("the table" if is_table else source):
        if source_id is None and len(found.table) > 1:
            raise StarsweepError(f"it holds {len(found.table)} stars; choose one by its source_id")
        return found.find(str(source_id)).spectrum()
