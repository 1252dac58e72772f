"""The time that a build's training has left, from a few steps on random numbers."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from lightning import Trainer

from starsweep_grids.costs import Cost, spectrum_count
from starsweep_grids.photometry_recipe import LABELS
from starsweep_grids.recipe import Recipe
from starsweep_grids.spectrum_recipe import SpectrumRecipe
from starsweep_grids.stages import grid_stages
from starsweep_grids.training_recipe import SpectrumTraining, Training
from starsweep_train.modules import EmulatorModule
from starsweep_train.photometry import PhotometryModule
from starsweep_train.spectra import SpectrumModule
from starsweep_train.stages import photometry_stage, spectrum_stage
from starsweep_train.training import quiet, reproducible

_STEPS = 160
_FLOAT = 4  # bytes


def _seconds(module: EmulatorModule, training: Training, labels: int) -> float:
    """On this machine's CPU."""
    with reproducible(0), quiet("lightning.pytorch"):
        inputs = 1 + torch.rand(training.batch_size, labels)
        batch = inputs, torch.randn_like(module.network(inputs).detach())
        trainer = Trainer(accelerator="cpu", max_steps=_STEPS, barebones=True)
        times = []

        def batches() -> Iterator[object]:
            for _ in range(_STEPS + 1):
                times.append(time.process_time())
                yield batch

        trainer.fit(module, batches())
    return (times[-1] - times[1]) / (len(times) - 2) * training.steps


def _cost(title: str, module: EmulatorModule, training: Training, labels: int, more: int) -> Cost:
    size = _FLOAT * (sum(each.numel() for each in module.state_dict().values()) + more)
    return Cost(title, f"{training.steps:,} steps", _seconds(module, training, labels), size)


def _spectrum_cost(title: str, window: SpectrumRecipe, training: SpectrumTraining) -> Cost:
    pixels, labels = len(window.wavelength()), len(window.labels)
    outputs = pixels if training.direct else min(training.components, pixels)
    module = SpectrumModule(
        labels=labels, components=outputs, pixels=pixels, **training.hyperparameters
    )
    examples = (spectrum_count(window) + training.infill) * (outputs + labels)
    return _cost(title, module, training, labels, examples)


def _photometry_cost(recipe: Recipe, grid: Path) -> Cost:
    training = recipe.training.photometry
    if grid.exists() and photometry_stage(training, grid).path.exists():
        return Cost("photometry.ckpt")
    bands = [*recipe.photometry.bands, *recipe.photometry.filters]
    module = PhotometryModule(bands=bands, **training.hyperparameters)
    return _cost("photometry.ckpt", module, training, len(LABELS), 0)


def training_costs(recipe: Recipe, only: Sequence[str] = ()) -> Iterator[Cost]:
    """A checkpoint is known to be in the cache only once its grid is there."""
    for key, stage in grid_stages(recipe, only).items():
        if key == "photometry":
            yield _photometry_cost(recipe, stage.path)
        elif window := recipe.windows.get(key):
            own, title = recipe.training_of(window), f"{key}.ckpt"
            is_cached = (
                stage.path.exists() and spectrum_stage(window, own, stage.path).path.exists()
            )
            yield Cost(title) if is_cached else _spectrum_cost(title, window, own)
