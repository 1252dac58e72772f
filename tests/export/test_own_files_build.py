"""A user's line list and filters, through a build, to fits that name the filters."""

import csv

import pytest

from starsweep.models.model_set import ModelSet
from starsweep_grids import sources
from starsweep_grids.passbands import load_curve

RECIPE = """
[spectra]
window = [6561, 6565]
medium = "air"
resolution = 20_000
count = 10
published_lines = []
line_lists = [{ file = "data/lines.moog", medium = "air" }]
domain.ranges = {teff = [5500, 6000], logg = [4, 5], feh = [-1, 0], afe = [0, 0.1], vmic = [1, 2]}

[photometry]
bands = []
count = 500
filters.Mine_blue = { file = "data/GaiaDR3_BP.txt", system = "Vega", unit = "Angstrom" }
filters.Mine_red = { file = "data/2MASS_Ks.txt", system = "AB", unit = "Angstrom" }

[photometry.domain.ranges]
teff = [5000, 6600]
logg = [3.5, 5]
feh = [-1, 0.5]
afe = [-0.2, 0.4]
av = [0, 0.02]
rv = [2.5, 4]

[training]
spectra = { hidden = [8], steps = 2 }
photometry = { hidden = [16], batch_size = 64, steps = 200 }
"""


def test_own_filters_are_trained_and_then_fitted_by_name(run, tmp_path, monkeypatch):
    for source in (sources.ATMOSPHERES, sources.SEDS):
        source.path()
    (tmp_path / "sources").symlink_to(sources.cache_folder() / "sources")
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path))
    (data := tmp_path / "data").mkdir()
    (data / "lines.moog").write_text("H alpha\n6562.797 1.0 10.199 0.710\n")
    for band in ("GaiaDR3_BP", "2MASS_Ks"):
        curve = load_curve(band)
        rows = zip(curve.wavelength, curve.transmission, strict=True)
        (data / f"{band}.txt").write_text("".join(f"{w} {t}\n" for w, t in rows))
    (tmp_path / "recipe.toml").write_text(RECIPE)
    models = tmp_path / "models"
    parts = ("--only", "spectra", "--only", "photometry")
    code, _, error = run("build", tmp_path / "recipe.toml", *parts, "--out", models, "--workers", 1)
    assert code == 0, error
    manifest = ModelSet(models).manifest
    assert [band.system for band in manifest.photometry.bands.values()] == ["Vega", "AB"]
    assert "lines.moog sha256:" in manifest.model_dump_json()
    assert str(tmp_path) not in manifest.model_dump_json()

    # The real Sun at 100 pc; Ks is 1.85 mag fainter in AB.
    (tmp_path / "sun.txt").write_text("Mine_blue 9.99 0.02\nMine_red 10.12 0.02\n")
    (tmp_path / "stars.csv").write_text(
        "name,Mine_blue,Mine_blue_error,mine_red,mine_red_error,parallax,parallax_error\n"
        "Sun,9.99,0.02,10.12,0.02,10,0.05\n"
    )
    fit = ("fit", "--photometry", tmp_path / "sun.txt", "--parallax", 10, 0.05, "--no-plots")
    survey = ("survey", tmp_path / "stars.csv", "--workers", 1)
    for command, out, table in ((fit, "fit", "fit/summary.csv"), (survey, "all.csv", "all.csv")):
        code, _, error = run(*command, "--models", models, "--out", tmp_path / out)
        assert code == 0, error
        (row,) = csv.DictReader((tmp_path / table).read_text().splitlines())
        assert float(row["teff"]) == pytest.approx(5772, abs=150)
        assert float(row["radius"]) == pytest.approx(1, abs=0.05)
