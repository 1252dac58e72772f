"""ATLAS and MARCS files, and interpolation among them."""

import gzip
from itertools import product

import numpy as np
import pytest
from scipy import constants

from starsweep.errors import StarsweepError
from starsweep_grids import spectra
from starsweep_grids.atmosphere_formats.reading import read_models
from starsweep_grids.atmosphere_grids import AtmosphereGrid, published_grid
from starsweep_grids.atmospheres import UnphysicalModelError, c3k_atmosphere
from starsweep_grids.calibration.responses import synthesise
from starsweep_grids.recipe import Recipe

DEPTH = np.logspace(-5, 2, 36)
NODES = list(product((5000, 5500, 6000), (4, 5), (-1, 0)))
RECIPE = """
[spectra]
window = [5182, 5185]
medium = "air"
resolution = 30_000
count = 10
atmospheres.files = "models/*"
domain.ranges = { teff = [5e3, 6e3], logg = [4, 5], feh = [-1, 0], afe = [0, 0.4], vmic = [1, 2] }
"""


def grey(teff, logg, feh, depth=DEPTH):
    """Column mass, T, P, electrons and opacity: power laws, which interpolate exactly."""
    opacity = np.full(len(depth), 10 ** (0.3 * feh + 0.2 * logg - 1))
    mass, temperature = depth / opacity, teff * (0.75 * depth + 0.5) ** 0.25
    return np.array([mass, temperature, mass * 10**logg, mass * 1e12, opacity])


def atlas(teff, logg, feh, afe=0.0):
    rows = ("{:15.8E}{:9.2f}{:12.5E}{:12.5E}{:12.5E}-1.000E-02\n" * len(DEPTH)).format
    return (
        f"TEFF {teff:7.0f}.  GRAVITY {logg:.5f} LTE\nTITLE 14 -9.99\n"
        f"ABUNDANCE SCALE {10**feh:9.5f} ABUNDANCE CHANGE 1 0.92040 2 0.07834\n"
        f" ABUNDANCE CHANGE 13  -5.57 14 {-4.49 + afe:6.2f} 28  -5.79\n"
        f"READ DECK6 {len(DEPTH)} RHOX,T,P,XNE,ABROSS,ACCRAD\n"
        + rows(*grey(teff, logg, feh).T.ravel())
        + "PRADK 1.0\n"
    )


def marcs(teff, logg, feh):
    mass, temperature, gas, electrons, _ = grey(teff, logg, feh)
    pressure, logs = electrons * constants.k * 1e7 * temperature, np.log10(DEPTH)
    first = zip(logs, temperature, pressure, gas, strict=True)
    return (
        f"name\n  {teff}.      Teff [K].\n  {10**logg:.4E} Surface gravity [cm/s2]\n"
        f"  0.0        No mass for plane-parallel models\n {feh:+.2f} +0.00 Metallicity [Fe/H]\n"
        f"  {len(DEPTH)} Number of depth points\nModel structure\n k lgTauR  lgTau5    Depth\n"
        + "".join("  1 {:5.2f} -4.9174-6.931E+07 {:.2f} {:.5E} {:.5E}\n".format(*x) for x in first)
        + " k lgTauR  KappaRoss\n"
        + "".join(f"  1 0.0 1.0 1.0 1.267 0.0 0.0 {each:.6E}\n" for each in mass)
    )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "recipe.toml").write_text(RECIPE)
    for number, labels in enumerate(NODES):
        (tmp_path / "models" / f"{number}.mod").write_text((atlas, marcs)[number % 2](*labels))
    return tmp_path


def test_many_models_in_a_gzipped_file_with_windows_line_endings(tmp_path):
    text = atlas(5000, 4, -1, 0.4) + atlas(6000, 4.5, 0.5)
    (path := tmp_path / "grid.dat.gz").write_bytes(
        gzip.compress(text.replace("\n", "\r\n").encode())
    )
    first, second = read_models(path)
    assert (first.labels, second.labels) == ((5000, 4, -1, 0.4), (6000, 4.5, 0.5, 0))
    assert first.depth == pytest.approx(DEPTH, rel=1e-4)


