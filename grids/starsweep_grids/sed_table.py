"""SEDs at any labels: PHOENIX, completed and continued so that nothing jumps."""

import numpy as np
from scipy.interpolate import NdBSpline, make_interp_spline

from starsweep.arrays import Array
from starsweep.models.domain import Domain
from starsweep_grids.seds import Library

COVERAGE = Domain(
    ranges={"teff": (3000, 15_000), "logg": (0, 5.5), "feh": (-4, 0.5), "afe": (-0.2, 0.6)},
    lowest_logg=((5500, 0.0), (6000, 1.0), (8200, 1.0), (9400, 2.0), (11_000, 2.5)),
    highest_logg=((11_000, 5.5), (12_000, 5.0)),
)
PHOENIX_ENDS = 12_000.0  # K
NOTES = (
    "SEDs are PHOENIX's, normalised to σT⁴. Above 12,000 K they change with Teff as Kurucz's do.",
    "[α/Fe] is followed for 3500–8000 K and [Fe/H] −3 to 0. Elsewhere its effect is that of the "
    "nearest such model, fading to none between 8000 and 10,000 K.",
    "Beyond 5.4 µm (W3, W4) the SEDs are Engelke's (1992) continuum, with no lines or dust shell.",
)

_TEFF = np.r_[2900:7000:100, 7000:12_001:200].astype(float)
HOT_TEFF = np.array([PHOENIX_ENDS, 12_500, 13_000, 14_000, 15_000])
_LOGG = np.arange(0, 5.6, 0.5)
_FEH = np.array([-4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1])
_AFE = np.array([-0.2, 0, 0.2, 0.4, 0.6])
_SCALED_SOLAR = 1  # in _AFE
_DWARFS = 9  # in _LOGG: a gravity that has models at every Teff
_ALPHA_FADES = (8000, 10_000)  # K


def _tabulate(library: Library, teff: Array) -> Array:
    """log flux of shape (Teff, log g, [Fe/H], [α/Fe], pixels); NaN where there is no model."""
    axes = (teff, _LOGG, _FEH, _AFE)
    matches = [np.isclose(library.labels[:, [i]], axis) for i, axis in enumerate(axes)]
    rows = np.all([match.any(axis=1) for match in matches], axis=0)
    table = np.full((*map(len, axes), len(library.wavelength)), np.nan, dtype=np.float32)
    table[tuple(match[rows].argmax(axis=1) for match in matches)] = library.log_flux[rows]
    return table


def _filled(table: Array, *axes: Array) -> Array:
    """Gaps interpolated along each leading axis in turn, with the last value held past an end."""
    table = table.copy()
    for number, axis in enumerate(axes):
        lines = np.moveaxis(table, number, -2)
        for index in np.ndindex(lines.shape[:-2]):
            line = lines[index]
            known = ~np.isnan(line[:, 0])
            if known.any() and not known.all():
                weights = [np.interp(axis[~known], axis[known], row) for row in np.eye(known.sum())]
                line[~known] = np.transpose(weights) @ line[known]
    return table


def _complete(table: Array) -> None:
    """Fill the gaps in place, by differences from a complete neighbour, which vary slowly."""
    solar = table[:, :, :, _SCALED_SOLAR]
    solar[:, _DWARFS] = _filled(solar[:, _DWARFS], -1 / _TEFF)
    for index in (*range(_DWARFS - 1, -1, -1), *range(_DWARFS + 1, len(_LOGG))):
        neighbour = solar[:, index + (1 if index < _DWARFS else -1)]
        solar[:, index] = neighbour + _filled(solar[:, index] - neighbour, _TEFF)
    fade = np.interp(_TEFF, _ALPHA_FADES, (1, 0))[:, None, None, None]
    for index in np.flatnonzero(_AFE):
        effect = _filled(table[:, :, :, index] - solar, _TEFF, _LOGG, _FEH)
        table[:, :, :, index] = solar + fade * effect


def _heating(kurucz: Library, wavelength: Array) -> Array:
    """The change in log flux from the first of `HOT_TEFF` to each of the others."""
    table = _tabulate(kurucz, HOT_TEFF)[:, :, :, [_SCALED_SOLAR]]
    change = _filled(np.moveaxis(table[1:] - table[0], 0, 1), _LOGG).swapaxes(0, 1)
    inside = np.clip(wavelength, *kurucz.wavelength[[0, -1]])
    resampled = make_interp_spline(kurucz.wavelength, change, k=1, axis=-1)(inside)
    return np.asarray(resampled, dtype=np.float32)


class SedTable:
    """Interpolation within `COVERAGE`: cubic in [Fe/H], whose steps are wide, else linear."""

    def __init__(self, phoenix: Library, kurucz: Library) -> None:
        table = _tabulate(phoenix, _TEFF)
        _complete(table)
        table = np.concatenate([table, table[-1] + _heating(kurucz, phoenix.wavelength)])
        # As in Wien's law, log flux is nearly linear in 1 / Teff.
        axes, degrees = (-1 / np.r_[_TEFF, HOT_TEFF[1:]], _LOGG, _FEH, _AFE), (1, 1, 3, 1)
        splines = [
            make_interp_spline(axis, np.eye(len(axis)), degree)
            for axis, degree in zip(axes, degrees, strict=True)
        ]
        coefficients = np.einsum("cf,tgfap->tgcap", splines[2].c, table)
        self._spline = NdBSpline(tuple(spline.t for spline in splines), coefficients, degrees)

    def log_flux(self, labels: Array) -> Array:
        """Shape (n, pixels), on PHOENIX's wavelengths, for labels (n, 4). The scale is free."""
        return np.asarray(self._spline(np.column_stack([-1 / labels[:, 0], labels[:, 1:]])))
