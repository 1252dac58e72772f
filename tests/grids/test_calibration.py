"""Calibration, on simulated reference stars whose errors are planted."""

import shutil

import numpy as np
import pytest

import starsweep as ss
from starsweep.forward.spectra import Spectrograph
from starsweep.mocks.observing import Telescope
from starsweep.mocks.sample import track_star, truth_of
from starsweep.models.calibration import BandError, Calibration, ErrorCard, Trend, traits
from starsweep.models.model_set import SHIPPED, load_models
from starsweep.results import write_results
from starsweep.wavelengths import instrument_sigma
from starsweep_grids import spectra
from starsweep_grids.calibration.equations import Equations, System
from starsweep_grids.calibration.errors import ErrorFit
from starsweep_grids.calibration.label_errors import Miss, fit_label_errors
from starsweep_grids.calibration.lines import calibrate_lines
from starsweep_grids.calibration.pixel_errors import Residuals, pixel_scatter
from starsweep_grids.calibration.references import Reference, read_references
from starsweep_grids.calibration.responses import (
    find_transitions,
    synthesise,
    values_of,
    with_values,
)
from starsweep_grids.corrections import Correction, corrected, read_corrections, write_corrections
from starsweep_grids.recipe import Recipe

RECIPE = SHIPPED.parent / "recipes" / "default.toml"
IRON = Correction("Fe", 1, 5242.491, 5242.491, 3.634)


@pytest.fixture(scope="module")
def recipe():
    """The shipped recipe, over a few ångströms."""
    return Recipe.read(RECIPE).window().model_copy(update={"window": (5230.0, 5252.0)})


def test_a_correction_changes_its_own_transition_alone(recipe):
    lines = spectra.uncorrected_lines(recipe)
    changed = corrected(lines, [IRON._replace(log_gf=0.2, damping=0.1)])
    (row,) = np.flatnonzero(changed != lines)
    assert lines[row]["wavelength"] == pytest.approx(5242.491, abs=1e-3)
    assert changed[row]["log_gf"] - lines[row]["log_gf"] == pytest.approx(0.2)
    (old, exponent), (new, same) = (divmod(x[row]["van_der_waals"], 1) for x in (lines, changed))
    assert (new / old, same) == pytest.approx((10**0.1, exponent), abs=2e-3)


def test_a_table_of_corrections_round_trips_and_a_bad_one_is_refused(tmp_path):
    path = tmp_path / "lines.csv"
    written = [IRON._replace(log_gf=-0.25), Correction("MgH", 1, 5100, 5200, np.nan, 0.1)]
    write_corrections(written, path)
    np.testing.assert_equal(read_corrections(path), written)
    path.write_text(path.read_text().replace("-0.250", "25"))
    with pytest.raises(ss.StarsweepError, match=r"lines\.csv: .*at most 10 dex"):
        read_corrections(path)


def test_a_planted_error_in_log_gf_is_found(recipe, capsys):
    emulator = next(iter(ss.ModelSet().spectra.values()))
    narrow = type(emulator).__new__(type(emulator))
    wavelength = recipe.wavelength()
    basis = np.array([np.interp(wavelength, emulator.wavelength, row) for row in emulator.basis])
    card = emulator.card.model_copy(update={"window": recipe.window})
    vars(narrow).update(vars(emulator), wavelength=wavelength, basis=basis.astype("f4"), card=card)

    labels = np.array([5200, 3.5, -1.2, 0.3, 1.2])
    lines = corrected(spectra.uncorrected_lines(recipe), [IRON._replace(log_gf=0.4)])
    pixels = np.linspace(5232, 5250, 400)
    spectrograph = Spectrograph(narrow, pixels, instrument_sigma(np.full(400, 40_000)))
    flux = spectrograph.observe(synthesise(recipe, lines, labels)[0][None], 12.0, 3.0)[:, 0]
    star = ss.Star(spectra=[ss.Spectrum(pixels, flux, 0.002, resolution=40_000, medium="air")])
    truth = dict(
        zip(("teff", "logg", "feh", "afe", "vmic"), ((x, 0.01) for x in labels), strict=True)
    )
    models = ss.ModelSet()
    models.spectra = {"narrow": narrow}
    found, system = calibrate_lines(
        recipe, [Reference(star, truth, "a", SHIPPED, False)], models, rounds=2, workers=1
    )
    first, second = sorted(found, key=lambda each: -abs(each.log_gf))[:2]
    assert (first.first, first.log_gf) == pytest.approx((IRON.first, 0.4), abs=0.05)
    assert abs(second.log_gf) < 0.05
    assert not system.solve(without=["a"]).any()
    assert "a: fitted as teff 5200, logg 3." in capsys.readouterr().err


