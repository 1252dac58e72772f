import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import RegularGridInterpolator

from starsweep.errors import StarsweepError
from starsweep.models.tracks import Tracks

pytestmark = pytest.mark.filterwarnings("error")

AXES = {
    "feh_initial": np.array([-2, -0.5, 0, 0.5]),
    "afe_initial": np.array([-0.2, 0, 0.4]),
    "mass_initial": np.array([0.5, 0.8, 1, 1.1, 2]),
    "eep": np.array([202, 203, 210, 300, 454, 605, 606, 707, 808.0]),
}


def random_table(*, alpha=True, surface=True):
    axes = {name: nodes for name, nodes in AXES.items() if alpha or name != "afe_initial"}
    rng = np.random.default_rng(1)
    shape = tuple(map(len, axes.values()))
    steps = rng.uniform(0.1, 2, shape)
    steps[..., 6] *= 1e-8  # The helium flash.
    names = ("log_teff", "log_luminosity", "mass", *(("feh", "afe") if surface else ()))
    return axes, {"age": steps.cumsum(-1)} | {name: rng.uniform(0.2, 1, shape) for name in names}


def random_labels(n, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.uniform(*ends, n) for ends in ((0.5, 2), (202, 808), (-1.8, 0.2), (-0.2, 0.4))]


def one(*labels):
    return [np.array([label], dtype=float) for label in labels]


def test_four_dimensions_match_scipy():
    axes, columns = random_table()
    tracks = Tracks(axes, columns)
    mass, eep, feh, afe = random_labels(500)
    stars = tracks.interpolate(mass, eep, feh, afe)
    for name, column in columns.items():
        expected = RegularGridInterpolator(tuple(axes.values()), column)((feh, afe, mass, eep))
        assert_allclose(stars[name], expected, rtol=1e-12)
    assert not tracks.surface_is_initial
    assert tracks.ranges["afe_initial"] == (-0.2, 0.4)


@pytest.mark.parametrize("surface", [False, True])
def test_alpha_acts_through_salaris_without_an_axis(surface):
    axes, columns = random_table(alpha=False, surface=surface)
    if surface:
        columns["feh"][:] = axes["feh_initial"][:, None, None] - 0.1
        columns["afe"][:] = 0.02
    tracks = Tracks(axes, columns)
    mass, eep, feh, afe = random_labels(500)
    stars = tracks.interpolate(mass, eep, feh, afe)
    scipy = RegularGridInterpolator(tuple(axes.values()), columns["log_teff"])
    assert_allclose(stars["log_teff"], scipy((feh + np.log10(0.638 * 10**afe + 0.362), mass, eep)))
    assert_allclose(stars["feh"], feh - 0.1 * surface)
    assert_allclose(stars["afe"], afe + 0.02 * surface)
    assert tracks.surface_is_initial != surface
    assert tracks.ranges["afe_initial"] == (-0.2, 0.6)


def test_age_per_eep_integrates_to_the_lifetime():
    tracks = Tracks(*random_table())
    eep = np.concatenate([[202, 808], np.arange(202.5, 808)])
    stars = tracks.interpolate(0 * eep + 0.9, eep, 0 * eep - 0.3, 0 * eep + 0.1)
    assert np.all(stars["age_per_eep"] > 0)
    assert_allclose(stars["age_per_eep"][2:].sum(), stars["age"][1] - stars["age"][0], rtol=1e-12)


@given(seed=st.integers(0, 10**6), alpha=st.booleans())
def test_eep_at_age_inverts_age(seed, alpha):
    tracks = Tracks(*random_table(alpha=alpha))
    mass, eep, feh, afe = random_labels(200, seed)
    eep[: len(AXES["eep"])] = AXES["eep"]
    age = tracks.interpolate(mass, eep, feh, afe)["age"]
    assert_allclose(tracks.eep_at_age(mass, age, feh, afe), eep, atol=1e-5, rtol=0)


@pytest.mark.parametrize("n", [0, 1, 20_000])
def test_any_number_of_stars(n):
    tracks = Tracks(*random_table())
    mass, eep, feh, afe = random_labels(n)
    age = tracks.interpolate(mass, eep, feh, afe)["age"]
    assert_allclose(tracks.eep_at_age(mass, age, feh, afe), eep)


