from pathlib import Path

import pytest

import starsweep_checkpoints
from starsweep.models.model_set import load_models
from starsweep_grids.recipe import Recipe
from starsweep_grids.stages import grid_stages

DEFAULT = Path(starsweep_checkpoints.__file__).parent / "recipes" / "default.toml"
GOOD = """
[spectra]
window = [5160, 5190]
medium = "air"
resolution = 20_000
count = 100

[spectra.domain.ranges]
teff = [5000, 6000]
logg = [4, 5]
feh = [-1, 0]
afe = [0, 0.4]
vmic = [1, 2]
"""
HOT_GIANTS = """
[photometry.domain.ranges]
teff = [5000, 9000]
logg = [0, 5]
feh = [-1, 0]
afe = [0, 0.4]
av = [0, 1]
rv = [3, 4]
"""
FAULTS = {
    "did you mean 'resolution'?": GOOD.replace("resolution", "resolutoin"),
    "did you mean 'steps'?": GOOD + "[training.spectra]\nstep = 5",
    "spectra.medium: Field required": GOOD.replace('medium = "air"', ""),
    "spectra: Field required": "",
    "not valid TOML": GOOD.replace("20_000", "20,000"),
    "from the shorter wavelength": GOOD.replace("[5160, 5190]", "[5190, 5160]"),
    "the published list of atoms covers 4200–9200 Å": GOOD.replace("[5160, 5190]", "[516, 519]"),
    "lower the count": GOOD.replace("5190", "9000")
    .replace("100\n", "1_000_000\n")
    .replace("20_000", "100_000"),
    "spectra.resolution: Input should be a finite number": GOOD.replace("20_000", "nan"),
    "the range of teff must rise": GOOD.replace("[5000, 6000]", "[6000, 5000]"),
    "the range of afe must lie within -0.2 to 0.6": GOOD.replace("0.4]", "1]"),
    "exactly these labels: teff, logg, feh, afe, vmic": GOOD.replace("vmic", "vturb"),
    "lowest_logg is above highest_logg": GOOD
    + "[spectra.domain]\nlowest_logg = [[5000, 4], [6000, 5]]\nhighest_logg = [[5000, 4.5]]",
    "needs a count of spectra": GOOD.replace("count = 100", ""),
    "have the same window": 2 * GOOD.replace("[spectra]", "[[spectra]]"),
    "no lines of Tc": GOOD + "tc_fe = [0, 1]",
    'it must be "c3k", "atlas9"': GOOD.replace("count", 'atmospheres = "kurucz"\ncount'),
    "none/*.mod: no file matches": GOOD.replace("count", 'atmospheres.files = "none/*.mod"\ncount'),
    "count is for synthesis": GOOD.replace("count", 'grid.files = "c3k.h5"\ncount'),
    "did you mean '2MASS_J'?": GOOD + '[photometry]\nbands = ["2MAS_J"]',
    "the SEDs have only log g": GOOD + HOT_GIANTS,
    "none.h5: no such file": GOOD + '[photometry]\nseds.file = "none.h5"' + HOT_GIANTS,
    "none.txz: no file matches": GOOD + '[tracks]\nfiles = "none.txz"',
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_recipe_gets_one_line_before_any_work(cause, run, tmp_path, monkeypatch):
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "recipe.toml"
    path.write_text(FAULTS[cause], encoding="utf-8")
    code, _, error = run("build", path, "--out", tmp_path / "models")
    assert (code, error.count("\n")) == (1, 1)
    assert error.startswith(f"error: {path}: ")
    assert cause in error
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("command", ["grid", "train", "export", "build"])
def test_a_missing_recipe_gets_one_line(command, run, tmp_path):
    path = tmp_path / "recipe.toml"
    assert run(command, path, "--out", tmp_path) == (1, "", f"error: {path}: no such file\n")


def test_a_change_remakes_only_its_own_stage(tmp_path):
    def paths(text):
        (tmp_path / "recipe.toml").write_text(text)
        stages = grid_stages(Recipe.read(tmp_path / "recipe.toml"))
        return {name: stage.path for name, stage in stages.items()}

    before = paths(GOOD)
    for text, remade in {
        GOOD.replace("20_000", "10_000"): ["spectra"],
        GOOD + "[photometry]\nseed = 1": ["photometry"],
        GOOD + '[tracks]\nversion = "1.2"': ["tracks"],
        GOOD + "[training.spectra]\nsteps = 5": [],
    }.items():
        assert [name for name, path in paths(text).items() if path != before[name]] == remade


def test_each_window_has_its_own_stage_and_training(tmp_path):
    first, path = GOOD.replace("[spectra]", "[[spectra]]"), tmp_path / "recipe.toml"
    second = first.replace("[5160, 5190]", "[6100, 6150]") + "[spectra.training]\nsteps = 7\n"
    path.write_text(GOOD)
    alone = grid_stages(Recipe.read(path))
    path.write_text(first + second + "[training.spectra]\nsteps = 5\nseed = 3")
    stages = grid_stages(recipe := Recipe.read(path))
    assert stages["spectra"].path == alone["spectra"].path != stages["spectra-6100-6150"].path
    assert stages["spectra-6100-6150"].title == "spectra-6100-6150.h5"
    trainings = map(recipe.training_of, recipe.spectra)
    assert [(each.steps, each.seed) for each in trainings] == [(5, 3), (7, 3)]


def test_the_shipped_set_was_made_by_the_shipped_recipe():
    recipe, manifest = Recipe.read(DEFAULT), load_models().manifest
    tables = recipe.model_dump(mode="json")
    assert manifest.name == recipe.name
    assert manifest.tracks.recipe == {"tracks": tables["tracks"]}
    assert manifest.photometry.recipe == {
        "photometry": tables["photometry"],
        "training": {"photometry": tables["training"]["photometry"]},
    }
    assert [card.recipe for card in manifest.spectra.values()] == [
        {
            "spectra": window.model_dump(mode="json"),
            "training": {"spectra": each.training_of(window).model_dump(mode="json")},
        }
        for each in (recipe, Recipe.read(DEFAULT.with_name("rvs.toml")))
        for window in each.spectra
    ]
