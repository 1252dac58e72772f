import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import starsweep as ss
from starsweep.priors.galaxy import number_densities
from starsweep.priors.tables import as_prior, as_table

SHARES = np.linspace(0.01, 0.99, 25)
STAR = {"distance": np.array(400.0), "feh": np.array(-0.6), "logg": np.array(2.0)}


def integral(prior, high, star=STAR):
    def density(x):
        return np.exp(prior.log_density(np.array(x), star))

    return integrate.quad(density, prior.support[0], high, limit=200)[0]


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (ss.Uniform(-1, 3), stats.uniform(-1, 4)),
        (ss.LogUniform(0.1, 50), stats.loguniform(0.1, 50)),
        (ss.Gaussian(2, 0.5), stats.norm(2, 0.5)),
        (ss.Gaussian(0, 1, low=9, high=12), stats.truncnorm(9, 12)),
        (ss.Gaussian(0, 1, low=-1, high=0.5), stats.truncnorm(-1, 0.5)),
        (ss.Cauchy(0, 8, 0, np.inf), stats.halfcauchy(scale=8)),
        (ss.Tabulated([0, 1, 4], [0, 7, 0]), stats.triang(0.25, 0, 4)),
    ],
)
def test_distributions_match_scipy(prior, reference):
    values = prior.quantile(SHARES)
    np.testing.assert_allclose(values, reference.ppf(SHARES), atol=1e-8)
    np.testing.assert_allclose(prior.log_density(values, {}), reference.logpdf(values), atol=1e-8)


@given(st.lists(st.floats(0.01, 100), min_size=2, max_size=8), st.floats(0.01, 0.99))
def test_a_tables_quantile_inverts_its_integral(density, share):
    prior = ss.Tabulated(range(len(density)), density)
    x = np.linspace(0, prior.quantile(np.array(share)), 20_001)
    assert np.trapezoid(np.exp(prior.log_density(x, {})), x) == pytest.approx(share, abs=1e-4)


def test_kroupa_has_its_two_slopes():
    prior = ss.Kroupa()
    slopes = np.diff(prior.log_density(np.array([0.1, 0.5, 2.5]), {})) / np.log(5)
    np.testing.assert_allclose(slopes, [-1.3, -2.3])
    assert integral(prior, prior.quantile(np.array(0.9))) == pytest.approx(0.9, abs=1e-4)


@pytest.mark.parametrize("prior", [ss.TypicalDust(), ss.TypicalAlpha()])
def test_conditional_priors_draw_from_their_own_density(prior):
    for share in (0.2, 0.97):
        assert integral(prior, prior.quantile(np.array(share), STAR)) == pytest.approx(share)


@pytest.mark.parametrize(("logg", "knee"), [(2.0, 7), (4.5, 10)])
def test_slow_rotation_falls_by_half_at_its_knee(logg, knee):
    prior, star = ss.SlowRotation(), {"logg": np.array(logg)}
    drop = np.diff(prior.log_density(np.array([0.0, knee]), star))
    assert np.exp(drop) == pytest.approx(0.5, abs=0.001)
    assert integral(prior, 15, star) == pytest.approx(1)


def test_the_galaxy_towards_its_pole_and_anticentre():
    pole, anticentre = SkyCoord([0, 180] * u.deg, [90, 0] * u.deg, frame="galactic").icrs
    up = number_densities(pole.ra.deg, pole.dec.deg, np.array([0.0, 900]))
    np.testing.assert_allclose(up[:, 0], [1, 0.04, 0.005])
    np.testing.assert_allclose(up[:2, 1], [np.exp(-3), 0.04 * np.exp(-1)], rtol=1e-4)
    out = number_densities(anticentre.ra.deg, anticentre.dec.deg, np.array([2600.0]))
    np.testing.assert_allclose(out[:2, 0], [np.exp(-1), 0.04 * np.exp(-1.3)], rtol=1e-4)


