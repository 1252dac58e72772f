import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table

from starsweep.errors import StarsweepError
from starsweep.star import Star


def test_a_star_needs_no_data():
    star = Star()
    assert (star.spectra, star.coordinates) == ((), None)
    assert star.photometry == star.measurements == {}


@pytest.mark.parametrize("given", [9.5, (9.5, 0), (9.5, None), (9.5, np.nan), (9.5, -999)])
def test_a_magnitude_with_no_error_has_error_zero(given):
    assert Star(photometry={"ps1_g": given}).photometry == {"PS_g": (9.5, 0.0)}


@pytest.mark.parametrize("magnitude", [np.nan, 99.99, -999, -9.99, None, np.ma.masked])
def test_placeholders_are_missing_bands(magnitude):
    assert Star(photometry={"PS_g": (magnitude, 0.1), "V": magnitude}).photometry == {}


def test_the_sun_and_unknown_bands_are_kept():
    photometry = {"Bessell_V": (-26.76, 0.03), "my_filter": (3.0, 0.1)}
    assert Star(photometry=photometry).photometry == photometry


@pytest.mark.parametrize("kind", [Table, QTable])
def test_photometry_from_a_table(kind):
    magnitudes = MaskedColumn([5.3, 4.2, 1], mask=[0, 0, 1], unit="mag")
    errors = MaskedColumn([0.1, 7, 1], mask=[0, 1, 0], unit="mag")
    table = kind({"band": ["gaia_g", "twomass_K", "PS_g"], "mag": magnitudes, "err": errors})
    assert Star(photometry=table).photometry == {"GaiaDR3_G": (5.3, 0.1), "2MASS_Ks": (4.2, 0)}


@pytest.mark.parametrize("parallax", [(-0.2, 0.3), (0.5, 0.5), (0.0116, 0.02), (768.07, 0.05)])
def test_a_parallax_is_used_as_given(parallax):
    assert Star(parallax=parallax).measurements == {"parallax": parallax}


def test_measurements_come_to_standard_units():
    star = Star(
        parallax=[0.07, 0.001] * u.arcsec,
        measurements={"age": (500 * u.Myr, 0.1 * u.Gyr), "logg": (4.4 * u.dex, 0.1 * u.dex)},
    )
    expected = {"age": (0.5, 0.1), "logg": (4.4, 0.1), "parallax": (70, 1)}
    assert star.measurements == {name: pytest.approx(pair) for name, pair in expected.items()}


@pytest.mark.parametrize(
    "given",
    [
        (15.25, -0.5),
        ("01:01:00", "-00:30:00"),
        ((61 / 60) * u.hourangle, -30 * u.arcmin),
        SkyCoord(15.25, -0.5, unit="deg").galactic,
    ],
)
def test_coordinates_become_icrs_degrees(given):
    assert Star(coordinates=given).coordinates == pytest.approx((15.25, -0.5))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"photometry": {"V": (5, 0.1)}}, "Bessell_V or Tycho_V"),
        ({"photometry": {"g": (5, 0.1)}}, "GaiaDR3_G or PS_g or SDSS_g"),
        ({"photometry": {"K": (5, 0.1)}}, "2MASS_Ks or UKIDSS_K"),
        ({"photometry": {"GaiaDR3_G": 5, "GaiaEDR3_G": 5.1}}, "GaiaDR3_G is given twice"),
        ({"photometry": {"PS_g": (5, -0.1)}}, "negative"),
        ({"photometry": {"PS_g": (5 * u.Jy, 0.1)}}, "not a form of mag"),
        ({"photometry": {"Parallax": (5, 0.1)}}, "not a band"),
        ({"measurements": {"tef": (5000, 50)}}, "did you mean 'teff'"),
        ({"measurements": {"teff": (5000, 0)}}, "needs an error above 0"),
        ({"measurements": {"mass": (-5, 1)}}, "must be above 0"),
        ({"measurements": {"teff": (3.76, 0.01)}}, "outside 100 to 1e.06 K"),
        ({"measurements": {"age": (4.6e9, 1e9)}}, "outside 0 to 100 Gyr"),
        ({"measurements": {"rv": (-35, 1)}}, "did you mean 'vrad'"),
        ({"parallax": 5}, "needs an error"),
        ({"parallax": (np.nan, 1)}, "finite"),
        ({"parallax": (0.07 * u.arcsec, 0.001)}, "its error needs a unit"),
        ({"parallax": (5, 1), "measurements": {"parallax": (6, 1)}}, "twice"),
        ({"coordinates": (10, 100)}, "not a position"),
        ({"spectra": ["star.fits"]}, "read_spectra"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(StarsweepError, match=message):
        Star(**given)
