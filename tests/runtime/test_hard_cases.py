"""Stars and data that similar programs get wrong. All use the default settings."""

import astropy.units as u
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import starsweep as ss
from starsweep.wavelengths import convert_medium

pytestmark = pytest.mark.statistical
LABELS = ("teff", "logg", "feh")


def kinds(posterior):
    return {flag.partition(":")[0] for flag in posterior.flags}


def with_spectrum(star, *arrays, resolution=32_000, medium="air"):
    spectrum = ss.Spectrum(*arrays, resolution=resolution, medium=medium)
    return ss.Star(spectra=[spectrum], photometry=star.photometry, measurements=star.measurements)


@pytest.fixture(scope="module")
def clean(simulate):
    star = simulate().star
    return star, ss.fit(star)


@pytest.mark.parametrize(
    "case",
    [
        {"vrad": 600},
        {"vrad": -600},
        {"vbroad": 50},
        {"snr": 2},
        {"snr": 1000},
        {"mass_initial": 0.35, "eep": 250, "feh_initial": -1.0, "distance": 100},
        # With no noise, as a parallax 2σ low would rightly favour a young star on a blue loop.
        {"mass_initial": 0.8, "eep": 690, "feh_initial": -2.0, "distance": 5000, "seed": None},
        {"mass_initial": 0.85, "eep": 590, "feh_initial": -1.8, "distance": 86_000, "snr": 5},
        {"distance": 1.3, "av": 0.001},
        {"mass_initial": 1.0, "eep": 353, "feh_initial": 0.0, "afe_initial": 0.0},
    ],
    ids=str,
)
def test_an_unusual_star_is_recovered(simulate, pull, case):
    star, truth = simulate(**case)
    posterior = ss.fit(star)
    assert max(pull(posterior, q, truth[q]) for q in (*LABELS, "distance", "vrad", "vbroad")) < 3.5
    assert np.ptp(posterior.quantiles("vrad")) < 3
    assert not kinds(posterior) & {"poor_fit", "few_samples"}


def spoil_with_cosmic_rays(wavelength, flux, error):
    return wavelength, flux + 8 * (np.arange(len(flux)) % 97 == 0), error


def spoil_with_tiny_errors(wavelength, flux, error):
    bad = np.arange(len(flux)) % 211 == 0
    return wavelength, np.where(bad, 0.3, flux), np.where(bad, 1e-5, error)


def spoil_with_gaps(wavelength, flux, error):
    flux = np.where(np.abs(wavelength - 5300) < 12, 0, flux)
    return wavelength[::-1], np.where(np.arange(len(flux)) % 50, flux, np.nan)[::-1], error[::-1]


def spoil_the_continuum(wavelength, flux, error):
    blaze = 3e4 * (1.2 + np.sin(wavelength / 45))
    return wavelength, flux * blaze, error * blaze


@pytest.mark.parametrize(
    "spoil",
    [
        spoil_with_cosmic_rays,
        spoil_with_tiny_errors,
        spoil_with_gaps,
        spoil_the_continuum,
        lambda wavelength, flux, _: (wavelength, flux),
    ],
)
def test_a_spoilt_spectrum_gives_the_clean_answer(clean, pull, spoil):
    star, expected = clean
    (given,) = star.spectra
    found = ss.fit(with_spectrum(star, *spoil(given.wavelength, given.flux, given.error)))
    assert max(pull(expected, name, found.quantiles(name)[1]) for name in LABELS) < 0.5
    assert pull(found, "vrad", 30) < 3
    assert "poor_fit" not in kinds(found)


def test_vacuum_wavelengths_give_the_same_velocity(clean):
    star, expected = clean
    (given,) = star.spectra
    vacuum = convert_medium(given.wavelength, "air", "vacuum")
    found = ss.fit(with_spectrum(star, vacuum, given.flux, given.error, medium="vacuum"))
    assert found.quantiles("vrad") == pytest.approx(expected.quantiles("vrad"), abs=0.02)