def test_atlas12_s_table_of_abundances_is_read(tmp_path):
    table = " ABUNDANCE TABLE\n   14Si -4.490-1.200   28Ni -5.790-1.500\nREAD DECK"
    (path := tmp_path / "12.atm").write_text(atlas(5000, 4, 0).replace("READ DECK", table))
    assert read_models(path)[0].labels == (5000, 4, -1.5, 0.3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (atlas(5000, 4, 0)[:900], "cut short"),
        (marcs(5000, 4, 0).replace("Surface", "No"), "does not give its Surface gravity"),
        (
            atlas(5000, 4, 0).replace("1.58489E-05", "*******").replace("E+12", "*"),
            "rows of numbers",
        ),
        (atlas(5000, 4, 0).replace(" 4204.50", "     NaN"), "not positive"),
        ("5000 4.0 0.0\n", "not an ATLAS or MARCS"),
    ],
    ids=range(5),
)
def test_a_faulty_file_is_named(text, cause, tmp_path):
    (path := tmp_path / "bad.mod").write_text(text)
    with pytest.raises(StarsweepError, match=f"bad.mod: .*{cause}"):
        read_models(path)


@pytest.mark.parametrize("hole", [None, NODES.index((5500, 4, -1))])
def test_own_models_are_interpolated_across_formats_and_holes(folder, hole):
    (folder / "models" / f"{hole}.mod").unlink(missing_ok=True)
    found = Recipe.read(folder / "recipe.toml").window().atmosphere_source()(5321, 4.3, -0.4, 0.2)
    expected = grey(5321, 4.3, -0.4, np.logspace(-5, 2, len(found.temperature)))[:4]
    assert np.array(list(vars(found).values())) == pytest.approx(expected, rel=2e-3)


def test_lines_are_calibrated_in_the_recipe_s_own_atmospheres(folder):
    own = Recipe.read(folder / "recipe.toml").window()
    lines, labels = spectra.uncorrected_lines(own), np.array([5321, 4.3, -0.4, 0.2, 1.0])
    c3k = own.model_copy(update={"atmospheres": "c3k"})
    first, second = (synthesise(each, lines, labels)[0] for each in (c3k, own))
    assert np.abs(first - second).max() > 0.01


def test_nothing_is_extrapolated(folder):
    with pytest.raises(UnphysicalModelError, match="no model atmospheres surround"):
        Recipe.read(folder / "recipe.toml").window().atmosphere_source()(6001, 4.5, 0, 0)
    (folder / "models" / f"{NODES.index((6000, 4, 0))}.mod").unlink()
    with pytest.raises(StarsweepError, match=r"surround Teff 55\d\d K, log g 4.00, \[Fe/H\] 0.00"):
        Recipe.read(folder / "recipe.toml")


def test_alpha_is_an_axis_only_if_the_models_differ_in_it(tmp_path):
    (path := tmp_path / "grid").write_text(atlas(5000, 4, 0) + atlas(5000, 4, 0, 0.4))
    one, both = AtmosphereGrid(read_models(path)[:1]), AtmosphereGrid(read_models(path))
    assert one(5000, 4, 0, 0.6).temperature == pytest.approx(both(5000, 4, 0, 0.2).temperature)
    with pytest.raises(UnphysicalModelError):
        both(5000, 4, 0, 0.6)


def test_two_models_of_the_same_labels_are_refused(folder):
    (folder / "models" / "again.mod").write_text(atlas(*NODES[0]))
    with pytest.raises(
        StarsweepError, match=r"0.mod and .*again.mod both have a model of Teff 5000"
    ):
        Recipe.read(folder / "recipe.toml")


def test_an_edited_model_gives_new_shards(folder):
    def key():
        return spectra.models_key(Recipe.read(folder / "recipe.toml").window())

    before = key()
    (folder / "models" / "0.mod").write_text(atlas(*NODES[0]) + "\n")
    assert key() != before


def temperatures(model):
    return np.interp([0.03, 0.3, 1, 2], model[0], model[1])


def test_the_published_atlas9_sun_is_like_that_of_c3k():
    ours, theirs = (
        list(vars(source(5772, 4.44, -0.2, 0.1)).values())
        for source in (published_grid("atlas9"), c3k_atmosphere)
    )
    assert temperatures(ours) == pytest.approx(temperatures(theirs), rel=0.01)


def test_real_files_agree_on_the_sun_and_are_described(real_data, run):
    folder = real_data / "formats" / "atmospheres"
    (kurucz,), (uppsala,) = (read_models(folder / name) for name in ("ksun.mod", "msun.mod"))
    for model in (kurucz, uppsala):
        assert model.labels == pytest.approx((5777, 4.44, 0, 0), abs=0.005)
        assert np.interp(2 / 3, model.depth, model.columns[1]) == pytest.approx(5777, rel=0.04)
        electrons = np.interp(5777, model.columns[1], model.columns[3])
        assert electrons == pytest.approx(2e13, rel=0.3)
    _, output, _ = run("inspect", next(folder.glob("s3500*")))
    assert "MARCS, spherical" in output
    assert "-0.50" in output
