"""A grid of bolometric corrections that include extinction."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from starsweep.arrays import Array, Indices
from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5
from starsweep.progress import track
from starsweep_grids import sed_table, seds, sources
from starsweep_grids.filters import Filters
from starsweep_grids.named_files import FilterFile
from starsweep_grids.photometry_recipe import LABELS, PhotometryRecipe
from starsweep_grids.sampling import sobol_labels
from starsweep_grids.subsets import Subset, draw_subsets

FORMAT_VERSION = 1
SOURCES = (sources.SEDS,)
NOTES = (
    *sed_table.NOTES,
    "Dust follows Gordon et al. (2023), from dust-extinction, and reddens each SED before it is "
    "integrated. The Sun's bolometric magnitude is 4.74.",
    "UBVRI are those of Bessell & Murphy (2012); the other curves and Vega are sedpy's. Gaia has "
    "its published zero points; Vega is magnitude 0 in the other Vega systems.",
)
# erg/s/cm² at an apparent bolometric magnitude of 0, which puts the Sun at 4.74 (IAU 2015 B2).
_BOLOMETRIC_ZERO_POINT = 2.518021002e-5
_DUST_DRAWS = 4  # for each held-out atmosphere
_CHUNK = 4096


class Photometer:
    """Bolometric corrections of SEDs on given wavelengths (Å)."""

    def __init__(
        self, bands: Sequence[str], wavelength: Array, own: Mapping[str, FilterFile] | None = None
    ) -> None:
        from astropy import units
        from dust_extinction.parameter_averages import G23

        self.filters = Filters.load(bands, wavelength, own)
        self._wavelength = wavelength
        # The law is linear in 1 / Rv, so two curves give them all.
        steep, flat = (G23(Rv=rv)(wavelength * units.AA) for rv in (3, 5))
        self._dust_slope = (steep - flat) / (1 / 3 - 1 / 5)
        self._dust_base = steep - self._dust_slope / 3

    def corrections(self, log_flux: Array, av: Array, rv: Array) -> Array:
        """Shape (n, bands), for log10 λF_λ (n, pixels) on any scale and dust of shape (n,)."""
        flux = 10 ** log_flux.astype(float)
        flux *= _BOLOMETRIC_ZERO_POINT / seds.bolometric_flux(flux, self._wavelength)[:, None]
        extinction = av[:, None] * (self._dust_base + self._dust_slope / rv[:, None])
        return -self.filters.magnitudes(flux * 10 ** (-0.4 * extinction))


def _screened(library: seds.Library, name: str) -> seds.Library:
    sound = seds.sound_models(library)
    print(f"Left out {np.sum(~sound)} of {len(sound)} {name} SEDs as faulty", file=sys.stderr)
    return library.select(sound)


def _hold_out(library: seds.Library, recipe: PhotometryRecipe) -> Indices:
    """The `Subset` of each atmosphere. Those outside the domain only serve the interpolation."""
    labels = dict(zip(seds.LABELS, library.labels.T, strict=True))
    dust = {name: np.array(recipe.domain.ranges[name][0]) for name in ("av", "rv")}
    eligible = recipe.domain.contains(labels | dust) & (labels["teff"] < sed_table.PHOENIX_ENDS)
    if eligible.sum() < len(Subset):
        raise StarsweepError("photometry.domain holds too few PHOENIX models to test on; widen it")
    subsets = np.full(len(eligible), Subset.TRAINING)
    subsets[eligible] = draw_subsets(int(eligible.sum()), recipe.seed)
    return subsets


def _integrate(
    photometer: Photometer, labels: Array, log_flux: Callable[[slice], Array], title: str
) -> Array:
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(labels), _CHUNK)]
    parts = [
        photometer.corrections(log_flux(rows), *labels[rows, -2:].T)
        for rows in track(chunks, title, len(chunks))
    ]
    return np.concatenate(parts, dtype=np.float32)


def build_photometry_grid(recipe: PhotometryRecipe, path: Path) -> None:
    """Write `labels` (n, 6), `corrections` (n, bands) and each row's `subset` to an HDF5 file.

    Validation and test rows are of the library's own atmospheres. Training rows fill the domain,
    and are interpolated among the other atmospheres alone.
    """
    phoenix, kurucz = seds.read_library("phoenix"), seds.read_library("kurucz")
    phoenix = _screened(phoenix, "PHOENIX")
    kurucz = kurucz.select(np.isin(kurucz.labels[:, 0], sed_table.HOT_TEFF))
    kurucz = _screened(kurucz, "Kurucz")
    subsets = _hold_out(phoenix, recipe)
    table = sed_table.SedTable(phoenix.select(subsets == Subset.TRAINING), kurucz)
    photometer = Photometer(recipe.bands, phoenix.wavelength, recipe.filters)

    held = np.flatnonzero(subsets != Subset.TRAINING).repeat(_DUST_DRAWS)
    labels = sobol_labels(recipe.domain, LABELS, recipe.count + len(held), recipe.seed)
    training, withheld = np.split(labels, [recipe.count])
    withheld[:, :-2] = phoenix.labels[held]
    corrections = [
        _integrate(photometer, training, lambda rows: table.log_flux(training[rows, :-2]), "SEDs"),
        _integrate(
            photometer, withheld, lambda rows: phoenix.log_flux[held[rows]], "Held-out SEDs"
        ),
    ]
    with create_hdf5(path, "photometry grid", FORMAT_VERSION) as grid:
        grid.update(labels=labels, corrections=np.concatenate(corrections))
        grid["subset"] = np.r_[np.full(recipe.count, Subset.TRAINING), subsets[held]].astype("u1")
        grid.update(wavelength=photometer.filters.wavelength)
        grid.update(zero_point=photometer.filters.zero_point)
        grid.attrs.update(label_names=LABELS, bands=recipe.bands, recipe=recipe.model_dump_json())
