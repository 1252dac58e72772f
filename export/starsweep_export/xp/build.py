"""From a recipe to a folder of BP/RP models."""

import json
import shutil
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from starsweep.arrays import Array
from starsweep.files import atomic_path, create_hdf5, require_folder, sha256
from starsweep.models.manifest import StoredFile
from starsweep.xp.calibration import XpCalibration, teff_weights
from starsweep.xp.labels import ESTIMATED, LABELS
from starsweep.xp.models import (
    BASELINE_KIND,
    ERRORS_KIND,
    FILE_NAME,
    FORMAT_VERSION,
    SvmCard,
    XpManifest,
)
from starsweep_export.baselines import limits_of, rounded_errors, run_graph
from starsweep_export.cards import credits_of
from starsweep_export.folder import store, switch
from starsweep_export.graphs import write_graph
from starsweep_export.xp import svm_graph
from starsweep_grids import sed_table, sources
from starsweep_grids.dust_laws import dust_note
from starsweep_grids.stages import Stage
from starsweep_grids.subsets import Subset
from starsweep_grids.xp import simulation, svm_examples
from starsweep_grids.xp.population import Mix
from starsweep_grids.xp.stages import Workshop, code_of
from starsweep_train.training import require_resources
from starsweep_train.xp import emulator, svm

_WILD = 3.0  # times the median error, past which a spectrum counts for no more in the covariance
_LEAST_ERROR = 1e-4
_BASELINE_STARS = 256
_NOTES = (
    "The instrument is GaiaXPy's model of Gaia DR4 (Gaia DPAC; De Angeli, Montegriffo et al.), "
    "averaged over its ensemble; DR3's spectra are calibrated with its DR3 bases.",
    "The HR diagram is of a Kroupa mass function and a steady birth rate over 13.5 Gyr.",
)


def _copied(path: Path, folder: Path, name: str | None = None) -> StoredFile:
    return store(Path(shutil.copyfile(path, folder / (name or path.name))))


def _error_covariances(teff: Array, residuals: Array) -> Array:
    covariances = []
    size = np.linalg.norm(residuals, axis=1)
    for weights in teff_weights(teff).T.astype(float):
        weights = weights if weights.sum() > residuals.shape[1] else np.ones_like(weights)
        limit = _WILD * np.median(size[weights > 0])
        tamed = residuals * np.minimum(1, limit / size)[:, None]
        covariances.append((tamed.T * weights) @ tamed / weights.sum())
    return np.asarray(np.array(covariances) + _LEAST_ERROR**2 * np.eye(residuals.shape[1]))


def _export_emulator(workshop: Workshop, folder: Path) -> dict[str, Any]:
    grid, training = workshop.grid_file, workshop.recipe.training
    inputs = [training.model_dump(mode="json"), sha256(grid), *code_of(emulator)]
    stage = Stage("xp.ckpt", inputs, partial(emulator.train_emulator, grid, training))
    network = emulator.XpModule.load(stage.run()).network
    labels, values = emulator.XpData(grid, training).rows(Subset.TEST)
    write_graph(network, ["values"], labels[:2000], folder / "emulator.onnx")
    with torch.no_grad():
        residuals = (network(labels) - values).numpy()[:, :-1].astype(float)
    with create_hdf5(folder / "emulator-errors.h5", ERRORS_KIND, FORMAT_VERSION) as file:
        file["covariance"] = _error_covariances(labels[:, 0].numpy(), residuals).astype("f4")
    return {
        "emulator": store(folder / "emulator.onnx"),
        "emulator_errors": store(folder / "emulator-errors.h5"),
        "holdout": rounded_errors(residuals),
    }


def _export_baseline(workshop: Workshop, folder: Path, graph: StoredFile) -> dict[str, Any]:
    """Labels, `bolometric` magnitudes, the grid's `values`, and DR4 coefficients at G = 0."""
    recipe, rng = workshop.recipe.grid, np.random.default_rng([workshop.recipe.grid.seed, 1])
    truth = Mix(giants=0.1).draw(workshop.model_set.tracks, recipe.domain, _BASELINE_STARS, rng)
    seen = workshop.observer.see(truth)
    sides = {name: seen.samples[name] @ side.projection.T for name, side in workshop.sides.items()}
    values = np.column_stack([np.log(seen.counts()), seen.correction])
    with create_hdf5(path := folder / "baseline.h5", BASELINE_KIND, FORMAT_VERSION) as file:
        arrays = truth | sides | {"values": values}
        file.update({name: each.astype("f4") for name, each in arrays.items()})
    labels = np.column_stack([truth[name] for name in LABELS]).astype("f4")
    residuals = run_graph(folder / graph.name, "values", labels) - values.astype("f4")
    return {"baseline": store(path), "limits": limits_of(residuals)}


