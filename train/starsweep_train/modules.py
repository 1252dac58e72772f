"""Lightning modules: a network, its loss and its optimiser."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Self

import torch
from lightning import LightningModule
from torch import Tensor

from starsweep.bands import BANDS, UNKNOWN_BAND_FLOOR
from starsweep.errors import StarsweepError
from starsweep_grids import photometry_recipe, spectrum_recipe
from starsweep_grids.subsets import Subset
from starsweep_train.data import Batch, PhotometryData, SpectrumData
from starsweep_train.networks import PhotometryNetwork, SpectrumNetwork

VALIDATION_LOSS = "validation_loss"
_WARM_UP = 0.02  # of the steps


class EmulatorModule(LightningModule):
    """Its hyperparameters are plain values, so that checkpoints load with `weights_only`."""

    network: torch.nn.Module

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.load_from_checkpoint(path, map_location="cpu", weights_only=True).eval()
        except (OSError, RuntimeError, UnpicklingError, EOFError, KeyError, TypeError) as error:
            raise StarsweepError(f"{path}: not a sound checkpoint; delete it and retry") from error

    def loss(self, residual: Tensor) -> Tensor:
        raise NotImplementedError

    def training_step(self, batch: Batch) -> Tensor:
        return self.loss(self.network(batch[0]) - batch[1])

    def validation_step(self, batch: Batch) -> None:
        self.log(VALIDATION_LOSS, self.training_step(batch), batch_size=len(batch[0]))

    def configure_optimizers(self) -> Any:
        from pytorch_optimizer import SOAP

        steps = self.trainer.max_steps
        optimiser = SOAP(
            self.parameters(),
            lr=self.hparams["learning_rate"],
            weight_decay=0.0,
            precondition_frequency=40,
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]


class SpectrumModule(EmulatorModule):
    network: SpectrumNetwork

    def __init__(
        self, *, hidden: list[int], components: int, pixels: int, learning_rate: float
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.network = SpectrumNetwork(len(spectrum_recipe.LABELS), hidden, components, pixels)

    @classmethod
    def untrained(cls, data: SpectrumData) -> Self:
        module = cls(
            hidden=list(data.training.hidden),
            components=data.basis.shape[0],
            pixels=data.basis.shape[1],
            learning_rate=data.training.learning_rate,
        )
        module.network.basis[:] = data.basis
        module.network.adapt(*data.examples(Subset.TRAINING))
        return module

    def loss(self, residual: Tensor) -> Tensor:
        """The mean over spectra of the RMS error in flux, which a few rough models cannot rule."""
        return (residual.square().sum(dim=1) / self.network.basis.shape[1]).sqrt().mean()


class PhotometryModule(EmulatorModule):
    network: PhotometryNetwork

    def __init__(self, *, hidden: list[int], bands: list[str], learning_rate: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        labels = photometry_recipe.LABELS
        self.network = PhotometryNetwork(len(labels), hidden, len(bands), labels.index("av"))
        floors = torch.tensor([BANDS[b].floor if b in BANDS else UNKNOWN_BAND_FLOOR for b in bands])
        self.floors = torch.nn.Buffer(floors, persistent=False)

    @classmethod
    def untrained(cls, data: PhotometryData) -> Self:
        hidden, rate = list(data.training.hidden), data.training.learning_rate
        module = cls(hidden=hidden, bands=data.bands, learning_rate=rate)
        module.network.adapt(*data.examples(Subset.TRAINING))
        return module

    def loss(self, residual: Tensor) -> Tensor:
        """The mean over stars of the RMS error, in units of each band's floor in a fit."""
        return (residual / self.floors).square().mean(dim=1).sqrt().mean()
