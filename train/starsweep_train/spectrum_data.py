"""A grid of spectra, which is only ever read in parts, and the examples that are made from it."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from starsweep.arrays import Array, Indices
from starsweep.files import atomic_path, open_hdf5
from starsweep.models.domain import Domain
from starsweep.progress import track
from starsweep_grids import spectra
from starsweep_grids.atmospheres import Atmospheres
from starsweep_grids.spectrum_recipe import FLUX_LIMITS
from starsweep_grids.subsets import Subset, draw_subsets
from starsweep_grids.training_recipe import SpectrumTraining
from starsweep_train.algebra import principal_directions, product
from starsweep_train.data import Batch, EmulatorData, blocks, require_enough, tame_rows
from starsweep_train.infill import Interpolator
from starsweep_train.networks import with_ones
from starsweep_train.places import Places

_SHALLOW_DEPTH = 0.01  # RMS, in flux; spectra with weaker lines get no more weight
MOST_VALUES = 100_000_000  # of flux in memory as one array
MOST_INTERPOLATED = 12_000  # spectra: the cost of each new one goes as the square of this
_BASIS_ROWS = 24  # for each component
_VIEWS = 4  # There is no gain in infill that training would see fewer times than this.


def _open(path: Path) -> AbstractContextManager[Any]:
    return open_hdf5(path, "spectrum grid", spectra.FORMAT_VERSION)


def grid_digest(path: Path) -> str:
    """A hash of the numbers that training reads, whatever else the file records."""
    digest = hashlib.sha256()
    with _open(path) as grid:
        digest.update(grid["labels"][:].tobytes() + grid["wavelength"][:].tobytes())
        for block in blocks(*grid["flux"].shape):
            digest.update(grid["flux"][block].tobytes())
    return digest.hexdigest()


def _thinned(rows: Indices, most: int) -> Indices:
    places = np.linspace(0, len(rows) - 1, min(len(rows), max(most, 2)))
    return rows.take(places.round().astype(int))


def _basis(flux: Tensor, components: int) -> Tensor:
    """Shape (components, pixels): the mean spectrum, then orthonormal rows. Overwrites `flux`."""
    # Unweighted, the crowded spectra of the coolest stars would take most of the basis.
    weights = 1 / ((1 - flux).norm(dim=1, keepdim=True) / flux.shape[1] ** 0.5 + _SHALLOW_DEPTH)
    mean = weights.T @ flux / weights.sum()
    rank = min(components - 1, len(flux) - 1, flux.shape[1])
    return torch.cat([mean, principal_directions(flux.sub_(mean).mul_(weights.sqrt()), rank)])


class SpectrumData(EmulatorData):
    """While `prepared`, its examples are coefficients of `basis`, or flux if that is None."""

    training: SpectrumTraining
    basis: Tensor | None = None

    def __init__(self, path: Path, training: SpectrumTraining) -> None:
        super().__init__(training)
        with _open(path) as grid:
            self._labels: Array = grid["labels"][:]
            self.label_names = tuple(map(str, grid.attrs["label_names"]))
            self.wavelength: Array = grid["wavelength"][:]
            tame = tame_rows(path, self._labels, grid["flux"], FLUX_LIMITS)
        subsets = draw_subsets(len(tame), training.seed)
        require_enough(path, subsets[tame])
        self._path, self._most_rows = path, MOST_VALUES // len(self.wavelength)
        self._rows = {subset: np.flatnonzero(tame & (subsets == subset)) for subset in Subset}

    def _read(self, rows: Indices) -> Batch:
        with _open(self._path) as grid:
            flux = np.empty((len(rows), len(self.wavelength)), dtype=np.float32)
            for place, row in enumerate(rows):  # h5py's own selection of many rows is quadratic
                flux[place] = grid["flux"][row]
        return torch.as_tensor(self._labels[rows], dtype=torch.float32), torch.as_tensor(flux)

    def rows(self, subset: Subset) -> Batch:
        """The labels and the grid's own flux, thinned evenly to at most `MOST_VALUES`."""
        return self._read(_thinned(self._rows[subset], self._most_rows))

    def _targets(self, flux: Tensor) -> Tensor:
        if self.basis is None:
            return flux
        return with_ones(product(flux - self.basis[0], self.basis[1:].T))

    def examples(self, subset: Subset) -> Batch:
        if subset != Subset.TRAINING:
            labels, flux = self.rows(subset)
            return labels, self._targets(flux)
        # Opened on each call, so that the data can be sent to another process without them.
        table = np.memmap(self._file, np.float32, "r+").reshape(self._count, -1)
        columns = len(self.label_names)
        return torch.from_numpy(table[:, :columns]), torch.from_numpy(table[:, columns:])

    def _infill_count(self) -> int:
        training = self.training
        count = min(training.infill, training.steps * training.batch_size // _VIEWS)
        if count and len(self._rows[Subset.TRAINING]) > min(MOST_INTERPOLATED, self._most_rows):
            print("The grid is too large for infill, and is trained on as it is", file=sys.stderr)
            return 0
        return count

    def _infill(
        self, count: int, domain: Domain | None, atmospheres: Atmospheres | None
    ) -> Iterator[Batch]:
        labels, flux = self.rows(Subset.TRAINING)
        exact = self._labels[self._rows[Subset.TRAINING]]
        places = Places(exact, self.label_names, domain, atmospheres, self.training.seed)
        features, sound = places.features(exact)
        interpolate = Interpolator(places, features, flux[torch.as_tensor(sound)])
        parts = list(blocks(count, max(flux.shape)))
        del flux
        for part in track(parts, "Filling in the grid", len(parts)):
            drawn = places.draw(part.stop - part.start)
            features, sound = places.features(drawn)
            if sound.any():
                yield torch.as_tensor(drawn[sound], dtype=labels.dtype), interpolate(features)

    def _choose_basis(self, infill: Iterator[Batch]) -> list[Batch]:
        """From the grid's rows, and infill if those are few. Gives the infill that it took."""
        most = min(self._most_rows, max(_BASIS_ROWS * self.training.components, 2000))
        parts, taken = [self._read(_thinned(self._rows[Subset.TRAINING], most))[1]], []
        while sum(map(len, parts)) < most and (batch := next(infill, None)):
            taken.append(batch)
            parts.append(batch[1])
        self.basis = _basis(torch.cat(parts)[:most], self.training.components)
        return taken

    @contextmanager
    def prepared(
        self, file: Path, domain: Domain | None = None, atmospheres: Atmospheres | None = None
    ) -> Iterator[None]:
        """Keep the training examples in `file`: the grid's own rows, and infill between them."""
        count, rows = self._infill_count(), self._rows[Subset.TRAINING]
        infill = self._infill(count, domain, atmospheres) if count else iter(())
        taken = [] if self.training.direct else self._choose_basis(infill)
        own = (self._read(rows[part]) for part in blocks(len(rows), len(self.wavelength)))
        self._file, self._count = file, 0
        try:
            with atomic_path(file) as temporary, temporary.open("wb") as stream:
                for labels, flux in chain(own, taken, infill):
                    stream.write(torch.cat([labels, self._targets(flux)], dim=1).numpy().tobytes())
                    self._count += len(labels)
            del taken
            yield
        finally:
            file.unlink(missing_ok=True)
