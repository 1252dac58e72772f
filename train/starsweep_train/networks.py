"""The networks. Each takes labels in physical units, so its scaling is exported with it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from starsweep_grids.training_recipe import Activation
from starsweep_train.algebra import linear, ridge

_ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU}


def label_features(labels: Tensor) -> Tensor:
    """Labels (batch, labels) with Teff, the first, as its logarithm."""
    return torch.cat([labels[:, :1].log(), labels[:, 1:]], dim=1)


def with_ones(columns: Tensor) -> Tensor:
    return nn.functional.pad(columns, (1, 0), value=1.0)


class _Layer(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, training=self.training)


class Perceptron(nn.Module):
    """A map from labels (batch, labels), Teff first, to outputs (batch, outputs)."""

    def __init__(
        self, labels: int, hidden: Sequence[int], outputs: int, activation: Activation = "silu"
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, width in pairwise((labels, *hidden)):
            layers += [_Layer(inputs, width), _ACTIVATIONS[activation]()]
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(hidden[-1], outputs)
        self.label_centre = nn.Buffer(torch.zeros(labels))
        self.label_scale = nn.Buffer(torch.ones(labels))
        self.output_centre = nn.Buffer(torch.zeros(outputs))
        self.output_scale = nn.Buffer(torch.ones(outputs))

    def set_scales(self, labels: Tensor, output_centre: Tensor, output_scale: Tensor) -> None:
        """Standardise these training labels. An output of scale 0 stays at its centre."""
        spread, self.label_centre[:] = torch.std_mean(label_features(labels), dim=0)
        self.label_scale[:] = spread.where(spread > 0, 1.0)
        self.output_centre[:], self.output_scale[:] = output_centre, output_scale

    def hidden(self, labels: Tensor) -> Tensor:
        """The last hidden layer, (batch, width)."""
        values: Tensor = self.body((label_features(labels) - self.label_centre) / self.label_scale)
        return values

    def affine(self) -> tuple[Tensor, Tensor]:
        """The weight (outputs, width) and bias that turn `hidden` into outputs."""
        # Scaling the weights and not the outputs lets the export fold it away.
        weight = self.head.weight * self.output_scale[:, None]
        return weight, self.head.bias * self.output_scale + self.output_centre

    @torch.no_grad()
    def set_affine(self, weight: Tensor, bias: Tensor) -> None:
        self.output_centre[:] = bias
        self.head.bias.zero_()
        self.head.weight[:] = weight / self.output_scale.where(self.output_scale > 0, 1.0)[:, None]

    def forward(self, labels: Tensor) -> Tensor:
        return linear(self.hidden(labels), *self.affine(), training=self.training)


class SpectrumNetwork(nn.Module):
    """Coefficients (batch, components) of `basis`, whose first row is the mean spectrum."""

    def __init__(
        self,
        labels: int,
        hidden: Sequence[int],
        components: int,
        pixels: int,
        activation: Activation = "silu",
    ) -> None:
        super().__init__()
        self.perceptron = Perceptron(labels, hidden, components, activation)
        self.basis = nn.Buffer(torch.zeros(components, pixels))

    def adapt(self, labels: Tensor, coefficients: Tensor) -> None:
        spread, centre = torch.std_mean(coefficients, dim=0)
        # Halfway to equal scales: the small coefficients are the hardest to learn.
        self.perceptron.set_scales(labels, centre, (spread * spread.max()).sqrt() / 4)

    @torch.no_grad()
    def fit_head(self, labels: Tensor, coefficients: Tensor) -> None:
        """Solve for the last layer, given the hidden ones."""
        perceptron = self.perceptron
        centre = perceptron.output_centre
        solution = ridge(with_ones(perceptron.hidden(labels)), coefficients - centre)
        perceptron.set_affine(solution[1:].T, solution[0] + centre)

    def forward(self, labels: Tensor) -> Tensor:
        coefficients: Tensor = self.perceptron(labels)
        return coefficients