def test_data_sharper_than_the_emulator_are_degraded_with_their_noise(simulate, pull):
    # At R = 42,000 with no rotation, this stands for R = 100,000 with 2.75 km/s of Gaussian blur.
    options = {"resolution": 42_000, "pixels": 12_000}
    star, truth = simulate(30, vbroad=0.0, telescope=options)
    (given,) = star.spectra
    arrays = given.wavelength, given.flux, given.error
    sharp, usual = ss.fit(with_spectrum(star, *arrays, resolution=100_000)), ss.fit(star)
    assert "smoothed to R = 42000" in sharp.row()["notes"]
    assert max(pull(sharp, name, truth[name]) for name in (*LABELS, "vrad")) < 3
    assert sharp.quantiles("vbroad")[1] == pytest.approx(2.75 / 0.474, rel=0.15)
    assert 0.9 < np.ptp(sharp.quantiles("vrad")) / np.ptp(usual.quantiles("vrad")) < 1.8


def test_pixels_outside_the_models_are_counted_or_refused(clean):
    star, _ = clean
    (given,) = star.spectra
    beyond = np.linspace(6000, 6100, 500)
    arrays = np.r_[given.wavelength, beyond], np.r_[given.flux, 1 + 1e-3 * np.sin(beyond)]
    assert "500 pixels beyond that left out" in ss.fit(with_spectrum(star, *arrays)).row()["notes"]
    with pytest.raises(ss.StarsweepError, match=r"6000–6100 Å.*5138–5362 Å"):
        ss.fit(with_spectrum(star, beyond, 1 + 0.1 * np.sin(beyond)))


def test_an_order_that_only_grazes_the_models_is_left_out(clean):
    star, _ = clean
    wavelength = np.linspace(5365, 5440, 1000)
    order = ss.Spectrum(wavelength, 1 + 0.01 * np.sin(wavelength), resolution=32_000, medium="air")
    assert (
        "1 of 2 spectra are outside"
        in ss.fit(ss.Star(spectra=[*star.spectra, order])).row()["notes"]
    )


def test_a_band_from_another_star_is_rejected(simulate, pull):
    star = simulate(snr=0).star
    wrong = star.photometry | {"PS_r": (star.photometry["PS_r"][0] - 1.2, 0.01)}
    found = ss.fit(ss.Star(photometry=wrong))
    assert "rejected_band:PS_r" in found.flags
    assert (
        pull(
            ss.fit(ss.Star(photometry=star.photometry)), "distance", found.quantiles("distance")[1]
        )
        < 0.3
    )


@pytest.mark.parametrize("parallax", [(-0.2, 0.3), (0.5, 0.5)])
def test_a_weak_parallax_is_valid(simulate, pull, parallax):
    star = simulate(mass_initial=0.9, eep=560, feh_initial=-1.5, distance=30_000).star
    posterior = ss.fit(ss.Star(spectra=star.spectra, photometry=star.photometry, parallax=parallax))
    assert pull(posterior, "distance", 30_000) < 3


def test_a_parallax_is_offset_only_on_request():
    star = ss.Star(parallax=(2.0, 0.01))
    assert ss.fit(star).quantiles("parallax")[1] == pytest.approx(2.0, abs=0.002)
    asked = ss.fit(star, parallax_offset=0.05, parallax_floor=0.05).quantiles("parallax")
    np.testing.assert_allclose(asked, [2.0, 2.05, 2.1], atol=0.012)


def test_the_suns_labels_give_the_sun():
    sun = {"teff": (5772, 10), "logg": (4.44, 0.01), "feh": (0.0, 0.01)}
    posterior = ss.fit(ss.Star(measurements=sun))
    assert posterior.quantiles("mass")[1] == pytest.approx(1, abs=0.04)
    assert posterior.quantiles("radius")[1] == pytest.approx(1, abs=0.03)
    assert posterior.row()["distance"] is None


def test_a_dwarf_of_a_third_of_a_solar_mass_may_be_old():
    posterior = ss.fit(ss.Star(measurements={"mass": (0.35, 0.005), "feh": (0.0, 0.05)}))
    np.testing.assert_allclose(posterior.quantiles("age"), [2.4, 7.1, 11.8], atol=0.7)


