"""ONNX graphs of perceptrons, built from their weights with no need of torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from starsweep.arrays import Array, Indices
from starsweep_export.importers.networks import LEAK, Activation, Layer

_OPSET, _IR_VERSION = 18, 9
Shape = tuple[int | str, ...]


class Graph:
    """Built a node at a time, from an input `labels` of shape (batch, labels)."""

    def __init__(self, labels: int) -> None:
        self._input = helper.make_tensor_value_info(
            "labels", onnx.TensorProto.FLOAT, ["batch", labels]
        )
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def constant(self, values: Array | Indices, dtype: type = np.float32) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(values, dtype), name))
        return name

    def node(self, kind: str, *inputs: str | Array, name: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = name or f"value_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def linear(self, values: str, layer: Layer) -> str:
        """A layer may have a leading axis, of separate networks."""
        weight, bias = layer
        product = self.node("MatMul", values, weight.swapaxes(-1, -2))
        return self.node("Add", product, bias if bias.ndim == 1 else bias[:, None])

    def hidden(self, centre: Array, layers: Sequence[Layer], activation: Activation) -> str:
        """The first layer takes the labels less `centre`, which keeps single precision enough."""
        values = self.node("Sub", "labels", centre)
        for layer in layers:
            values = self.linear(values, layer)
            if activation == "leaky":
                values = self.node("LeakyRelu", values, alpha=LEAK)
            else:
                values = self.node("Sigmoid", values)
        return values

    def save(self, path: Path, outputs: Mapping[str, Shape]) -> None:
        described = [
            helper.make_tensor_value_info(
                name,
                onnx.TensorProto.DOUBLE if name == "wavelength" else onnx.TensorProto.FLOAT,
                shape,
            )
            for name, shape in outputs.items()
        ]
        graph = helper.make_graph(
            self._nodes, "imported", [self._input], described, self._constants
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION), path)
