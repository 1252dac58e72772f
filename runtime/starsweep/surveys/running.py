"""`survey`: from a catalogue to a table of results."""

import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from starsweep.arrays import Indices
from starsweep.errors import StarsweepError
from starsweep.files import require_folder, sha256
from starsweep.fitting import versions
from starsweep.models.installed import portable_path
from starsweep.models.model_set import ModelSet, load_models
from starsweep.progress import track
from starsweep.readers import Catalogue, read_catalogue
from starsweep.results import beside, results_format
from starsweep.settings import Settings
from starsweep.surveys.journal import Journal, open_journal
from starsweep.surveys.plan import OK, Outcome, Plan, checked_seed, describe_models
from starsweep.surveys.pools import Pool, dask_pool, local_pool, usable_cores
from starsweep.surveys.products import SurveyResults, write_products
from starsweep.surveys.resuming import digest, reconcile, stars_left
from starsweep.surveys.terms import TermsByName, with_terms
from starsweep.surveys.worker import Job

MOST_WORKERS = 1024
TIME_LIMITS = {"batch": 600.0, "dynesty": 86_400.0}  # seconds
_LONGEST_LIMIT = 30 * 86_400
_FAILURES_SHOWN = 5

Say = Callable[[str], None]
Finished = tuple[int, bytes, Outcome]  # a row's position and digest, and what came of it


def _say(line: str) -> None:
    """Text from a catalogue must not send codes to the terminal."""
    print(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line), file=sys.stderr)


@dataclass(frozen=True)
class Running:
    """How a survey is carried out, which is no part of its results."""

    out: Path
    workers: int | None
    scheduler: Any
    time_limit: float  # seconds for each job
    quiet: bool

    def __post_init__(self) -> None:
        results_format(self.out)
        require_folder(self.out.parent)
        if self.out.is_dir():
            raise StarsweepError(f"{self.out}: a folder, but the results are one file")
        if self.workers is not None and not 1 <= self.workers <= MOST_WORKERS:
            raise StarsweepError(f"workers must be from 1 to {MOST_WORKERS}, not {self.workers}")
        if not 0 < (limit := self.time_limit) <= _LONGEST_LIMIT:
            raise StarsweepError(f"the time limit must be over 0 s and within 30 days: {limit:g}")


def _fit_all(
    pool: Pool, plan: Plan, catalogue: Catalogue, left: Indices, time_limit: float
) -> Iterator[list[Finished]]:
    try:
        shared = cloudpickle.dumps(plan)  # which, unlike pickle, can carry a notebook's functions
    except (TypeError, pickle.PicklingError) as error:
        raise StarsweepError(f"a prior cannot be sent to the workers ({error})") from error
    dumps = cloudpickle.dumps if catalogue.terms else pickle.dumps
    sent: dict[int, list[tuple[int, bytes, str]]] = {}

    def job(start: int) -> tuple[int, Job]:
        positions = left[start : start + plan.stars_a_job].tolist()
        entries = {position: catalogue.entry(position) for position in positions}
        sent[start] = [(position, digest(each), each.name) for position, each in entries.items()]
        return start, Job(shared, dumps(list(entries.values())), time_limit)

    for start, outcomes in pool.run(map(job, range(0, len(left), plan.stars_a_job))):
        positions, digests, names = zip(*sent.pop(start), strict=True)
        if isinstance(outcomes, str):
            outcomes = [plan.failure(name, outcomes) for name in names]
        yield list(zip(positions, digests, outcomes, strict=True))


def _save(jobs: Iterator[list[Finished]], journal: Journal, say: Say) -> Iterator[None]:
    """Yield as each star is saved. The first failures are shown, as every row may have them."""
    failures = 0
    for stars in jobs:
        journal.add(stars)
        for *_, outcome in stars:
            if outcome.row["status"] != OK and (failures := failures + 1) <= _FAILURES_SHOWN:
                say(f"failed: {outcome.row['name']}: {outcome.row['status']}")
            yield


def _provenance(journal: Journal, catalogue: Catalogue, content: str | None) -> dict[str, Any]:
    identity = journal.fact("identity")
    kept = ("settings", "seed", "models", "method")
    terms = sorted({term.name for own in catalogue.terms.values() for term in own})
    return {key: identity[key] for key in kept if key in identity} | {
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
        **({"terms": terms} if terms else {}),
    }


def _note_versions(journal: Journal) -> None:
    """A library may be upgraded between runs, so each has a list of the versions that were used."""
    before = journal.fact("versions") or {}
    used = {name: sorted({*before.get(name, ()), now}) for name, now in versions().items()}
    journal.set_facts(versions=used)


