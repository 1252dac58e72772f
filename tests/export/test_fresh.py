"""New spectra and corrections from nothing but a model set's folder."""

import json
import shutil

import numpy as np
import pytest

from starsweep.errors import StarsweepError
from starsweep.models import checking
from starsweep.models.baseline import Baseline
from starsweep.models.model_set import SHIPPED, ModelSet
from starsweep_export.fresh import fresh_sample
from starsweep_export.recipe_files import recipe_table, store_recipe_files
from starsweep_grids import sources
from starsweep_grids.passbands import load_curve
from starsweep_grids.photometry_recipe import PhotometryRecipe
from starsweep_grids.recipe import Recipe
from starsweep_grids.spectrum_recipe import SpectrumRecipe

RECIPE = Recipe.read(SHIPPED.parent / "recipes" / "default.toml").window()
CARD = ModelSet().manifest.spectra["5138-5362"]


def test_a_set_carries_its_recipe_s_files_whatever_they_are_called(tmp_path):
    table = shutil.copyfile(RECIPE.line_corrections, tmp_path / "my lines (2).CSV")
    (lines := tmp_path / "vald.txt.gz").write_bytes(b"lines")
    own = {"line_corrections": table, "line_lists": [{"file": lines, "medium": "air"}]}
    recipe = SpectrumRecipe.parse(RECIPE.model_dump() | own, "recipe")
    files = store_recipe_files(recipe, tmp_path)
    tables = {"spectra": recipe.model_dump(mode="json")}
    card = CARD.model_copy(update={"recipe": tables, "recipe_files": files})
    table.unlink()
    lines.unlink()
    found = SpectrumRecipe.parse(recipe_table(card, "spectra", tmp_path), "recipe")
    assert found.line_corrections.read_bytes() == RECIPE.line_corrections.read_bytes()
    (copy,) = found.line_lists
    assert (copy.file.read_bytes(), copy.file.suffix, copy.medium) == (b"lines", ".gz", "air")
    assert (found.window, found.domain) == (recipe.window, recipe.domain)
    with pytest.raises(StarsweepError, match=r"no copy of my lines \(2\)\.CSV"):
        recipe_table(card.model_copy(update={"recipe_files": ()}), "spectra", tmp_path)


def test_fresh_corrections_use_the_set_s_copy_of_a_filter(tmp_path):
    curve, path = load_curve("PS_r"), tmp_path / "mine.txt"
    np.savetxt(path, np.column_stack([curve.wavelength, curve.transmission]))
    own = {"file": path, "system": "AB", "unit": "Angstrom", "response": "photon"}
    recipe = PhotometryRecipe.parse({"bands": ["PS_r"], "filters": {"My_r": own}}, "recipe")
    card, tables = ModelSet().manifest.photometry, {"photometry": recipe.model_dump(mode="json")}
    files = store_recipe_files(recipe, tmp_path)
    path.unlink()
    card = card.model_copy(update={"recipe": tables, "recipe_files": files})
    baseline = Baseline.load(SHIPPED / card.baseline.file.name)
    shipped, copied = fresh_sample(card, baseline, tmp_path, 1, 0).values.T
    assert copied == pytest.approx(shipped, abs=1e-3)


def test_fresh_labels_are_new_and_the_shipped_set_predicts_them(run, tmp_path, monkeypatch):
    (tmp_path / "sources").symlink_to(sources.SEDS.path().parent)
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path))
    samples, make = [], checking._fresh_sample

    def noted(checker, count, seed):
        samples.append((make(checker, count, seed), checker.baseline))
        return samples[-1][0]

    monkeypatch.setattr(checking, "_fresh_sample", noted)
    code, output, _ = run("check", "--fresh", 2, "--seed", RECIPE.seed, "--json")
    report = json.loads(output)
    assert (code, report["spectrum"]["against"], report["spectrum"]["rows"]) == (0, "fresh", 2)
    assert 0 < report["spectrum"]["median"] < CARD.holdout.p99
    holdout = ModelSet().manifest.photometry.holdout
    assert report["photometry"]["median"] == pytest.approx(holdout.median, rel=0.2)

    rvs = ModelSet().manifest.spectra["8440-8720"].holdout
    assert 0 < report["measurements"][-3]["mean"] < rvs.p99

    (spectra, _), _, (corrections, stored) = samples
    assert not np.isclose(spectra.labels[:, None], RECIPE.label_sets()[0]).all(axis=-1).any()
    assert np.allclose(corrections.labels[:, :4], stored.labels[:, :4])
    assert not np.isclose(corrections.labels, stored.labels).all(axis=1).any()
