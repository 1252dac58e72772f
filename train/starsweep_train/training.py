"""Seeded training runs, each of which leaves one checkpoint."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from starsweep.errors import StarsweepError
from starsweep_grids.training_recipe import SpectrumTraining, Training
from starsweep_train.data import GridData, PhotometryData, SpectrumData
from starsweep_train.modules import (
    VALIDATION_LOSS,
    EmulatorModule,
    PhotometryModule,
    SpectrumModule,
)

REVISION = 1  # Raise it when training changes, so that no cached checkpoint is reused.
_VALIDATIONS = 40
_DIVERGED = "training diverged; lower the recipe's learning_rate"

Data = TypeVar("Data", bound=GridData)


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
def _reproducible(seed: int) -> Iterator[None]:
    """Seeded, on one thread: more would change the rounding, and gain little on such networks."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=()):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _train(untrained: Callable[[Data], EmulatorModule], data: Data, path: Path) -> None:
    """Keep the weights that did best on the validation set."""
    steps = data.training.steps
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder,
        _reproducible(data.training.seed),
        quiet("lightning.pytorch"),
    ):
        best = ModelCheckpoint(folder, monitor=VALIDATION_LOSS, save_weights_only=True)
        trainer = Trainer(
            accelerator="cpu",
            max_steps=steps,
            val_check_interval=max(1, steps // _VALIDATIONS),
            num_sanity_val_steps=0,
            callbacks=[best],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(untrained(data), datamodule=data)
        except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
            # SOAP's answer to a gradient of NaN.
            raise StarsweepError(_DIVERGED) from error
        if best.best_model_score is None or not best.best_model_score.isfinite():
            raise StarsweepError(_DIVERGED)
        Path(best.best_model_path).replace(path)


def train_spectra(grid: Path, training: SpectrumTraining, checkpoint: Path) -> None:
    _train(SpectrumModule.untrained, SpectrumData(grid, training), checkpoint)


def train_photometry(grid: Path, training: Training, checkpoint: Path) -> None:
    _train(PhotometryModule.untrained, PhotometryData(grid, training), checkpoint)
