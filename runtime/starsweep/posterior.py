"""The result of a fit."""

# So that `inspect.signature` works on functions that name a type which is imported late.
from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError, suggestion
from starsweep.files import create_hdf5, open_hdf5
from starsweep.quantities import QUANTITIES, unit_of
from starsweep.samplers.samples import effective_size, resample

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_FACTS = (
    "name",
    "log_z",
    "log_z_error",
    "ess",
    "flags",
    "notes",
    "extras",
    "provenance",
    "cpu_seconds",
)


def weighted_quantiles(
    values: Array, weights: Array, shares: Sequence[float] = (0.15866, 0.5, 0.84134)
) -> Array:
    """By default the median between the ends of the central 1σ interval."""
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return np.asarray(np.interp(np.multiply(shares, weights.sum()), below, values[order]))


@dataclass(frozen=True, repr=False, eq=False)
class Posterior:
    """Weighted samples of each fitted quantity, shape (n,), with all that is needed to read them.

    `extras` are further columns of the summary row. `views` hold the data and the best model for
    plots, and `provenance` the priors, settings, seed, versions and model hashes.
    """

    name: str
    samples: dict[str, Array]
    weights: Array
    log_likelihood: Array
    log_z: float
    log_z_error: float
    ess: float
    flags: list[str]
    notes: list[str]
    extras: dict[str, Any]
    views: dict[str, dict[str, Array]]
    provenance: dict[str, Any]
    cpu_seconds: float

    def __repr__(self) -> str:
        return f"<Posterior of {self.name}: {self.ess:.0f} effective samples, flags {self.flags}>"

    def __getitem__(self, quantity: str) -> Array:
        """Its samples, which go with `weights`."""
        if quantity not in self.samples:
            raise StarsweepError(
                f"'{quantity}' was not fitted; {suggestion(quantity, self.samples)}"
            )
        return self.samples[quantity]

    def quantiles(self, quantity: str) -> tuple[float, float, float]:
        """The 16th percentile, the median and the 84th."""
        low, median, high = weighted_quantiles(self[quantity], self.weights).tolist()
        return low, median, high

    def row(self) -> dict[str, Any]:
        """The summary row. A quantity that was not fitted is None."""
        row: dict[str, Any] = {"name": self.name, "status": "ok", "flags": " ".join(self.flags)}
        row |= {key: getattr(self, key) for key in ("log_z", "log_z_error", "ess", "cpu_seconds")}
        for name in dict.fromkeys([*QUANTITIES, *self.samples]):
            low, median, high = self.quantiles(name) if name in self.samples else (None,) * 3
            row |= {name: median, f"{name}_p16": low, f"{name}_p84": high}
        return row | self.extras | {"notes": "; ".join(self.notes)}

    def summary(self) -> Table:
        """An astropy table with a row for each fitted quantity."""
        from astropy.table import Table

        low, median, high = np.array([self.quantiles(name) for name in self.samples]).T
        columns = {"quantity": list(self.samples), "median": median, "p16": low, "p84": high}
        table = Table(columns | {"unit": [unit_of(name) for name in self.samples]})
        for name in ("median", "p16", "p84"):
            table[name].format = ".6g"
        return table

    def resample(self, count: int | None = None, *, seed: int = 0) -> Self:
        """`count` samples of equal weight in random order; by default, the effective number."""
        rng, count = np.random.default_rng(seed), count or round(self.ess)
        rows = rng.permutation(resample(self.weights, count, rng))
        return replace(
            self,
            samples={name: values[rows] for name, values in self.samples.items()},
            weights=np.full(count, 1 / count),
            log_likelihood=self.log_likelihood[rows],
            ess=min(self.ess, effective_size(np.bincount(rows).astype(float))),
        )

    def to_table(self) -> Table:
        """An astropy table with a row for each sample, its `weight` and its `log_likelihood`."""
        from astropy.table import Table

        columns = self.samples | {"weight": self.weights, "log_likelihood": self.log_likelihood}
        return Table(columns, units={name: unit_of(name) or None for name in self.samples})

    def to_dynesty(self) -> Any:
        """A `dynesty.results.Results`, whose columns are in the order of `samples`.

        Each sample's prior volume is worked back from its weight and likelihood.
        """
        from dynesty.results import Results

        order = np.argsort(self.log_likelihood)
        order = order[self.weights[order] > 0]
        log_l, log_weights = self.log_likelihood[order], np.log(self.weights[order]) + self.log_z
        points = np.column_stack(list(self.samples.values()))[order]
        return Results(
            {
                "samples": points,
                "samples_u": np.full(points.shape, np.nan),
                "samples_id": order,
                "samples_n": np.arange(len(order), 0, -1),
                "niter": len(order),
                "logl": log_l,
                "logwt": log_weights,
                "logvol": np.logaddexp.accumulate((log_weights - log_l)[::-1])[::-1],
                "logz": np.logaddexp.accumulate(log_weights),
                "logzerr": np.full(len(order), self.log_z_error),
            }
        )

    def plot(self, folder: str | Path | None = None) -> dict[str, Figure]:
        """Figures by name: spectrum, sed, kiel, corner. Given a folder, they are saved as PNG."""
        from starsweep.plots import make_figures

        return make_figures(self, None if folder is None else Path(folder))

    def write_to(self, group: Any) -> None:
        """Store it in an open HDF5 file or group."""
        group["facts"] = json.dumps({key: getattr(self, key) for key in _FACTS})
        group.update(weights=self.weights, log_likelihood=self.log_likelihood)
        samples = group.create_group("samples", track_order=True)
        for name, values in self.samples.items():
            samples[name] = values
            samples[name].attrs["unit"] = unit_of(name)
        views = group.create_group("views", track_order=True)
        for name, arrays in self.views.items():
            views.create_group(name).update(arrays)

    @classmethod
    def read_from(cls, group: Any) -> Self:
        def arrays(parent: Any) -> dict[str, Array]:
            return {name: dataset[()] for name, dataset in parent.items()}

        return cls(
            samples=arrays(group["samples"]),
            weights=group["weights"][()],
            log_likelihood=group["log_likelihood"][()],
            views={name: arrays(view) for name, view in group["views"].items()},
            **json.loads(group["facts"][()]),
        )

    def save(self, path: str | Path) -> None:
        """As HDF5, written atomically."""
        with create_hdf5(Path(path), "posterior", FORMAT_VERSION) as file:
            self.write_to(file)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a file that `save` or `starsweep fit` wrote."""
        with open_hdf5(Path(path), "posterior", FORMAT_VERSION) as file:
            return cls.read_from(file)
