"""Atmospheres interpolated in a grid of models, which may be ragged and have holes."""

import gzip
import io
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from typing import Any, Literal

import numpy as np
from scipy.interpolate import PchipInterpolator

from starsweep.errors import StarsweepError
from starsweep.models.domain import Domain
from starsweep_grids import sources
from starsweep_grids.atmosphere_formats import reading
from starsweep_grids.atmosphere_formats.records import Labels, Model
from starsweep_grids.atmospheres import Atmosphere, UnphysicalModelError
from starsweep_grids.named_files import FileSet
from starsweep_grids.sampling import outline_teff, sobol_labels

PublishedGrid = Literal["atlas9", "marcs"]
Weighted = list[tuple[float, Model]]

PUBLISHED_GRIDS = {"atlas9": sources.ATLAS9, "marcs": sources.MARCS}
# The widest steps to interpolate across, from the outermost axis in. Teff's is in its logarithm.
_WIDEST = {"feh": 1.5, "afe": 0.6, "teff": math.log(1.25), "logg": 1.5}
_SAME = 1e-6
_LAYERS = 72
_PROBES = 1024


def _place(labels: Labels, axis: str) -> float:
    return math.log(labels.teff) if axis == "teff" else float(getattr(labels, axis))


def _nearest(tree: dict[float, Any], keys: Iterable[float], rest: list[tuple[str, float]]) -> Any:
    """The first of `keys` whose branch holds the rest of the labels, with its models."""
    return next(((key, found) for key in keys if (found := _weigh(tree[key], rest))), (None, []))


def _weigh(tree: Any, wanted: list[tuple[str, float]]) -> Weighted:
    """Linear weights between the nearest models on both sides, axis by axis; none if outside."""
    if not wanted:
        return [(1.0, tree)]
    (axis, x), rest = wanted[0], wanted[1:]
    keys = sorted((k for k in tree if abs(k - x) <= _WIDEST[axis]), key=lambda k: abs(k - x))
    if exact := _nearest(tree, [key for key in keys if abs(key - x) <= _SAME], rest)[1]:
        return list(exact)
    low, below = _nearest(tree, [key for key in keys if key < x - _SAME], rest)
    high, above = _nearest(tree, [key for key in keys if below and key > x + _SAME], rest)
    if not above or high - low > _WIDEST[axis] + _SAME:
        return []
    share = (x - low) / (high - low)
    return [(w * (1 - share), m) for w, m in below] + [(w * share, m) for w, m in above]


@lru_cache(maxsize=10_000)
def _log_columns(model: Model) -> Any:
    """As a function of the logarithm of depth."""
    return PchipInterpolator(np.log(model.depth), np.log(model.columns), axis=1)


class AtmosphereGrid:
    """Of models with the same labels, the last is used."""

    def __init__(self, models: Iterable[Model]) -> None:
        by_labels = {model.labels: model for model in models}
        # MARCS's standard grid, for one, has a single [α/Fe] at each [Fe/H].
        self.follows_alpha = len({x[2:] for x in by_labels}) > len({x.feh for x in by_labels})
        self._axes = [axis for axis in _WIDEST if axis != "afe" or self.follows_alpha]
        self._tree: dict[float, Any] = {}
        for labels, model in by_labels.items():
            *outer, innermost = (_place(labels, axis) for axis in self._axes)
            branch = self._tree
            for key in outer:
                branch = branch.setdefault(key, {})
            branch[innermost] = model

    def _around(self, labels: Labels) -> Weighted:
        return _weigh(self._tree, [(axis, _place(labels, axis)) for axis in self._axes])

    def __call__(self, teff: float, logg: float, feh: float, afe: float) -> Atmosphere:
        """Logarithms are interpolated at equal Rosseland depths."""
        if not (around := self._around(Labels(teff, logg, feh, afe))):
            raise UnphysicalModelError("no model atmospheres surround it")
        depths = np.log([model.depth[[0, -1]] for _, model in around])
        depth = np.linspace(depths[:, 0].max(), depths[:, 1].min(), _LAYERS)
        logs = np.sum([weight * _log_columns(model)(depth) for weight, model in around], axis=0)
        return Atmosphere(*np.exp(logs))

    def require_covered(self, domain: Domain) -> None:
        """An emulator would extrapolate into any part of its domain that has no spectra."""
        for labels in _probes(domain):
            if not self._around(labels):
                raise StarsweepError(
                    f"no model atmospheres surround {labels}; narrow domain.ranges, lowest_logg "
                    "or highest_logg"
                )


def _probes(domain: Domain) -> Iterator[Labels]:
    """Points on the edges of a domain, then all over it."""
    teff = np.append(outline_teff(domain)[::10], domain.ranges["teff"][1])
    for logg, feh, afe in product(
        domain.logg_limits(teff), domain.ranges["feh"], domain.ranges["afe"]
    ):
        yield from (Labels(*point, feh, afe) for point in zip(teff, logg, strict=True))
    four = domain.model_copy(update={"ranges": {n: domain.ranges[n] for n in Labels._fields}})
    yield from (Labels(*row) for row in sobol_labels(four, Labels._fields, _PROBES, 0))


@cache
def published_grid(name: PublishedGrid) -> AtmosphereGrid:
    member, marker = ("kurucz", reading.ATLAS) if name == "atlas9" else ("marcs", reading.MARCS)
    content = PUBLISHED_GRIDS[name].read(f"roland/atmos/{member}_data.txt.gz")
    models = []
    with gzip.open(io.BytesIO(content), "rt", encoding="ascii") as rows:
        for text in reading.model_texts(rows, marker):
            with suppress(StarsweepError):  # A faulty model is one more hole.
                models.append(reading.READERS[marker](text))
    if name == "atlas9":  # A few state a metallicity that is not their file's.
        return AtmosphereGrid(model for model in models if model.labels.feh % 0.5 == 0)
    # Holes have been filled with copies of neighbours, a few of them from other [α/Fe].
    return AtmosphereGrid(model for model in models if model.labels.afe == 0)


@lru_cache(maxsize=4)
def own_grid(files: FileSet, _digest: str) -> AtmosphereGrid:
    models, origins = [], dict[tuple[Labels, bool], object]()
    for path in files.paths():
        for model in reading.read_models(path):
            if (key := (model.labels, model.is_spherical)) in origins:
                raise StarsweepError(
                    f"{origins[key]} and {path} both have a model of {model.labels}; keep one "
                    "microturbulence, mass and composition"
                )
            origins[key] = path
            models.append(model)
    # Where MARCS has both geometries, that of the synthesis wins.
    return AtmosphereGrid(sorted(models, key=lambda model: not model.is_spherical))
