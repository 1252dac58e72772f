"""The validation report, on the shipped emulators and made-up truths."""

import csv
import re
import shutil

import numpy as np
import pytest
from scipy.optimize import least_squares

from starsweep.models.baseline import Sample
from starsweep.models.model_set import SHIPPED, ModelSet
from starsweep_export.folder import install
from starsweep_export.report import write_report
from starsweep_export.validation import validate_photometry, validate_spectra

STAR = {"teff": 5200, "logg": 3.5, "feh": -0.3, "afe": 0.1, "vmic": 1.5, "av": 1, "rv": 3.1}


def stars(card, count, **shifts):
    labels = {name: np.full(count, STAR[name] + shifts.get(name, 0.0)) for name in card.labels}
    labels["teff"] += 100 * np.arange(count)
    return labels


def sample(card, values):
    return Sample(np.column_stack(list(stars(card, len(values)).values())), values)


def test_the_bias_in_spectra_is_that_of_a_full_fit():
    emulator = next(iter(ModelSet().spectra.values()))
    card, pixels = emulator.card, np.linspace(-1, 1, len(emulator.wavelength))
    flux = emulator.flux(stars(card, 1))
    truth = flux - 0.02 * (1 - flux) ** 3 + 0.01 * pixels
    result = validate_spectra(emulator, sample(card, truth))
    scales = np.array([1000.0 if name == "teff" else 1.0 for name in card.labels])

    def misfit(x):
        shifts = dict(zip(card.labels, (x[4:] - 1) * scales, strict=True))
        return (emulator.flux(stars(card, 1, **shifts)) * np.polyval(x[:4], pixels) - truth)[0]

    fit = least_squares(misfit, [1e-2, 1e-2, 1e-2, 1, *np.ones(5)], "3-point", diff_step=3e-3)
    errors = 0.01 * np.sqrt(np.linalg.inv(fit.jac.T @ fit.jac).diagonal()[4:]) * scales
    shifts = (fit.x[4:] - 1) * scales
    assert np.abs(shifts / errors).max() > 2
    np.testing.assert_allclose(np.ravel(list(result.noise.values())), errors, rtol=0.05)
    assert np.all(np.abs(np.ravel(list(result.bias.values())) - shifts) < 0.3 * errors)


def test_the_bias_in_photometry_is_the_shift_that_was_put_in():
    emulator = ModelSet().photometry
    truth = emulator.corrections(stars(emulator.card, 3, teff=10, av=-0.01)) + 0.2
    result = validate_photometry(emulator, sample(emulator.card, truth))
    assert result.bias["teff"] == pytest.approx(10, rel=0.1)
    assert result.bias["av"] == pytest.approx(-0.01, rel=0.1)


def test_the_page_links_its_files_and_lists_the_worst_model_first(tmp_path):
    models = ModelSet(shutil.copytree(SHIPPED, tmp_path / "models"))
    models.manifest = models.manifest.model_copy(update={"name": "<b>mine"})
    name, emulator = next(iter(models.spectra.items()))
    flux, card = emulator.flux(stars(emulator.card, 6)), models.photometry.card
    flux += np.array([1, 2, 1, 9, 3, 1])[:, None] / 1000
    corrections = models.photometry.corrections(stars(card, 1)) + 0.01
    page = write_report(models, {name: sample(emulator.card, flux)}, sample(card, corrections))
    text = page.read_text(encoding="utf-8")
    linked = re.findall(r'(?:src|href)="(.*?)"', text)
    assert len(linked) == 10
    assert all((page.parent / each).stat().st_size for each in linked)
    assert "&lt;b&gt;mine" in text
    assert re.search(r"vmic_bias</th></tr>\s*<tr><td>(\d+)", text)[1] == "5500"
    with (page.parent / f"spectra-{name}.csv").open() as file:
        errors = [float(row["mean_error"]) for row in csv.DictReader(file)]
    assert errors == pytest.approx([0.001, 0.002, 0.001, 0.009, 0.003, 0.001], rel=1e-3)

    # It stays while it is true, and goes with an emulator that it describes.
    page.with_name("mine.png").touch()
    install(models.manifest, SHIPPED, models.folder)
    assert page.exists()
    others = {key: each for key, each in models.manifest.spectra.items() if key != name}
    install(models.manifest.model_copy(update={"spectra": others}), SHIPPED, models.folder)
    assert [path.name for path in page.parent.iterdir()] == ["mine.png"]
