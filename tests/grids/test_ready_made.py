"""Ready-made grids, on files that hold one Gaussian line, whose convolution is known."""

from itertools import product

import h5py
import numpy as np
import pytest

from starsweep.errors import StarsweepError
from starsweep_grids.foreign_files import read_wavelengths
from starsweep_grids.recipe import Recipe
from starsweep_grids.spectra import build_spectrum_grid

C, VACUUM_CENTRE, AIR_CENTRE = 299_792.458, 5185.048, 5183.6043
WAVELENGTH = np.linspace(5170, 5200, 3000)
NODES = np.array(list(product((5000, 5500, 6000), (4, 4.5, 5), (-1, 0), (0, 0.4))))
RANGES = "teff = [5000, 6000], logg = [4, 5], feh = [-1, 0], afe = [0, 0.4]"


def line(labels, wavelength=WAVELENGTH, centre=VACUUM_CENTRE, resolution=np.inf):
    sigma = np.hypot(3, C / 2.35482 / resolution)
    strength = 0.5 + 0.2 * labels[:, 2] + (6000 - labels[:, 0]) / 1e4
    profile = 3 / sigma * np.exp(-0.5 * (C * np.log(wavelength / centre) / sigma) ** 2)
    return 1 - strength[:, None] * profile


def write_c3k(folder, vmic="10"):
    for feh, afe in product((-1, 0), (0, 0.4)):
        rows = NODES[(NODES[:, 2] == feh) & (NODES[:, 3] == afe)]
        fields = np.rec.fromarrays([np.log10(rows[:, 0]).astype("f4"), *rows.T[1:]])
        continuum = np.tile(1e-5 * WAVELENGTH, (len(rows), 1))
        with h5py.File(folder / f"c3k_feh{feh:+.2f}_afe{afe:+.1f}_vt{vmic}.h5", "w") as file:
            file.update(parameters=fields, wavelengths=WAVELENGTH, continuua=continuum)
            file["spectra"] = continuum * line(rows)


@pytest.fixture
def build(tmp_path):
    def build(grid, ranges=RANGES, window=(5180, 5188), resolution=20_000):
        (path := tmp_path / "recipe.toml").write_text(
            f'[spectra]\nwindow = {list(window)}\nmedium = "air"\nresolution = {resolution}\n'
            f"domain.ranges = {{ {ranges} }}\n[spectra.grid]\n{grid}"
        )
        build_spectrum_grid(Recipe.read(path).window(), tmp_path / "made.hdf5", workers=1)
        with h5py.File(tmp_path / "made.hdf5") as file:
            made = {name: x[:] for name, x in file.items()} | {"names": file.attrs["label_names"]}
        expected = line(made["labels"], made["wavelength"], AIR_CENTRE, resolution)
        assert made["flux"] == pytest.approx(expected, abs=1e-3)
        return made

    return build


def test_c3k_files_give_normalised_spectra_in_air_less_their_faulty_rows(build, tmp_path, capsys):
    write_c3k(tmp_path)
    with h5py.File(next(tmp_path.glob("*.h5")), "r+") as file:
        file["continuua"][3, 1500], file["spectra"][4, 1500], file["spectra"][5, 0] = 0, np.nan, -9
    made = build('files = "c3k*.h5"')
    assert (len(made["flux"]), len(made["rejected_labels"])) == (len(NODES) - 2, 2)
    assert "Left out 2 of 36" in capsys.readouterr().err


