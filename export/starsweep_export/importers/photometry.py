"""MINESweeper's photometric networks, one to a band, as one emulator."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from starsweep.arrays import Array
from starsweep.bands import canonical_band
from starsweep.errors import StarsweepError
from starsweep.models.baseline import Sample
from starsweep.models.domain import Domain
from starsweep.models.manifest import BandCard, PhotometryCard
from starsweep.readers.formats import naming
from starsweep_export.baselines import MOST_CORRECTIONS, rounded_errors, run_graph
from starsweep_export.cards import with_units
from starsweep_export.folder import store
from starsweep_export.importers.bands import require_system
from starsweep_export.importers.cards import NOTES, provenance, references
from starsweep_export.importers.graphs import Graph
from starsweep_export.importers.networks import (
    Layer,
    Network,
    in_kelvin,
    probes,
    read_network,
    shared_range,
    torch_keys,
)
from starsweep_grids.foreign_files import open_foreign
from starsweep_grids.photometry_recipe import LABELS

_NAME = re.compile(r"nnMIST_(.+)\.h(?:df)?5", re.IGNORECASE)
_LAYERS = torch_keys("lin", (1, 2, 3))
_ONLY_RV = (3.09, 3.11)  # A network with no Rv has MIST's 3.1.
_MOST_BANDS = 500
_PROBES = 1024


def _named_files(paths: Sequence[Path]) -> list[tuple[str, Path]]:
    found = []
    for path in paths:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        named = [(match[1], file) for file in files if (match := _NAME.fullmatch(file.name))]
        if not named:
            cause = "no file is named like nnMIST_2MASS_J.h5" if path.exists() else "no such file"
            raise StarsweepError(f"{path}: {cause}")
        found += named
    if len(found) > _MOST_BANDS:
        raise StarsweepError(f"{paths[0]}: over the limit of {_MOST_BANDS} photometric networks")
    return found


def _band_files(paths: Sequence[Path], known: Mapping[str, BandCard]) -> dict[str, Path]:
    """In the order of `known`. MIST's DR2Rev curves are Starsweep's DR2, so they beat MAW's."""
    files: dict[str, Path] = {}
    undescribed = []
    for name, path in sorted(_named_files(paths), key=lambda each: "maw" in each[0].lower()):
        if (band := canonical_band(name)) not in known:
            undescribed.append(band)
        elif files.setdefault(band, path) != path:
            print(f"Left out {path}, as {files[band].name} is also {band}", file=sys.stderr)
    if undescribed:
        advice = (
            f"the system and wavelength of {', '.join(undescribed)} are unknown: give each as in "
            f"--band {undescribed[0]}=AB:6200"
        )
        if not files:
            raise StarsweepError(advice)
        print(f"Left out some bands, as {advice}", file=sys.stderr)
    return {band: files[band] for band in known if band in files}


def _read(path: Path) -> Network:
    with open_foreign(path) as file:
        keys = sorted(f"model/{name}" for name in file.get("model", ()))
        if set(keys) != {key for layer in _LAYERS for key in layer}:
            raise StarsweepError(
                f"not an nnMIST network; its keys are {', '.join([*file, *keys][:40])}"
            )
        network = read_network(file, _LAYERS, ("xmin", "xmax"), "sigmoid", shift=0)
        if len(network.low) not in (5, 6) or len(network.layers[-1][1]) != 1:
            raise StarsweepError(
                f"it needs one output, and five or six inputs: {', '.join(LABELS)}"
            )
        return in_kelvin(network, [index == 0 for index in range(len(network.low))])


def _domain(networks: Sequence[Network]) -> Domain:
    """Of the labels that any of the networks takes."""
    if len({len(each.low) for each in networks}) > 1:
        raise StarsweepError(
            "some of the photometric networks take Rv and some do not; choose one kind"
        )
    lows, highs = (
        np.transpose([getattr(each, end) for each in networks]) for end in ("low", "high")
    )
    ends = zip(LABELS, lows, highs, strict=False)
    return Domain(ranges={name: shared_range(name, low, high) for name, low, high in ends})


def _stacked(layers: Sequence[Layer]) -> Layer:
    """One layer of every network. Narrower ones get units that nothing reads."""
    rows, columns = map(max, zip(*(weight.shape for weight, _ in layers), strict=True))
    weights, biases = np.zeros((len(layers), rows, columns)), np.zeros((len(layers), rows))
    for index, (weight, bias) in enumerate(layers):
        weights[index, : len(weight), : weight.shape[1]], biases[index, : len(bias)] = weight, bias
    return weights, biases


def _write_graph(networks: Sequence[Network], centre: Array, path: Path) -> None:
    first = [each.first_layer(np.eye(len(centre)), centre) for each in networks]
    second, last = ([each.layers[depth] for each in networks] for depth in (1, 2))
    graph = Graph(len(centre))
    hidden = graph.hidden(centre, [_stacked(first), _stacked(second)], "sigmoid")
    by_band = graph.node("Flatten", graph.linear(hidden, _stacked(last)))
    graph.node("Transpose", by_band, name="corrections")
    graph.save(path, {"corrections": ("batch", len(networks))})


def import_photometry(
    paths: Sequence[Path], known: Mapping[str, BandCard], folder: Path
) -> PhotometryCard:
    """From files or folders of them. `known` describes the bands that may be among them."""
    files = _band_files(paths, known)
    networks = [_read(path) for path in files.values()]
    for (band, path), network in zip(files.items(), networks, strict=True):
        with naming(path):
            require_system(band, known[band], network)
    domain = _domain(networks)
    labels, graph = probes(domain, _PROBES), folder / "photometry.onnx"
    _write_graph(networks, labels.mean(axis=0), graph)
    original = np.hstack([each(labels) for each in networks])
    found = run_graph(graph, "corrections", labels)
    wavelength = np.array([known[band].wavelength for band in files])
    baseline = folder / "baseline-photometry.h5"
    return PhotometryCard(
        **provenance(files.values(), "A photometric network in the nnMIST layout", layout="nnMIST"),
        file=store(graph),
        notes=NOTES,
        labels=with_units(domain.ranges),
        domain=Domain(ranges=domain.ranges | {"rv": domain.ranges.get("rv", _ONLY_RV)}),
        holdout=rounded_errors(found - original),
        baseline=references(
            Sample(labels, original), found, wavelength, MOST_CORRECTIONS, baseline
        ),
        bands={band: known[band] for band in files},
    )
