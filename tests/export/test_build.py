"""A tiny recipe, through real synthesis, training and export, to a fit."""

import shutil

import h5py
import numpy as np
import pytest

import starsweep
from starsweep.cli import main
from starsweep.models.calibration import Calibration
from starsweep.models.model_set import ModelSet
from starsweep_export.folder import install_calibration
from starsweep_grids import sources, spectra
from starsweep_grids.recipe import Recipe
from starsweep_grids.stages import grid_stages
from starsweep_grids.subsets import Subset, draw_subsets
from starsweep_grids.synthesis import Synthesiser

SPECTRUM_SOURCES = (sources.ATMOSPHERES, sources.ATOMIC_LINES, sources.MOLECULAR_LINES)
RECIPE = """
name = "tiny"

[spectra]
window = [5162, 5188]
medium = "air"
resolution = 30_000
count = 50

[spectra.domain.ranges]
teff = [5300, 6300]
logg = [3.9, 4.8]
feh = [-0.5, 0.3]
afe = [-0.1, 0.2]
vmic = [0.7, 1.5]

[photometry]
bands = ["GaiaDR3_BP", "GaiaDR3_RP", "2MASS_J", "2MASS_Ks"]
count = 1000

[photometry.domain.ranges]
teff = [5000, 6600]
logg = [3.5, 5]
feh = [-1, 0.5]
afe = [-0.2, 0.4]
av = [0, 1]
rv = [2.5, 4]

[tracks]
mass = [0.7, 1.4]
feh = [-0.5, 0.25]

[training.spectra]
hidden = [32, 32]
components = 24
batch_size = 64
steps = 800

[training.photometry]
hidden = [24, 24]
batch_size = 128
steps = 400
"""
SUN = {"teff": 5772, "logg": 4.44, "feh": 0, "afe": 0, "vmic": 1}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """The recipe's file, with a cache that holds nothing but the sources."""
    folder = tmp_path_factory.mktemp("build")
    for source in (*SPECTRUM_SOURCES, sources.SEDS, sources.MIST["2.5"]):
        source.path()
    (folder / "sources").symlink_to(sources.cache_folder() / "sources")
    (folder / "tiny.toml").write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STARSWEEP_CACHE", str(folder))
        yield folder / "tiny.toml"


@pytest.fixture(scope="module")
def models(recipe):
    out = recipe.parent / "models"
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["build", str(recipe), "--out", str(out), "--workers", "2"])
    return ModelSet(out)


@pytest.fixture(scope="module")
def solar_flux(recipe):
    """Synthesised afresh, so no emulator has seen it."""
    table = Recipe.read(recipe).window()
    lines, wavelength = spectra.synthesis_inputs(table)
    return spectra.degrade(Synthesiser(lines, wavelength)(**SUN), wavelength, table)


def test_the_emulator_predicts_a_fresh_synthesis(models, solar_flux):
    flux = models.spectra["5162-5188"].flux({name: [value] for name, value in SUN.items()})
    assert np.abs(flux - solar_flux).mean() < 0.003


def test_the_card_reports_the_errors_of_the_test_rows(models, recipe):
    emulator = models.spectra["5162-5188"]
    with h5py.File(grid_stages(Recipe.read(recipe))["spectra"].path) as grid:
        rows = draw_subsets(len(grid["labels"]), 0) == Subset.TEST
        labels = dict(zip(grid.attrs["label_names"], grid["labels"][rows].T, strict=True))
        errors = np.abs(emulator.flux(labels) - grid["flux"][rows])
    expected = {
        "median": np.median(errors),
        "mean": errors.mean(),
        "p99": np.quantile(errors, 0.99),
    }
    assert dict(emulator.card.holdout) == pytest.approx(expected, rel=0.01)
    assert [each.sha256 for each in emulator.card.sources] == [s.sha256 for s in SPECTRUM_SOURCES]


def test_a_second_build_reuses_every_stage_and_gives_the_same_set(models, recipe, run, tmp_path):
    shutil.copytree(models.folder, tmp_path, dirs_exist_ok=True)
    install_calibration(Calibration(), tmp_path)
    calibrated = ModelSet(tmp_path).manifest
    code, output, progress = run("build", recipe, "--out", tmp_path, "--report")
    assert (code, progress.count("Reusing"), progress.count("Making")) == (0, 5, 0)
    assert "spectra 5162-5188 Å, in flux: median" in output
    page = (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    assert "Spectra, 5162-5188" in page
    assert "<h2>Photometry" in page
    assert calibrated.model_copy(update={"calibration": None}) == models.manifest
    assert ModelSet(tmp_path).manifest == calibrated


def test_stages_can_be_run_one_by_one_but_only_in_order(models, recipe, run, tmp_path):
    changed = tmp_path / "changed.toml"
    changed.write_text(RECIPE.replace("30_000", "29_000").replace("steps = 800", "steps = 2"))
    for command, later in (("grid", "train"), ("train", "export")):
        code, _, error = run(later, changed, "--out", tmp_path)
        assert (code, error.count("\n")) == (1, 1)
        assert f"run 'starsweep {command}' on it first" in error
        code, _, progress = run(command, changed, "--out", tmp_path)
        assert (code, progress.count("Making"), progress.count("Synthesising")) == (0, 1, 0)
    assert {"spectra.h5", "spectra.ckpt"} < {path.name for path in tmp_path.iterdir()}


def test_the_sun_at_100_parsecs_is_recovered(models, solar_flux):
    shifted = models.spectra["5162-5188"].wavelength * (1 + 20 / 299_792.458)
    noisy = np.random.default_rng(0).normal(solar_flux, 0.01)
    spectrum = starsweep.Spectrum(
        shifted, 300 * noisy, np.full(len(noisy), 3), resolution=30_000, medium="air"
    )
    # The real Sun's absolute magnitudes, plus 5.
    magnitudes = {"GaiaDR3_BP": 9.99, "GaiaDR3_RP": 9.17, "2MASS_J": 8.67, "2MASS_Ks": 8.27}
    photometry = {band: (magnitude, 0.02) for band, magnitude in magnitudes.items()}
    star = starsweep.Star(spectra=[spectrum], photometry=photometry, parallax=(10, 0.05))
    posterior = starsweep.fit(star, models=models.folder)
    assert posterior.provenance["models"]["name"] == "tiny"
    truth = {"teff": (5772, 100), "logg": (4.44, 0.07), "feh": (0, 0.1), "vrad": (20, 0.3)}
    truth |= {"mass": (1, 0.1), "radius": (1, 0.04), "distance": (100, 1)}
    for name, (value, tolerance) in truth.items():
        assert posterior.row()[name] == pytest.approx(value, abs=tolerance), name