def test_an_earlier_table_gives_back_its_values(recipe):
    transitions = find_transitions(spectra.uncorrected_lines(recipe))
    values = np.random.default_rng(0).normal(0, 0.2, 2 * len(transitions)).round(3)
    table = [*with_values(transitions, values), IRON._replace(first=6000, last=6000, log_gf=1)]
    np.testing.assert_array_equal(values_of(transitions, table[::-1]), values)


def test_the_scatter_that_stars_do_not_share_is_measured():
    rng = np.random.default_rng(0)
    depth = rng.exponential(0.1, 2000)
    shared, size = rng.normal(0, 0.01, 2000), np.sqrt(np.mean(depth**2))
    stars = [
        Residuals(depth, shared + rng.normal(0, np.hypot(0.05 * size, 0.004), 2000), 0.004**2)
        for _ in range(20)
    ]
    stars = [each._replace(noise=np.full(2000, each.noise)) for each in stars]
    assert pixel_scatter(stars) == pytest.approx(0.05, rel=0.1)


def test_mocks_scatter_as_the_calibration_says():
    def excess(pixels):
        models = ss.ModelSet().with_calibration(Calibration(ErrorCard(pixels=pixels)))
        telescope = Telescope(track_star(models), 1000)
        values = {"mass_initial": 1, "eep": 340, "feh_initial": 0, "afe_initial": 0}
        values |= {"distance": 50, "av": 0, "vrad": 0, "vbroad": 3, "vmic": 1}
        clean, noisy = (
            telescope.observe(values, rng)[0].spectra[0].flux
            for rng in (None, np.random.default_rng(0))
        )
        return np.std(noisy - clean), np.sqrt(np.mean(np.square(1 - clean)))

    assert excess(0)[0] == pytest.approx(0.001, rel=0.05)
    scatter, depth = excess(0.1)
    assert scatter == pytest.approx(0.1 * depth, rel=0.05)


def test_equations_are_saved_and_solved_without_a_group(tmp_path):
    def sure_of(parameter, value):
        return Equations(
            np.array([parameter]),
            1e6 * np.eye(1),
            np.array([1e6 * value]),
            np.ones((1, 3)),
            np.ones(5),
        )

    System({"a": sure_of(0, 0.3), "b/c": sure_of(2, -0.5)}, 4).save(tmp_path / "e.h5")
    system = System.load(tmp_path / "e.h5")
    np.testing.assert_allclose(system.solve(), [0.3, 0, -0.5, 0], atol=1e-3)
    np.testing.assert_allclose(system.solve(["b/c"]), [0.3, 0, 0, 0], atol=1e-3)


def test_label_errors_follow_a_planted_trend():
    rng = np.random.default_rng(0)
    kinds = traits(rng.uniform(4300, 6500, 80), rng.uniform(1, 4.6, 80), rng.uniform(-3, 0.3, 80)).T
    misses = rng.normal(0, [0.008, 0.1, 0.04, 0.04], (80, 4))
    misses[:, 1] += -0.4 * kinds[:, 1]
    found = fit_label_errors(
        [Miss(*each[:1], 1e-8 * np.eye(4), each[1]) for each in zip(misses, kinds, strict=True)]
    )
    assert found["logg"].mean["metal_poor"] == pytest.approx(-0.4, abs=0.1)
    assert found["feh"].sigma["constant"] == pytest.approx(0.04, abs=0.015)


