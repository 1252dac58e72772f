"""Starting from the hidden layers of a model set's emulator, which are read from its graph."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor

from starsweep.errors import StarsweepError
from starsweep.models.manifest import EmulatorCard
from starsweep_train.networks import Perceptron

_PREFIX = "perceptron."


class Ancestor:
    """The hidden layers and label scaling in a graph that Starsweep trained."""

    def __init__(self, card: EmulatorCard, graph: Path) -> None:
        self._labels, self._folder = list(card.labels), graph.parent
        model = onnx.load(graph, load_external_data=False).graph
        self._relu = any(node.op_type == "Relu" for node in model.node)
        self._tensors = {
            each.name.removeprefix(_PREFIX): torch.tensor(onnx.numpy_helper.to_array(each))
            for each in model.initializer
            if each.name.startswith((f"{_PREFIX}body.", f"{_PREFIX}label_"))
        }

    def _widths(self) -> list[int]:
        biases = {int(k.split(".")[1]): v for k, v in self._tensors.items() if k.endswith(".bias")}
        return [len(biases[layer]) for layer in sorted(biases)]

    def require_like(self, hidden: Sequence[int], activation: str, labels: Sequence[str]) -> None:
        own = self._widths(), "relu" if self._relu else "silu"
        if not own[0] or "label_scale" not in self._tensors:
            raise StarsweepError(f"{self._folder}: Starsweep did not train it, so cannot tune it")
        if own != (list(hidden), activation):
            keys = f'hidden = {own[0]} and activation = "{own[1]}"'
            raise StarsweepError(f"{self._folder}: to start from it, set {keys}")
        if lost := [name for name in self._labels if name not in labels]:
            raise StarsweepError(
                f"{self._folder}: it has the label {lost[0]}, but the grid has not"
            )

    def hand_down(self, perceptron: Perceptron, labels: Sequence[str]) -> None:
        """Replace all but the head. A label that is new starts with no effect."""
        columns = [list(labels).index(name) for name in self._labels]
        state: dict[str, Tensor] = perceptron.state_dict()
        state["body.0.weight"].zero_()
        for name, tensor in self._tensors.items():
            if name in ("body.0.weight", "label_centre", "label_scale"):
                state[name][..., columns] = tensor
            else:
                state[name][:] = tensor