def _train_svm(
    workshop: Workshop, magnitude: float, real: XpCalibration | None, path: Path
) -> None:
    """The graph comes last; beside it goes what its card needs."""
    recipe, domain = workshop.recipe.svm, workshop.recipe.grid.domain
    teacher = svm_examples.Teacher(
        workshop.observer, workshop.simulator, workshop.model_set.tracks, domain
    )
    rng = np.random.default_rng([recipe.seed, round(100 * magnitude), bool(real)])
    *arrays, noise = teacher.examples(int(recipe.count * (1 + svm.HELD_OUT)), magnitude, real, rng)
    trained = svm.train_regressions(examples := svm.Examples(*arrays), recipe)
    ends = np.array([examples.labels.min(axis=0), examples.labels.max(axis=0)]).T
    ends[0], holdout = np.exp(ends[0]), trained.holdout.round(4).tolist()
    ends[3, 0] = domain.ranges["av"][0]
    card = {
        "magnitude": magnitude,
        "is_for_real_stars": bool(real),
        "noise": noise,
        "ranges": dict(zip(ESTIMATED, ends.round(2).tolist(), strict=True)),
        "search": {n: each._asdict() for n, each in zip(ESTIMATED, trained.choices, strict=True)},
        "holdout": dict(zip(("ln_teff", *ESTIMATED[1:]), holdout, strict=True)),
    }
    with atomic_path(path) as temporary:
        path.with_suffix(".json").write_text(json.dumps(card), encoding="utf-8")
        svm_graph.write_svm(trained, examples.noisy[recipe.count :], temporary)


def _export_svms(workshop: Workshop, calibration: XpCalibration, folder: Path) -> list[SvmCard]:
    recipe, cards = workshop.recipe, []
    shared = [
        recipe.svm.model_dump(mode="json", exclude={"magnitudes", "real_magnitudes"}),
        recipe.noise.model_dump(mode="json"),
        workshop.spectra_inputs,
        workshop.population_inputs,
        code_of(simulation, svm_examples, svm, svm_graph),
    ]
    kinds = {
        "simulated": (None, recipe.svm.magnitudes),
        "real": (calibration, recipe.svm.real_magnitudes),
    }
    for kind, (real, magnitudes) in kinds.items():
        inputs = [shared, real and recipe.calibration and sha256(recipe.calibration)]
        for magnitude in dict.fromkeys(magnitudes):
            make = partial(_train_svm, workshop, magnitude, real)
            path = Stage(f"svm-{kind}-{magnitude:g}.onnx", inputs, make).run()
            card = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
            cards.append(SvmCard(file=_copied(path, folder), **card))
    return cards


def _manifest(workshop: Workshop, folder: Path) -> XpManifest:
    recipe = workshop.recipe
    measured = XpCalibration.load(recipe.calibration) if recipe.calibration else None
    calibration = measured or XpCalibration.guessed(workshop.simulator.instrument.wavelength)
    own = recipe.calibration and recipe.calibration.name
    exported = _export_emulator(workshop, folder)
    return XpManifest.model_validate(
        exported
        | _export_baseline(workshop, folder, exported["emulator"])
        | {
            "name": recipe.name,
            "made_by": version("starsweep"),
            "labels": LABELS,
            "domain": recipe.grid.domain,
            "noise": recipe.noise,
            "instrument": _copied(workshop.instrument_file, folder),
            "hr_diagram": _copied(workshop.hr_diagram_file, folder),
            "calibration": recipe.calibration
            and _copied(recipe.calibration, folder, "calibration.h5"),
            "svms": _export_svms(workshop, calibration, folder),
            "recipe": recipe.model_dump(mode="json") | {"calibration": own},
            "sources": (*credits_of([sources.SEDS]), *workshop.model_set.manifest.tracks.sources),
            "notes": (
                f"GaiaXPy {version('gaiaxpy')}.",
                *_NOTES,
                *sed_table.NOTES[:-1],
                dust_note(recipe.grid.dust),
            ),
        }
    )


def build_xp_models(workshop: Workshop, out: Path) -> XpManifest:
    """Any older BP/RP models in `out` are replaced, and other files there are left alone."""
    require_folder(out)
    require_resources(workshop.recipe.training)
    old = XpManifest.load(out).files if (out / FILE_NAME).exists() else set()
    with tempfile.TemporaryDirectory() as temporary:
        manifest = _manifest(workshop, Path(temporary))
        switch(manifest, old, Path(temporary), out)
    return manifest