def open_catalogue(
    given: str | Path | Catalogue,
    columns: Mapping[str, str] | None,
    xp: str | Path | None,
    bands: Iterable[str],
    out: Path,
) -> tuple[Catalogue, str | None]:
    """With the hashes of its files, unless it was already read."""
    if not isinstance(given, Catalogue):
        catalogue = read_catalogue(given, columns=columns, bands=bands, xp=xp)
        files = [catalogue.path, *([Path(xp).expanduser()] if xp else [])]
        if out.exists() and out.samefile(files[-1]):
            raise StarsweepError(
                f"{out}: the results would replace the {'spectra' if xp else 'catalogue'}"
            )
        return catalogue, " ".join(map(sha256, files))
    if columns or xp:
        name = "columns" if columns else "xp"
        raise StarsweepError(f"the catalogue is already read: give `{name}` to read_catalogue")
    return given, None


def carry_out(plan: Plan, catalogue: Catalogue, content: str | None, how: Running) -> SurveyResults:
    """`content` is the hash from `open_catalogue`."""
    out = how.out
    say: Say = (lambda line: None) if how.quiet else _say
    if out.exists() and catalogue.path.exists() and out.samefile(catalogue.path):
        raise StarsweepError(f"{out}: the results would replace the catalogue")
    with open_journal(beside(out, ".journal")) as journal:
        reconcile(journal, plan, catalogue, content)
        if catalogue.unused_columns:
            say(f"Columns not used: {', '.join(catalogue.unused_columns)}")
        for note in catalogue.notes:
            say(f"note: {note}")
        left, total = stars_left(journal, plan, catalogue, say), len(catalogue)
        if len(left):
            _note_versions(journal)
            if how.scheduler is not None and how.workers:
                say("note: the number of workers is the cluster's own")
            local = local_pool(how.workers or usable_cores())
            with local if how.scheduler is None else dask_pool(how.scheduler, say) as pool:
                outcomes = _fit_all(pool, plan, catalogue, left, how.time_limit)
                steps = _save(outcomes, journal, say)
                for _ in steps if how.quiet else track(steps, "Fitting", total, total - len(left)):
                    pass
        tally = write_products(journal, out, _provenance(journal, catalogue, content))
    say(f"Fitted {tally.fitted} of {total} stars; {sum(tally.flagged)} have flags")
    if not tally.fitted:
        name, status = tally.first_failures[0]
        raise StarsweepError(f"no star could be fitted, and {out} says why. {name}: {status}")
    return SurveyResults(out)


def survey(
    catalogue: str | Path | Catalogue,
    out: str | Path,
    *,
    settings: Settings | str | Path | None = None,
    models: ModelSet | str | Path | None = None,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    xp: str | Path | None = None,
    terms: TermsByName | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    time_limit: float | None = None,
    keep_samples: bool = False,
    quiet: bool = False,
    **changes: Any,
) -> SurveyResults:
    """Fit every row of a catalogue into `out` (.csv, .ecsv or .fits), or go on with an earlier run.

    `settings`, `models` and other keywords are those of `fit`, and `columns` and `xp` those of
    `read_catalogue`. Stars are fitted by `workers` local processes (by default, one for each core)
    or through a Dask `scheduler`: an address, a scheduler file, a cluster or a client.
    `time_limit` is in seconds for each star: by default 600, or a day with dynesty.
    `terms` maps the names of stars to their own `Term`, or to a list of them.
    """
    chosen = Settings.combine(settings, changes)
    time_limit = TIME_LIMITS[chosen.sampler] if time_limit is None else time_limit
    how = Running(Path(out).expanduser(), workers, scheduler, time_limit, quiet)
    seed, model_set = checked_seed(seed), load_models(models)
    if isinstance(catalogue, Catalogue):
        options = catalogue.options.model_dump(exclude_none=True)
        chosen = Settings.combine(chosen, {"spectrum": options})
    rows, content = open_catalogue(
        catalogue, columns, xp, model_set.manifest.photometry.bands, how.out
    )
    rows = with_terms(rows, terms)
    folder = None if models is None else portable_path(model_set.folder)
    described, version = describe_models(model_set, rows.has_xp), versions()["starsweep"]
    plan = Plan(chosen, folder, described, version, seed, keep_samples, rows.has_xp)
    return carry_out(plan, replace(rows, options=chosen.spectrum), content, how)
