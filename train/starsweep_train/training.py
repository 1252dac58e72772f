"""Seeded training runs that resume after a kill. Each leaves one checkpoint and one log."""

import hashlib
import logging
import math
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import LightningDataModule, Trainer
from lightning.pytorch.accelerators import AcceleratorRegistry
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment  # type: ignore[attr-defined]
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.multiprocessing.spawn import ProcessException

from starsweep.errors import StarsweepError, needs_extra
from starsweep_grids.training_recipe import Training
from starsweep_train.modules import VALIDATION_LOSS, EmulatorModule, reading_checkpoint
from starsweep_train.record import AtomicCheckpoints, Record

_FEWEST_ROUNDS = 40  # Each ends with a validation, a row of the log and a checkpoint.
_LONGEST_ROUND = 2500  # steps
_DIVERGED = "training diverged; lower the recipe's learning_rate"


@contextmanager
def quiet(logger: str) -> Iterator[None]:
    """Hide a library's advice, which is for its programmers and not for a recipe's author."""
    log = logging.getLogger(logger)
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.setLevel(level)


@contextmanager
def reproducible(seed: int) -> Iterator[None]:
    """Seeded, on one thread: more would change the rounding, and gain little on such networks."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=()):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


def log_path(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.stem}-log.csv")


def require_resources(training: Training) -> None:
    """Refuse, before any work, devices that this machine lacks or a logger that is absent."""
    kind = AcceleratorRegistry.get(training.accelerator)
    present = kind.auto_device_count() if kind.is_available() else 0
    if training.accelerator != "cpu" and training.devices > present:
        raise StarsweepError(
            f"the recipe asks for {training.devices} of the accelerator '{training.accelerator}', "
            f"but torch finds {present}; change accelerator or devices"
        )
    if training.wandb:
        with needs_extra("wandb"):
            import wandb  # noqa: F401


def _run_name(module: EmulatorModule, training: Training) -> str:
    """The untrained weights carry the data's scales, so another grid never resumes this run."""
    digest = hashlib.sha256(f"{training.model_dump_json()} {dict(module.hparams)}".encode())
    for tensor in module.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()[:12]


@contextmanager
def _logger(training: Training, checkpoint: Path, run: str) -> Iterator[Any]:
    if not training.wandb:
        yield False
        return
    import wandb
    from lightning.pytorch.loggers import WandbLogger

    logger = WandbLogger(f"{checkpoint.stem}-{run}", checkpoint.parent, project=training.wandb)
    try:
        started = logger.experiment
    except wandb.Error as error:
        raise StarsweepError(
            f"wandb could not start ({error}); run 'wandb login', or set WANDB_MODE=offline"
        ) from error
    with started:
        started.config.update(training.model_dump(mode="json"))
        yield logger


def _trainer(training: Training, record: Record, last: Path, logger: Any) -> Trainer:
    round_steps = min(math.ceil(training.steps / _FEWEST_ROUNDS), _LONGEST_ROUND)
    patience = math.ceil((training.patience or training.steps + 1) / round_steps)
    # Not strict, as a resumed run begins with an empty round that has no validation.
    stopping = EarlyStopping(VALIDATION_LOSS, patience=patience, strict=False)
    saving = ModelCheckpoint(
        last.parent, last.stem, save_on_train_epoch_end=True, enable_version_counter=False
    )
    return Trainer(
        accelerator=training.accelerator,
        devices=training.devices,
        # Plain "ddp" would start the whole command again for each device.
        strategy="ddp_spawn" if training.devices > 1 else "auto",
        # The devices are this machine's, even inside a cluster's job.
        plugins=[AtomicCheckpoints(), LightningEnvironment()],
        use_distributed_sampler=False,
        max_steps=training.steps,
        limit_train_batches=round_steps,
        num_sanity_val_steps=0,
        callbacks=[record, stopping, saving],
        logger=logger,
        default_root_dir=last.parent,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _restore(record: Record, last: Path) -> int:
    """Gives the steps taken."""
    with reading_checkpoint(last):
        saved = torch.load(last, map_location="cpu", weights_only=True)
        record.load_state_dict(saved["callbacks"][record.state_key])
        return int(saved["global_step"])


def _fit(trainer: Trainer, module: EmulatorModule, data: LightningDataModule, last: Path) -> bool:
    """Gives whether the gradients stayed finite."""
    try:
        trainer.fit(
            module, datamodule=data, ckpt_path=last if last.exists() else None, weights_only=True
        )
    except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
        return False
    except SIGTERMException as error:
        # Lightning would exit with status 0, and a batch script would go on without the models.
        raise StarsweepError("training was told to stop (SIGTERM); run again to resume") from error
    except ProcessException as error:
        cause = str(error).strip().splitlines()[-1]
        raise StarsweepError(f"a training process failed ({cause}); run again to resume") from error
    return True


def train[Data: LightningDataModule](
    untrained: Callable[[Data], EmulatorModule], data: Data, training: Training, checkpoint: Path
) -> None:
    """Train `untrained(data)`, and write the weights that did best on the validation set.

    An interrupted run goes on from its last round. The log is written to `log_path(checkpoint)`.
    """
    require_resources(training)
    with reproducible(training.seed), quiet("lightning.pytorch"), quiet("lightning.fabric"):
        module, record = untrained(data), Record(log_path(checkpoint), training.seed)
        run = _run_name(module, training)
        last = checkpoint.with_name(f"{checkpoint.stem}-unfinished-{run}") / "last.ckpt"
        last.parent.mkdir(parents=True, exist_ok=True)
        if last.exists():
            print(f"Resuming from step {_restore(record, last)}", file=sys.stderr)
        with _logger(training, checkpoint, run) as logger:
            finite = _fit(_trainer(training, record, last, logger), module, data, last)
        # From the file, as other processes may have done the training.
        steps = _restore(record, last) if finite else 0
        if not finite or record.diverged:
            shutil.rmtree(last.parent)
            raise StarsweepError(_DIVERGED)
        if steps < training.steps:
            print(f"Stopped early, at step {steps} of {training.steps}", file=sys.stderr)
        module.load_state_dict(record.best)
        module.eval().finished(data).save(checkpoint)
        shutil.rmtree(last.parent)
