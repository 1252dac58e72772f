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
    "lower the count": GOOD.replace("5190", "9000").replace("100\n", "1_000_000\n"),
    "spectra.resolution: Input should be a finite number": GOOD.replace("20_000", "nan"),
    "the range of teff must rise": GOOD.replace("[5000, 6000]", "[6000, 5000]"),
    "the range of afe must lie within -0.2 to 0.6": GOOD.replace("0.4]", "1]"),
    "exactly these labels: teff, logg, feh, afe, vmic": GOOD.replace("vmic", "vturb"),
    "lowest_logg is above highest_logg": GOOD
    + "[spectra.domain]\nlowest_logg = [[5000, 4], [6000, 5]]\nhighest_logg = [[5000, 4.5]]",
    "did you mean '2MASS_J'?": GOOD + '[photometry]\nbands = ["2MAS_J"]',
    "the SEDs have only log g": GOOD + HOT_GIANTS,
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


def test_the_shipped_set_was_made_by_the_shipped_recipe():
    recipe, manifest = Recipe.read(DEFAULT), load_models().manifest
    (spectra,) = manifest.spectra.values()
    tables = spectra.recipe | manifest.photometry.recipe | manifest.tracks.recipe
    training = spectra.recipe["training"] | manifest.photometry.recipe["training"]
    assert tables | {"name": manifest.name, "training": training} == recipe.model_dump(mode="json")
