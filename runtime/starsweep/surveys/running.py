"""`survey`: from a catalogue to a table of results."""

import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle

from starsweep.arrays import Indices
from starsweep.errors import StarsweepError
from starsweep.files import require_folder, sha256
from starsweep.fitting import versions
from starsweep.models.model_set import ModelSet, load_models
from starsweep.progress import track
from starsweep.readers import Catalogue, read_catalogue
from starsweep.results import beside, results_format
from starsweep.settings import Settings
from starsweep.surveys.journal import Journal, open_journal
from starsweep.surveys.plan import OK, Outcome, Plan, describe_models
from starsweep.surveys.pools import Pool, dask_pool, local_pool, usable_cores
from starsweep.surveys.products import SurveyResults, write_products
from starsweep.surveys.resuming import digest, reconcile, stars_left
from starsweep.surveys.worker import Job

MOST_WORKERS = 1024
_TIME_LIMITS = {"batch": 600.0, "dynesty": 86_400.0}  # seconds
_LONGEST_LIMIT = 30 * 86_400
_FAILURES_SHOWN = 5

Say = Callable[[str], None]


def _say(line: str) -> None:
    """Text from a catalogue must not send codes to the terminal."""
    print(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line), file=sys.stderr)


def _check_options(out: Path, seed: int, workers: int | None, time_limit: float) -> None:
    results_format(out)
    require_folder(out.parent)
    if out.is_dir():
        raise StarsweepError(f"{out}: a folder, but the results are one file")
    if seed < 0:
        raise StarsweepError(f"the seed must not be negative, but is {seed}")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise StarsweepError(f"workers must be from 1 to {MOST_WORKERS}, not {workers}")
    if not 0 < time_limit <= _LONGEST_LIMIT:
        raise StarsweepError(f"the time limit must be over 0 s and within 30 days: {time_limit:g}")


def _fit_all(
    pool: Pool, plan: Plan, catalogue: Catalogue, left: Indices, time_limit: float
) -> Iterator[tuple[int, Outcome]]:
    try:
        shared = cloudpickle.dumps(plan)  # which, unlike pickle, can carry a notebook's functions
    except (TypeError, pickle.PicklingError) as error:
        raise StarsweepError(f"a prior cannot be sent to the workers ({error})") from error
    jobs = (
        (position, Job(shared, pickle.dumps(catalogue.entry(position)), time_limit))
        for position in map(int, left)
    )
    for position, outcome in pool.run(jobs):
        if isinstance(outcome, str):
            outcome = plan.failure(catalogue.entry(position).name, outcome)
        yield position, outcome


def _save(
    outcomes: Iterator[tuple[int, Outcome]], journal: Journal, catalogue: Catalogue, say: Say
) -> Iterator[None]:
    """Yield as each star is saved. The first failures are shown, as every row may have them."""
    failures = 0
    for position, outcome in outcomes:
        journal.add(position, digest(catalogue.entry(position)), outcome)
        if outcome.row["status"] != OK and (failures := failures + 1) <= _FAILURES_SHOWN:
            say(f"failed: {outcome.row['name']}: {outcome.row['status']}")
        yield


def _provenance(journal: Journal, catalogue: Catalogue, content: str | None) -> dict[str, Any]:
    identity = journal.fact("identity")
    return {key: identity[key] for key in ("settings", "seed", "models")} | {
        "priors": journal.priors(),
        "versions": journal.fact("versions"),
        "has_samples": journal.has_samples(),
        "catalogue": {
            "file": catalogue.path.name,
            "sha256": content,
            "columns": catalogue.layout.columns,
            "unused_columns": catalogue.unused_columns,
            "notes": catalogue.notes,
        },
    }


def _note_versions(journal: Journal) -> None:
    """A library may be upgraded between runs, so each has a list of the versions that were used."""
    before = journal.fact("versions") or {}
    used = {name: sorted({*before.get(name, ()), now}) for name, now in versions().items()}
    journal.set_facts(versions=used)


def survey(
    catalogue: str | Path | Catalogue,
    out: str | Path,
    *,
    settings: Settings | str | Path | None = None,
    models: ModelSet | str | Path | None = None,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    time_limit: float | None = None,
    keep_samples: bool = False,
    quiet: bool = False,
    **changes: Any,
) -> SurveyResults:
    """Fit every row of a catalogue into `out` (.csv, .ecsv or .fits), or go on with an earlier run.

    `settings`, `models` and other keywords are those of `fit`, and `columns` that of
    `read_catalogue`. Stars are fitted by `workers` local processes (by default, one for each core)
    or through a Dask `scheduler`: an address, a scheduler file, a cluster or a client.
    `time_limit` is in seconds for each star: by default 600, or a day with dynesty.
    """
    out, chosen = Path(out).expanduser(), Settings.combine(settings, changes)
    time_limit = _TIME_LIMITS[chosen.sampler] if time_limit is None else time_limit
    _check_options(out, seed, workers, time_limit)
    say: Say = (lambda line: None) if quiet else _say
    model_set, content = load_models(models), None
    if isinstance(catalogue, Catalogue):
        if columns:
            raise StarsweepError("the catalogue is already read: give `columns` to read_catalogue")
        options = catalogue.options.model_dump(exclude_none=True)
        chosen = Settings.combine(chosen, {"spectrum": options})
    else:
        bands = model_set.manifest.photometry.bands
        catalogue = read_catalogue(catalogue, columns=columns, bands=bands)
        content = sha256(catalogue.path)
    catalogue = replace(catalogue, options=chosen.spectrum)
    if out.exists() and catalogue.path.exists() and out.samefile(catalogue.path):
        raise StarsweepError(f"{out}: the results would replace the catalogue")
    folder = None if models is None else model_set.folder.resolve()
    version = versions()["starsweep"]
    plan = Plan(chosen, folder, describe_models(model_set), version, int(seed), keep_samples)

    with open_journal(beside(out, ".journal")) as journal:
        reconcile(journal, plan, catalogue, content)
        if catalogue.unused_columns:
            say(f"Columns not used: {', '.join(catalogue.unused_columns)}")
        for note in catalogue.notes:
            say(f"note: {note}")
        left, total = stars_left(journal, plan, catalogue, say), len(catalogue)
        if len(left):
            _note_versions(journal)
            if scheduler is not None and workers:
                say("note: the number of workers is the cluster's own")
            local = local_pool(workers or usable_cores())
            with local if scheduler is None else dask_pool(scheduler, say) as pool:
                outcomes = _fit_all(pool, plan, catalogue, left, time_limit)
                steps = _save(outcomes, journal, catalogue, say)
                for _ in steps if quiet else track(steps, "Fitting", total, total - len(left)):
                    pass
        tally = write_products(journal, out, _provenance(journal, catalogue, content))
    say(f"Fitted {tally.fitted} of {total} stars; {sum(tally.flagged)} have flags")
    if not tally.fitted:
        name, status = tally.first_failures[0]
        raise StarsweepError(f"no star could be fitted, and {out} says why. {name}: {status}")
    return SurveyResults(out)
