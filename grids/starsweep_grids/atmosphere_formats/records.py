"""One model atmosphere as a file gives it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError

_RUN_TOGETHER = re.compile(r"-(?<=[\d*]-)")
_LAYERS = (10, 1000)


class Labels(NamedTuple):
    teff: float
    logg: float
    feh: float
    afe: float

    def __str__(self) -> str:
        return "Teff {:.0f} K, log g {:.2f}, [Fe/H] {:.2f}, [α/Fe] {:.2f}".format(*self)


@dataclass(frozen=True, eq=False)
class Model:
    """`columns` (4, layers) are those of `Atmosphere`; `depth` is the Rosseland optical depth."""

    layout: str
    labels: Labels
    depth: Array
    columns: Array
    is_spherical: bool = False

    def __post_init__(self) -> None:
        values = np.vstack([self.depth, self.columns])
        if not (np.isfinite(self.labels).all() and self.labels.teff > 0):
            raise StarsweepError("its Teff, gravity or abundances are impossible")
        if not np.all(np.isfinite(values) & (values > 0)):
            raise StarsweepError("its structure has values that are not positive")
        if np.any(np.diff(values[:2]) <= 0):
            raise StarsweepError("its column mass or optical depth does not rise with depth")


def layer_table(rows: Sequence[str], start: int, layers: int, columns: Sequence[int]) -> Array:
    """Shape (columns, layers), from the rows that begin at `start`."""
    if not _LAYERS[0] <= layers <= _LAYERS[1]:
        raise StarsweepError(f"it has {layers} layers, not {_LAYERS[0]} to {_LAYERS[1]}")
    block = rows[start : start + layers]
    if len(block) < layers:
        raise StarsweepError(f"it is cut short, after {len(block)} of {layers} layers")
    # Fortran's negative numbers can touch the column before them.
    cells = [row.split() for row in _RUN_TOGETHER.sub(" -", "\n".join(block)).split("\n")]
    try:
        return np.array([[float(row[column]) for row in cells] for column in columns])
    except (ValueError, IndexError) as error:
        raise StarsweepError(f"its table is not {layers} whole rows of numbers") from error


def find(pattern: str, text: str, what: str) -> re.Match[str]:
    if not (found := re.search(pattern, text)):
        raise StarsweepError(f"it does not give {what}")
    return found
