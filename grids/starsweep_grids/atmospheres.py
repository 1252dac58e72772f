"""Model atmospheres, from networks that were fitted to the C3K grid."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep_grids import sources
from starsweep_grids.pickles import load_data_pickle

LABEL_RANGES = {"teff": (2500, 50_000), "logg": (-1, 5.5), "feh": (-4, 1.5), "afe": (-0.2, 0.6)}
_HANDOVER = (8000.0, 8500.0)  # K: both networks were fitted here, and a jump cannot be emulated
_DEEP_FROM = 73  # of 80 layers; about 1.6 times Teff


class UnphysicalModelError(Exception):
    """An atmosphere or spectrum that must stay out of a grid. The message says why."""


@dataclass(frozen=True)
class Atmosphere:
    """A plane-parallel structure from the top down. Each array has shape (layers,), in cgs."""

    column_mass: Array
    temperature: Array
    gas_pressure: Array
    electron_density: Array

    def __post_init__(self) -> None:
        if not all(np.all(np.isfinite(column) & (column > 0)) for column in vars(self).values()):
            raise UnphysicalModelError("the atmosphere has values that are not positive")
        if np.any(np.diff(self.column_mass) <= 0):
            raise UnphysicalModelError("column mass does not rise with depth")


@cache
def _networks(kind: str) -> list[dict[str, Any]]:
    member = f"atmosnet/data/atmosnet_c3k_300neurons_{kind}.pkl"
    return list(load_data_pickle(sources.ATMOSPHERES.read(member))[:4])


def _evaluate(network: dict[str, Any], labels: Array) -> Array:
    layer = (labels - network["x_min"]) / (network["x_max"] - network["x_min"]) - 0.5
    for index in range(2):
        layer = network[f"w_array_{index}"] @ layer + network[f"b_array_{index}"]
        layer = np.maximum(layer, 0.01 * layer)
    # The outputs are base-10 logarithms, though the source package takes them as natural ones.
    return np.asarray(10 ** (network["w_array_2"] @ layer + network["b_array_2"]))


def c3k_atmosphere(teff: float, logg: float, feh: float, afe: float) -> Atmosphere:
    """The atmosphere at labels inside `LABEL_RANGES`."""
    labels = np.array([teff, logg, feh, afe])
    hot = np.sin(np.interp(teff, _HANDOVER, (0, np.pi / 2))) ** 2
    columns = np.prod(
        [
            [_evaluate(each, labels) ** share for each in _networks(kind)]
            for kind, share in (("cool", 1 - hot), ("hot", hot))
            if share > 0
        ],
        axis=0,
    )
    # The networks can fold back far below the photosphere, where no light comes from.
    folds = np.flatnonzero(np.diff(columns[0, _DEEP_FROM:]) <= 0)
    return Atmosphere(*columns[:, : _DEEP_FROM + folds[0] + 1 if len(folds) else None])