def missing_line(wavelength):
    return np.exp(-0.5 * ((wavelength - 5255.3) / 0.08) ** 2)


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """Eight dwarfs with a line that the models lack, and too faint by 0.06 in PS_r."""
    folder, rng = tmp_path_factory.mktemp("references"), np.random.default_rng(0)
    exact = ErrorCard.model_validate(
        dict.fromkeys(("teff", "logg", "feh", "afe", "colours", "tracks"), Trend())
        | {"bands": {"PS_r": BandError(offset=0.06, floor=0.02)}}
    )
    telescope = Telescope(track_star(ss.ModelSet().with_calibration(Calibration(exact))), 200)
    catalogue, truths = [], []
    for number, mass in enumerate(np.linspace(0.8, 1.05, 8)):
        values = {"mass_initial": mass, "eep": 340, "feh_initial": -0.1, "afe_initial": 0.05}
        seen = {"distance": 50, "av": 0.003, "vrad": 0, "vbroad": 3, "vmic": 1}
        star, state = telescope.observe(values | seen, rng)
        (spectrum,) = star.spectra
        flux = spectrum.flux - 0.4 * (1 - spectrum.flux.mean()) * missing_line(spectrum.wavelength)
        columns = np.c_[spectrum.wavelength, flux, spectrum.error]
        np.savetxt(folder / f"{number}.txt", columns, header="wave flux error")
        row = {
            "name": f"s{number}",
            "spectrum": f"{number}.txt",
            "resolution": 32_000,
            "medium": "air",
        }
        for name, (value, error) in (star.photometry | star.measurements).items():
            row |= {name: value, f"{name}_error": error}
        catalogue.append(row)
        errors = {"teff": 15, "logg": 0.02, "feh": 0.02, "afe": 0.02}
        known = {key: truth_of(state)[key] for key in errors}
        truths.append(
            {"name": row["name"], **known, **{f"{k}_error": e for k, e in errors.items()}}
        )
    write_results(catalogue, folder / "catalogue.csv", {})
    write_results(truths, folder / "truth.csv", {})
    return folder


def test_the_command_finds_planted_errors_and_fits_use_them(references, run, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    assert run("calibrate-errors", references, "--models", folder)[0] == 0
    models = ss.ModelSet(folder)
    card = models.calibration.card
    assert card.bands["PS_r"].offset - card.bands["PS_i"].offset == pytest.approx(0.045, abs=0.025)
    assert card.teff.sigma["constant"] < 0.01
    assert len(list(folder.glob("calibration-*"))) == 1

    plain, mended = models.spectra["5138-5362"], models.calibrated_spectra[0]
    sun = {"teff": 5600, "logg": 4.5, "feh": -0.1, "afe": 0.05, "vmic": 1}
    sun = {name: np.array([value]) for name, value in sun.items()}
    change = (mended.flux(sun) - plain.flux(sun))[0]
    assert plain.wavelength[change.argmin()] == pytest.approx(5255.3, abs=0.1)
    assert change.min() == pytest.approx(-0.4 * (1 - plain.flux(sun).mean()), rel=0.3)

    star = ss.read_catalogue(references / "catalogue.csv").entry(3).star()
    uncalibrated = models.with_calibration(Calibration())
    widths = [np.ptp(ss.fit(star, models=each).quantiles("feh")) for each in (models, uncalibrated)]
    assert widths[0] < 0.6 * widths[1]


def test_a_star_that_is_left_out_has_no_say(references):
    stars = read_references([references])[:5]
    wrong = stars[0]._replace(truth=stars[0].truth | {"teff": (6000, 10)})
    right, spoilt = (ErrorFit(load_models(), [first, *stars[1:]]) for first in (stars[0], wrong))
    assert right.calibration("s0").card == spoilt.calibration("s0").card
    assert right.calibration().card != spoilt.calibration().card


def test_bad_references_get_one_line(references, run, tmp_path):
    code, _, error = run(
        "calibrate-lines", RECIPE, references, "--skip", "x", "--out", tmp_path / "a.csv"
    )
    assert (code, error) == (1, "error: there is no reference star named 'x' to skip\n")
    code, _, error = run("calibrate-lines", RECIPE, tmp_path, "--out", tmp_path / "a.csv")
    assert (code, "catalogue.csv: no such file" in error) == (1, True)