def test_far_above_the_disc_stars_are_old_and_metal_poor():
    pole, far = (192.86, 27.13), {"distance": np.full(2, 20_000.0), "age": np.array([12.0, 8])}
    ages = ss.Galaxy().for_star("age", pole).log_density(far["age"], far)
    assert ages[0] - ages[1] == pytest.approx(2, abs=0.01)
    metals = ss.Galaxy().for_star("feh", pole).log_density(np.array([-1.6, -1.1]), far)
    assert metals[0] - metals[1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    "prior",
    [
        ss.Fixed(3),
        ss.Gaussian(1, 2, low=0),
        ss.Tabulated([0, 1], [1, 2]),
        ss.Galaxy(4),
        ss.DustMap(),
    ],
)
def test_a_prior_survives_its_table(prior):
    assert as_prior(as_table(prior)) == prior


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ss.Uniform(2, 1), "less than"),
        (lambda: ss.Gaussian(0, 0), "positive"),
        (lambda: ss.LogUniform(0, 1), "0 < low"),
        (lambda: ss.Tabulated([1, 0], [1, 1]), "rising"),
        (lambda: as_prior({"kind": "gausian"}), "did you mean 'gaussian'"),
        (lambda: as_prior({"kind": "gaussian", "mean": 0, "sigm": 1}), "did you mean 'sigma'"),
    ],
)
def test_a_bad_prior_is_refused(make, cause):
    with pytest.raises(ss.StarsweepError, match=cause):
        make()


@pytest.fixture
def dust_folder(tmp_path):
    """Two polar maps in SFD's layout: E(B−V) is 0.05 in the north and 0.2 in the south."""
    pytest.importorskip("dustmaps")
    for pole, sign, reddening in (("ngp", 1, 0.05), ("sgp", -1, 0.2)):
        step = np.degrees(np.sqrt(2)) / 16
        header = {"CTYPE1": "GLON-ZEA", "CTYPE2": "GLAT-ZEA", "CRVAL1": 0, "CRVAL2": 90 * sign}
        header |= {"CRPIX1": 16.5, "CRPIX2": 16.5, "CDELT1": -step, "CDELT2": step}
        image = np.full((32, 32), reddening, dtype="f4")
        fits.writeto(tmp_path / f"SFD_dust_4096_{pole}.fits", image, fits.Header(header))
    return tmp_path


def test_the_dust_map_sets_av(dust_folder):
    star = ss.Star(coordinates=(12.86, -27.13))
    posterior = ss.fit(star, preset="h3", priors={"av": ss.DustMap(path=str(dust_folder))})
    assert ss.DustMap(path=str(dust_folder)).for_star("av", (192.86, 27.13)).mean == pytest.approx(
        0.86 * 3.1 * 0.05
    )
    expected = 0.86 * 3.1 * 0.2 * np.array([0.85, 1, 1.15])
    np.testing.assert_allclose(posterior.quantiles("av"), expected, rtol=0.03)


def test_a_three_dimensional_map_follows_the_distance(tmp_path):
    pytest.importorskip("dustmaps")
    import h5py

    moduli = np.linspace(4, 19, 31)
    reddening = np.tile(np.where(moduli < 10, 0.02, 0.4), (12, 1))
    names = ("nside", "healpix_index", "converged", "DM_reliable_min", "DM_reliable_max")
    pixels = np.rec.fromarrays(np.broadcast_arrays(1, np.arange(12), 1, 4.0, 19.0), names=names)
    with h5py.File(tmp_path / "map.h5", "w") as file:
        file.update(pixel_info=pixels, best_fit=reddening, samples=reddening[:, None])
        file["pixel_info"].attrs["DM_bin_edges"] = moduli
    prior = ss.DustMap("bayestar", str(tmp_path / "map.h5")).for_star("av", (30.0, 40.0))
    av = np.linspace(0, 2, 2001)
    for distance, expected in ((300, 0.02), (3000, 0.4)):
        density = prior.log_density(av, {"distance": np.full_like(av, distance)})
        assert av[density.argmax()] == pytest.approx(2.742 * expected, abs=0.002)


def test_a_missing_dust_map_is_explained(tmp_path):
    pytest.importorskip("dustmaps")
    with pytest.raises(ss.StarsweepError, match="cannot read the sfd dust map"):
        ss.DustMap(path=str(tmp_path)).for_star("av", (10.0, 10.0))
