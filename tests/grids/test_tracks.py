import lzma
from functools import cache

import numpy as np
import pytest

from starsweep.errors import StarsweepError
from starsweep.models.tracks import Tracks
from starsweep_grids.isochrones import EEPS, read_isochrones
from starsweep_grids.tracks import TrackRecipe, build_track_table

SOLAR, POOR = (-0.25, 0), (-2, -1.75)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def built(version, feh):
        path = tmp_path_factory.mktemp("tracks") / "tracks.h5"
        build_track_table(TrackRecipe(version=version, feh=feh), path)
        return Tracks.load(path)

    return built


def stars(tracks, mass, eep, feh):
    return tracks.interpolate(*np.broadcast_arrays(np.atleast_1d(mass), eep, feh, 0.0))


def star_at_age(tracks, mass, age):
    return stars(tracks, mass, tracks.eep_at_age(*np.array([[mass], [age], [0], [0]])), 0)


def errors(found, age, log_teff, log_luminosity):
    """In dex, shape (3, n)."""
    expected = np.array([np.log10(age), log_teff, log_luminosity])
    return np.abs([np.log10(found["age"]), found["log_teff"], found["log_luminosity"]] - expected)


@pytest.mark.parametrize("feh", [SOLAR, POOR])
def test_every_isochrone_star_is_inside_and_reproduced(built, feh):
    source = read_isochrones("2.5")
    mass = source.columns["mass_initial"]
    kept = (mass <= 15) & (source.age < 19)[:, None] & np.isin(source.feh, feh)[:, None, None]
    by_feh, by_age, by_eep = np.nonzero(kept)
    found = stars(built("2.5", feh), mass[kept], EEPS[by_eep], source.feh[by_feh])
    assert np.all(found["age_per_eep"] > 0)
    expected = (source.columns[name][kept] for name in ("log_teff", "log_luminosity"))
    error = errors(found, source.age[by_age], *expected)
    assert np.all(np.percentile(error, 95, axis=1) < [0.005, 0.005, 0.01])


def test_no_star_is_cut_off_between_nodes(built):
    tracks = built("2.5", SOLAR)
    rng = np.random.default_rng(0)
    mass, age, feh = rng.uniform([0.1, 5, -0.25], [1.3, 19.9, 0], (50_000, 3)).T
    eep = tracks.eep_at_age(mass, age, feh, 0 * feh)
    dead = eep == np.inf
    assert dead.any()
    assert np.all(stars(tracks, mass[dead], 808, feh[dead])["age"] < age[dead])
    np.testing.assert_allclose(
        stars(tracks, mass[~dead], eep[~dead], feh[~dead])["age"], age[~dead]
    )


# v2.5 has other physics and another solar composition, so it is only near the v1.2 tracks.
@pytest.mark.parametrize(
    ("version", "limits"), [("1.2", [0.008, 0.003, 0.011]), ("2.5", [0.05, 0.02, 0.03])]
)
@pytest.mark.parametrize("mass", [0.5, 0.65, 4.2])
def test_official_tracks(built, real_data, version, limits, mass):
    with lzma.open(real_data / f"formats/mist/{round(100 * mass):05}M.track.eep.xz", "rt") as file:
        official = np.genfromtxt(file, names=True, skip_header=11)[201:808]
    official = official[official["star_age"] < 14e9]
    found = stars(built(version, SOLAR), mass, EEPS[: len(official)], 0)
    error = errors(found, official["star_age"] / 1e9, official["log_Teff"], official["log_L"])
    assert np.all(np.median(error, axis=1) < limits)
    if len(official) == len(EEPS):
        phases = np.array([202, 454, 605, 631, 707, 808]) - 202
        ratios = np.diff(found["age"][phases]) / np.diff(official["star_age"][phases] / 1e9)
        np.testing.assert_allclose(ratios[[0, 1, 3, 4]], 1, atol=0.05 if version == "1.2" else 0.2)


def test_the_sun(built):
    sun = star_at_age(built("2.5", SOLAR), 1, 4.57)
    assert 10 ** sun["log_teff"] == pytest.approx(5772, abs=80)
    assert 10 ** sun["log_luminosity"] == pytest.approx(1, abs=0.1)


def test_an_old_m_dwarf(built):
    dwarf = star_at_age(built("2.5", SOLAR), 0.35, 10)
    teff = 10 ** dwarf["log_teff"]
    radius = 10 ** (dwarf["log_luminosity"] / 2) * (5772 / teff) ** 2
    assert teff == pytest.approx(3400, abs=150)
    assert radius == pytest.approx(0.35, rel=0.07)


@pytest.mark.parametrize(
    ("feh", "mass", "teff"), [(POOR, 0.8, (5500, 9000)), (SOLAR, 1, (4500, 5100))]
)
def test_core_helium_burning_lasts_about_100_myr_at_about_50_suns(built, feh, mass, teff):
    found = stars(built("2.5", feh), mass, np.arange(631.5, 707), feh[0])
    time = found["age_per_eep"]
    assert 0.07 < time.sum() < 0.13
    assert 40 < 10 ** np.average(found["log_luminosity"], weights=time) < 75
    assert teff[0] < 10 ** np.average(found["log_teff"], weights=time) < teff[1]


def test_ranges_widen_to_nodes_and_gaps_in_mist_stay_empty(tmp_path):
    build_track_table(TrackRecipe(mass=(0.31, 1), feh=(0.3, 0.4)), tmp_path / "tracks.h5")
    tracks = Tracks.load(tmp_path / "tracks.h5")
    assert (tracks.ranges["mass_initial"], tracks.ranges["feh_initial"]) == ((0.3, 1), (0.25, 0.5))
    found = stars(tracks, [0.4, 0.4, 0.5], 250, [0.25, 0.4, 0.5])
    assert np.isfinite(found["age"]).tolist() == [True, False, True]


@pytest.mark.parametrize("table", [{"mass": [2, 1]}, {"feh": [-5, 0]}, {"version": "2.0"}])
def test_bad_recipes_are_refused(table):
    with pytest.raises(StarsweepError, match=next(iter(table))):
        TrackRecipe.parse(table, "recipe.toml")
