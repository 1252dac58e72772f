"""Networks as ONNX graphs, each checked against torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxscript  # noqa: F401  (torch imports it only once it exports, after all the training)
import torch
from torch import Tensor, nn

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.emulators import open_graph
from starsweep_train.networks import SpectrumNetwork
from starsweep_train.training import quiet

_OPSET = 18
_TOLERANCE = 1e-4  # well above float32's rounding, and below any emulator's own error


class WholeSpectrum(nn.Module):
    """A spectrum network with all that it takes to use its coefficients."""

    OUTPUTS = ("flux", "coefficients", "basis", "wavelength")

    def __init__(self, network: SpectrumNetwork, wavelength: Array) -> None:
        super().__init__()
        self.network = network
        self.pixels = nn.Buffer(torch.tensor(wavelength, dtype=torch.float64))

    def forward(self, labels: Tensor) -> tuple[Tensor, ...]:
        coefficients, basis = self.network(labels), self.network.basis
        return coefficients @ basis, coefficients, basis, self.pixels


def _strip_provenance(model: onnx.ModelProto) -> None:
    """The exporter notes stack traces, with the paths of the machine that it ran on."""
    graph = model.graph
    parts = (graph.node, graph.input, graph.output, graph.value_info, graph.initializer)
    for part in (graph, *(each for group in parts for each in group)):
        del part.metadata_props[:]


def check_graph(network: nn.Module, path: Path, labels: Tensor) -> None:
    """Refuse a graph that differs from its network, on one row or on all of `labels`."""
    session = open_graph(path)
    for rows in (labels[:1], labels):
        with torch.no_grad():
            expected = network(rows)
        expected = expected if isinstance(expected, tuple) else (expected,)
        for found, wanted in zip(
            session.run(None, {"labels": rows.numpy()}), expected, strict=True
        ):
            if not np.allclose(found, wanted.numpy(), rtol=_TOLERANCE / 10, atol=_TOLERANCE):
                raise StarsweepError(f"{path.name}: the exported graph differs from its network")


def write_graph(network: nn.Module, outputs: Sequence[str], labels: Tensor, path: Path) -> None:
    """Export with a batch axis of any length, and check on `labels` (n, labels)."""
    with quiet("torch.onnx"), quiet("onnx_ir"):
        program = torch.onnx.export(
            network.eval(),
            (labels[:1].repeat(2, 1),),  # An axis of length 1 would be taken as fixed.
            input_names=["labels"],
            output_names=list(outputs),
            dynamic_shapes=({0: "batch"},),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _strip_provenance(model)
    onnx.save(model, path)
    check_graph(network, path, labels)
