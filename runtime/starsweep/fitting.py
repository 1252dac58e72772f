"""`fit`: from a star to its posterior."""

import time
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.flags import find_flags
from starsweep.forward.discrepancy import choose_discrepancy
from starsweep.forward.stars import BinaryStar, FreeStar, StarModel, TrackStar
from starsweep.likelihood.term import View
from starsweep.models.model_set import ModelSet, load_models
from starsweep.observations import gather
from starsweep.parameters import Parameters
from starsweep.posterior import Posterior
from starsweep.priors.tables import as_table
from starsweep.problem import Problem
from starsweep.settings import Settings
from starsweep.solving import Solution, solve
from starsweep.spectroscopy.analysis import SpectralAnalysis
from starsweep.star import Star
from starsweep.state import State

_STRONG_EVIDENCE = 3.0  # ln of the Bayes factor: 20 to 1

_thread_pools = cache(ThreadpoolController)


@cache
def versions() -> dict[str, str]:
    return {
        name: version(name) for name in ("starsweep", "numpy", "scipy", "onnxruntime", "dynesty")
    }


def pose(star: Star, models: ModelSet, settings: Settings) -> list[Problem]:
    """The single star, then the binary if one is asked for. They share the pixels' weights."""
    discrepancy = choose_discrepancy(models, settings)
    single = TrackStar if settings.tracks else FreeStar
    data = gather(star, single(models, discrepancy), settings)
    shapes = [pixels.emulator.error_shape for pixels in data.spectra.values()]
    if shapes and models.calibration.pixels and all(shape is None for shape in shapes):
        discrepancy = choose_discrepancy(models, settings, calibrated_window=False)
    kinds: list[StarModel] = [single(models, discrepancy)]
    kinds += [BinaryStar(models, discrepancy, data.spectra)] if settings.binary else []
    each = [Parameters(star, kind, settings, data.spectra, list(data.bands)) for kind in kinds]
    analysis = None
    if data.spectra:
        analysis = SpectralAnalysis(
            data.spectra,
            each[0].limits,
            degree=settings.degree,
            binary=settings.binary,
            line_cores=settings.line_cores,
        )
    return [Problem(kind, given, data, analysis) for kind, given in zip(kinds, each, strict=True)]


def _notes(star: Star, problem: Problem, settings: Settings) -> Iterator[str]:
    for kind, names in (("measurement", star.measurements), ("prior", settings.priors)):
        if unused := [name for name in names if not problem.parameters.has(name)]:
            yield f"no use for the {kind} of {', '.join(unused)} in this fit"
    yield from filter(None, (term.note() for term in problem.terms))


def _samples(problem: Problem, state: State) -> dict[str, Array]:
    """What follows from fixed values alone was not fitted."""
    every = {name: state[name] for name in problem.parameters.reported}
    return {name: x for name, x in every.items() if np.ptp(x) > 1e-10 * np.abs(x).max() + 1e-14}


def _track_view(model: StarModel, best: State) -> View:
    """The best star's own track, for the Kiel diagram."""
    eep = np.arange(*model.sampled["eep"])
    held = ("mass_initial", "feh_initial", "afe_initial", "track_error")
    track = model.state({name: np.repeat(best[name], len(eep)) for name in held} | {"eep": eep})
    return {name: track[name] for name in ("teff", "logg", "mass_initial", "feh_initial")}


def _provenance(
    problem: Problem, solution: Solution, settings: Settings, seed: int
) -> dict[str, Any]:
    models, parameters = problem.model.models, problem.parameters
    xp_hashes = xp.forward.models.hashes if (xp := problem.observations.xp) else {}
    return {
        "settings": settings.model_dump(mode="json"),
        "priors": {name: as_table(prior) for name, prior in parameters.stated.items()},
        "limits": {name: list(map(str, ends)) for name, ends in parameters.limits.items()},
        "seed": seed,
        "method": f"{settings.sampler} sampler, {solution.method}",
        "versions": versions(),
        "models": {"name": models.manifest.name, "sha256": models.hashes | xp_hashes},
    }


def _fit(star: Star, models: ModelSet, settings: Settings, seed: int) -> Posterior:
    started, rng = time.process_time(), np.random.default_rng(seed)
    problems = pose(star, models, settings)
    solutions = [solve(problem, settings, rng) for problem in problems]
    problem, solution = problems[-1], solutions[-1]
    data = problem.observations
    best = solution.state.take(np.array([solution.log_likelihood.argmax()]))
    flags = data.flags + find_flags(problem, solution, best, settings.ess)

    frames = dict.fromkeys(pixels.spectra[0].frame for pixels in data.spectra.values())
    extras: dict[str, Any] = {"vrad_frame": " ".join(frames)}
    if settings.binary:
        extras["log_bayes_binary"] = solution.samples.log_z - solutions[0].samples.log_z
        flags += ["binary"] if extras["log_bayes_binary"] > _STRONG_EVIDENCE else []
    views = {term.name: view for term in problem.terms if (view := term.view(best))}
    views |= {"track": _track_view(problem.model, best)} if settings.tracks else {}
    return Posterior(
        name=star.name,
        samples=_samples(problem, solution.state),
        weights=solution.samples.weights,
        log_likelihood=solution.log_likelihood,
        log_z=solution.samples.log_z,
        log_z_error=solution.samples.log_z_error,
        ess=solution.samples.ess,
        flags=flags,
        notes=[*data.notes, *_notes(star, problem, settings)],
        extras=extras,
        views=views,
        provenance=_provenance(problem, solution, settings, seed),
        cpu_seconds=time.process_time() - started,
    )


def fit(
    star: Star,
    *,
    settings: Settings | str | Path | None = None,
    models: ModelSet | str | Path | None = None,
    seed: int = 0,
    **changes: Any,
) -> Posterior:
    """Sample a star's posterior, on one thread. The same seed gives the same result.

    `settings` may be a TOML file. Any of its keys, such as `priors`, `preset` or `sampler`, may be
    given as a keyword, which wins. `models` is a model set's folder or installed name; by default,
    the shipped one.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise StarsweepError(f"the seed must be a whole number from 0 up, not {seed}")
    chosen = Settings.combine(settings, changes)
    with _thread_pools().limit(limits=1):
        return _fit(star, load_models(models), chosen, int(seed))
