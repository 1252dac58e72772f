"""What each column of a catalogue means."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from starsweep.bands import BANDS, candidate_bands, known_band
from starsweep.errors import StarsweepError, suggestion
from starsweep.quantities import QUANTITIES
from starsweep.readers import names
from starsweep.readers.options import SpectrumOptions
from starsweep.readers.table import MISSING, Table, number
from starsweep.star import PLAUSIBLE, Measurement, clean_photometry

Cells = Mapping[str, Any]  # by meaning

OPTIONS = {
    **{f"spectrum_{name}": name for name in SpectrumOptions.model_fields},
    **{name: name for name in ("resolution", "medium", "frame", "barycentric_correction")},
}
_OPTIONS_TURNED_OFF = {("spectrum_error", "none"), ("spectrum_mask", "none")}
_MAGNITUDES_PER_LN = 2.5 / math.log(10)
# Alone, these are more often a latitude, a redshift, a radius or a velocity than a filter.
_NOT_ONLY_FILTERS = {"b", "z", "y", "u", "v", "w", "r", "R", "Z", "Y", "U", "W", "i", "open"}
_GAIA_ARCHIVE = re.compile("phot(g|bp|rp)meanmag")
_NINES = re.compile(r"-?(9{2,}(\.9*0*)?|9\.99+0*)")  # 99, -999.9, -9.99
_LOWEST_REAL = {"dec": -90, "vrad": -990}  # for the rest, negative nines mark an empty cell


@dataclass(frozen=True)
class Layout:
    columns: dict[str, str]  # meaning → column
    factors: dict[str, float]  # meaning → what brings it to the standard unit
    bands: tuple[str, ...]
    notes: tuple[str, ...]

    def cells(self, table: Table, index: int) -> Cells:
        """A row's cells that are not empty."""
        row = zip(self.columns, table.row(index, list(self.columns.values())), strict=True)
        return {
            meaning: cell
            for meaning, cell in row
            if str(cell).lower() not in MISSING or (meaning, cell) in _OPTIONS_TURNED_OFF
        }

    def number(self, cells: Cells, meaning: str) -> float:
        value = number(cells.get(meaning, math.nan), self.columns.get(meaning, meaning))
        is_missing = value < _LOWEST_REAL.get(meaning, 0) and _NINES.fullmatch(str(value))
        return math.nan if is_missing else value * self.factors.get(meaning, 1)

    def photometry(self, cells: Cells) -> dict[str, Measurement]:
        rows = ((band, (self.number(cells, band), self._error(cells, band))) for band in self.bands)
        return clean_photometry(rows)

    def _error(self, cells: Cells, band: str) -> float:
        ratio = self.number(cells, f"{band}_snr")
        if (flux_error := self.number(cells, f"{band}_flux_error")) > 0:
            ratio = self.number(cells, f"{band}_flux") / flux_error
        return _MAGNITUDES_PER_LN / ratio if ratio > 0 else self.number(cells, f"{band}_error")

    def measurements(self, cells: Cells) -> dict[str, Measurement]:
        found = {}
        for name in QUANTITIES:
            pair = (str(cells.get(meaning)) for meaning in (name, f"{name}_error"))
            if name not in cells or all(map(_NINES.fullmatch, pair)):
                continue
            if not math.isnan(value := self.number(cells, name)):
                ratio = self.number(cells, f"{name}_snr") or math.nan
                error = self.number(cells, f"{name}_error")
                found[name] = (value, abs(value / ratio) if math.isnan(error) else error)
        return found


def _mapped(table: Table, given: Mapping[str, str], bands: list[str]) -> dict[str, str]:
    """The user's column map, as column → meaning. An empty meaning leaves a column out."""
    measured = [*QUANTITIES, *BANDS, *bands]
    known = [*names.CATALOGUE, *OPTIONS, *measured, *(f"{name}_error" for name in measured)]
    mapped = {}
    for column, meaning in given.items():
        base = meaning.removesuffix("_error")
        band = None if meaning in known else known_band(base)
        if meaning and not band and meaning not in known:
            raise StarsweepError(f"unknown meaning '{meaning}'; {suggestion(meaning, known)}")
        mapped[table.column_at(column)] = meaning.replace(base, band) if band else meaning
    return mapped


def _gaia_release(table: Table) -> str | None:
    """The archive's columns have the same names in every release."""
    telling = [name for name in table.columns if names.key(name) in {"designation", "refepoch"}]
    found = re.search(r"(DR2|2015\.5)|DR3|2016", str(table.row(0, telling)))
    return found and ("DR2" if found[1] else "DR3")


def _band_of(column: str, table: Table, bands: list[str]) -> str | None:
    name = names.split_unit(column)[0]
    band = next((own for own in bands if own.lower() == name.lower()), None) or known_band(name)
    is_dr2 = _GAIA_ARCHIVE.fullmatch(names.key(name)) and _gaia_release(table) == "DR2"
    return band.replace("DR3", "DR2") if band and is_dr2 else band


