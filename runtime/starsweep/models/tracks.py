"""Evolutionary tracks, interpolated linearly in mass, composition and EEP (Dotter 2016)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from starsweep.arrays import Array, Indices
from starsweep.errors import StarsweepError
from starsweep.models.track_file import read_tracks, write_tracks

_COLUMNS = ("age", "log_teff", "log_luminosity", "mass")
_SURFACE = ("feh", "afe")
_SALARIS_AFE_RANGE = (-0.2, 0.6)
# A missing point is stored with this age. Unlike NaN it vanishes under a weight of zero, so a
# star on a node needs no neighbour, and under any other weight the star is too old to be kept.
_MISSING_AGE = 1e100
_NEVER = 1e50
_ROUNDING = 1e-14
_BLOCK_ROWS = 8192


def equivalent_metallicity(feh: Array, afe: Array) -> Array:
    """[Fe/H] of the scaled-solar star that evolves like this one (Salaris et al. 1993)."""
    return np.asarray(feh + np.log10(1 + 0.638 * (10**afe - 1)))


class Tracks:
    """A table of tracks.

    `axes` holds the rising nodes of "feh_initial", optionally "afe_initial", "mass_initial" and
    "eep", and each of `columns` has those axes in that order. The columns are "age" (Gyr),
    "log_teff", "log_luminosity", "mass" and optionally the surface "feh" and "afe". A track that
    ends early has NaN from there on. Points older than `oldest` Gyr only complete their cells:
    a star that old is outside the table.
    """

    def __init__(
        self, axes: Mapping[str, Array], columns: Mapping[str, Array], *, oldest: float = 1e6
    ) -> None:
        self._has_alpha = "afe_initial" in axes
        self.surface_is_initial = not any(name in columns for name in _SURFACE)
        self._names = _COLUMNS if self.surface_is_initial else _COLUMNS + _SURFACE
        order = ("feh_initial", *["afe_initial"] * self._has_alpha, "mass_initial", "eep")
        if set(axes) != set(order) or set(columns) != set(self._names):
            raise StarsweepError(
                f"tracks need the axes {', '.join(order)} and the columns {', '.join(self._names)}"
            )
        self.axes = {name: np.array(axes[name], dtype=float) for name in order}
        self.oldest = oldest
        self.ranges = {"afe_initial": _SALARIS_AFE_RANGE} | {
            name: (float(nodes[0]), float(nodes[-1])) for name, nodes in self.axes.items()
        }
        self._shape = tuple(map(len, self.axes.values()))
        self._table = _pack(self.axes, {name: columns[name] for name in self._names})
        self._ages = self._table[:, 0].copy()
        self._counts = [np.arange(size, dtype=float) for size in self._shape]
        self._eep_widths = np.diff(self.axes["eep"])
        self._strides = np.cumprod((1.0, *self._shape[:0:-1]))[::-1].copy()
        corners = np.array(list(np.ndindex((2,) * len(order))))
        self._corners = (corners @ self._strides).astype(np.intp)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        axes, columns, oldest = read_tracks(Path(path))
        return cls(axes, columns, oldest=oldest)

    def save(self, path: str | Path) -> None:
        """Write the table, rounded far below the accuracy of any track."""
        table = np.where(self._ages < _MISSING_AGE, self._table.T, np.nan)
        columns = dict(zip(self._names, table.reshape(-1, *self._shape), strict=True))
        write_tracks(Path(path), self.axes, columns, self.oldest)

    def interpolate(
        self, mass_initial: Array, eep: Array, feh_initial: Array, afe_initial: Array
    ) -> dict[str, Array]:
        """The stars with these labels, each of shape (n,); all NaN for one outside the table.

        Gives "log_teff", "log_luminosity", "mass", "age" (Gyr), its exact derivative
        "age_per_eep", and the surface "feh" and "afe".
        """
        composition = self._composition(feh_initial, afe_initial)
        cells, fractions = self._locate(*composition, mass_initial, eep)
        weights = _corner_weights(fractions[:-1])
        rows = (self._strides @ cells).astype(np.intp)[:, None] + self._corners
        width = len(self._names)
        corners = self._table.take(rows, axis=0).reshape(-1, len(weights), 2 * width)
        ends = (weights.T[:, None] @ corners)[:, 0].T.copy()
        steps = ends[width:] - ends[:width]
        values = np.empty((7, len(rows)))
        values[:width] = ends[:width] + fractions[-1] * steps
        values[6] = steps[0] / self._eep_widths.take(cells[-1].astype(np.intp))
        if self.surface_is_initial:
            values[4], values[5] = feh_initial, afe_initial
        elif not self._has_alpha:
            # The table's surface says only how far a scaled-solar star has drifted.
            values[4] += feh_initial - composition[0]
            values[5] += afe_initial
        values *= np.where(values[0] <= self.oldest, 1.0, np.nan)
        return dict(zip((*_COLUMNS, *_SURFACE, "age_per_eep"), values, strict=True))

    def eep_at_age(
        self, mass_initial: Array, age: Array, feh_initial: Array, afe_initial: Array
    ) -> Array:
        """The EEP at which `interpolate` gives `age` (Gyr); all of shape (n,).

        It is -inf before the track starts, +inf after it ends, and NaN outside the table.
        """
        eep = np.empty(len(age))
        for start in range(0, len(age), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            composition = self._composition(feh_initial[block], afe_initial[block])
            eep[block] = self._bisect(*self._locate(*composition, mass_initial[block]), age[block])
        return eep

    def _bisect(self, cells: Array, fractions: Array, age: Array) -> Array:
        weights = _corner_weights(fractions)
        starts = (self._strides[:-1] @ cells).astype(np.intp) + self._corners[::2, None]

        def age_at(node: Indices | int) -> Array:
            return np.asarray(np.einsum("kn,kn->n", weights, self._ages.take(starts + node)))

        last = len(self._eep_widths) - 1
        cell = np.zeros(len(age), dtype=np.intp)
        reached = age * (1 - _ROUNDING)
        for power in reversed(range(last.bit_length())):
            trial = np.minimum(cell + (1 << power), last)
            cell = np.where(age_at(trial) < reached, trial, cell)
        early, late = age_at(cell), age_at(cell + 1)
        inside = (age <= self.oldest) & (early < _NEVER)
        fraction = (age - early) / np.where(inside, late - early, np.nan)
        eep = self.axes["eep"][cell] + self._eep_widths[cell] * fraction.clip(0, 1)
        eep[inside & ((reached > late) | (late > _NEVER))] = np.inf
        eep[inside & (age < early * (1 - _ROUNDING))] = -np.inf
        return np.asarray(eep)

    def _composition(self, feh: Array, afe: Array) -> tuple[Array, ...]:
        """Coordinates along the table's composition axes."""
        if self._has_alpha:
            return feh, afe
        low, high = _SALARIS_AFE_RANGE
        return (equivalent_metallicity(feh, np.where((afe >= low) & (afe <= high), afe, np.nan)),)

    def _locate(self, *labels: Array) -> tuple[Array, Array]:
        """Cell numbers along the leading axes, and fractions across them (NaN outside)."""
        places = np.empty((len(labels), len(labels[0])))
        for axis, (label, nodes) in enumerate(zip(labels, self.axes.values(), strict=False)):
            places[axis] = np.interp(label, nodes, self._counts[axis], np.nan, np.nan)
        # A node belongs to the cell below it, so that a track's last point has a slope.
        cells = np.fmax(np.ceil(places) - 1, 0)
        return cells, places - cells


