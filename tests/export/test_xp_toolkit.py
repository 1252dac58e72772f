"""What makes the BP/RP models: instrument, population, regressions and calibration."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import starsweep as ss
import starsweep_checkpoints
from starsweep.files import sha256
from starsweep.models.emulators import open_graph
from starsweep.xp.calibration import XpCalibration, star_terms, teff_weights
from starsweep.xp.models import load_xp_models
from starsweep_grids.xp.calibration import Residuals, solve
from starsweep_grids.xp.population import Mix, spectral_types
from starsweep_grids.xp.recipe import SvmRecipe, XpRecipe
from starsweep_grids.xp.standards import Standard, flux_bias

RECIPE = Path(starsweep_checkpoints.__file__).parent / "recipes" / "xp.toml"


def test_the_shipped_models_are_those_of_the_recipe():
    recipe, manifest = XpRecipe.read(RECIPE), load_xp_models().manifest
    assert XpRecipe.model_validate(manifest.recipe | {"calibration": recipe.calibration}) == recipe
    assert sha256(recipe.calibration) == manifest.calibration.sha256


@pytest.mark.parametrize("line", ["cuont = 500", "components = []", "epsilons = [5]"])
def test_a_bad_recipe_is_refused_before_any_work(tmp_path, run, line):
    (recipe := tmp_path / "xp.toml").write_text(f"[svm]\n{line}")
    code, _, error = run("build-xp", recipe, "--out", tmp_path / "models")
    assert (code, line.split()[0] in error) == (1, True)


def test_too_few_stars_make_no_calibration(tmp_path, run):
    (catalogue := tmp_path / "stars.csv").write_text("name,teff,teff_error\na,5000,50\n")
    code, _, error = run("calibrate-xp", catalogue, "--out", tmp_path / "out.h5")
    assert (code, "needs 10 stars" in error) == (1, True)


def test_coefficients_give_the_bands_of_their_seds(xp_baseline):
    instrument = load_xp_models().instrument
    for index in range(20):
        sides = {side: ss.XpCoefficients(xp_baseline[side][index]) for side in ("bp", "rp")}
        flux = instrument.bands(ss.ContinuousXp(**sides, release="DR4", corrected=True)).flux
        expected = np.exp(xp_baseline["values"][index, :-1])
        assert flux * instrument.area == pytest.approx(expected, abs=5e-4 * expected.max())


def test_dr3_coefficients_are_calibrated_as_gaiaxpy_does(real_data):
    gaiaxpy = pytest.importorskip("gaiaxpy")
    path, instrument = (
        real_data / "xp/archive_formats/XP_CONTINUOUS_RAW.csv",
        load_xp_models().instrument,
    )
    spectra, wavelength = gaiaxpy.calibrate(str(path), save_file=False)
    for _, row in spectra.iterrows():
        theirs = instrument.bands(ss.SampledXp(wavelength, row["flux"])).flux
        ours = instrument.bands(ss.read_xp(path, row["source_id"])).flux
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6 * theirs.max())


def test_the_population_has_the_papers_mix():
    domain = load_xp_models().manifest.domain
    truth = Mix().draw(ss.ModelSet().tracks, domain, 2000, np.random.default_rng(0))
    counts = [stars.sum() for stars in spectral_types(truth["teff"]).values()]
    assert counts == pytest.approx([68, 336, 361, 932, 303], abs=4)
    assert np.sum(truth["av"] < 1) == pytest.approx(555, abs=60)
    assert np.abs(truth["feh"] - truth["feh"].mean()).mean() > 0.58
    assert domain.contains(truth).all()


def test_a_domain_without_some_kinds_of_star_keeps_the_mix_of_the_others():
    whole = load_xp_models().manifest.domain
    domain = whole.model_copy(update={"ranges": whole.ranges | {"teff": (5250, 7400)}})
    truth = Mix().draw(ss.ModelSet().tracks, domain, 697, np.random.default_rng(0))
    counts = [stars.sum() for stars in spectral_types(truth["teff"]).values()]
    assert counts == [0, 336, 361, 0, 0]


def test_regressions_learn_and_their_graph_gives_honest_errors(tmp_path):
    pytest.importorskip("sklearn")
    from starsweep_export.xp.svm_graph import write_svm
    from starsweep_train.xp.svm import Examples, train_regressions

    rng = np.random.default_rng(0)
    labels = rng.uniform(-1, 1, (1200, 4))
    clean = np.exp(0.2 * labels @ rng.normal(size=(4, 20)))
    noisy = rng.normal(clean, 0.01)
    recipe = SvmRecipe(count=400, search_count=100, components=(2, 6), gammas=(0.1, 30))
    trained = train_regressions(Examples(noisy[:800], clean[:800], labels[:800]), recipe)
    assert {(each.components, each.gamma) for each in trained.choices} == {(6, 0.1)}
    write_svm(trained, noisy[400:800], tmp_path / "svm.onnx")
    counts = np.vstack([noisy[800:], 5 * rng.random((1, 20))]).astype("f4")
    found, errors, novelty = open_graph(tmp_path / "svm.onnx").run(None, {"counts": counts})
    misses = np.abs(found[:-1] - labels[800:])
    assert misses.mean() < 0.03
    assert np.mean(misses < errors[:-1]) == pytest.approx(0.68, abs=0.07)
    assert novelty[-1] > 1 > np.quantile(novelty, 0.98)


def test_the_flux_bias_is_found_despite_a_wild_standard():
    instrument, wavelength = load_xp_models().instrument, np.linspace(336, 1020, 343)
    standards = []
    for index, slope in enumerate(np.linspace(-3, 1, 20)):
        true = 10.0 ** -(14 + 3 * (index % 2)) * (wavelength / 600) ** slope
        seen = true * (2 if index == 7 else 1.03)
        standards.append(Standard(ss.SampledXp(wavelength, seen), ss.SampledXp(wavelength, true)))
    bias = flux_bias(standards, instrument)
    assert bias[0] == pytest.approx(np.log(1.03), abs=1e-3)
    assert np.abs(bias[1:]).max() < 1e-3


def test_a_calibration_recovers_a_planted_bias_and_floor():
    rng, wavelength, count = np.random.default_rng(0), np.linspace(500, 900, 6), 400
    labels = {
        "teff": rng.uniform(5000, 7000, count),
        "feh": np.zeros(count),
        "logg": np.full(count, 4.5),
    }
    bias = 0.02 * np.sin(wavelength / 80)
    values = bias + rng.normal(0, 0.012, (count, 6))
    values[0] += [0, 3, 0, -3, 0, 3]
    noise = np.tile(1e-6 * np.eye(6), (count, 1, 1))
    terms, nodes = star_terms(labels), teff_weights(labels["teff"])
    stars = Residuals(np.arange(count), values, noise, terms, nodes, np.ones(count, bool))
    start = XpCalibration.guessed(wavelength)
    found = solve(stars, replace(start, floor=4 * start.floor), wavelength)
    assert terms.mean(axis=0) @ found.star_bias == pytest.approx(bias, abs=0.003)
    assert np.sqrt(np.diag(found.floor[4])) == pytest.approx(0.012, rel=0.2)