def test_a_turn_off_star_has_both_of_its_solutions():
    posterior = ss.fit(
        ss.Star(measurements={"teff": (5900, 40), "feh": (-1.5, 0.05), "logg": (4.05, 0.35)}),
        priors={"age": ss.Uniform(10, 13)},
    )
    assert "multimodal" in posterior.flags
    assert 0.05 < posterior.weights[posterior["eep"] > 450].sum() < 0.95


def outside_the_models(name, simulate):
    rng, wavelength = np.random.default_rng(0), np.linspace(5160, 5340, 3000)
    if name == "pure noise":
        flux, error = rng.normal(0, 1, 3000), 1.0
    elif name == "white dwarf":
        flux, error = rng.normal((wavelength / 5200) ** -4, 0.01), 0.01
    elif name == "[Fe/H] -4.6":
        giant = {"mass_initial": 0.8, "eep": 560, "feh_initial": -3.9}
        weak = 1 - 0.2 * (1 - simulate(100, None, **giant).star.spectra[0].flux)
        flux, error = rng.normal(weak, 0.002), 0.002
    else:
        flux, error = 1 + gaussian_filter1d(rng.normal(0, 0.5, 3000), 2), 0.01
    return ss.Star(spectra=[ss.Spectrum(wavelength, flux, error, resolution=32_000, medium="air")])


@pytest.mark.parametrize("name", ["pure noise", "white dwarf", "[Fe/H] -4.6", "unknown lines"])
def test_a_spectrum_outside_the_models_is_flagged(simulate, name):
    assert kinds(ss.fit(outside_the_models(name, simulate))) & {"poor_fit", "grid_edge", "no_lines"}


def test_a_white_dwarfs_photometry_is_flagged(simulate):
    star = simulate(snr=0, mass_initial=2.0, eep=300, distance=10_000, av=0.0).star
    posterior = ss.fit(ss.Star(photometry=star.photometry, parallax=(20.0, 0.05)))
    assert "poor_fit" in kinds(posterior)


def test_a_dwarf_too_cool_for_the_spectra_is_flagged(simulate):
    cool = {"eep": 240, "feh_initial": 0.0, "afe_initial": 0.0, "distance": 30, "av": 0.01}
    star, truth = simulate(snr=0, mass_initial=0.28, **cool)
    assert truth["teff"] < 3400
    spectra = simulate(mass_initial=0.55, **cool).star.spectra
    posterior = ss.fit(
        ss.Star(spectra=spectra, photometry=star.photometry, measurements=star.measurements)
    )
    assert "too_cool" in posterior.flags


def test_edges_are_flagged_and_a_widened_prior_takes_effect(simulate, pull):
    star = simulate(snr=0, distance=600).star
    assert "prior_edge:distance" in ss.fit(star, preset="mock").flags
    widened = ss.fit(star, preset="mock", priors={"distance": ss.Uniform(10, 5000)})
    assert "prior_edge:distance" not in widened.flags
    assert pull(widened, "distance", 600) < 3
    assert "grid_edge:feh" in ss.fit(ss.Star(measurements={"feh": (-4.3, 0.2)})).flags


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"priros": {}}, "did you mean 'priors'"),
        ({"priors": {"tef": 5000}}, "did you mean 'teff'"),
        ({"priors": {"feh": ss.Uniform(1, 2)}}, "the models cover -4 to 0.5"),
        (
            {"priors": {"age": ss.Uniform(10, 12), "mass_initial": ss.Uniform(3, 4)}},
            "exclude every",
        ),
        ({"priors": {"age": 5}, "tracks": False}, "needs tracks"),
        ({"priors": {"age": ss.Gaussian(4000 * u.Myr, 500)}}, "plain numbers"),
        ({"seed": None}, "whole number"),
        ({"preset": "h3"}, "ra and dec"),
    ],
)
def test_impossible_settings_are_refused(simulate, settings, cause):
    with pytest.raises(ss.StarsweepError, match=cause):
        ss.fit(simulate(snr=0).star, **settings)
