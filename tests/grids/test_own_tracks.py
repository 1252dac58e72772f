"""MIST's own track files and MINESweeper's, as a recipe's tracks."""

import gzip
import lzma
import tarfile
from itertools import product

import h5py
import numpy as np
import pytest

from starsweep.errors import StarsweepError
from starsweep.models.tracks import Tracks
from starsweep_grids.recipe import Recipe
from starsweep_grids.tracks import TrackRecipe, build_track_table

MASSES = (0.9, 1.0, 1.2)
RECIPE = """
tracks.files = "mist.h5"

[spectra]
window = [5200, 5210]
medium = "air"
resolution = 20_000
count = 10
domain.ranges = {teff = [5500, 6000], logg = [4, 5], feh = [-1, 0], afe = [0, 0.1], vmic = [1, 2]}
"""


def known(mass, eep, feh, afe):
    """Stars that are linear in each label, so that interpolation is exact."""
    return {
        "age": eep / 100 * (2 - mass),
        "log_teff": 3.7 + 0.1 * mass - eep / 1e4 - 0.02 * feh - 0.01 * afe,
        "log_luminosity": 2 * mass - 2 + eep / 500 - 0.1 * feh,
        "mass": mass * (1 - eep / 1e4),
        "feh": feh - eep / 5000,
        "afe": afe + eep / 20_000,
    }


def eep_text(mass, feh=0.0, afe=0.0, rotation=0.4, points=300):
    star = known(mass, np.arange(1.0, points + 1), feh, afe)
    iron = 1e-3 * 10 ** star["feh"]
    columns = {"star_age": star["age"] * 1e9, "star_mass": star["mass"]}
    columns |= {"log_L": star["log_luminosity"], "log_Teff": star["log_teff"]}
    columns |= {"surface_h1": 0.7 + 0 * iron, "surface_mg24": iron * 10 ** star["afe"]}
    columns |= {"surface_fe56": iron}
    header = [
        "MIST version number  = 1.2",
        "Yinit Zinit [Fe/H] [a/Fe] v/vcrit",
        f"0.27 1.4E-02 {feh:.2f} {afe:.2f} {rotation:.2f}",
        "initial_mass N_pts N_EEP N_col phase type",
        f"{mass:.10E} {points} 2 7 YES low-mass",
        " ".join(columns),
    ]
    rows = (" ".join(f"{x:.16E}" for x in row) for row in zip(*columns.values(), strict=True))
    return "\n".join([*(f"# {line}" for line in header), *rows, ""])


def write_minesweeper(path, compositions, rotations=(0.4,), without=()):
    mass, eep = np.array(list(product(MASSES, np.arange(200.0, 301)))).T
    index = []
    with h5py.File(path, "w") as file:
        for (feh, afe), rotation in product(compositions, rotations):
            star = known(mass, eep, feh, afe)
            columns = {"EEP": eep, "initial_mass": mass, "log_age": np.log10(star["age"]) + 9}
            columns |= {"initial_[Fe/H]": feh + 0 * eep, "initial_[a/Fe]": afe + 0 * eep}
            columns |= {"star_mass": star["mass"], "log_L": star["log_luminosity"] + rotation - 0.4}
            columns |= {"log_Teff": star["log_teff"], "[Fe/H]": star["feh"], "[a/Fe]": star["afe"]}
            columns = {n: c for n, c in (columns | {"Agewgt": -eep}).items() if n not in without}
            index.append(f"{feh:.2f}/{afe:.2f}/{rotation:.2f}")
            file[index[-1]] = np.rec.fromarrays(list(columns.values()), names=list(columns))[::-1]
        file["index"] = np.array(index, "S")


def build(folder, files, **keys):
    recipe = TrackRecipe.parse({"files": files, **keys}, "recipe.toml").located(folder)
    build_track_table(recipe, folder / "table.h5")
    return Tracks.load(folder / "table.h5")


def assert_known(tracks, feh=(-1, 0), afe=(0, 0.4)):
    low, high = zip((0.9, 1.2), (202, 300), feh, afe, strict=True)
    labels = np.random.default_rng(0).uniform(low, high, (200, 4)).T
    found = tracks.interpolate(*labels)
    for name, expected in known(*labels).items():
        np.testing.assert_allclose(found[name], expected, 2e-4, 4e-4, err_msg=name)
    np.testing.assert_allclose(found["age_per_eep"], (2 - labels[0]) / 100, 2e-4)


@pytest.mark.parametrize("form", ["folder", "wildcard", "archive"])
def test_mist_files_give_their_stars_with_alpha_and_surface_abundances(tmp_path, form):
    for mass, feh, afe in product(MASSES, (-1, 0), (0, 0.4)):
        (folder := tmp_path / "mist" / f"{feh}_{afe}").mkdir(parents=True, exist_ok=True)
        text = eep_text(mass, feh, afe).encode()
        if form == "wildcard":
            (folder / f"{mass}M.track.eep.gz").write_bytes(gzip.compress(text))
        else:
            (folder / f"{mass}M.track.eep").write_bytes(text.replace(b"\n", b"\r\n"))
    (tmp_path / "mist/README").write_text("Not a track")
    with tarfile.open(tmp_path / "mist.tgz", "w:gz", compresslevel=1) as archive:
        archive.add(tmp_path / "mist", "mist")
    files = {"folder": "mist", "wildcard": "mist/*/*.gz", "archive": ["mist.tgz"]}[form]
    assert_known(build(tmp_path, files))


