"""The emulator of BP/RP spectra."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from starsweep.files import open_hdf5
from starsweep.xp.labels import LABELS
from starsweep_grids.subsets import Subset
from starsweep_grids.training_recipe import Activation, Optimiser, Training
from starsweep_grids.xp import grid
from starsweep_train.data import Batch, GridData
from starsweep_train.modules import EmulatorModule
from starsweep_train.networks import Perceptron
from starsweep_train.training import train

# A band counts by its signal-to-noise ratio, but the faintest and the correction still count.
_LEAST_WEIGHT, _CORRECTION_WEIGHT = 0.1, 0.3
_OUTPUT_SCALE = 0.25


class XpData(GridData):
    def __init__(self, path: Path, training: Training) -> None:
        with open_hdf5(path, grid.KIND, grid.FORMAT_VERSION) as file:
            labels, values, subsets = (file[key][:] for key in ("labels", "values", "subset"))
        super().__init__(path, labels, values, subsets, training)


class XpModule(EmulatorModule):
    """Its network gives the grid's values."""

    network: Perceptron

    def __init__(
        self,
        *,
        hidden: list[int],
        outputs: int,
        learning_rate: float,
        activation: Activation,
        optimiser: Optimiser,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.network = Perceptron(len(LABELS), hidden, outputs, activation)

    @classmethod
    def untrained(cls, data: XpData) -> Self:
        labels, values = data.rows(Subset.TRAINING)
        settings = data.training.hyperparameters
        del settings["direct"]
        module = cls(outputs=values.shape[1], **settings)
        centre = values.mean(dim=0)
        module.network.set_scales(labels, centre, torch.full_like(centre, _OUTPUT_SCALE))
        return module

    def training_step(self, batch: Batch) -> Tensor:
        """The mean over stars of the weighted RMS error, which a few rough models cannot rule."""
        labels, values = batch
        weights = (0.5 * (values - values.amax(dim=1, keepdim=True))).exp() + _LEAST_WEIGHT
        weights[:, -1] = _CORRECTION_WEIGHT
        misses: Tensor = (self.network(labels) - values) * weights
        return misses.square().mean(dim=1).sqrt().mean()


def train_emulator(grid_path: Path, training: Training, checkpoint: Path) -> None:
    train(XpModule.untrained, XpData(grid_path, training), training, checkpoint)
