"""What a run keeps as it goes: its log, its best weights and a checkpoint to resume from."""

import csv
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor

from starsweep.files import atomic_path
from starsweep.progress import track
from starsweep_train.modules import VALIDATION_LOSS


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own go by way of the system's temporary folder, where a kill can cut them."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with atomic_path(Path(path)) as temporary:
            torch.save(checkpoint, temporary)


class Record(Callback):
    """Its state goes into the checkpoint, so the log of a resumed run has each row once."""

    def __init__(self, log: Path, seed: int) -> None:
        self._log, self._seed = log, seed
        self.rows: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self._losses: list[Tensor] = []
        self._bar: Iterator[int] = iter(())

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self.best = state_dict["rows"], state_dict["best"]

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.rows[-1][VALIDATION_LOSS])

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Here, as each device has a process of its own.
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        self._started = time.process_time() - (self.rows[-1]["cpu_seconds"] if self.rows else 0)
        if trainer.is_global_zero:
            done, steps = trainer.global_step, trainer.max_steps
            self._bar = track(range(done, steps), "Training", steps, done)
            next(self._bar, None)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # For modules that draw noise: checkpoints do not hold the generator's state.
        torch.manual_seed(hash((self._seed, trainer.global_step, trainer.global_rank)))

    def on_train_batch_end(self, trainer: Trainer, _: Any, outputs: Any, *__: Any) -> None:
        self._losses.append(outputs["loss"])
        next(self._bar, None)
        # This makes Lightning validate a last round that is shorter than the others.
        trainer.should_stop |= trainer.global_step == trainer.max_steps

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        loss = float(trainer.callback_metrics[VALIDATION_LOSS])
        if loss < min((row[VALIDATION_LOSS] for row in self.rows), default=math.inf):
            self.best = {k: v.to("cpu", copy=True) for k, v in pl_module.state_dict().items()}
        figures = {
            "training_loss": float(torch.stack(self._losses).mean()),
            VALIDATION_LOSS: loss,
            "learning_rate": trainer.optimizers[0].param_groups[0]["lr"],
            "cpu_seconds": round(time.process_time() - self._started, 2),
        }
        self._losses.clear()
        self.rows.append({"step": trainer.global_step, **figures})
        if trainer.is_global_zero:
            self._write_log()
            for logger in trainer.loggers:
                logger.log_metrics(figures, trainer.global_step)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar = iter(())

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        self._bar = iter(())

    def _write_log(self) -> None:
        with atomic_path(self._log) as temporary, temporary.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(self.rows[0]))
            writer.writeheader()
            writer.writerows(self.rows)
