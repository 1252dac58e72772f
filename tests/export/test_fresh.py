"""New spectra and corrections from nothing but a model set's folder."""

import json
import shutil

import numpy as np
import pytest

from starsweep.errors import StarsweepError
from starsweep.models import checking
from starsweep.models.model_set import SHIPPED, ModelSet
from starsweep_export.recipe_files import recipe_table, store_recipe_files
from starsweep_grids import sources
from starsweep_grids.recipe import Recipe
from starsweep_grids.spectrum_recipe import SpectrumRecipe

RECIPE = Recipe.read(SHIPPED.parent / "recipes" / "default.toml").spectra
(CARD,) = ModelSet().manifest.spectra.values()


def test_a_set_carries_its_recipe_s_files_whatever_they_are_called(tmp_path):
    table = shutil.copyfile(RECIPE.line_corrections, tmp_path / "my lines (2).CSV")
    recipe = RECIPE.model_copy(update={"line_corrections": table})
    files = store_recipe_files(recipe, tmp_path)
    tables = {"spectra": recipe.model_dump(mode="json")}
    card = CARD.model_copy(update={"recipe": tables, "recipe_files": files})
    table.unlink()
    found = SpectrumRecipe.parse(recipe_table(card, "spectra", tmp_path), "recipe")
    assert found.line_corrections.read_bytes() == RECIPE.line_corrections.read_bytes()
    assert found.model_copy(update={"line_corrections": table}) == recipe
    with pytest.raises(StarsweepError, match=r"no copy of my lines \(2\)\.CSV"):
        recipe_table(card.model_copy(update={"recipe_files": ()}), "spectra", tmp_path)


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

    (spectra, _), (corrections, stored) = samples
    assert not np.isclose(spectra.labels[:, None], RECIPE.labels()).all(axis=-1).any()
    assert np.allclose(corrections.labels[:, :4], stored.labels[:, :4])
    assert not np.isclose(corrections.labels, stored.labels).all(axis=1).any()
