"""The spectrum emulator: its loss, its final form and its training."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from starsweep.models.domain import Domain
from starsweep_grids.atmospheres import Atmospheres
from starsweep_grids.subsets import Subset
from starsweep_grids.training_recipe import Activation, Optimiser, SpectrumTraining
from starsweep_train.data import Batch
from starsweep_train.fine_tuning import Ancestor
from starsweep_train.modules import EmulatorModule
from starsweep_train.networks import SpectrumNetwork
from starsweep_train.spectrum_data import SpectrumData, grid_digest
from starsweep_train.training import reproducible, require_resources, train

REVISION = 2  # Raise it when this training changes, so that no cached checkpoint is reused.
_SAMPLE_VALUES = 10_000_000
_NEGLIGIBLE = 2e-5  # in flux


def _sample(data: SpectrumData) -> Batch:
    labels, targets = data.examples(Subset.TRAINING)
    every = min(targets.numel() // _SAMPLE_VALUES + 1, len(labels) // 2)
    return labels[::every], targets[::every]


def _ancestor(data: SpectrumData) -> Ancestor | None:
    """Of the windows of the set to start from, the one whose middle is nearest."""
    training = data.training
    if not (models := training.starting_models):
        return None
    middle = data.wavelength.mean()
    card = min(models.manifest.spectra.values(), key=lambda c: abs(np.mean(c.window) - middle))
    ancestor = Ancestor(card, card.coefficient_file.verified_path(models.folder))
    ancestor.require_like(training.hidden, training.activation, data.label_names)
    return ancestor


class SpectrumModule(EmulatorModule):
    """A `direct` one gives each pixel's flux, and has no basis until it is `finished`."""

    network: SpectrumNetwork

    def __init__(
        self,
        *,
        hidden: list[int],
        components: int,
        pixels: int,
        learning_rate: float,
        labels: int = 5,
        activation: Activation = "silu",
        optimiser: Optimiser = "soap",
        direct: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.network = SpectrumNetwork(
            labels, hidden, components, 0 if direct else pixels, activation
        )

    @classmethod
    def untrained(cls, data: SpectrumData) -> Self:
        labels, targets = _sample(data)
        module = cls(
            labels=labels.shape[1],
            components=targets.shape[1],
            pixels=len(data.wavelength),
            **data.training.hyperparameters,
        )
        if data.basis is not None:
            module.network.basis[:] = data.basis
        module.network.adapt(labels, targets)
        if ancestor := _ancestor(data):
            ancestor.hand_down(module.network.perceptron, data.label_names)
            module.network.fit_head(labels, targets)
        return module

    def loss(self, residual: Tensor) -> Tensor:
        """The mean over spectra of the root of the RMS error, which no rough model can rule."""
        square = residual.norm(dim=1).square() / self.hparams["pixels"]
        loss: Tensor = (square + _NEGLIGIBLE**2).pow(0.25).mean()
        return loss

    @torch.no_grad()
    def finished(self, data: SpectrumData) -> Self:
        """The same spectra, from the principal components of what the network gives.

        There are no more of those than the last hidden layer is wide.
        """
        perceptron = self.network.perceptron
        weight, bias = (each.double() for each in perceptron.affine())
        rank = min(weight.shape[1], len(weight) - (data.basis is not None))
        if data.basis is not None:
            weight, bias = data.basis.double().T @ weight, data.basis.double().T @ bias
        hidden = perceptron.hidden(_sample(data)[0]).double()
        centre = hidden.mean(dim=0)
        span = torch.linalg.svd(weight, full_matrices=False).U[:, :rank]
        scores = (hidden - centre) @ (weight.T @ span)
        directions = (span @ torch.linalg.eigh(scores.T @ scores).eigenvectors.flip(1)).T
        other = type(self)(**{**self.hparams, "components": rank + 1, "direct": False})
        kept = {k: v for k, v in perceptron.state_dict().items() if k.startswith(("body", "label"))}
        other.network.perceptron.load_state_dict(kept, strict=False)
        other.network.basis[:] = torch.vstack([weight @ centre + bias, directions])
        head = torch.vstack([torch.zeros_like(centre), directions @ weight])
        other.network.perceptron.set_affine(head, torch.eye(rank + 1)[0] - head @ centre)
        return other


def stage_inputs(grid: Path, training: SpectrumTraining, domain: Domain | None) -> list[object]:
    """All that a checkpoint depends on, as JSON. The grid's flux stands for its atmospheres."""
    outline = domain and domain.model_dump(mode="json")
    return [training.model_dump(mode="json"), REVISION, grid_digest(grid), outline]


def train_spectra(
    grid: Path,
    training: SpectrumTraining,
    checkpoint: Path,
    domain: Domain | None = None,
    atmospheres: Atmospheres | None = None,
) -> None:
    """Infill keeps to `domain`, or else to the range of the grid's labels."""
    require_resources(training)
    data = SpectrumData(grid, training)
    _ancestor(data)  # A mismatch should show before the infill is made.
    examples = checkpoint.with_name(f"{checkpoint.stem}-examples.f32")
    with reproducible(training.seed), data.prepared(examples, domain, atmospheres):
        train(SpectrumModule.untrained, data, training, checkpoint)
