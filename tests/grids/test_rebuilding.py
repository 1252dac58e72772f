import numpy as np
from numpy.testing import assert_allclose

from starsweep_grids.isochrones import EEPS, Isochrones
from starsweep_grids.rebuilding import rebuild_tracks


def test_power_law_tracks_are_recovered_from_float32_isochrones():
    """With age = solar_age(EEP) / mass³, isochrones and tracks are both known exactly."""
    steps = np.where(EEPS[1:] <= 454, 0.025, 2e-4)
    steps[430:470] = 1e-9
    solar_age = 0.02 * np.exp(np.append(0, steps.cumsum()))
    ages = 10 ** np.linspace(-4, 1.3, 107)
    mass = (solar_age / ages[:, None]) ** (1 / 3)
    stars = {
        "mass_initial": mass,
        "mass": 0.99 * mass,
        "log_teff": 3.76 + 0.5 * np.log10(mass) - 1e-4 * EEPS,
        "log_luminosity": 4 * np.log10(mass) + 1e-3 * EEPS,
        "mass_per_eep": np.gradient(mass, axis=1),
    }
    columns = {name: star.astype("f4").astype(float)[None] for name, star in stars.items()}
    # The lightest outlives the isochrones, and the heaviest starts before them.
    masses = np.array([0.7, 0.9, 1.3, 3, 8])

    tracks = rebuild_tracks(Isochrones(np.zeros(1), ages, columns), 0, masses)

    expected = solar_age / masses[:, None] ** 3
    assert_allclose(tracks["age"], expected, rtol=1e-5)
    assert_allclose(np.diff(tracks["age"])[:, 431:469], np.diff(expected)[:, 431:469], rtol=0.01)
    assert np.all(np.diff(tracks["age"]) > 0)
    luminosity = 4 * np.log10(masses)[:, None] + 1e-3 * EEPS
    assert_allclose(tracks["log_luminosity"], luminosity, atol=1e-5)
    assert_allclose(tracks["mass"] / masses[:, None], 0.99, rtol=1e-5)
