"""Lightning data modules over grids."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from lightning import LightningDataModule, Trainer
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from starsweep.arrays import Array, Indices, Mask
from starsweep.errors import StarsweepError
from starsweep_grids.subsets import Subset
from starsweep_grids.training_recipe import Training

Batch = tuple[Tensor, Tensor]

_LARGEST_WILD_SHARE = 0.2
_BLOCK_VALUES = 4_000_000


def blocks(rows: int, columns: int) -> Iterator[slice]:
    """Runs of rows that are small enough to hold in memory many times over."""
    size = max(1, _BLOCK_VALUES // columns)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def tame_rows(path: Path, labels: Array, values: Array, limits: tuple[float, float]) -> Mask:
    """Rows that are finite and within physical limits. The others are reported.

    `values` may be an HDF5 dataset of any size.
    """
    tame: Mask = np.isfinite(labels).all(axis=1) & (labels[:, 0] > 0)
    for block in blocks(*values.shape):
        part = values[block]
        tame[block] &= (part.min(axis=1) >= limits[0]) & (part.max(axis=1) <= limits[1])
    count = f"{np.sum(~tame)} of {len(tame)} rows"
    cause = f"not finite, or outside {limits[0]:g} to {limits[1]:g}"
    if np.sum(~tame) > _LARGEST_WILD_SHARE * len(tame):
        raise StarsweepError(f"{path}: {count} are {cause}, so the grid is not fit to train on")
    if not tame.all():
        print(f"Left out {count} of {path}: {cause}", file=sys.stderr)
    return tame


def require_enough(path: Path, subsets: Indices) -> None:
    if np.bincount(subsets, minlength=len(Subset)).min() < 1 or len(subsets) < 5:
        raise StarsweepError(f"{path}: {len(subsets)} sound rows are too few to train on")


@dataclass(frozen=True)
class _Batches:
    """Each batch depends only on the seed and the step, so a resumed run sees what it would have.

    Devices share a batch out. A DataLoader would take longer over each than small networks do.
    """

    examples: Batch
    training: Training
    trainer: Trainer

    def __len__(self) -> int:
        return self.training.steps

    def __iter__(self) -> Iterator[Batch]:
        (labels, targets), trainer = self.examples, self.trainer
        size = max(self.training.batch_size, trainer.world_size)
        while True:
            rng = np.random.default_rng([self.training.seed, trainer.global_step])
            drawn = rng.integers(len(labels), size=size)
            rows = torch.as_tensor(drawn[trainer.global_rank :: trainer.world_size])
            yield labels.index_select(0, rows), targets.index_select(0, rows)


class EmulatorData(LightningDataModule):
    """Batches from a subclass's `examples`."""

    def __init__(self, training: Training) -> None:
        super().__init__()
        self.training = training

    def examples(self, subset: Subset) -> Batch:
        """The labels, and what the network should give for them."""
        raise NotImplementedError

    def train_dataloader(self) -> _Batches:
        assert self.trainer
        return _Batches(self.examples(Subset.TRAINING), self.training, self.trainer)

    def val_dataloader(self) -> DataLoader[tuple[Tensor, ...]]:
        labels, targets = self.examples(Subset.VALIDATION)
        return DataLoader(TensorDataset(labels[None], targets[None]), batch_size=None)


class GridData(EmulatorData):
    """Labels (n, labels) and values (n, columns) in memory, with the `Subset` of each row."""

    def __init__(
        self, path: Path, labels: Array, values: Array, subsets: Indices, training: Training
    ) -> None:
        super().__init__(training)
        require_enough(path, subsets)
        self._labels = torch.as_tensor(labels, dtype=torch.float32)
        self._values = torch.as_tensor(values, dtype=torch.float32)
        self._subsets = subsets

    def rows(self, subset: Subset) -> Batch:
        """The labels and the grid's own values."""
        chosen = torch.as_tensor(self._subsets == subset)
        return self._labels[chosen], self._values[chosen]

    def examples(self, subset: Subset) -> Batch:
        return self.rows(subset)
