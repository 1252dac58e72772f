"""The ONNX emulators. They do not check their domain: callers must, with `card.domain`."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime

from starsweep.arrays import Array
from starsweep.models.calibration import PixelError
from starsweep.models.manifest import EmulatorCard, PhotometryCard, SpectrumCard
from starsweep.wavelengths import LIGHT_SPEED

Labels = Mapping[str, Array]


def open_graph(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    # Batches are small, so threads would only spin; surveys run a process for each core.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _feed(card: EmulatorCard, labels: Labels) -> dict[str, Array]:
    rows = np.empty((len(labels["teff"]), len(card.labels)), dtype=np.float32)
    labels = card.domain.completed(labels)
    for column, name in enumerate(card.labels):
        rows[:, column] = labels[name]
    return {"labels": rows}


class SpectrumEmulator:
    """Normalised flux as coefficients (n, k) of `basis` (k, pixels) on `wavelength` (Å)."""

    error_shape: Array | None = None  # (pixels,): the relative variance of its errors

    def __init__(self, card: SpectrumCard, folder: Path) -> None:
        self.card = card
        self._network = open_graph(card.coefficient_file.verified_path(folder))
        centre = {name: np.array([np.mean(ends)]) for name, ends in card.domain.ranges.items()}
        whole = open_graph(card.file.verified_path(folder))
        self.basis: Array
        self.wavelength: Array
        self.basis, self.wavelength = whole.run(["basis", "wavelength"], _feed(card, centre))

    def corrected(self, error: PixelError) -> Self:
        """With its mean error on real stars taken out, and knowing the shape of the rest."""
        other = copy.copy(self)
        other.basis = (self.basis + error.mixing @ error.templates).astype(self.basis.dtype)
        other.error_shape = error.variance
        return other

    def error_shape_at(self, wavelength: Array, vrad: float) -> Array:
        """`error_shape` on the observed pixels of a star at `vrad` km/s; flat if it is unknown."""
        if self.error_shape is None:
            return np.ones_like(wavelength)
        rest = wavelength / (1 + vrad / LIGHT_SPEED)
        return np.asarray(np.interp(rest, self.wavelength, self.error_shape))

    def coefficients(self, labels: Labels) -> Array:
        return np.asarray(self._network.run(None, _feed(self.card, labels))[0])

    def flux(self, labels: Labels) -> Array:
        """Shape (n, pixels), at rest and at the emulator's own resolution."""
        return np.asarray(self.coefficients(labels) @ self.basis)


class PhotometryEmulator:
    """Bolometric corrections that include extinction."""

    def __init__(self, card: PhotometryCard, folder: Path) -> None:
        self.card = card
        self.bands = tuple(card.bands)
        self._network = open_graph(card.file.verified_path(folder))

    def corrections(self, labels: Labels) -> Array:
        """Magnitudes, shape (n, bands)."""
        return np.asarray(self._network.run(None, _feed(self.card, labels))[0])
