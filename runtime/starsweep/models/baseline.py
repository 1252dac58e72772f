"""Part of an emulator's test set, which a model set carries so that it can be checked."""

from pathlib import Path
from typing import NamedTuple, Self

from starsweep.arrays import Array, Mask
from starsweep.files import create_hdf5, open_hdf5

FORMAT_VERSION = 1


class Sample(NamedTuple):
    """True fluxes or corrections (n, columns) at labels (n, labels), in the card's order."""

    labels: Array
    values: Array


class Baseline(NamedTuple):
    """A column is a pixel or a band. Errors are absolute, in normalised flux or magnitudes."""

    labels: Array  # (n, labels)
    values: Array  # (n, columns)
    wavelength: Array  # (columns,), Å
    pooled: Mask  # (columns,): those that count in the overall figures
    column_limits: Array  # (columns,): on the mean error over the rows
    row_errors: Array  # at export, the mean over the pooled columns, across the whole test set

    @property
    def sample(self) -> Sample:
        return Sample(self.labels, self.values)

    def save(self, path: Path) -> None:
        with create_hdf5(path, "baseline", FORMAT_VERSION) as file:
            for name, values in self._asdict().items():
                file.create_dataset(name, data=values, compression="gzip", shuffle=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_hdf5(path, "baseline", FORMAT_VERSION) as file:
            return cls(*(file[name][:] for name in cls._fields))
