"""The photometry emulator: its network, its data and its loss."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from starsweep.arrays import Array
from starsweep.bands import UNKNOWN_BAND_FLOOR, usual_floor
from starsweep.files import open_hdf5
from starsweep_grids import photometry
from starsweep_grids.photometry_recipe import LABELS
from starsweep_grids.subsets import Subset
from starsweep_grids.training_recipe import Activation, Optimiser, Training
from starsweep_train.algebra import ridge
from starsweep_train.data import GridData, tame_rows
from starsweep_train.fine_tuning import Ancestor
from starsweep_train.modules import EmulatorModule
from starsweep_train.networks import Perceptron, with_ones
from starsweep_train.training import train

REVISION = 3  # Raise it when this training changes, so that no cached checkpoint is reused.
_CORRECTION_LIMITS = (-200.0, 20.0)  # mag
_HEAD_ROWS = 50_000
# How much wider than standard each of `LABELS` enters. Libraries have steps and kinks in Teff,
# which a network on standard inputs learns very slowly, while dust acts smoothly.
_LABEL_GAINS = (8, 3, 3, 1, 0.5, 0.5)


class PhotometryNetwork(nn.Module):
    """Bolometric corrections (batch, bands), as BC − Av × k with both terms learnt.

    Extinction spans tens of magnitudes but k hardly varies, so this form is far more precise
    than the `direct` one, in which k is 0.
    """

    def __init__(
        self,
        labels: int,
        hidden: Sequence[int],
        bands: int,
        av_column: int,
        activation: Activation = "silu",
        direct: bool = False,
    ) -> None:
        super().__init__()
        self.perceptron = Perceptron(labels, hidden, bands if direct else 2 * bands, activation)
        self._av, self._direct = slice(av_column, av_column + 1), direct

    def adapt(self, labels: Tensor, corrections: Tensor) -> None:
        if self._direct:
            self.perceptron.set_scales(labels, corrections.mean(dim=0), corrections.std(dim=0))
            return
        design = with_ones(-labels[:, self._av])
        line = torch.linalg.lstsq(design, corrections, driver="gels").solution
        spread = (corrections - design @ line).std(dim=0)
        self.perceptron.set_scales(labels, line.flatten(), torch.cat([spread, line[1].abs() / 10]))
        self.perceptron.label_scale.div_(torch.tensor(_LABEL_GAINS))

    @torch.no_grad()
    def fit_head(self, labels: Tensor, corrections: Tensor) -> None:
        """Solve for the last layer, given the hidden ones."""
        hidden = with_ones(self.perceptron.hidden(labels))
        terms = [hidden] if self._direct else [hidden, -labels[:, self._av] * hidden]
        solution = torch.cat(ridge(torch.cat(terms, dim=1), corrections).chunk(len(terms)), dim=1)
        self.perceptron.set_affine(solution[1:].T, solution[0])

    def forward(self, labels: Tensor) -> Tensor:
        terms: Tensor = self.perceptron(labels)
        if self._direct:
            return terms
        clear, per_av = terms.chunk(2, dim=1)
        return clear - labels[:, self._av] * per_av


class PhotometryData(GridData):
    """Bolometric corrections. The grid has already held out whole atmospheres."""

    def __init__(self, path: Path, training: Training) -> None:
        with open_hdf5(path, "photometry grid", photometry.FORMAT_VERSION) as grid:
            labels, values, subsets = (grid[key][:] for key in ("labels", "corrections", "subset"))
            self.bands: list[str] = list(grid.attrs["bands"])
            self.wavelength: Array = grid["wavelength"][:]
            self.zero_point: Array = grid["zero_point"][:]
        tame = tame_rows(path, labels, values, _CORRECTION_LIMITS)
        super().__init__(path, labels[tame], values[tame], subsets[tame], training)


class PhotometryModule(EmulatorModule):
    network: PhotometryNetwork

    def __init__(
        self,
        *,
        hidden: list[int],
        bands: list[str],
        learning_rate: float,
        activation: Activation = "silu",
        optimiser: Optimiser = "soap",
        direct: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.network = PhotometryNetwork(
            len(LABELS), hidden, len(bands), LABELS.index("av"), activation, direct
        )
        floors = torch.tensor([usual_floor(band) for band in bands])
        self.scales = nn.Buffer(floors.clamp(min=UNKNOWN_BAND_FLOOR), persistent=False)

    @classmethod
    def untrained(cls, data: PhotometryData) -> Self:
        training, (labels, corrections) = data.training, data.examples(Subset.TRAINING)
        module = cls(bands=data.bands, **training.hyperparameters)
        module.network.adapt(labels, corrections)
        if models := training.starting_models:
            card = models.manifest.photometry
            ancestor = Ancestor(card, card.file.verified_path(models.folder))
            ancestor.require_like(training.hidden, training.activation, LABELS)
            ancestor.hand_down(module.network.perceptron, LABELS)
            every = len(labels) // _HEAD_ROWS + 1
            module.network.fit_head(labels[::every], corrections[::every])
        return module

    def loss(self, residual: Tensor) -> Tensor:
        """The mean absolute error, which a library's stray models sway little.

        Bands count alike, but for those that a fit hardly trusts.
        """
        return (residual / self.scales).abs().mean()


def train_photometry(grid: Path, training: Training, checkpoint: Path) -> None:
    train(PhotometryModule.untrained, PhotometryData(grid, training), training, checkpoint)
