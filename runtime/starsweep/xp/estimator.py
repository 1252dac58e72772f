"""From stars to rows of results, a batch at a time, by any of the methods."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError, suggestion
from starsweep.priors.distributions import Gaussian, Prior
from starsweep.settings import Settings
from starsweep.star import Measurement, Star
from starsweep.xp.aeneas import Aeneas
from starsweep.xp.comparison import SAME_MAGNITUDE, Comparison, Forward, Spectra, rough_magnitude
from starsweep.xp.estimates import Estimates, combined, from_aeneas, from_ilium, from_svm
from starsweep.xp.ilium import Fit, Hints, Ilium
from starsweep.xp.instrument import Bands
from starsweep.xp.labels import COORDINATES, as_coordinate, labels_at
from starsweep.xp.models import XpModels
from starsweep.xp.priors import DERIVED, XpPriors

Method = Literal["svm", "ilium", "aeneas-p", "aeneas-pq", "best"]
BATCH = 64  # stars; more would not stay in the processor's cache
_ROUNDS, _SAMPLES_A_ROUND = 5, 60
_NONE = (0.0, math.inf)
_MAGNITUDE_FLOOR = 0.02  # of G, or of the spectrum's own when there is none

Row = dict[str, Any]


def as_method(given: str | None) -> Method:
    """By default Aeneas, with the parallax of any star that has one."""
    name = str(given or "aeneas-pq").strip().lower().replace("_", "-")
    if name not in (known := get_args(Method)):
        raise StarsweepError(f"unknown method '{given}'; {suggestion(name, known)}")
    return name  # type: ignore[return-value]


class _Ready(NamedTuple):
    star: Star
    seed: int
    bands: Bands
    parallax: Measurement
    priors: dict[str, Prior]


@dataclass(frozen=True)
class Estimator:
    models: XpModels
    settings: Settings
    method: Method

    def __post_init__(self) -> None:
        _ = self.priors.space
        is_real = self.ilium.forward.is_real
        kinds = {card.is_for_real_stars for card in self.models.manifest.svms}
        if self.method in ("svm", "best") and is_real not in kinds:
            raise StarsweepError(f"{self.models.folder}: it has no SVM for these settings")

    @cached_property
    def priors(self) -> XpPriors:
        return XpPriors(self.settings, self.models.manifest.domain)

    @cached_property
    def ilium(self) -> Ilium:
        return Ilium(Forward(self.models, self.settings.uses_model_error), self.priors.space)

    @cached_property
    def _usable(self) -> set[str]:
        """The quantities whose priors and measurements this method takes."""
        free = {COORDINATES[axis] for axis in self.priors.space.free}
        own = {"svm": set(), "ilium": free, "aeneas-p": free | {"radius", "luminosity"}}
        return own.get(self.method, free | set(DERIVED))

    @property
    def used_priors(self) -> dict[str, Prior]:
        """Only Aeneas has any of its own."""
        is_sampled = self.method not in ("svm", "ilium")
        return self.priors.stated if is_sampled else self.settings.priors

    def _parallax(self, star: Star) -> Measurement:
        """A distance stands in for one."""
        if "parallax" in star.measurements:
            return self.settings.used_parallax(*star.measurements["parallax"])
        distance, error = star.measurements.get("distance", (0, 0))
        return (1000 / distance, 1000 * error / distance**2) if distance else _NONE

    def _ready(self, star: Star, seed: int) -> _Ready:
        if star.xp is None:
            raise StarsweepError("it has no BP/RP spectrum")
        bands = self.ilium.forward.observed(star.xp, star.g_magnitude[0])
        if self.method == "svm" and not bands.valid.all():
            raise StarsweepError("the SVM needs all of BP and RP; use another method")
        is_sampled = self.method not in ("svm", "ilium")
        priors = self.priors.for_star(star.coordinates, star.measurements) if is_sampled else {}
        return _Ready(star, seed, bands, self._parallax(star), priors)

    def _hints(self, batch: Sequence[_Ready]) -> Hints:
        """Each star's measurements and Gaussian priors."""
        moment, weight = np.zeros((2, len(batch), 1, len(COORDINATES)))
        for row, each in enumerate(batch):
            priors = (each.priors or self.priors.stated).items()
            given = [(name, (p.mean, p.sigma)) for name, p in priors if type(p) is Gaussian]
            for name, (value, error) in (*given, *each.star.measurements.items()):
                if name in COORDINATES:
                    value, error = (
                        (np.log(value), error / value) if name == "teff" else (value, error)
                    )
                    moment[row, 0, COORDINATES.index(name)] += value / error**2
                    weight[row, 0, COORDINATES.index(name)] += 1 / error**2
        return Hints(moment / np.where(weight > 0, weight, 1), weight)

    def _aeneas(self, batch: Sequence[_Ready], fit: Fit, hints: Hints, method: str) -> Estimates:
        stars = [each.star for each in batch]
        parallax = np.array([each.parallax if method == "aeneas-pq" else _NONE for each in batch])
        magnitude = np.array([star.g_magnitude for star in stars])
        magnitude[:, 1] = np.hypot(magnitude[:, 1], _MAGNITUDE_FLOOR)
        names = {name for star in stars for name in star.measurements} & self._usable
        measured = {
            name: np.array([star.measurements.get(name, _NONE) for star in stars])
            for name in sorted(names - {"parallax", "distance"})
        }
        priors, is_mock = [each.priors for each in batch], self.settings.preset == "mock"
        aeneas = Aeneas(self.ilium, fit, hints, parallax, magnitude, priors, measured, is_mock)
        wanted = self.settings.ess if "ess" in self.settings.model_fields_set else 0
        chains = aeneas.samples(
            [each.seed for each in batch], max(_ROUNDS, wanted // _SAMPLES_A_ROUND)
        )
        return from_aeneas(chains, fit, self.priors.space, np.isfinite(parallax[:, 1]))

    def _estimates(self, batch: Sequence[_Ready]) -> Estimates:
        spectra = Spectra.stack([each.bands for each in batch])
        if self.method == "svm":
            return from_svm(self.ilium.forward, spectra)
        fit = self.ilium.fit(spectra, hints := self._hints(batch), is_quick=self.method == "ilium")
        if self.method == "ilium":
            return from_ilium(fit, self.priors.space)
        if self.method != "best":
            return self._aeneas(batch, fit, hints, self.method)
        each = {
            "svm": from_svm(self.ilium.forward, spectra),
            "ilium": from_ilium(fit, self.priors.space),
        }
        each["aeneas_p"] = self._aeneas(batch, fit, hints, "aeneas-p")
        has_parallax = any(ready.parallax != _NONE for ready in batch)
        return combined(
            self._aeneas(batch, fit, hints, "aeneas-pq") if has_parallax else each["aeneas_p"], each
        )

    def _described(self, ready: _Ready, flags: list[str]) -> Row:
        star, method = ready.star, self.method
        if method in ("aeneas-pq", "best"):
            method = "aeneas-p" if ready.parallax == _NONE else "aeneas-pq"
        flags += self.models.instrument.partial_flags(ready.bands.valid)
        gap = rough_magnitude(float(ready.bands.flux.sum())) - star.g_magnitude[0]
        if abs(gap) > SAME_MAGNITUDE and ready.bands.valid.all():
            flags.append("poor_fit:photometry")
        taken = self._usable | {"parallax", "distance"}
        unused = {
            "measurement": [name for name in star.measurements if name not in taken],
            "term": [term.name for term in star.terms],
            "prior": self._unused_priors,
        }
        notes = [
            f"no use for the {kind} of {', '.join(names)} in this fit"
            for kind, names in unused.items()
            if names
        ]
        return {"flags": " ".join(flags), "method": method, "notes": "; ".join(notes)}

    @cached_property
    def _unused_priors(self) -> list[str]:
        used = {"svm": (), "ilium": COORDINATES}.get(self.method, (*COORDINATES, *DERIVED))
        return [name for name in self.settings.priors if name not in used]

    def _batch_rows(self, batch: Sequence[_Ready]) -> Iterator[Row | str]:
        found = self._estimates(batch)
        columns: dict[str, Array] = dict(found.extras)
        for name, (low, middle, high) in ((n, q.T) for n, q in found.quantiles.items()):
            columns |= {name: middle, f"{name}_p16": low, f"{name}_p84": high}
        labels = [found.quantiles[name] for name in COORDINATES if name in found.quantiles]
        is_sound = np.asarray(np.isfinite(np.array(labels)).all(axis=(0, 2)))
        raised = np.transpose(list(found.flags.values())).tolist()
        for index, cells in enumerate(np.transpose(list(columns.values())).tolist()):
            flags = [flag for flag, is_up in zip(found.flags, raised[index], strict=True) if is_up]
            row = {name: None if x != x else x for name, x in zip(columns, cells, strict=True)}
            row |= self._described(batch[index], flags)
            yield row if is_sound[index] else "no star of the models and priors fits it"

    def _safely(self, batch: Sequence[_Ready]) -> list[Row | str]:
        """One absurd spectrum must not cost the rest of its batch."""
        try:
            return list(self._batch_rows(batch))
        except (ArithmeticError, ValueError, StarsweepError) as error:
            if len(batch) == 1:
                return [f"the fit failed: {error}"]
            return [row for each in batch for row in self._safely([each])]

    def rows(self, stars: Sequence[Star], seeds: Sequence[int]) -> list[Row | str]:
        """For each star, the cells of its row or the reason why there are none."""
        found: dict[int, Row | str] = {}
        for start in range(0, len(stars), BATCH):
            started, ready = time.process_time(), {}
            for index in range(start, min(start + BATCH, len(stars))):
                try:
                    ready[index] = self._ready(stars[index], seeds[index])
                except StarsweepError as error:
                    found[index] = str(error)
            rows = self._safely(list(ready.values())) if ready else []
            cost = {"cpu_seconds": (time.process_time() - started) / max(len(rows), 1)}
            for index, row in zip(ready, rows, strict=True):
                found[index] = row if isinstance(row, str) else row | cost
        return [found[index] for index in range(len(stars))]

    def spectra(self, stars: Sequence[Star], rows: Sequence[Row]) -> Array:
        """e⁻/s of shape (2, n, bands): each star's, and those of the model at its estimates."""
        found = np.full((2, len(stars), len(self.models.instrument.area)), np.nan)
        for index, (star, row) in enumerate(zip(stars, rows, strict=True)):
            if star.xp and row["cpu_seconds"] is not None:
                point = self.priors.space.low.copy()
                for axis, name in enumerate(COORDINATES):
                    if row[name] is not None:
                        point[axis] = as_coordinate(name, row[name])
                spectra = Spectra.stack([self.ilium.forward.observed(star.xp, star.g_magnitude[0])])
                comparison = Comparison.blind(self.ilium.forward, spectra)
                model = self.ilium.forward(labels_at(point[None, None]))[0]
                found[:, index] = comparison.side_by_side(model)[:, 0]
        return found
