"""A spectral network as an emulator: its last layer is the basis, and the rest the coefficients."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from starsweep.arrays import Array, Indices
from starsweep.errors import StarsweepError
from starsweep.models.baseline import Sample
from starsweep.models.domain import Domain
from starsweep.models.manifest import SpectrumCard
from starsweep.readers.formats import naming
from starsweep_export.baselines import MOST_FLUXES, rounded_errors, run_graph
from starsweep_export.cards import with_ignored, with_units
from starsweep_export.folder import store
from starsweep_export.importers.cards import NOTES, provenance, references
from starsweep_export.importers.graphs import Graph
from starsweep_export.importers.networks import probes, shared_range
from starsweep_export.importers.spectral_files import (
    KNOWN_LABELS,
    Given,
    SpectralNetwork,
    read_spectral_network,
)

_PIXELS_PER_FWHM = 2.8  # the fewest, as in Starsweep's own grids
_GAP = 10  # typical pixels; anything wider parts two windows
_FEWEST_PIXELS = 100
_MOST_VALUES = 200_000_000  # in a basis
_FLUX_LEVELS = (0.1, 1.5)
_PROBES = 128


def _domain(source: SpectralNetwork) -> Domain:
    network, ranges = source.network, {}
    for name in filter(source.inputs.__contains__, KNOWN_LABELS):
        taken = [index for index, each in enumerate(source.inputs) if each == name]
        ranges[name] = shared_range(name, network.low[taken], network.high[taken])
    return Domain(ranges=ranges)


def _stretches(wavelength: Array) -> Sequence[Indices]:
    """The pixels of each window, such as APOGEE's three chips."""
    steps = np.diff(np.log(wavelength))
    parts = np.split(
        np.arange(len(wavelength)), np.flatnonzero(steps > _GAP * np.median(steps)) + 1
    )
    if not (kept := [part for part in parts if len(part) >= _FEWEST_PIXELS]):
        raise StarsweepError(f"it has no {_FEWEST_PIXELS} pixels in a row without a gap")
    if lost := len(wavelength) - sum(map(len, kept)):
        print(f"Left out {lost} pixels, in stretches of under {_FEWEST_PIXELS}", file=sys.stderr)
    return kept


def _even_pixels(wavelength: Array, resolution: float, components: int) -> Array:
    """Even in ln λ between the same ends, and no coarser than the original's typical pixel."""
    logs = np.log(wavelength)
    step = min(float(np.median(np.diff(logs))), 1 / (_PIXELS_PER_FWHM * resolution))
    count = int(np.ceil(np.ptp(logs) / step - 0.01)) + 1
    if count * components > _MOST_VALUES:
        raise StarsweepError(f"its basis would have over {_MOST_VALUES:,} values")
    return np.geomspace(wavelength[0], wavelength[-1], count)


def _resampled(values: Array, wavelength: Array, onto: Array) -> Array:
    return np.asarray(make_interp_spline(np.log(wavelength), values, k=5, axis=1)(np.log(onto)))


class _Conversion:
    def __init__(self, source: SpectralNetwork, path: Path) -> None:
        self.source, self.path, self.domain = source, path, _domain(source)
        network = source.network
        mixing = np.array(
            [[each == name for name in self.domain.ranges] for each in source.inputs], float
        )
        held = np.array([0.0 if isinstance(each, str) else each for each in source.inputs])
        self.labels = probes(self.domain, _PROBES)
        self.centre = self.labels.mean(axis=0)
        self.layers = [
            network.first_layer(mixing, mixing @ self.centre + held),
            *network.layers[1:-1],
        ]
        inputs = self.labels @ mixing.T + held
        self.flux, self.typical = network(inputs), network.hidden(inputs).mean(axis=0)
        if not _FLUX_LEVELS[0] < (level := np.median(self.flux)) < _FLUX_LEVELS[1]:
            raise StarsweepError(f"it does not give normalised flux, as its median is {level:.3g}")

    def _write_graphs(self, basis: Array, wavelength: Array, folder: Path) -> tuple[Path, Path]:
        whole, brief = folder / "spectra.onnx", folder / "coefficients.onnx"
        graph = Graph(len(self.centre))
        hidden = graph.hidden(self.centre, self.layers, self.source.network.activation)
        # A leading 1 weights the mean spectrum.
        padded = graph.node("Pad", hidden, graph.constant(np.array([0, 1, 0, 0]), np.int64))
        graph.node("Add", padded, np.r_[1, -self.typical], name="coefficients")
        outputs = {"coefficients": ("batch", len(basis))}
        graph.save(brief, outputs)
        graph.node("Identity", basis, name="basis")
        graph.node("Identity", graph.constant(wavelength, np.float64), name="wavelength")
        graph.node("MatMul", "coefficients", "basis", name="flux")
        rest = {"basis": basis.shape, "wavelength": wavelength.shape}
        graph.save(whole, {"flux": ("batch", len(wavelength)), **outputs, **rest})
        return whole, brief

    def card(self, pixels: Indices, folder: Path) -> SpectrumCard:
        source = self.source
        weight, bias = (part[pixels] for part in source.network.layers[-1])
        own, flux = source.wavelength[pixels], self.flux[:, pixels]
        even = _even_pixels(own, source.resolution, weight.shape[1])
        basis = _resampled(np.vstack([bias + weight @ self.typical, weight.T]), own, even)
        whole, brief = self._write_graphs(basis, even, folder)
        found, original = run_graph(whole, "flux", self.labels), _resampled(flux, own, even)
        credit = f"A spectral network in the {source.layout} layout"
        return SpectrumCard(
            **provenance([self.path], credit, layout=source.layout, inputs=source.inputs),
            file=store(whole),
            coefficient_file=store(brief),
            notes=NOTES,
            labels=with_units(self.domain.ranges),
            domain=with_ignored(self.domain),
            # Back on the original's pixels, so that what the resampling loses is counted.
            holdout=rounded_errors(_resampled(found, even, own) - flux),
            baseline=references(
                Sample(self.labels, original),
                found,
                even,
                MOST_FLUXES,
                folder / "baseline-spectra.h5",
            ),
            window=(np.ceil(10 * own[0]) / 10, np.floor(10 * own[-1]) / 10),
            medium=source.medium,
            resolution=source.resolution,
        )


def import_spectra(path: Path, given: Given, folder: Path) -> dict[str, SpectrumCard]:
    """Write the graphs of each of a network's windows into `folder`."""
    source = read_spectral_network(path, given)
    with naming(path):
        conversion = _Conversion(source, path)
        cards = [conversion.card(pixels, folder) for pixels in _stretches(source.wavelength)]
    return {"{:g}-{:g}".format(*card.window): card for card in cards}
