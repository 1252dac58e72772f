import copy

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from starsweep.errors import StarsweepError
from starsweep_export.graphs import WholeSpectrum, check_graph, write_graph
from starsweep_train.networks import SpectrumNetwork
from starsweep_train.photometry import PhotometryNetwork


def draw_labels(rows, columns):
    """In physical units, Teff first."""
    labels = torch.rand(rows, columns, generator=torch.Generator().manual_seed(rows))
    labels[:, 0] = 4000 + 3000 * labels[:, 0]
    return labels


@pytest.fixture(scope="module", params=["spectra", "photometry"])
def exported(request, tmp_path_factory):
    """A network with random weights, its graph, and how many labels it takes."""
    torch.manual_seed(0)
    if request.param == "spectra":
        inner, columns, outputs = SpectrumNetwork(5, [16, 16], 4, 30), 5, WholeSpectrum.OUTPUTS
        inner.basis[:] = torch.randn(4, 30)
        network = WholeSpectrum(inner, np.geomspace(5000, 5001, 30))
    else:
        inner, columns, outputs = PhotometryNetwork(6, [16, 16], 4, 4), 6, ["corrections"]
        network = inner
    inner.adapt(draw_labels(50, columns), torch.randn(50, 4))
    path = tmp_path_factory.mktemp("graphs") / "graph.onnx"
    write_graph(network, outputs, draw_labels(1, columns), path)
    return network, path, columns


@pytest.mark.parametrize("rows", [1, 2, 7, 5000])
def test_a_graph_takes_any_batch_and_agrees_with_torch(exported, rows):
    network, path, columns = exported
    labels = draw_labels(rows, columns)
    found = onnxruntime.InferenceSession(path).run(None, {"labels": labels.numpy()})
    with torch.no_grad():
        expected = network(labels)
    assert len(found[0]) == rows
    expected = expected if isinstance(expected, tuple) else [expected]
    for each, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(each, wanted.numpy(), atol=2e-5, rtol=0, strict=True)


def test_a_graph_is_valid_onnx_in_one_file_and_names_no_paths(exported):
    _, path, _ = exported
    onnx.checker.check_model(path, full_check=True)
    assert list(path.parent.iterdir()) == [path]
    assert b".py" not in path.read_bytes()


@pytest.mark.parametrize("change", [0.01, np.nan])
def test_a_graph_that_differs_from_its_network_is_refused(exported, change):
    network, path, columns = exported
    other = copy.deepcopy(network)
    with torch.no_grad():
        list(other.parameters())[-1].add_(change)
    with pytest.raises(StarsweepError, match="differs from its network"):
        check_graph(other, path, draw_labels(10, columns))
