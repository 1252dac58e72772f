"""The runtime's spectra, against direct synthesis that other libraries broaden and shift."""

from importlib.resources import files

import numpy as np
import pytest
from pysme.broadening import gaussbroad
from pysme.synthesize import Synthesizer

import starsweep as ss
from starsweep.forward.spectra import Component, Spectrograph
from starsweep.wavelengths import LIGHT_SPEED, instrument_sigma
from starsweep_grids import spectra
from starsweep_grids.recipe import Recipe
from starsweep_grids.synthesis import Synthesiser

STARS = [
    ({"teff": 5700, "logg": 4.4, "feh": 0.0, "afe": 0.0, "vmic": 1.0}, -310.0, 3.0),
    ({"teff": 4900, "logg": 2.1, "feh": -1.6, "afe": 0.35, "vmic": 1.7}, 85.0, 8.0),
    ({"teff": 6500, "logg": 4.1, "feh": -0.4, "afe": 0.1, "vmic": 1.5}, 600.0, 45.0),
]


@pytest.mark.parametrize(("labels", "vrad", "vbroad"), STARS)
def test_an_observed_spectrum_matches_direct_synthesis(labels, vrad, vbroad):
    recipe = Recipe.read(files("starsweep_checkpoints") / "recipes" / "default.toml").window()
    lines, wavelength = spectra.synthesis_inputs(recipe)
    flux = Synthesiser(lines, wavelength)(**labels)
    # PySME turns intensities by angle into a rotating star's flux, on pixels of 1 km/s.
    mu = np.sqrt((np.arange(40, 0, -1) - 0.5) / 40)
    darkening = 0.4 + 0.6 * mu
    rotating = Synthesizer.integrate_flux(mu, np.outer(darkening, flux), 1.0, vbroad, 0.0)
    rotating /= Synthesizer.integrate_flux(mu, np.outer(darkening, 1 + 0 * flux), 1.0, vbroad, 0.0)
    velocity = np.arange(len(flux), dtype=float)
    seen = gaussbroad(velocity, rotating, LIGHT_SPEED / 32_000 / 2)
    pixels = np.linspace(5160, 5340, 3000)
    expected = np.interp(pixels, wavelength * (1 + vrad / LIGHT_SPEED), seen)

    emulator = next(iter(ss.ModelSet().spectra.values()))
    coefficients = emulator.coefficients({name: np.array([x]) for name, x in labels.items()})
    spectrograph = Spectrograph(emulator, pixels, instrument_sigma(np.full(3000, 32_000)))
    found = spectrograph(Component(coefficients, np.array([vrad]), np.array([vbroad])))[:, 0]
    assert np.std(found - expected) < 0.002
    assert np.abs(found - expected).max() < 0.015
