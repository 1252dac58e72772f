"""A recipe of two windows with different labels, through training and export to a fit."""

import h5py
import numpy as np
import pytest

import starsweep as ss
from starsweep.cli import main
from starsweep.models.model_set import ModelSet
from starsweep_export.fresh import fresh_sample

RANGES = {"teff": [5300, 6100], "logg": [4, 4.7], "feh": [-0.6, 0.2], "afe": [0, 0.3]}
STAR = {"teff": 5700, "logg": 4.4, "feh": -0.2, "afe": 0.1, "mg_fe": 0.3}
WINDOW = """
[[spectra]]
window = {window}
medium = "air"
resolution = {resolution}
grid.files = "{name}.h5"
domain.ranges = {{ {ranges} }}
"""
TRAINING = "[training.spectra]\nhidden = [24, 24]\ncomponents = 16\nsteps = 600\ninfill = 0\n"
EMULATOR = ModelSet().spectra["5138-5362"]


def spectra(labels):
    """The shipped emulator's, but that `mg_fe` stands for [α/Fe] around the Mg b lines."""
    labels = {name: np.atleast_1d(x) for name, x in labels.items()} | {"vmic": np.ones(1)}
    magnesium = EMULATOR.flux(labels | {"afe": labels.get("mg_fe", labels["afe"])})
    return np.where(np.abs(EMULATOR.wavelength - 5177) < 14, magnesium, EMULATOR.flux(labels))


def write_window(folder, name, window, resolution, ranges):
    labels = np.random.default_rng(0).uniform(*np.transpose([*ranges.values()]), (400, len(ranges)))
    with h5py.File(folder / f"{name}.h5", "w") as file:
        flux = spectra(dict(zip(ranges, labels.T, strict=True)))
        file.update(labels=labels, flux=flux, wavelength=EMULATOR.wavelength)
        file.attrs.update(label_names=list(ranges), medium="air", resolution=42_000)
    ranges = ", ".join(f"{key} = {ends}" for key, ends in ranges.items())
    return WINDOW.format(name=name, window=window, resolution=resolution, ranges=ranges)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """One window with the shipped photometry and tracks, and then another added to the set."""
    folder = tmp_path_factory.mktemp("windows")
    first = write_window(folder, "mg", [5145, 5225], 30_000, RANGES | {"mg_fe": [-0.2, 0.4]})
    second = write_window(folder, "fe", [5260, 5340], 20_000, RANGES)
    for name, windows, only in (("first", first, "spectra"), ("both", first + second, "5260-5340")):
        (path := folder / "recipe.toml").write_text(f'name = "{name}"\n{windows}{TRAINING}')
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match=r"^0$"):
            patch.setenv("STARSWEEP_CACHE", str(folder / name))
            main(["build", str(path), "--only", only, "--out", str(folder / "models")])
    return ModelSet(folder / "models")


def test_only_the_named_part_is_built_and_the_others_are_kept(models, run):
    shipped, folder = ModelSet(), models.folder.parent
    made = sorted(path.name for path in folder.glob("both/stages/*/spectra.*"))
    assert made == ["spectra.ckpt", "spectra.h5"]
    assert not list(folder.glob("*/stages/*/photometry*")) + list(folder.glob("*/sources"))
    assert models.manifest.name == "first"
    assert models.manifest.tracks == shipped.manifest.tracks
    assert models.manifest.photometry == shipped.manifest.photometry
    assert models.calibration.card.bands == shipped.calibration.card.bands
    code, _, error = run("build", folder / "recipe.toml", "--only", "5260", "--out", folder)
    assert (code, "it has tracks, photometry, spectra, 5145-5225, 5260-5340" in error) == (1, True)


def test_each_window_is_an_emulator_with_its_own_labels(models, run):
    first, second = models.manifest.spectra.values()
    assert list(models.spectra) == ["5145-5225", "5260-5340"]
    assert (list(first.labels), list(second.labels)) == (list(STAR), list(RANGES))
    assert (first.resolution, second.resolution) == (30_000, 20_000)
    assert run("check", models.folder)[0] == 0
    assert fresh_sample(first, None, models.folder, 5, 0) is None


def test_one_spectrum_is_fitted_in_both_windows_with_magnesium_free(models):
    flux = np.random.default_rng(0).normal(spectra(STAR)[0], 0.005)
    spectrum = ss.Spectrum(
        EMULATOR.wavelength, flux, np.full(len(flux), 0.005), resolution=42_000, medium="air"
    )
    star = ss.Star(spectra=[spectrum], measurements={"teff": (5700, 20), "logg": (4.4, 0.02)})
    posterior = ss.fit(star, models=models, tracks=False, model_error=False, ess=200)
    row = posterior.row()
    assert {"spectrum", "spectrum_2"} <= posterior.views.keys()
    assert row["mg_fe"] == pytest.approx(0.3, abs=0.05)
    assert row["mg_fe_p84"] - row["mg_fe_p16"] < 0.1
    assert row["afe"] == pytest.approx(0.1, abs=0.05)
    assert "vmic" not in posterior.samples
