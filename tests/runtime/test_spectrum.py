import pickle
import subprocess
import sys

import numpy as np
import pytest
from astropy import units as u
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st

from starsweep.errors import StarsweepError
from starsweep.spectrum import Spectrum

WAVE = np.linspace(5100, 5101, 11)
FLUX = np.linspace(-0.25, 1.05, 11)
ERROR = np.full(11, 0.02)
STATED = {"resolution": 30_000, "medium": "air"}


@given(st.permutations([*range(11), 2, 2, 7]))
def test_order_and_copies_of_pixels_change_nothing(rows):
    spectrum = Spectrum(WAVE[rows], FLUX[rows], ERROR[rows], **STATED)
    assert np.array_equal(spectrum.wavelength, WAVE)
    assert np.array_equal(spectrum.flux, FLUX)
    assert np.array_equal(spectrum.error, ERROR)
    assert spectrum.dropped == 3


def test_different_fluxes_at_one_wavelength_are_averaged_by_weight():
    spectrum = Spectrum([5000, 5000, 5001], [1.5, 2.5, 1.1], [3e-200, 4e-200, 1e-200], **STATED)
    assert spectrum.flux == pytest.approx([(1.5 * 16 + 2.5 * 9) / 25, 1.1])
    assert spectrum.error * 1e200 == pytest.approx([2.4, 1])
    assert Spectrum([5000, 5000], [1.5, 2.5], **STATED).flux.tolist() == [2]


@pytest.mark.parametrize(
    ("row", "value"),
    [
        (0, np.nan),
        (0, 0),
        (1, np.nan),
        (1, np.inf),
        (1, 0),
        (1, -999),
        (2, 0),
        (2, -1),
        (2, np.inf),
        (3, 0),
    ],
)
def test_unusable_pixels_are_dropped_and_counted(row, value):
    arrays = np.array([WAVE, FLUX, ERROR, np.full(11, 3e4)])
    arrays[row, 4:7] = value
    spectrum = Spectrum(*arrays[:3], resolution=arrays[3], medium="air")
    assert np.array_equal(spectrum.flux, np.delete(FLUX, [4, 5, 6]))
    assert spectrum.dropped == 3


def test_a_lone_zero_among_counts_is_data():
    spectrum = Spectrum(WAVE[:7], [3, 0, 2, 0, 0, 0, 4], **STATED)
    assert spectrum.flux.tolist() == [3, 0, 2, 4]


@pytest.mark.parametrize("error", [None, np.zeros(11), np.full(11, np.nan)])
def test_no_usable_error_means_no_errors(error):
    spectrum = Spectrum(WAVE, FLUX, error, **STATED)
    assert spectrum.error is None
    assert spectrum.dropped == 0


@pytest.mark.parametrize(
    "masked", [np.ma.array, MaskedColumn, lambda flux, mask: Masked(flux * u.Jy, mask=mask)]
)
def test_masked_pixels_are_dropped(masked):
    spectrum = Spectrum(WAVE, masked(FLUX, mask=FLUX < 0), **STATED)
    assert np.array_equal(spectrum.flux, FLUX[2:])


def test_quantities_are_converted():
    spectrum = Spectrum(WAVE / 10 * u.nm, FLUX * u.Jy, ERROR * 1000 * u.mJy, **STATED)
    assert spectrum.wavelength == pytest.approx(WAVE)
    assert spectrum.error == pytest.approx(ERROR)


def test_columns_may_share_a_unit_that_astropy_does_not_know():
    table = Table([WAVE, FLUX, ERROR], units=["Angstrom", "ADU/s", "ADU/s"])
    assert np.array_equal(Spectrum(*table.itercols(), **STATED).error, ERROR)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"medium": None}, "give the medium"),
        ({"medium": "vaccum"}, "did you mean 'vacuum'"),
        ({"resolution": None}, "give the resolution"),
        ({"resolution": 0.15}, "R = λ / FWHM"),
        ({"resolution": [1e4, 2e4]}, "resolution has shape"),
        ({"frame": "lsr"}, "unknown frame"),
        ({"flux": FLUX[1:]}, "flux has shape"),
        ({"flux": np.zeros(11)}, "no usable pixels"),
        ({"flux": ["a"] * 11}, "flux must be numbers"),
        ({"wavelength": [WAVE, WAVE]}, "one Spectrum for each order"),
        ({"wavelength": WAVE * u.kg}, "not a form of Angstrom"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(StarsweepError, match=f"^blue: .*{message}"):
        Spectrum(**{"wavelength": WAVE, "flux": FLUX, "name": "blue", **STATED} | change)


def test_a_spectrum_cannot_be_changed_even_after_pickling():
    flux = FLUX.copy()
    spectrum = pickle.loads(pickle.dumps(Spectrum(WAVE, flux, **STATED)))
    with pytest.raises(AttributeError):
        spectrum.medium = "vacuum"
    with pytest.raises(ValueError, match="read-only"):
        spectrum.flux[0] = 1
    assert flux.flags.writeable


def test_from_a_table_with_its_meta():
    table = QTable({"wave": WAVE / 10 * u.nm, "flux": FLUX, "ivar": ERROR**-2}, meta=STATED)
    spectrum = Spectrum.from_table(table, medium="vacuum")
    assert spectrum.wavelength == pytest.approx(WAVE)
    assert spectrum.error == pytest.approx(ERROR)
    assert (spectrum.medium, spectrum.resolution[0]) == ("vacuum", 30_000)


def test_from_specutils():
    import specutils
    from astropy.nddata import InverseVariance

    from starsweep.star import Star

    theirs = specutils.Spectrum(
        spectral_axis=WAVE / 10 * u.nm,
        flux=FLUX * u.Jy,
        uncertainty=InverseVariance(ERROR**-2),
        mask=FLUX > 1,
    )
    with pytest.raises(StarsweepError, match="give the medium"):
        Star(spectra=[theirs])
    spectrum = Spectrum.from_specutils(theirs, resolution=WAVE * 4, medium="air")
    assert spectrum.wavelength == pytest.approx(WAVE[:-1])
    assert spectrum.error == pytest.approx(ERROR[:-1])
    assert spectrum.resolution == pytest.approx(WAVE[:-1] * 4)
    theirs.meta.update(STATED)
    assert np.array_equal(Star(spectra=[theirs]).spectra[0].flux, FLUX[:-1])


def test_plain_arrays_need_no_astropy():
    script = (
        "import sys, starsweep.masks, starsweep.readers\n"
        "from starsweep.star import Spectrum, Star\n"
        "spectrum = Spectrum([5000, 5001], [1, 2], resolution=1e4, medium='air')\n"
        "Star(spectra=[spectrum], photometry={'PS_g': 9}, parallax=(1, 2), coordinates=(3, 4))\n"
        "sys.exit('astropy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
