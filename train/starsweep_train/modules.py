"""What every Lightning module here shares: loading, the steps and the optimiser."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Self

import lightning
import torch
from torch import Tensor

from starsweep.errors import StarsweepError
from starsweep.files import atomic_path
from starsweep_train.data import Batch
from starsweep_train.soap import Soap

VALIDATION_LOSS = "validation_loss"
_WARM_UP = 0.02  # of the steps
_OPTIMISERS: dict[str, Any] = {"soap": Soap, "adam": partial(torch.optim.Adam, fused=True)}


@contextmanager
def reading_checkpoint(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, UnpicklingError, EOFError, KeyError, TypeError) as error:
        raise StarsweepError(f"{path}: not a sound checkpoint; delete it and retry") from error


class EmulatorModule(lightning.LightningModule):
    """Its hyperparameters are plain values, so that checkpoints load with `weights_only`.

    They include `learning_rate`, and may include `optimiser`.
    """

    network: torch.nn.Module

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading_checkpoint(path):
            return cls.load_from_checkpoint(path, map_location="cpu", weights_only=True).eval()

    def save(self, path: Path) -> None:
        checkpoint = {
            "pytorch-lightning_version": lightning.__version__,
            "state_dict": self.state_dict(),
            self.CHECKPOINT_HYPER_PARAMS_KEY: dict(self.hparams),
        }
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            torch.save(checkpoint, file)

    def finished(self, data: Any) -> EmulatorModule:
        """The form in which the trained module is stored."""
        return self

    def loss(self, residual: Tensor) -> Tensor:
        raise NotImplementedError

    def training_step(self, batch: Batch) -> Tensor:
        return self.loss(self.network(batch[0]) - batch[1])

    def validation_step(self, batch: Batch) -> None:
        self.log(VALIDATION_LOSS, self.training_step(batch), batch_size=len(batch[0]))

    def configure_optimizers(self) -> Any:
        steps = self.trainer.max_steps
        kind = _OPTIMISERS[self.hparams.get("optimiser", "soap")]
        optimiser = kind(self.parameters(), lr=self.hparams["learning_rate"])
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]
