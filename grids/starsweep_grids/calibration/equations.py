"""The linear equations that reference stars set on the line corrections, and their solution."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from starsweep.arrays import Array, Indices
from starsweep.files import create_hdf5, open_hdf5

FORMAT_VERSION = 1
# The prior on a correction is a Student distribution: most lines are good, and some are far off.
_SCALES = (0.12, 0.05)  # dex, of log gf and of damping
_FREEDOM = 3.0
_REWEIGHTINGS = 5


class Equations(NamedTuple):
    """One group's χ² = xᵀ `matrix` x − 2 `pull` · x, where x is the `parameters`' corrections.

    `slopes` (parameters, pixels) is the change in its flux for a dex of each, at `labels`.
    """

    parameters: Indices
    matrix: Array
    pull: Array
    slopes: Array
    labels: Array


@dataclass(frozen=True)
class System:
    """Equations by group of reference stars, on `size` parameters in all."""

    groups: dict[str, Equations]
    size: int

    def solve(self, without: Collection[str] = ()) -> Array:
        """The most probable corrections in dex, shape (size,)."""
        used = [each for name, each in self.groups.items() if name not in without]
        seen = np.unique(np.concatenate([np.empty(0, int), *(each.parameters for each in used)]))
        matrix, pull = np.zeros((len(seen), len(seen))), np.zeros(len(seen))
        for each in used:
            rows = np.searchsorted(seen, each.parameters)
            matrix[np.ix_(rows, rows)] += each.matrix
            pull[rows] += each.pull
        scales = np.take(_SCALES, seen % 2)
        values, variance = np.zeros(self.size), (2 * scales) ** 2
        for _ in range(_REWEIGHTINGS):
            values[seen] = linalg.cho_solve(linalg.cho_factor(matrix + np.diag(1 / variance)), pull)
            variance = (_FREEDOM * scales**2 + values[seen] ** 2) / (_FREEDOM + 1)
        return values

    def save(self, path: Path) -> None:
        with create_hdf5(path, "line equations", FORMAT_VERSION) as file:
            file.attrs["size"] = self.size
            for number, (name, equations) in enumerate(self.groups.items()):
                group = file.create_group(str(number))
                group.attrs["name"] = name
                group.update(equations._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_hdf5(path, "line equations", FORMAT_VERSION) as file:
            groups = {
                group.attrs["name"]: Equations(*(group[key][:] for key in Equations._fields))
                for group in file.values()
            }
            return cls(groups, int(file.attrs["size"]))
