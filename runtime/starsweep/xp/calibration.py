"""How real BP/RP spectra depart from the models."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from starsweep.arrays import Array
from starsweep.files import create_hdf5, open_hdf5

FORMAT_VERSION = 1
_KIND = "BP/RP calibration"
TEFF_NODES = np.geomspace(3000, 10_000, 8)
_NODE_WIDTH = 0.1  # in ln Teff
TRAITS = 3
# σ of ln Teff, log g, [Fe/H] and Av at each node, which few stars are known well enough to measure.
LABEL_ERRORS = np.array(
    [
        [0.025, 0.02, 0.016, 0.015, 0.012, 0.015, 0.02, 0.03],
        [0.4, 0.35, 0.25, 0.25, 0.25, 0.2, 0.15, 0.2],
        [0.3, 0.25, 0.15, 0.12, 0.1, 0.15, 0.25, 0.4],
        [0.15, 0.1, 0.04, 0.03, 0.03, 0.03, 0.03, 0.03],
    ]
).T
ROUGHNESS = np.interp(TEFF_NODES, (3300, 5000), (4, 1))  # of cool models, beside the Sun's
_UNCALIBRATED = 1.5
_COLOURS = (-0.6, 1.0)  # −2.5 log10(BP / RP counts): the span of the flux standards
_GATED = (10.5, 12.0)  # G, across which Gaia changes its windows and exposures


def teff_weights(teff: Array) -> Array:
    """Each star's share in each of `TEFF_NODES`, shape (n, nodes).

    They are smooth, since a fit would take any kink for a sharp thermometer.
    """
    nodes = np.log(TEFF_NODES, dtype=np.float32)[:, None]
    weights = np.exp(-0.5 * np.square((np.log(teff, dtype=np.float32) - nodes) / _NODE_WIDTH))
    return np.asarray((weights / weights.sum(axis=0)).T)


def star_terms(labels: Mapping[str, Array]) -> Array:
    """Shape (n, `TRAITS` × nodes): `teff_weights`, times 1, how poor in metals and how giant."""
    weights = teff_weights(labels["teff"]).T
    poor = np.tanh(-0.7 * labels["feh"]).astype(np.float32)
    giant = (0.5 - 0.5 * np.tanh(labels["logg"] - 3.3)).astype(np.float32)
    return np.concatenate([weights, weights * poor, weights * giant]).T


def flux_terms(colour: Array, magnitude: Array) -> Array:
    """Shape (n, 3): 1, the colour, and whether the star is faint."""
    faint = np.interp(magnitude, _GATED, (-0.5, 0.5))
    return np.column_stack([np.ones_like(colour), colour.clip(*_COLOURS), faint])


def smooth_errors(wavelength: Array) -> Array:
    """The covariance in ln flux of errors like those of model atmospheres: worst in the blue."""
    size = 0.007 + 0.035 / (1 + np.exp((wavelength - 410) / 20))
    gaps = np.abs(np.subtract.outer(np.log(wavelength), np.log(wavelength)))
    shape = 0.6 * np.exp(-gaps / 0.15) + 0.35 * np.exp(-gaps / 0.02) + 0.05 * np.eye(len(size))
    return np.asarray(np.outer(size, size) * shape)


@dataclass(frozen=True)
class XpCalibration:
    """In ln flux, with the bands along the last axis.

    DR3's flux is too high by `flux_terms` @ `flux_bias`, and a real star is brighter than its model
    by `star_terms` @ `star_bias`. The rest has the covariance `floor` (nodes, bands, bands), and
    also looks like errors in ln Teff, log g, [Fe/H] and Av of σ `label_errors` (nodes, 4).
    """

    flux_bias: Array
    star_bias: Array
    floor: Array
    label_errors: Array

    @classmethod
    def guessed(cls, wavelength: Array) -> Self:
        """For models that have met no real star."""
        nodes, bands = len(TEFF_NODES), len(wavelength)
        return cls(
            np.zeros((3, bands)),
            np.zeros((TRAITS * nodes, bands)),
            ROUGHNESS[:, None, None] ** 2 * smooth_errors(wavelength),
            _UNCALIBRATED * LABEL_ERRORS,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_hdf5(path, _KIND, FORMAT_VERSION) as file:
            return cls(*(file[field.name][:].astype(float) for field in fields(cls)))

    def save(self, path: Path) -> None:
        with create_hdf5(path, _KIND, FORMAT_VERSION) as file:
            file.update({name: values.astype("f4") for name, values in vars(self).items()})
