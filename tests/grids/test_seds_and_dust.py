"""A recipe's choice of dust law, and the user's own SEDs."""

from itertools import product
from typing import get_args

import h5py
import numpy as np
import pytest
from astropy import units
from astropy.modeling.physical_models import BlackBody
from dust_extinction import parameter_averages

from starsweep.errors import StarsweepError
from starsweep_grids.dust_laws import DustLaw, Extinction
from starsweep_grids.passbands import load_curve
from starsweep_grids.photometry import build_photometry_grid, sources_and_notes
from starsweep_grids.photometry_recipe import PhotometryRecipe

RANGES = {"teff": [5000, 6000], "logg": [4, 5], "feh": [-1, 0], "afe": [0, 0.4]}
RANGES |= {"av": [0, 3], "rv": [2.5, 5]}
BANDS = ["PS_g", "PS_z"]


@pytest.mark.parametrize("law", get_args(DustLaw))
def test_a_law_is_the_published_one_at_any_rv_and_goes_on_past_its_end(law):
    optical, rv = np.geomspace(3400, 25_000, 30), np.array([2.3, 2.9, 4.4, 5.5])
    model = getattr(parameter_averages, law)
    expected = [2 * model(Rv=each)(optical * units.AA) for each in rv]
    np.testing.assert_allclose(Extinction(law, optical).magnitudes(2 + 0 * rv, rv), expected, 1e-4)
    end = 1e4 / model.x_range[0]
    curve = Extinction(law, np.array([end - 1, end + 1, 2.2e5])).magnitudes(np.ones(1), rv[1:2])[0]
    assert curve[1] == pytest.approx(curve[0], rel=1e-3)
    assert 0 < curve[2] < 0.1


def surface_flux(teff, feh, wavelength):
    """F_λ of a blackbody that is tilted by its metallicity, and still integrates to σT⁴."""
    flux = BlackBody(teff * units.K)(wavelength * units.AA).value * wavelength ** (0.1 * feh - 2)
    return flux * 5.670374e-5 * teff**4 / np.trapezoid(flux, wavelength)


def write_seds(path, wavelength, /, **changes):
    labels = np.array(list(product(np.arange(4800.0, 6201, 200), (4, 4.5, 5), (-1, -0.5, 0))))
    flux = [surface_flux(teff, feh, wavelength) for teff, _, feh in labels]
    datasets = dict(zip(("teff", "logg", "feh"), labels.T, strict=True))
    with h5py.File(path, "w") as file:
        for name, values in ({"wavelength": wavelength, "flux": flux} | datasets).items():
            if (change := changes.get(name, np.asarray)) is not None:
                file[name] = change(np.array(values))


def own_recipe(folder, **keys):
    table = {
        "seds": {"file": "seds.h5"},
        "domain": {"ranges": RANGES},
        "bands": BANDS,
        "count": 100,
    }
    return PhotometryRecipe.parse(table | keys, "recipe.toml").located(folder)


@pytest.mark.parametrize("pixels", [900, 6000])
def test_own_seds_and_a_chosen_law_give_what_sedpy_integrates(tmp_path, pixels):
    write_seds(tmp_path / "seds.h5", np.geomspace(1000, 1e5, pixels))
    recipe = own_recipe(tmp_path, dust="CCM89")
    build_photometry_grid(recipe, tmp_path / "grid.h5")
    with h5py.File(tmp_path / "grid.h5") as grid:
        labels, found = grid["labels"][::12], grid["corrections"][::12]
    fine = np.geomspace(1000, 1e5, 8000)
    for (teff, _, feh, _, av, rv), row in zip(labels, found, strict=True):
        # The Sun's luminosity at 10 pc has a bolometric magnitude of 4.74.
        flux = surface_flux(teff, feh, fine) / (5.670374e-5 * teff**4) * 3.1993e-7
        flux *= parameter_averages.CCM89(Rv=rv).extinguish(fine.clip(2e3, 3e4) * units.AA, Av=av)
        expected = [4.74 - load_curve(band).ab_mag(fine, flux) for band in BANDS]
        assert row == pytest.approx(expected, abs=0.002)
    credited, notes = sources_and_notes(recipe)
    assert not credited
    assert "seds.h5" in notes[0]
    assert any("Cardelli" in note for note in notes)


@pytest.mark.parametrize(
    ("changes", "keys", "message"),
    [
        ({"logg": None}, {}, "no 'logg'"),
        ({"flux": np.transpose}, {}, "'flux' of shape"),
        ({"teff": np.log10}, {}, "teff must be in K"),
        ({"feh": np.zeros_like}, {}, "the same teff"),
        ({"wavelength": np.flip}, {}, "rising order"),
        ({"flux": lambda flux: flux * 1e8}, {}, "most of its SEDs are faulty"),
        ({}, {"domain": {"ranges": RANGES | {"teff": [5000, 7000]}}}, "only teff 4800 to 6200"),
    ],
)
def test_bad_seds_are_refused_by_name(tmp_path, changes, keys, message):
    write_seds(tmp_path / "seds.h5", np.geomspace(1000, 1e5, 200), **changes)
    with pytest.raises(StarsweepError, match=rf"seds\.h5.*{message}"):
        build_photometry_grid(own_recipe(tmp_path, **keys), tmp_path / "grid.h5")


def test_a_band_beyond_the_seds_is_refused(tmp_path):
    write_seds(tmp_path / "seds.h5", np.geomspace(1000, 1e5, 200))
    with pytest.raises(StarsweepError, match="leave WISE_W4 out"):
        build_photometry_grid(own_recipe(tmp_path, bands=["PS_g", "WISE_W4"]), tmp_path / "g.h5")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"seds": "kurucs"}, "did you mean 'kurucz'"),
        ({"seds": {"file": "seds.h5"}}, "need a domain"),
        ({"dust": "CCM"}, "CCM89"),
        ({"seds": "coelho", "domain": {"ranges": RANGES | {"feh": [-2, 0]}}}, "-1.3 to 0.2"),
    ],
)
def test_bad_choices_are_refused(table, message):
    with pytest.raises(StarsweepError, match=message):
        PhotometryRecipe.parse(table, "recipe.toml")
