"""Lightning data modules over the grids."""

import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from starsweep.arrays import Array, Indices, Mask
from starsweep.errors import StarsweepError
from starsweep.files import open_hdf5
from starsweep.progress import track
from starsweep_grids import photometry, spectra
from starsweep_grids.subsets import Subset, draw_subsets
from starsweep_grids.training_recipe import SpectrumTraining, Training

Batch = tuple[Tensor, Tensor]

_FLUX_LIMITS = (-0.01, 1.1)
_CORRECTION_LIMITS = (-200.0, 20.0)  # mag
_LARGEST_WILD_SHARE = 0.2
_SHALLOW_DEPTH = 0.01  # RMS, in flux; spectra with weaker lines get no more weight


def _tame_rows(path: Path, labels: Array, values: Array, limits: tuple[float, float]) -> Mask:
    """Rows that are finite and within physical limits. The others are reported."""
    tame: Mask = np.isfinite(labels).all(axis=1) & (labels[:, 0] > 0)
    tame &= (values.min(axis=1) >= limits[0]) & (values.max(axis=1) <= limits[1])
    count = f"{np.sum(~tame)} of {len(tame)} rows"
    cause = f"not finite, or outside {limits[0]:g} to {limits[1]:g}"
    if np.sum(~tame) > _LARGEST_WILD_SHARE * len(tame):
        raise StarsweepError(f"{path}: {count} are {cause}, so the grid is not fit to train on")
    if not tame.all():
        print(f"Left out {count} of {path}: {cause}", file=sys.stderr)
    return tame


class GridData(LightningDataModule):
    """Labels (n, labels) and values (n, columns), with the `Subset` of each row."""

    def __init__(
        self, path: Path, labels: Array, values: Array, subsets: Indices, training: Training
    ) -> None:
        super().__init__()
        if np.bincount(subsets, minlength=len(Subset)).min() < 1 or len(subsets) < 5:
            raise StarsweepError(f"{path}: {len(subsets)} sound rows are too few to train on")
        self._labels = torch.as_tensor(labels, dtype=torch.float32)
        self._values = torch.as_tensor(values, dtype=torch.float32)
        self._subsets = subsets
        self.training = training

    def rows(self, subset: Subset) -> Batch:
        """The labels and the grid's own values."""
        chosen = torch.as_tensor(self._subsets == subset)
        return self._labels[chosen], self._values[chosen]

    def examples(self, subset: Subset) -> Batch:
        """The labels and what the network should give for them."""
        return self.rows(subset)

    def train_dataloader(self) -> Iterator[Batch]:
        # A DataLoader would take longer over each batch than these small networks do.
        labels, targets = self.examples(Subset.TRAINING)
        generator = torch.Generator().manual_seed(self.training.seed)
        for _ in track(range(self.training.steps), "Training", self.training.steps):
            rows = torch.randint(len(labels), (self.training.batch_size,), generator=generator)
            yield labels[rows], targets[rows]

    def val_dataloader(self) -> DataLoader[tuple[Tensor, ...]]:
        labels, targets = self.examples(Subset.VALIDATION)
        return DataLoader(TensorDataset(labels[None], targets[None]), batch_size=None)


class SpectrumData(GridData):
    """Spectra, as coefficients of the training set's mean and principal components."""

    def __init__(self, path: Path, training: SpectrumTraining) -> None:
        with open_hdf5(path, "spectrum grid", spectra.FORMAT_VERSION) as grid:
            labels, flux = grid["labels"][:], grid["flux"][:]
            self.wavelength: Array = grid["wavelength"][:]
        tame = _tame_rows(path, labels, flux, _FLUX_LIMITS)
        subsets = draw_subsets(len(labels), training.seed)
        super().__init__(path, labels[tame], flux[tame], subsets[tame], training)
        self._components = training.components

    @cached_property
    def basis(self) -> Tensor:
        """Shape (components, pixels): the mean spectrum, then orthonormal rows."""
        flux = self.rows(Subset.TRAINING)[1]
        # Unweighted, the crowded spectra of the coolest stars would take most of the basis.
        weights = 1 / ((1 - flux).square().mean(dim=1, keepdim=True).sqrt() + _SHALLOW_DEPTH)
        mean = weights.T @ flux / weights.sum()
        weighted = (flux - mean).mul_(weights.sqrt())
        rank = min(self._components - 1, len(flux) - 1, flux.shape[1])
        # A randomised decomposition costs time in proportion to the grid, and not to its square.
        with torch.random.fork_rng(devices=()):
            torch.manual_seed(self.training.seed)
            *_, vectors = torch.svd_lowrank(weighted, q=min(2 * rank, *flux.shape), niter=4)
        return torch.cat([mean, vectors.T[:rank]])

    def examples(self, subset: Subset) -> Batch:
        labels, flux = self.rows(subset)
        projections = (flux - self.basis[0]) @ self.basis[1:].T
        return labels, torch.cat([torch.ones(len(flux), 1), projections], dim=1)


class PhotometryData(GridData):
    """Bolometric corrections. The grid has already held out whole atmospheres."""

    def __init__(self, path: Path, training: Training) -> None:
        with open_hdf5(path, "photometry grid", photometry.FORMAT_VERSION) as grid:
            labels, values, subsets = (grid[key][:] for key in ("labels", "corrections", "subset"))
            self.bands: list[str] = list(grid.attrs["bands"])
            self.wavelength: Array = grid["wavelength"][:]
            self.zero_point: Array = grid["zero_point"][:]
        tame = _tame_rows(path, labels, values, _CORRECTION_LIMITS)
        super().__init__(path, labels[tame], values[tame], subsets[tame], training)