def _corner_weights(fractions: Array) -> Array:
    """Multilinear weights, shape (2**d, n), from fractions of shape (d, n)."""
    sides = np.array([1 - fractions, fractions])
    weights = sides[:, 0]
    for axis in range(1, len(fractions)):
        weights = (weights[:, None] * sides[:, axis]).reshape(2 * len(weights), -1)
    return weights


def _pack(axes: Mapping[str, Array], columns: Mapping[str, Array]) -> Array:
    """Check a table and give each point one row, so that a cell is a few short reads."""
    for name, nodes in axes.items():
        if len(nodes) < 2 or not np.all(np.diff(nodes) > 0):
            raise StarsweepError(f"the tracks' {name} needs two or more nodes, in rising order")
    shape = tuple(map(len, axes.values()))
    missing = np.isnan(columns["age"])
    table = np.empty((*shape, len(columns)))
    for index, (name, column) in enumerate(columns.items()):
        if column.shape != shape:
            raise StarsweepError(f"the tracks' {name} has shape {column.shape}, not {shape}")
        if not np.all(np.isfinite(column) | missing):
            raise StarsweepError(f"the tracks' {name} is not finite at a point that has an age")
        table[..., index] = np.where(missing, _MISSING_AGE if name == "age" else 0, column)
    age = table[..., 0]
    rising = (age[..., 1:] > age[..., :-1] * (1 + 10 * _ROUNDING)) | missing[..., 1:]
    if not (rising.all() and np.all(age[..., 0] > 0)):
        raise StarsweepError("the tracks' ages must be positive and rise with EEP, without gaps")
    return table.reshape(-1, len(columns))
