"""The labels for which an emulator is valid."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import model_validator

from starsweep.arrays import Array, Mask
from starsweep.quantities import FURTHER_LABELS
from starsweep.schema import Schema

Outline = tuple[tuple[float, float], ...]


class Domain(Schema):
    """A range for each label, less the corners of the Kiel diagram that have no atmospheres.

    `lowest_logg` and `highest_logg` are (Teff, log g) points joined by straight lines.
    """

    ranges: dict[str, tuple[float, float]]
    lowest_logg: Outline = ()
    highest_logg: Outline = ()

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for name, (low, high) in self.ranges.items():
            if low >= high:
                raise ValueError(f"the range of {name} must rise, not run from {low} to {high}")
        for outline in (self.lowest_logg, self.highest_logg):
            if list(outline) != sorted(outline):
                raise ValueError("a log g outline must be in order of rising Teff")
        return self

    def logg_limits(self, teff: Array) -> tuple[Array, Array]:
        """The lowest and highest valid log g at each Teff."""
        low, high = self.ranges["logg"]

        def along(outline: Outline, default: float) -> Array:
            points = np.array(outline or ((0.0, default),))
            return np.asarray(np.clip(np.interp(teff, points[:, 0], points[:, 1]), low, high))

        return along(self.lowest_logg, low), along(self.highest_logg, high)

    @property
    def further(self) -> dict[str, tuple[float, float]]:
        """The ranges of any labels beyond the usual ones, such as `mg_fe`."""
        return {name: ends for name, ends in self.ranges.items() if name in FURTHER_LABELS}

    def completed(self, labels: Mapping[str, Array]) -> Mapping[str, Array]:
        """With each further label that is not given at the middle of its range."""
        absent = [name for name in self.further if name not in labels]
        middles = {n: np.full(len(labels["teff"]), np.mean(self.ranges[n])) for n in absent}
        return {**labels, **middles} if absent else labels

    def contains(self, labels: Mapping[str, Array]) -> Mask:
        """Which rows are valid. Each label has shape (n,); NaN is outside."""
        low, high = self.logg_limits(labels["teff"])
        inside, labels = (labels["logg"] >= low) & (labels["logg"] <= high), self.completed(labels)
        for name, (first, last) in self.ranges.items():
            inside &= (labels[name] >= first) & (labels[name] <= last)
        return inside

    def clip(self, labels: Mapping[str, Array]) -> dict[str, Array]:
        """The labels, each moved to its nearest valid value."""
        labels = self.completed(labels)
        clipped = {name: np.clip(labels[name], *ends) for name, ends in self.ranges.items()}
        return clipped | {"logg": np.clip(labels["logg"], *self.logg_limits(clipped["teff"]))}
