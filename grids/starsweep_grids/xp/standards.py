"""The bias of DR3's calibrated flux, from stars whose true flux is known."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers.formats import existing, naming, read_tables
from starsweep.xp.calibration import flux_terms
from starsweep.xp.comparison import colour_and_magnitude
from starsweep.xp.instrument import Instrument
from starsweep.xp.spectrum import SampledXp

_COLUMNS = ("wave_nm", "xp_flux", "calspec_flux")
_WATTS = 1e-2  # W/m²/nm in an erg/s/cm²/Å
_FEWEST, _ROUNDS, _LEAST_SCATTER = 10, 8, 0.003


class Standard(NamedTuple):
    observed: SampledXp
    true: SampledXp


def read_standards(path: str | Path) -> list[Standard]:
    """From a table with a row for each star, whose cells are arrays in nm and erg/s/cm²/Å."""
    with naming(path := existing(path)):
        table = read_tables(path)[0]
        wavelength, *fluxes = (table.numbers(table.column_at(name)) for name in _COLUMNS)
        if len(table) < _FEWEST or wavelength.ndim != 2:
            raise StarsweepError(f"it needs {_FEWEST} or more stars, each a row of arrays")
        return [
            Standard(*(SampledXp(own, _WATTS * flux) for flux in pair))
            for own, *pair in zip(wavelength, *fluxes, strict=True)
        ]


def flux_bias(standards: Sequence[Standard], instrument: Instrument) -> Array:
    """The coefficients (terms, bands) of `flux_terms`, by least squares that tame outliers."""
    observed, true = (
        np.array([instrument.bands(spectrum).flux for spectrum in each])
        for each in zip(*standards, strict=True)
    )
    terms = flux_terms(*colour_and_magnitude(observed * instrument.area, instrument.is_bp))
    columns = []
    for seen, known in zip(observed.T, true.T, strict=True):
        rows = (seen > 0) & (known > 0)
        ratio, root = np.log(seen[rows] / known[rows]), np.ones(rows.sum())
        for _ in range(_ROUNDS):
            column = np.linalg.lstsq(terms[rows] * root[:, None], ratio * root)[0]
            misses = np.abs(ratio - terms[rows] @ column)
            root = 1 / np.hypot(1, misses / (3 * np.median(misses) + _LEAST_SCATTER))
        columns.append(column)
    return np.column_stack(columns)
