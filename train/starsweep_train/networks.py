"""The networks. Each takes labels in physical units, so its scaling is exported with it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Perceptron(nn.Module):
    """A smooth map from labels (batch, labels), Teff first, to outputs (batch, outputs)."""

    def __init__(self, labels: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, width in pairwise((labels, *hidden)):
            layers += [nn.Linear(inputs, width), nn.SiLU()]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(hidden[-1], outputs)
        self.label_centre = nn.Buffer(torch.zeros(labels))
        self.label_scale = nn.Buffer(torch.ones(labels))
        self.output_centre = nn.Buffer(torch.zeros(outputs))
        self.output_scale = nn.Buffer(torch.ones(outputs))

    @staticmethod
    def _features(labels: Tensor) -> Tensor:
        return torch.cat([labels[:, :1].log(), labels[:, 1:]], dim=1)

    def set_scales(self, labels: Tensor, output_centre: Tensor, output_scale: Tensor) -> None:
        """Standardise these training labels. An output of scale 0 stays at its centre."""
        self.label_scale[:], self.label_centre[:] = torch.std_mean(self._features(labels), dim=0)
        self.output_centre[:], self.output_scale[:] = output_centre, output_scale

    def forward(self, labels: Tensor) -> Tensor:
        hidden = self.body((self._features(labels) - self.label_centre) / self.label_scale)
        # Scaling the weights and not the outputs lets the export fold it away.
        weight = self.head.weight * self.output_scale[:, None]
        bias = self.head.bias * self.output_scale + self.output_centre
        return nn.functional.linear(hidden, weight, bias)


class SpectrumNetwork(nn.Module):
    """Coefficients (batch, components) of `basis`, whose first row is the mean spectrum."""

    def __init__(self, labels: int, hidden: Sequence[int], components: int, pixels: int) -> None:
        super().__init__()
        self.perceptron = Perceptron(labels, hidden, components)
        self.basis = nn.Buffer(torch.zeros(components, pixels))

    def adapt(self, labels: Tensor, coefficients: Tensor) -> None:
        spread, centre = torch.std_mean(coefficients, dim=0)
        # Halfway to equal scales: the small coefficients are the hardest to learn.
        self.perceptron.set_scales(labels, centre, (spread * spread.max()).sqrt() / 4)

    def forward(self, labels: Tensor) -> Tensor:
        coefficients: Tensor = self.perceptron(labels)
        return coefficients


class PhotometryNetwork(nn.Module):
    """Bolometric corrections (batch, bands), as BC − Av × k with both terms learnt.

    Extinction spans tens of magnitudes but k hardly varies, so this form is far more precise.
    """

    def __init__(self, labels: int, hidden: Sequence[int], bands: int, av_column: int) -> None:
        super().__init__()
        self.perceptron = Perceptron(labels, hidden, 2 * bands)
        self._av = slice(av_column, av_column + 1)

    def adapt(self, labels: Tensor, corrections: Tensor) -> None:
        design = torch.cat([torch.ones(len(labels), 1), -labels[:, self._av]], dim=1)
        line = torch.linalg.lstsq(design, corrections, driver="gels").solution
        spread = (corrections - design @ line).std(dim=0)
        self.perceptron.set_scales(labels, line.flatten(), torch.cat([spread, line[1].abs() / 10]))

    def forward(self, labels: Tensor) -> Tensor:
        terms: Tensor = self.perceptron(labels)
        clear, per_av = terms.chunk(2, dim=1)
        return clear - labels[:, self._av] * per_av