@pytest.mark.parametrize(
    ("age", "expected"), [(0.01, -np.inf), (-1, -np.inf), (19, np.inf), (21, np.nan)]
)
def test_ages_off_the_track(age, expected):
    tracks = Tracks(*random_table(), oldest=20)
    assert_array_equal(tracks.eep_at_age(*one(1, age, 0, 0)), [expected])


@pytest.mark.parametrize("alpha", [False, True])
@pytest.mark.parametrize("label", range(4))
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300, 809, -5])
def test_outside_is_nan_and_spares_other_rows(alpha, label, value):
    tracks = Tracks(*random_table(alpha=alpha, surface=alpha), oldest=20)
    labels = random_labels(2)
    labels[label][0] = value
    for values in tracks.interpolate(*labels).values():
        assert_array_equal(np.isnan(values), [True, False])
    if label != 1:
        labels[1][:] = 3
        assert_array_equal(np.isnan(tracks.eep_at_age(*labels)), [True, False])


def ragged_table():
    axes, columns = random_table()
    columns["age"][:, :, 1, 5:] = np.nan
    columns["age"][0, :, 0] = np.nan
    return axes, columns


def test_every_node_is_exact_even_beside_a_missing_one():
    axes, columns = ragged_table()
    feh, afe, mass, eep = (x.ravel() for x in np.meshgrid(*axes.values(), indexing="ij"))
    stars = Tracks(axes, columns).interpolate(mass, eep, feh, afe)
    present = np.isfinite(columns["age"]).ravel()
    for name, column in columns.items():
        assert_allclose(stars[name], np.where(present, column.ravel(), np.nan))
    assert np.all(stars["age_per_eep"][present] < 2)


def test_a_missing_corner_ends_a_track():
    tracks = Tracks(*ragged_table())
    assert np.isnan(tracks.interpolate(*one(0.999, 455, 0, 0))["log_teff"])
    assert tracks.eep_at_age(*one(0.9, 11, 0, 0)) == np.inf
    assert np.isnan(tracks.eep_at_age(*one(0.6, 3, -1, 0)))


def test_stars_past_the_oldest_age_are_outside():
    labels = random_labels(500)
    age = Tracks(*random_table()).interpolate(*labels)["age"]
    stars = Tracks(*random_table(), oldest=5).interpolate(*labels)
    assert_array_equal(np.isnan(stars["log_teff"]), age > 5)


def test_saving_keeps_the_shortest_steps(tmp_path):
    tracks = Tracks(*ragged_table(), oldest=9)
    tracks.save(tmp_path / "tracks.h5")
    loaded = Tracks.load(tmp_path / "tracks.h5")
    labels = random_labels(300)
    labels[1][:100] = 605.5
    before, after = tracks.interpolate(*labels), loaded.interpolate(*labels)
    for name in before:
        assert_allclose(after[name], before[name], rtol=3e-4)
    assert (loaded.ranges, loaded.oldest) == (tracks.ranges, 9)


def test_a_damaged_file_is_named(tmp_path):
    path = tmp_path / "tracks.h5"
    Tracks(*random_table()).save(path)
    with h5py.File(path, "a") as file:
        del file["columns/age"]
    with pytest.raises(StarsweepError, match=r"tracks\.h5: the track table is damaged"):
        Tracks.load(path)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("age", 0.01, "rise with EEP"), ("age", np.nan, "without gaps"), ("mass", np.nan, "finite")],
)
def test_bad_points_are_refused(name, value, cause):
    axes, columns = random_table()
    columns[name][1, 1, 1, 3] = value
    with pytest.raises(StarsweepError, match=cause):
        Tracks(axes, columns)


def test_bad_layouts_are_refused():
    axes, columns = random_table()
    with pytest.raises(StarsweepError, match="rising order"):
        Tracks(axes | {"eep": axes["eep"][::-1]}, columns)
    with pytest.raises(StarsweepError, match="has shape"):
        Tracks(axes | {"eep": axes["eep"][1:]}, columns)
    del columns["afe"]
    with pytest.raises(StarsweepError, match="need the axes"):
        Tracks(axes, columns)
