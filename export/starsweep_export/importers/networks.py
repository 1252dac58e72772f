"""Other programs' perceptrons: their layers, as read from a file, and their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.domain import Domain
from starsweep_grids.foreign_files import numbers
from starsweep_grids.sampling import sobol_labels

Activation = Literal["leaky", "sigmoid"]
Layer = tuple[Array, Array]  # weight (outputs, inputs) and bias (outputs,)
LEAK = 0.01
_KILOKELVIN_BELOW = 1000


@dataclass(frozen=True)
class Network:
    """Its inputs are (label − `low`) / (`high` − `low`) − `shift`. The last layer is linear."""

    layers: Sequence[Layer]
    activation: Activation
    low: Array
    high: Array
    shift: float

    def hidden(self, inputs: Array) -> Array:
        """The last hidden layer (n, width), for inputs (n, inputs) in physical units."""
        values = (inputs - self.low) / (self.high - self.low) - self.shift
        for weight, bias in self.layers[:-1]:
            values = values @ weight.T + bias
            is_leaky = self.activation == "leaky"
            values = np.maximum(values, LEAK * values) if is_leaky else expit(values)
        return np.asarray(values)

    def __call__(self, inputs: Array) -> Array:
        weight, bias = self.layers[-1]
        return np.asarray(self.hidden(inputs) @ weight.T + bias)

    def first_layer(self, mixing: Array, held: Array) -> Layer:
        """The first layer, scaling included, for x such that inputs = `mixing` @ x + `held`."""
        (weight, bias), span = self.layers[0], self.high - self.low
        return weight / span @ mixing, bias + weight @ ((held - self.low) / span - self.shift)


def read_network(
    file: Any,
    layers: Sequence[tuple[str, str]],
    ends: tuple[str, str],
    activation: Activation,
    shift: float,
) -> Network:
    """`layers` are the keys of each weight and bias, and `ends` those of the inputs' limits."""
    low = numbers(file, ends[0], (None,))
    high = numbers(file, ends[1], low.shape)
    if (high <= low).any():
        raise StarsweepError(f"every value of {ends[1]} must be above that of {ends[0]}")
    found, width = [], len(low)
    for weight_key, bias_key in layers:
        weight = numbers(file, weight_key, (None, width))
        width = len(weight)
        found.append((weight, numbers(file, bias_key, (width,))))
    return Network(found, activation, low, high, shift)


def torch_keys(prefix: str, places: Sequence[int]) -> list[tuple[str, str]]:
    return [(f"model/{prefix}{number}.weight", f"model/{prefix}{number}.bias") for number in places]


def in_kelvin(network: Network, is_teff: Sequence[bool]) -> Network:
    """Some networks take Teff in thousands of K, which shows in its limits."""
    scale = np.where(np.array(is_teff) & (network.low < _KILOKELVIN_BELOW), 1000, 1)
    low, high = network.low * scale, network.high * scale
    return Network(network.layers, network.activation, low, high, network.shift)


def shared_range(name: str, lows: Array, highs: Array) -> tuple[float, float]:
    """Rounded, since single precision would leave 0.6 or 5.5 just outside."""
    low, high = (float(f"{end:.6g}") for end in (max(lows), min(highs)))
    if low >= high:
        raise StarsweepError(f"the inputs that take {name} have no range in common")
    return low, high


def probes(domain: Domain, count: int) -> Array:
    """Labels (count, labels) across the domain, as a graph takes them."""
    return sobol_labels(domain, tuple(domain.ranges), count, 0).astype(np.float32)
