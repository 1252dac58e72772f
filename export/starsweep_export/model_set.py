"""From grids and checkpoints to a model set: its graphs, and a card for each."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.models.baseline import Sample
from starsweep.models.manifest import (
    BandCard,
    Manifest,
    PhotometryCard,
    SpectrumCard,
)
from starsweep.models.model_set import ModelSet
from starsweep_export.baselines import (
    MOST_CORRECTIONS,
    MOST_FLUXES,
    rounded_errors,
    run_graph,
    write_baseline,
)
from starsweep_export.cards import credits_of, tracks_card, with_ignored, with_units
from starsweep_export.folder import store
from starsweep_export.graphs import WholeSpectrum, write_graph
from starsweep_export.parts import Base, assemble
from starsweep_export.recipe_files import store_recipe_files
from starsweep_export.report import write_report
from starsweep_grids import photometry, photometry_recipe
from starsweep_grids.recipe import Recipe
from starsweep_grids.spectrum_notes import sources_and_notes
from starsweep_grids.spectrum_recipe import SpectrumRecipe
from starsweep_grids.subsets import Subset
from starsweep_grids.training_recipe import SpectrumTraining
from starsweep_train.photometry import PhotometryData, PhotometryModule
from starsweep_train.spectra import SpectrumModule
from starsweep_train.spectrum_data import SpectrumData

_OPTICAL_FROM = 3000.0  # Å
_HOLDOUT_NOTE = "holdout pools the optical and infrared bands; band_holdout has every band."


def _export_spectra(
    window: SpectrumRecipe, training: SpectrumTraining, grid: Path, checkpoint: Path, folder: Path
) -> SpectrumCard:
    data = SpectrumData(grid, training)
    network = SpectrumModule.load(checkpoint).network
    labels, flux = data.rows(Subset.TEST)
    whole, coefficients = folder / "spectra.onnx", folder / "coefficients.onnx"
    write_graph(WholeSpectrum(network, data.wavelength), WholeSpectrum.OUTPUTS, labels, whole)
    write_graph(network, ["coefficients"], labels, coefficients)
    residuals = run_graph(whole, "flux", labels.numpy()) - flux.numpy()
    test, pooled = Sample(labels.numpy(), flux.numpy()), np.full(len(data.wavelength), True)
    used, notes = sources_and_notes(window)
    return SpectrumCard(
        holdout=rounded_errors(residuals),
        baseline=write_baseline(
            test, residuals, data.wavelength, pooled, MOST_FLUXES, folder / "baseline-spectra.h5"
        ),
        recipe_files=store_recipe_files(window, folder),
        file=store(whole),
        coefficient_file=store(coefficients),
        recipe={
            "spectra": window.model_dump(mode="json"),
            "training": {"spectra": training.model_dump(mode="json")},
        },
        sources=credits_of(used),
        notes=tuple(notes),
        labels=with_units(window.labels),
        domain=with_ignored(window.covered_domain),
        window=window.window,
        medium=window.medium,
        resolution=window.resolution,
    )


def _export_photometry(
    recipe: Recipe, grid: Path, checkpoint: Path, folder: Path
) -> PhotometryCard:
    data = PhotometryData(grid, recipe.training.photometry)
    labels, corrections = data.rows(Subset.TEST)
    graph = folder / "photometry.onnx"
    write_graph(PhotometryModule.load(checkpoint).network, ["corrections"], labels, graph)
    residuals = run_graph(graph, "corrections", labels.numpy()) - corrections.numpy()
    optical = data.wavelength > _OPTICAL_FROM
    test, pooled = (
        Sample(labels.numpy(), corrections.numpy()),
        optical if optical.any() else ~optical,
    )
    baseline = folder / "baseline-photometry.h5"
    bands = zip(data.bands, data.wavelength.round(1), data.zero_point.round(3), strict=True)
    used, notes = photometry.sources_and_notes(recipe.photometry)
    # A library of SEDs is far too large for a model set to carry.
    carried = recipe.photometry.model_copy(update={"seds": "phoenix"})
    return PhotometryCard(
        file=store(graph),
        recipe=recipe.model_dump(
            mode="json", include={"photometry": True, "training": {"photometry"}}
        ),
        sources=credits_of(used),
        notes=(*notes, _HOLDOUT_NOTE) if optical.any() else notes,
        labels=with_units(photometry_recipe.LABELS),
        domain=recipe.photometry.domain,
        holdout=rounded_errors(residuals[:, pooled]),
        baseline=write_baseline(
            test, residuals, data.wavelength, pooled, MOST_CORRECTIONS, baseline
        ),
        recipe_files=store_recipe_files(carried, folder),
        band_holdout=dict(zip(data.bands, map(rounded_errors, residuals.T), strict=True)),
        bands={
            band: BandCard(
                system=recipe.photometry.system(band), wavelength=wavelength, zero_point=zero_point
            )
            for band, wavelength, zero_point in bands
        },
    )


def export_model_set(
    recipe: Recipe,
    grids: Mapping[str, Path],
    checkpoints: Mapping[str, Path],
    out: Path,
    base: Base | None = None,
) -> Manifest:
    """Write a model set into `out`. The files of the stages are keyed as the stages are.

    The parts that have no grid are those of `base`.
    """
    with tempfile.TemporaryDirectory() as temporary:
        folder, parts = Path(temporary), dict[str, Any]()
        for key, window in recipe.windows.items():
            if key in grids:
                parts.setdefault("spectra", {})[window.name] = _export_spectra(
                    window, recipe.training_of(window), grids[key], checkpoints[key], folder
                )
        if grid := grids.get("photometry"):
            parts["photometry"] = _export_photometry(
                recipe, grid, checkpoints["photometry"], folder
            )
        if grid := grids.get("tracks"):
            parts["tracks"] = tracks_card(
                recipe.tracks, shutil.copyfile(grid, folder / "tracks.h5")
            )
        # A set that gains or changes a part is still the same set.
        is_update = base and len(parts) < 3 and base.folder.resolve() == out.resolve()
        name = Manifest.load(out).name if is_update else recipe.name
        return assemble(name, parts, folder, out, base)


def report_on(recipe: Recipe, grids: Mapping[str, Path], out: Path) -> Path:
    """The validation report of the set in `out`, on the test sets of `grids`."""

    def test_rows(data: SpectrumData | PhotometryData) -> Sample:
        return Sample(*(each.numpy() for each in data.rows(Subset.TEST)))

    spectra = {
        window.name: test_rows(SpectrumData(grids[key], recipe.training_of(window)))
        for key, window in recipe.windows.items()
        if key in grids
    }
    if grid := grids.get("photometry"):
        corrections = test_rows(PhotometryData(grid, recipe.training.photometry))
        return write_report(ModelSet(out), spectra, corrections)
    return write_report(ModelSet(out), spectra, None)
