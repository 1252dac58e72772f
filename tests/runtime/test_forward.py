"""The forward model and the likelihoods, against slow and plain calculations."""

from types import SimpleNamespace

import astropy.constants as constants
import astropy.units as u
import numpy as np
import pytest
from numpy.polynomial import chebyshev
from scipy import stats

import starsweep as ss
from starsweep.fitting import pose
from starsweep.forward.spectra import Component, Spectrograph
from starsweep.mocks.sample import track_star
from starsweep.samplers.batch import batch_sample
from starsweep.spectroscopy.continuum import PixelLikelihood
from starsweep.wavelengths import LIGHT_SPEED, instrument_sigma, log_grid


class OneLine:
    """An emulator of one unresolved line at 5200 Å."""

    card = SimpleNamespace(resolution=42_000)
    wavelength = log_grid(5150, 5250, 2.5)
    _offsets = LIGHT_SPEED * np.log(wavelength / 5200) / instrument_sigma(42_000)
    basis = 1 - 0.8 * np.exp(-0.5 * _offsets[None] ** 2)


def line_moments(resolution, vrad=0.0, vbroad=0.0):
    """Area, centre and σ of the observed line, in km/s."""
    wavelength = np.linspace(5170, 5230, 6001)
    spectrograph = Spectrograph(OneLine(), wavelength, instrument_sigma(resolution(wavelength)))
    depth = 1 - spectrograph(Component(np.ones((1, 1)), np.array([vrad]), np.array([vbroad])))[:, 0]
    velocity = LIGHT_SPEED * np.log(wavelength / 5200)
    depth[np.abs(velocity - vrad) > 150] = 0
    area = np.trapezoid(depth, velocity)
    centre = np.trapezoid(depth * velocity, velocity) / area
    return area, centre, np.sqrt(np.trapezoid(depth * (velocity - centre) ** 2, velocity) / area)


@pytest.mark.parametrize("resolution", [42_000, 32_000, 7500])
def test_a_narrow_line_has_the_instruments_width(resolution):
    area, _, sigma = line_moments(lambda wavelength: np.full_like(wavelength, resolution))
    assert sigma * 2.35482 == pytest.approx(LIGHT_SPEED / resolution, rel=0.01)
    assert area == pytest.approx(0.8 * np.sqrt(2 * np.pi) * instrument_sigma(42_000), rel=1e-3)


@pytest.mark.parametrize("vrad", [-600.0, 600.0])
def test_a_varying_line_spread_is_taken_where_the_line_falls(vrad):
    def resolution(wavelength):
        return np.interp(wavelength, [5170, 5230], [15_000, 40_000])

    _, centre, sigma = line_moments(resolution, vrad)
    seen_at = 5200 * (1 + vrad / LIGHT_SPEED)
    assert centre == pytest.approx(LIGHT_SPEED * np.log(seen_at / 5200), abs=0.1)
    assert sigma == pytest.approx(instrument_sigma(resolution(seen_at)), rel=0.01)


def test_rotation_adds_the_variance_of_a_limb_darkened_disc():
    *_, sigma = line_moments(lambda wavelength: np.full_like(wavelength, 42_000), vbroad=50.0)
    variance = 50**2 * (0.4 / 4 + 0.6 * 2 / 15) / (1 - 0.6 / 3)
    assert sigma**2 == pytest.approx(variance + instrument_sigma(42_000) ** 2, rel=0.005)


def test_the_marginal_likelihood_is_that_of_a_gaussian_process():
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 80)
    models = 1 - 0.5 * rng.random((80, 3)) ** 4
    sigma, continuum = rng.uniform(0.02, 0.05, 80), 2 + 0.1 * x
    pixels = SimpleNamespace(
        wavelength=5200 + x,
        order=np.zeros(80),
        flux=rng.normal(models[:, 0] * (2.2 - 0.3 * x**2), sigma),
    )
    expected = []
    for model in models.T:
        design = model[:, None] * chebyshev.chebvander(x, 3) * 0.5 * np.median(continuum)
        covariance = np.diag(sigma**2) + design @ design.T
        expected.append(
            stats.multivariate_normal(model * continuum, covariance).logpdf(pixels.flux)
        )
    np.testing.assert_allclose(
        PixelLikelihood(pixels, sigma, continuum, 3)(models), expected, atol=0.02
    )


def test_derived_quantities_agree_with_astropy(simulate):
    truth = simulate(snr=0).truth
    radius, mass = truth["radius"] * u.R_sun, truth["mass"] * u.M_sun
    power = 4 * np.pi * radius**2 * constants.sigma_sb * (truth["teff"] * u.K) ** 4
    angle = (2 * radius / (truth["distance"] * u.pc)).to_value(u.mas, u.dimensionless_angles())
    assert truth["logg"] == pytest.approx(
        np.log10((constants.G * mass / radius**2).cgs.value), abs=1e-4
    )
    assert truth["luminosity"] == pytest.approx(power.to_value(u.L_sun), rel=1e-4)
    assert truth["angular_diameter"] == pytest.approx(angle, rel=1e-4)


def test_the_sun_has_its_absolute_magnitudes(simulate):
    sun = {"mass_initial": 1.0, "eep": 354, "feh_initial": 0.0, "afe_initial": 0.0, "av": 0.0}
    star, truth = simulate(0, None, {"model": track_star(model_error=False)}, distance=10, **sun)
    brighter = 2.5 * np.log10(truth["luminosity"])
    for band, expected in {"GaiaDR3_G": 4.67, "2MASS_Ks": 3.27, "PS_r": 4.64}.items():
        assert star.photometry[band][0] + brighter == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("snr", [10, 200])
def test_the_reduced_likelihood_follows_the_exact_one(simulate, snr):
    (problem,) = pose(simulate(snr).star, ss.ModelSet(), ss.Settings())
    quick, exact = problem.quick_targets()
    points = batch_sample(quick, quick.dimensions, np.random.default_rng(0), hint=quick.hint)
    points = points.thinned(300, np.random.default_rng(0)).points
    assert np.abs(quick(points) - exact(points)).mean() < 0.3