def test_a_label_that_varies_needs_a_range_or_a_choice(build, tmp_path):
    write_c3k(tmp_path)
    write_c3k(tmp_path, "20")
    with pytest.raises(StarsweepError, match="vmic varies, from 1 to 2"):
        build('files = "*.h5"')
    assert len(build('files = "*.h5"\nselect.vmic = 2')["flux"]) == len(NODES)
    assert set(build('files = "*.h5"', RANGES + ", vmic = [1, 2]")["labels"][:, 4]) == {1, 2}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ranges": RANGES.replace("6000", "7000")}, "has teff only from 5000 to 6000"),
        ({"ranges": RANGES + ", mg_fe = [0, 1]"}, "it has no label 'mg_fe'"),
        ({"ranges": RANGES.replace("[-1, 0]", "[1, 2]")}, "only 0 sound spectra"),
        ({"window": (5168, 5188)}, "it covers 5170.0–5200.0 Å in vacuum"),
    ],
)
def test_a_recipe_cannot_go_beyond_its_grid(build, tmp_path, changes, cause):
    write_c3k(tmp_path)
    with pytest.raises(StarsweepError, match=cause):
        build('files = "*.h5"', **changes)


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_wavelengths_may_be_a_row_or_a_column(tmp_path, separator):
    (path := tmp_path / "pixels.txt").write_text(separator.join(["5000.0", "5000.1", "5000.2"]))
    assert read_wavelengths(path).tolist() == [5000, 5000.1, 5000.2]


def write_plain(path, labels, wavelength=WAVELENGTH):
    with h5py.File(path, "w") as file:
        file.update(labels=labels, wavelength=wavelength)
        file["flux"] = line(labels, wavelength, resolution=50_000)
        names = np.array(["Teff", "logg", "feh", "afe"], dtype=bytes)
        file.attrs.update(label_names=names, medium="vacuum", resolution=50_000)


def test_the_plain_layout_is_broadened_by_the_difference_and_so_is_a_made_grid(build, tmp_path):
    write_plain(tmp_path / "grid.h5", NODES)
    build('files = "grid.h5"', resolution=50_000)
    (tmp_path / "made.hdf5").rename(tmp_path / "own.h5")
    build('files = "own.h5"', window=(5182, 5186))
    with pytest.raises(StarsweepError, match="its resolution, 50000, is below"):
        build('files = "grid.h5"', resolution=60_000)


def test_gaps_in_wavelength_and_empty_corners_are_refused(build, tmp_path):
    write_plain(tmp_path / "grid.h5", NODES, np.delete(WAVELENGTH, range(1400, 1450)))
    with pytest.raises(StarsweepError, match=r"pixels at 5184.0 Å are .* apart"):
        build('files = "grid.h5"')
    labels = np.random.default_rng(0).uniform((5000, 4, -1, 0), (6000, 5, 0, 0.4), (400, 4))
    write_plain(tmp_path / "grid.h5", labels[labels[:, 1] > 4 + (labels[:, 0] - 5500) / 1000])
    with pytest.raises(StarsweepError, match=r"no spectra near Teff 6000 K, log g 4.00"):
        build('files = "grid.h5"')


def test_the_payne_s_file_needs_its_labels_named_and_gives_ratios_to_iron(build, tmp_path, run):
    labels = np.column_stack([NODES[:, :3], NODES[:, 2] + NODES[:, 3]])
    np.savez(tmp_path / "train.npz", labels=labels.T, spectra=line(NODES, resolution=22_500))
    np.savez(tmp_path / "pixels.npz", wavelength=WAVELENGTH)
    assert "its labels, wavelength, medium, resolution" in run("inspect", tmp_path / "train.npz")[1]
    grid = (
        'files = "train.npz"\nwavelength = "pixels.npz"\nmedium = "vacuum"\nresolution = 22_500\n'
    )
    with pytest.raises(StarsweepError, match=r"train.npz: .* must give its labels"):
        build(grid)
    made = build(grid + 'labels = ["teff", "logg", "fe_h", "mg_h"]', RANGES.replace("afe", "mg_fe"))
    assert list(made["names"]) == ["teff", "logg", "feh", "mg_fe"]
    assert made["labels"] == pytest.approx(NODES)


def test_pickles_and_other_files_are_refused(build, tmp_path):
    np.savez(tmp_path / "train.npz", labels=NODES.T, spectra=np.array([{}]))
    (tmp_path / "page.h5").write_text("<html>")
    with pytest.raises(StarsweepError, match=r"train.npz: .*allow_pickle=False"):
        build('files = "train.npz"')
    with pytest.raises(StarsweepError, match=r"page.h5: not a grid of spectra"):
        build('files = "page.h5"')