def _error_columns(column: str, free: list[str]) -> dict[str, str]:
    """The columns that give the error of `column`, by the suffix of their meaning."""
    own = names.key(column)
    stem = re.sub("mag(nitude)?$", "", own)
    keys = [k for name in (own, stem) for k, v in names.error_keys(name).items() if v == "sigma"]
    # 2MASS and WISE have their own ways; Gaia gives fluxes instead.
    keys += [f"{own}sigcom", f"{own[:-1]}cmsig", own.replace("m2mass", "msig2mass")]
    keys += [own.replace("mpro", "sigmpro"), f"{own}sig"]
    ways = (
        {"error": [key for key in keys if key != own]},
        {"snr": [f"{stem}fluxovererror", f"{own}overerror"]},
        {"flux": [f"{stem}flux"], "flux_error": [f"{stem}fluxerror"]},
    )
    for way in ways:
        found = {suffix: names.find(free, keys) or "" for suffix, keys in way.items()}
        if all(found.values()):
            return found
    return {}


def _doubt(table: Table, quantity: str, column: str) -> str:
    """Why a column that has a quantity's name may hold something else."""
    if quantity == "vbroad" and names.find(table.columns, ["photgmeanmag"]):
        return "is Gaia's own measure of line width"
    if quantity == "rv":
        cells = (str(table.row(index, [column])[0]) for index in range(min(len(table), 1000)))
        values = [float(cell) for cell in cells if re.fullmatch(r"-?\d+\.?\d*", cell)]
        low, high = PLAUSIBLE["rv"]
        if table.unit(column) or not all(low <= value <= high for value in values):
            return "looks like a velocity (vrad), not the extinction law's R_V"
    return ""


def _refuse_bare_filters(free: list[str]) -> None:
    for column in free:
        # VizieR's _r is the distance from the centre of a search.
        if column[0] == "_" or not (candidates := candidate_bands(names.split_unit(column)[0])):
            continue
        is_latitude = names.key(column) == "b" and names.find(free, ["l"])
        if _error_columns(column, free) or not (is_latitude or column in _NOT_ONLY_FILTERS):
            raise StarsweepError(
                f"the column '{column}' names no system: rename or map it to "
                f"{' or '.join(candidates)}, or map it to '' to leave it out"
            )


def _factors(table: Table, columns: Mapping[str, str]) -> dict[str, float]:
    units = {name: quantity.unit for name, quantity in QUANTITIES.items() if quantity.unit}
    factors = {name: names.magnitude_factor(table.unit(column)) for name, column in columns.items()}
    for name, unit in (units | {"ra": "deg", "dec": "deg"}).items():
        for meaning in filter(columns.__contains__, (name, f"{name}_error")):
            stated = table.unit(columns[meaning]) or table.unit(columns.get(name, ""))
            if not re.search(r":|^J2000$|^ICRS$|^[hd]ms$", stated):  # these name no unit
                factors[meaning] = names.unit_factor(stated, unit, f"'{columns[meaning]}'")
    return {meaning: factor for meaning, factor in factors.items() if factor != 1}


def find_layout(
    table: Table, given: Mapping[str, str] | None = None, bands: Iterable[str] = ()
) -> Layout:
    """The meanings of a table's columns: from the map `given`, and else from their names."""
    bands = list(bands)
    mapped = _mapped(table, given or {}, bands)
    free = [column for column in table.columns if column not in mapped]
    found: dict[str, str] = {}

    def assign(meaning: str, column: str) -> None:
        if found.setdefault(meaning, column) != column:
            raise StarsweepError(
                f"the columns '{found[meaning]}' and '{column}' are both {meaning}: "
                "remove one, or map it to '' to leave it out"
            )
        if column in free:
            free.remove(column)

    for column, meaning in mapped.items():
        if meaning:
            assign(meaning, column)
    usual = {option: names.key(option) for option in OPTIONS} | names.CATALOGUE
    for meaning, keys in usual.items():
        if meaning not in found and (match := names.find(free, keys.split())):
            assign(meaning, match)
    for column in list(free):
        if (band := _band_of(column, table, bands)) and band not in mapped.values():
            assign(band, column)
    measured = [name for name in found if name in QUANTITIES or name in bands or known_band(name)]
    notes = []
    for name in measured:
        column = found[name]
        errors = {} if f"{name}_error" in found else _error_columns(column, free)
        if name not in QUANTITIES:
            names.require_magnitudes(column, table.unit(column))
            names.require_system(name, table.unit(column))
        elif not errors and f"{name}_error" not in found:
            notes.append(f"'{found.pop(name)}' is not used, as there is no {name}_error")
        elif column not in mapped and (doubt := _doubt(table, name, column)):
            notes.append(f"'{found.pop(name)}' is not used unless it is mapped, as it {doubt}")
        for suffix, error in errors.items() if name in found else ():
            assign(f"{name}_{suffix}", error)
    _refuse_bare_filters(free)
    unmapped = (names.key(column) for column in found.values() if column not in mapped)
    if any(map(_GAIA_ARCHIVE.fullmatch, unmapped)) and not _gaia_release(table):
        notes.append("Gaia's magnitudes are taken as DR3's; map them if they are DR2's")
    if ("ra" in found) != ("dec" in found):
        notes.append(f"'{found.pop('ra', None) or found.pop('dec')}' is not used without the other")
    in_bands = tuple(name for name in measured if name not in QUANTITIES)
    return Layout(found, _factors(table, found), in_bands, tuple(notes))
