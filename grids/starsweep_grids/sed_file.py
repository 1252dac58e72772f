"""The user's own library of SEDs, in an HDF5 file."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import require_version
from starsweep_grids.foreign_files import numbers, open_foreign
from starsweep_grids.seds import LABELS, Library

FORMAT_VERSION = 1
_MOST_MODELS = 100_000
_MOST_PIXELS = 2000  # Finer SEDs are averaged down to this, which still resolves any filter.
_CHUNK_VALUES = 4_000_000
_FLOOR = 1e-20  # of the peak, as cool models have no flux at all in the far ultraviolet


def _labels(file: Any) -> Array:
    teff = numbers(file, "teff", (None,))
    if not 0 < len(teff) <= _MOST_MODELS:
        raise StarsweepError(f"it has {len(teff):,} models, and can have 1 to {_MOST_MODELS:,}")
    labels = np.column_stack(
        [
            0 * teff if name == "afe" and name not in file else numbers(file, name, teff.shape)
            for name in LABELS
        ]
    )
    if teff.min() < 500:
        raise StarsweepError(f"teff must be in K, but starts at {teff.min():g}")
    # Single precision leaves 0.2 as 0.20000000298, which would put a domain's end outside.
    labels = labels.round(3)
    if len(np.unique(labels, axis=0)) < len(labels):
        raise StarsweepError("two of its models have the same teff, logg, feh and afe")
    return labels


def _averaged(flux: Array, wavelength: Array, edges: Array) -> Array:
    """The mean of λF_λ (n, pixels) over ln λ between `edges`, which conserves the flux."""
    total = cumulative_trapezoid(flux, np.log(wavelength), initial=0)
    at_edges = np.array([np.interp(edges, wavelength, row) for row in total])
    return np.asarray(np.diff(at_edges) / np.diff(np.log(edges)))


def read_sed_file(path: Path) -> Library:
    """From `wavelength` (Å), `flux` (F_λ at the surface, erg/s/cm²/Å) and a dataset a label."""
    with open_foreign(path) as file:
        require_version(Path(path.name), int(file.attrs.get("format_version", 1)), FORMAT_VERSION)
        labels, wavelength = _labels(file), numbers(file, "wavelength", (None,))
        if len(wavelength) < 50 or wavelength[0] <= 0 or (np.diff(wavelength) <= 0).any():
            raise StarsweepError("wavelength needs 50 or more positive values, in rising order")
        shape = (len(labels), len(wavelength))
        if getattr(file.get("flux"), "shape", None) != shape:
            raise StarsweepError(f"it needs a dataset 'flux' of shape {shape}")
        edges = np.geomspace(wavelength[0], wavelength[-1], _MOST_PIXELS + 1)
        fine, step = len(wavelength) > _MOST_PIXELS, max(1, _CHUNK_VALUES // len(wavelength))
        parts = []
        for start in range(0, len(labels), step):
            flux = file["flux"][start : start + step].astype(float) * wavelength
            flux = _averaged(flux, wavelength, edges) if fine else flux
            floor = np.fmax(_FLOOR * flux.max(axis=1, keepdims=True), 1e-30)
            parts.append(np.log10(np.maximum(flux, floor)).astype(np.float32))
    centres = np.sqrt(edges[1:] * edges[:-1])
    return Library(centres if fine else wavelength, labels, np.concatenate(parts))
