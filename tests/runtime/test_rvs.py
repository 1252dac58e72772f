"""The shipped window for Gaia's RVS."""

import numpy as np
import pytest

import starsweep as ss
from starsweep.fitting import pose
from starsweep.models.calibration import ErrorCard
from starsweep.readers import read_spectra
from starsweep.settings import Settings

MODELS = ss.ModelSet()
RVS = MODELS.spectra["8440-8720"]
SUN = {"teff": 5772, "logg": 4.44, "feh": 0, "afe": 0, "vmic": 1}


def flux(emulator, **changes):
    return emulator.flux({name: np.array([x]) for name, x in (SUN | changes).items()})[0]


def observed(emulator):
    card, true = emulator.card, flux(emulator)
    noisy, error = np.random.default_rng(0).normal(true, 0.01), np.full(len(true), 0.01)
    return ss.Spectrum(
        emulator.wavelength, noisy, error, resolution=card.resolution, medium=card.medium
    )


def test_an_a_star_shows_the_paschen_lines_and_the_sun_the_triplet():
    def deepest(spectrum, first, last):
        inside = (RVS.wavelength > first) & (RVS.wavelength < last)
        return RVS.wavelength[inside][spectrum[inside].argmin()], spectrum[inside].min()

    centre, core = deepest(flux(RVS, teff=9500, logg=4), 8580, 8620)
    # Rydberg's formula for 14 → 3.
    assert (centre, core < 0.9) == (pytest.approx(911.7526 / (1 / 9 - 1 / 196), abs=0.5), True)
    assert deepest(flux(RVS), 8460, 8700)[0] == pytest.approx(8544.44, abs=0.2)


def test_the_label_errors_of_the_calibrated_window_serve_only_that_window():
    rvs, magnesium = observed(RVS), observed(MODELS.spectra["5138-5362"])
    (alone,), (both,) = (
        pose(ss.Star(spectra=each), MODELS, Settings()) for each in ([rvs], [rvs, magnesium])
    )
    measured = MODELS.calibration.card
    assert alone.model.discrepancy.card.feh == ErrorCard().feh != measured.feh
    assert alone.model.discrepancy.card.bands == measured.bands
    assert both.model.discrepancy.card == measured
    assert "8440–8720 Å is left out" in both.observations.notes[0]


@pytest.mark.parametrize("known", [{}, {"teff": (4642, 35), "logg": (1.32, 0.03)}])
def test_the_metallicity_of_hd_122563_is_found_from_the_rvs_range(real_data, known):
    """Its labels are those of the Gaia benchmark stars (Soubiran et al. 2023)."""
    path = real_data / "formats" / "spectra" / "hd122563red_multi.fits"
    star = ss.Star(spectra=read_spectra(path, resolution=31_000, medium="air"), measurements=known)
    row = ss.fit(star, masks=[(3000, 8457.7), (8697.6, 11_000)]).row()
    assert row["feh"] == pytest.approx(-2.67, abs=0.3)
