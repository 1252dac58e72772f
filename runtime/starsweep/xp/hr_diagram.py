"""The Hertzsprung–Russell diagram as a prior: how common a star is, and how luminous."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from starsweep.arrays import Array, Mask
from starsweep.files import create_hdf5, open_hdf5
from starsweep.forward.stars import SUN_BOLOMETRIC, SUN_LOGG, SUN_TEFF

FORMAT_VERSION = 1
_KIND = "HR diagram"
GIANTS_BELOW = 3.5  # in log g


def bolometric_magnitude(teff: Array, logg: Array, log_mass: Array | float) -> Array:
    """`log_mass` is log10 of solar masses."""
    log_luminosity = log_mass - logg + SUN_LOGG + 4 * np.log10(teff / SUN_TEFF)
    return np.asarray(SUN_BOLOMETRIC - 2.5 * log_luminosity)


@dataclass(frozen=True)
class HrDiagram:
    """`table` has even axes of ln Teff, log g and [Fe/H], whose first and last nodes are `ends`.

    Its columns are ln of the density of stars in a volume at that [Fe/H], and the mean and σ of
    log10 of their mass.
    """

    ends: Array  # (3, 2)
    table: Array  # (ln Teff, log g, [Fe/H], 3), float32

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_hdf5(path, _KIND, FORMAT_VERSION) as file:
            columns = np.moveaxis(file["table"][:], 0, -1)
            return cls(file["ends"][:], np.ascontiguousarray(columns, np.float32))

    def save(self, path: Path) -> None:
        with create_hdf5(path, _KIND, FORMAT_VERSION) as file:
            file["ends"] = self.ends
            # Rounded far below what tracks can tell, so that it compresses.
            steps = np.array([2.0**-5, 2.0**-9, 2.0**-9])
            columns = np.moveaxis((self.table / steps).round() * steps, -1, 0).astype("f2")
            file.create_dataset("table", data=columns, compression="gzip", shuffle=True)

    def at(self, points: Array) -> Array:
        """The three columns (3, ...), interpolated linearly at points (..., 3 or more)."""
        sizes = self.table.shape[:3]
        cell, fractions = np.zeros(points.shape[:-1], np.intp).ravel(), []
        for axis, (size, (first, last)) in enumerate(zip(sizes, self.ends, strict=True)):
            place = (points[..., axis].ravel() - first) * ((size - 1) / (last - first))
            place = np.nan_to_num(place).clip(0, size - 1.001)
            cell = cell * size + (whole := place.astype(np.intp))
            fractions.append((place - whole).astype(np.float32))
        corners = np.ravel_multi_index(tuple(np.indices((2, 2, 2))), sizes)[..., None] + cell
        values = np.array([column.take(corners) for column in self._columns])
        for fraction in fractions:
            values = values[:, 0] + fraction * (values[:, 1] - values[:, 0])
        return values.reshape(3, *points.shape[:-1])

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.table.reshape(-1, 3).T)

    def _nodes(self, axis: int) -> Array:
        return np.linspace(
            self.ends[axis, 0], self.ends[axis, 1], self.table.shape[axis], dtype=float
        )

    @cached_property
    def _typical(self) -> list[Array]:
        is_giant = self._nodes(1) < GIANTS_BELOW
        parts = (self.table[:, ~is_giant], self.table[:, is_giant])
        return [
            np.average(part[..., 1], (1, 2), np.exp(part[..., 0], dtype=float)) for part in parts
        ]

    def typical_mass(self, log_teff: Array, is_giant: Mask) -> Array:
        """log10 of a dwarf's or a giant's, from its Teff alone."""
        nodes = self._nodes(0)
        dwarf, giant = (np.interp(log_teff, nodes, masses) for masses in self._typical)
        return np.where(is_giant, giant, dwarf)
