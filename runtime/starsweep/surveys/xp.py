"""`fit_xp` and `survey_xp`: the BP/RP methods, on stars in memory or on a catalogue."""

# So that `inspect.signature` works on functions that name a type which is imported late.
from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from threadpoolctl import threadpool_limits

from starsweep.errors import StarsweepError
from starsweep.fitting import versions
from starsweep.priors.tables import as_table
from starsweep.progress import track
from starsweep.readers import Catalogue, Entry
from starsweep.results import as_astropy
from starsweep.settings import Settings
from starsweep.star import Star
from starsweep.surveys.plan import (
    BLANK_ROW,
    OK,
    Outcome,
    Plan,
    checked_seed,
    reason_for,
    stamps,
    star_seed,
)
from starsweep.surveys.products import SurveyResults
from starsweep.surveys.running import TIME_LIMITS, Running, carry_out, open_catalogue
from starsweep.xp.estimator import BATCH, Estimator, Method, as_method
from starsweep.xp.models import XpModels, load_xp_models

if TYPE_CHECKING:
    from astropy.table import Table

_SILENT_UP_TO = 2000  # stars


@dataclass(frozen=True)
class XpPlan(Plan):
    method: Method

    stars_a_job: ClassVar[int] = 2 * BATCH

    @classmethod
    def of(cls, estimator: Estimator, seed: int) -> XpPlan:
        models, version = estimator.models, versions()["starsweep"]
        folder = None if models.is_shipped else models.folder.resolve()
        about = (estimator.settings, folder, models.description, version, checked_seed(seed))
        return cls(*about, keep_samples=False, has_xp=True, method=estimator.method)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"method": self.method}

    def prepare(self) -> Callable[[list[Entry]], list[Outcome]]:
        models = load_xp_models(self.models_folder)
        self._require_same(models.description, models.folder)
        models.verify()
        return partial(self._read_and_fit, Estimator(models, self.settings, self.method))

    def outcomes(self, estimator: Estimator, stars: Sequence[Star]) -> Iterator[Outcome]:
        seeds = [star_seed(self.seed, star.name) for star in stars]
        for star, seed, row in zip(stars, seeds, estimator.rows(stars, seeds), strict=True):
            if isinstance(row, str):
                yield self.failure(star.name, row)
            else:
                yield Outcome(BLANK_ROW | row | {"name": star.name, "status": OK, "seed": seed})

    def _read_and_fit(self, estimator: Estimator, entries: list[Entry]) -> list[Outcome]:
        found, stars, files = {}, {}, [stamps(each.folder, each.files) for each in entries]
        for index, entry in enumerate(entries):
            try:
                stars[index] = entry.star(with_spectra=False)
            except Exception as error:  # noqa: BLE001 - whatever it is, the other stars go on
                found[index] = self.failure(entry.name, reason_for(error))
        priors = _priors(estimator)
        for index, outcome in zip(stars, self.outcomes(estimator, [*stars.values()]), strict=True):
            found[index], priors = Outcome(outcome.row, priors, files[index]), {}
        return [found[index] for index in range(len(entries))]


def _priors(estimator: Estimator) -> dict[str, Any]:
    return {name: as_table(prior) for name, prior in estimator.used_priors.items()}


def fit_xp(
    stars: Star | Iterable[Star],
    *,
    method: str | None = None,
    settings: Settings | str | Path | None = None,
    models: XpModels | str | Path | None = None,
    seed: int = 0,
    with_spectra: bool = False,
    **changes: Any,
) -> Table:
    """A table of results with a row for each star, from its `xp`, on one thread.

    `method` is svm, ilium, aeneas-p, aeneas-pq (the default) or best. `models` is a folder of BP/RP
    models, and the other keywords are those of `fit`. `with_spectra` adds the columns `counts` and
    `model_counts`, in e⁻/s at the wavelengths `meta["wavelength"]` (nm).
    """
    given = list(stars) if isinstance(stars, Iterable) and not isinstance(stars, str) else [stars]
    if not (given and all(isinstance(star, Star) for star in given)):
        raise StarsweepError("give one or more Star objects; for a file of stars, use survey_xp")
    estimator = Estimator(
        load_xp_models(models), Settings.combine(settings, changes), as_method(method)
    )
    plan, size = XpPlan.of(estimator, seed), XpPlan.stars_a_job
    jobs = (plan.outcomes(estimator, given[i : i + size]) for i in range(0, len(given), size))
    rows = (outcome.row for job in jobs for outcome in job)
    with threadpool_limits(1):
        found = list(track(rows, "Fitting", len(given)) if len(given) > _SILENT_UP_TO else rows)
    table = as_astropy(
        found, plan.identity() | {"priors": _priors(estimator), "versions": versions()}
    )
    if with_spectra:
        table["counts"], table["model_counts"] = estimator.spectra(given, found)
        table.meta["wavelength"] = estimator.models.instrument.wavelength.tolist()
    return table


def survey_xp(
    catalogue: str | Path | Catalogue,
    out: str | Path,
    *,
    method: str | None = None,
    xp: str | Path | None = None,
    settings: Settings | str | Path | None = None,
    models: XpModels | str | Path | None = None,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    time_limit: float | None = None,
    quiet: bool = False,
    **changes: Any,
) -> SurveyResults:
    """`fit_xp` for every row of a catalogue, run as `survey` runs.

    The spectra are in the files of its `xp` column, in the file `xp`, or in the catalogue itself.
    `time_limit` is in seconds for each job of 128 stars.
    """
    time_limit = TIME_LIMITS["batch"] if time_limit is None else time_limit
    how = Running(Path(out).expanduser(), workers, scheduler, time_limit, quiet)
    estimator = Estimator(
        load_xp_models(models), Settings.combine(settings, changes), as_method(method)
    )
    plan = XpPlan.of(estimator, seed)
    rows, content = open_catalogue(catalogue, columns, xp, (), how.out)
    if not rows.has_xp:
        raise StarsweepError(
            f"{rows.path}: it has no BP/RP spectra: give it an xp column that names their files, "
            "or give --xp FILE"
        )
    return carry_out(plan, rows, content, how)