def test_minesweeper_s_file_gives_its_stars_at_the_chosen_rotation(tmp_path):
    write_minesweeper(tmp_path / "mist.h5", product((-1, 0), (0, 0.4)), (0, 0.4))
    assert_known(build(tmp_path, "mist.h5", rotation=0.4))
    with pytest.raises(StarsweepError, match=r"v/vcrit 0 and 0\.4: choose"):
        build(tmp_path, "mist.h5")


def test_with_one_alpha_the_others_go_by_equivalent_metallicity(tmp_path):
    write_minesweeper(tmp_path / "mist.h5", [(-1, 0), (0, 0)])
    found = build(tmp_path, "mist.h5").interpolate(*np.array([[1], [250], [-0.8], [0.4]]))
    alike = known(1, 250, -0.8 + np.log10(0.638 * 10**0.4 + 0.362), 0)
    assert found["log_teff"] == pytest.approx(alike["log_teff"], abs=3e-5)
    assert [*found["feh"], *found["afe"]] == pytest.approx([-0.85, 0.4125], abs=2e-4)


def test_a_track_that_stops_early_leaves_a_gap_unless_mist_interpolated_it(tmp_path):
    for mass, feh in product(MASSES, (-1, 0)):
        points = 250 if mass == 1.2 else 300
        (tmp_path / f"{mass}_{feh}.track.eep").write_text(eep_text(mass, feh, points=points))
    stars = np.array([[1.1, 1.1, 0.95], [240, 260, 260], [-0.5] * 3, [0] * 3])
    assert np.isfinite(build(tmp_path, ".").interpolate(*stars)["age"]).tolist() == [1, 0, 1]
    for feh in (-1, 0):
        (tmp_path / f"1.2_{feh}.track.eep_INTERP").write_text(eep_text(1.2, feh))
    assert_known(build(tmp_path, "."), afe=(0, 0))


def test_official_files_are_reproduced_point_by_point(real_data, tmp_path):
    tracks = build(tmp_path, str(real_data / "formats/mist"))
    for mass in (0.5, 0.65, 4.2):
        with lzma.open(real_data / f"formats/mist/{round(100 * mass):05}M.track.eep.xz") as file:
            rows = np.genfromtxt(file, names=True, skip_header=11, max_rows=808)
        iron = np.log10(rows["surface_fe56"] / rows["surface_h1"])
        (kept,) = np.nonzero((np.arange(len(rows)) > 200) & (rows["star_age"] < 19e9))
        found = tracks.interpolate(*np.broadcast_arrays(mass, kept + 1.0, 0.0, 0.0))
        assert len(kept) > 20
        assert np.all(found["age_per_eep"] > 0)
        np.testing.assert_allclose(found["age"], rows["star_age"][kept] / 1e9, 2e-4)
        np.testing.assert_allclose(found["log_teff"], rows["log_Teff"][kept], atol=2e-5)
        np.testing.assert_allclose(found["log_luminosity"], rows["log_L"][kept], atol=1e-4)
        np.testing.assert_allclose(found["feh"], iron[kept] - iron[0], atol=2e-4)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.track.eep", "mass,age\n1,2\n", "not a MIST track"),
        ("b.track.eep", eep_text(1.2)[:-5000], "cut short"),
        ("b.track.eep", eep_text(1.2).replace("log_L", "L"), "no column log_L"),
        ("b.track.eep", eep_text(1.0), "same mass and composition"),
        ("b.track.eep.xz", "plain text", "cannot be unpacked"),
        ("b.txz", "plain text", "cannot be unpacked"),
    ],
    ids=range(6),
)
def test_bad_mist_files_are_refused_by_name(tmp_path, name, content, message):
    (tmp_path / "a.track.eep").write_text(eep_text(1.0))
    (tmp_path / name).write_text(content)
    with pytest.raises(StarsweepError, match=f"{name}.*{message}"):
        build(tmp_path, ["a.track.eep", name])


def test_bad_hdf5_files_and_bad_choices_are_refused(tmp_path):
    write_minesweeper(tmp_path / "mist.h5", [(0, 0)], without=["log_Teff"])
    with pytest.raises(StarsweepError, match=r"mist\.h5.*no column log_Teff"):
        build(tmp_path, "mist.h5")
    write_minesweeper(tmp_path / "mist.h5", [(0, 0)])
    with pytest.raises(StarsweepError, match="too few to cover any of 2 to 3"):
        build(tmp_path, "mist.h5", mass=[2, 3])
    with pytest.raises(StarsweepError, match="either a version"):
        build(tmp_path, "mist.h5", version="1.2")
    with pytest.raises(StarsweepError, match=r"no \.track\.eep files"):
        build(tmp_path, ".")


def test_a_recipe_finds_its_tracks_beside_it_and_records_their_content(tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE)
    records = []
    for feh in (0, -1):
        write_minesweeper(tmp_path / "mist.h5", [(feh, 0), (0.5, 0)][: 1 - feh])
        records.append(Recipe.read(tmp_path / "recipe.toml").tracks.model_dump_json())
    assert records[0] != records[1]
    assert str(tmp_path) not in records[0]
