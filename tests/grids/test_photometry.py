"""Filters, SEDs and the grid of bolometric corrections."""

import bz2

import h5py
import numpy as np
import pytest
from astropy import units
from astropy.modeling.physical_models import BlackBody
from dust_extinction.parameter_averages import G23

from starsweep.bands import BANDS
from starsweep.errors import StarsweepError
from starsweep_grids import photometry, sed_table, seds, sources
from starsweep_grids.passbands import load_curve
from starsweep_grids.photometry_recipe import LABELS, PhotometryRecipe
from starsweep_grids.subsets import Subset

WAVELENGTH = np.geomspace(913, 319_000, 850)
SUN = np.array([[5772, 4.44, 0, 0]])


def blackbody(teff, wavelength=WAVELENGTH):
    """λF_λ at the surface, shape (n, pixels), in erg/s/cm²."""
    intensity = BlackBody(np.atleast_1d(teff)[:, None] * units.K)(wavelength * units.AA)
    return np.pi * intensity.value * 2.99792458e18 / wavelength


@pytest.fixture(scope="module")
def meter():
    return photometry.Photometer(list(BANDS), WAVELENGTH)


@pytest.fixture(scope="module")
def filters(meter):
    return meter.filters


def test_a_flat_source_of_3631_jansky_is_magnitude_zero_in_ab_bands_alone(filters):
    flat = 3631e-23 * 2.99792458e18 / WAVELENGTH
    found = dict(zip(BANDS, filters.magnitudes(flat[None])[0], strict=True))
    ab = [band for band in BANDS if band.startswith(("PS", "SDSS", "GALEX"))]
    assert [found[band] for band in ab] == pytest.approx([0] * 12, abs=1e-3)
    # AB less Vega, from Blanton & Roweis (2007) and the WISE explanatory supplement.
    offsets = {"Bessell_B": -0.09, "Bessell_V": 0.02, "Bessell_I": 0.45, "2MASS_J": 0.91}
    offsets |= {"2MASS_Ks": 1.85, "WISE_W1": 2.699, "WISE_W2": 3.339, "WISE_W4": 6.620}
    assert {band: -found[band] for band in offsets} == pytest.approx(offsets, abs=0.04)


def test_magnitudes_agree_with_sedpy_s_own_integration(filters):
    # sedpy samples a curve at the SED's pixels, so it needs them fine.
    fine = np.geomspace(913, 319_000, 30_000)
    flux = blackbody(9000, fine)[0] / fine
    expected = [load_curve(band).ab_mag(fine, flux) for band in BANDS]
    as_ab = filters.magnitudes(blackbody(9000))[0] - 2.5 * np.log10(filters.zero_point / 3631)
    assert as_ab == pytest.approx(expected, abs=0.005)


def test_johnson_cousins_curves_have_their_published_pivot_wavelengths():
    found = [load_curve(f"Bessell_{band}").wave_pivot for band in "UBVRI"]
    assert found == pytest.approx([3597, 4377, 5488, 6515, 7981], abs=2)


def test_no_optical_band_sees_the_far_ultraviolet(filters):
    assert not filters.weights[WAVELENGTH < 2900][:, filters.wavelength > 3000].any()


@pytest.mark.parametrize("rv", [2.3, 3.1, 5.5])
def test_dust_reddens_the_sed_before_it_is_integrated(filters, meter, rv):
    flux = blackbody(5000)
    reddened = flux * G23(Rv=rv).extinguish(WAVELENGTH * units.AA, Av=3)
    clear, dusty = meter.corrections(np.log10(flux).repeat(2, 0), np.r_[0, 3], np.r_[rv, rv])
    expected = filters.magnitudes(reddened) - filters.magnitudes(flux)
    assert clear - dusty == pytest.approx(expected[0], abs=1e-6)


@pytest.mark.parametrize(
    ("pixels", "change"),
    [(np.s_[:], 0.3), (np.s_[:], -0.5), (np.s_[20], -50), (np.s_[500:], 0.1), (np.s_[9], np.nan)],
    ids=["too bright", "too faint", "a lost pixel", "an infrared jump", "NaN"],
)
def test_a_faulty_sed_is_screened_out_and_its_neighbours_are_not(pixels, change):
    teff = np.arange(5000.0, 5900, 100)
    log_flux = np.log10(blackbody(teff))
    log_flux[4, pixels] += change
    library = seds.Library(WAVELENGTH, np.column_stack([teff, np.zeros((9, 3))]), log_flux)
    assert np.flatnonzero(~seds.sound_models(library)).tolist() == [4]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A small grid, the SED table that it used, and the atmospheres that the table was given."""
    seen = {}

    class Watched(sed_table.SedTable):
        def __init__(self, phoenix, *others):
            super().__init__(phoenix, *others)
            seen.update(table=self, known=phoenix)

    path = tmp_path_factory.mktemp("photometry") / "grid.h5"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sed_table, "SedTable", Watched)
        photometry.build_photometry_grid(PhotometryRecipe(count=500), path)
    with h5py.File(path) as grid:
        seen["meter"] = photometry.Photometer(list(BANDS), seen["known"].wavelength)
        return seen | {name: column[:] for name, column in grid.items()}


def corrections(built, labels, av=0.0, rv=3.1):
    dust = (np.broadcast_to(value, len(labels)) for value in (av, rv))
    return built["meter"].corrections(built["table"].log_flux(labels), *dust)


def test_the_sun_has_its_absolute_magnitudes(built):
    # Willmer (2018), and Gaia DR3's documentation for G.
    sun = {"Bessell_B": 5.44, "Bessell_V": 4.81, "GaiaDR3_G": 4.66, "SDSS_r": 4.65, "PS_z": 4.51}
    sun |= {"2MASS_J": 3.67, "2MASS_Ks": 3.27, "WISE_W1": 3.26, "WISE_W4": 3.25}
    found = dict(zip(BANDS, 4.74 - corrections(built, SUN)[0], strict=True))
    assert {band: found[band] for band in sun} == pytest.approx(sun, abs=0.06)


@pytest.mark.parametrize("teff", [3500, 8000, 10_000, sed_table.PHOENIX_ENDS])
def test_nothing_jumps_where_the_libraries_or_their_alpha_axis_end(built, teff):
    below, above = corrections(built, np.array([[teff + step, 4, -1, 0.4] for step in (-1, 1)]))
    optical = built["wavelength"] > 3000
    assert np.abs(above - below)[optical].max() < 0.01


def test_the_grid_fills_its_domain_with_finite_rows(built):
    assert (
        PhotometryRecipe().domain.contains(dict(zip(LABELS, built["labels"].T, strict=True))).all()
    )
    assert np.isfinite(built["corrections"]).all()
    assert np.sum(built["subset"] == Subset.TRAINING) == 500


def test_whole_atmospheres_are_held_out_even_from_the_interpolation(built):
    def atmospheres(subset):
        return set(map(tuple, built["labels"][built["subset"] == subset, :4]))

    trained, *held = map(atmospheres, Subset)
    groups = [trained | set(map(tuple, built["known"].labels)), *held]
    assert min(map(len, groups)) >= 500
    assert len(set.union(*groups)) == sum(map(len, groups))


def test_the_interpolation_predicts_held_out_atmospheres(built):
    rows = np.flatnonzero(built["subset"] == Subset.TEST)[::10]
    labels = built["labels"][rows]
    errors = corrections(built, labels[:, :4], *labels[:, 4:].T) - built["corrections"][rows]
    assert 0 < np.median(np.abs(errors[:, built["wavelength"] > 3000])) < 0.002


def test_low_gravities_go_on_from_the_lowest_models_without_a_jump(built):
    gravities = (1, 0.001, -0.001, -1)
    found = corrections(built, np.array([[3500, logg, -0.5, 0.2] for logg in gravities]))
    one, above, below, lowest = found[:, built["wavelength"] > 4000]
    assert below == pytest.approx(above, abs=0.002)
    assert lowest - below == pytest.approx(above - one, abs=0.05)
    assert np.abs(above - one).max() > 0.15


def test_another_library_gives_its_own_corrections(built, tmp_path):
    recipe = PhotometryRecipe(seds="kurucz", bands=("Bessell_V", "2MASS_Ks"), count=100)
    photometry.build_photometry_grid(recipe, tmp_path / "grid.h5")
    with h5py.File(tmp_path / "grid.h5") as grid:
        labels, found = grid["labels"][:], grid["corrections"][:]
    fgk = (np.abs(labels[:, 0] - 5750) < 1000) & (labels[:, 1] > 2) & (labels[:, 4] < 1)
    phoenix = corrections(built, labels[fgk, :4], *labels[fgk, 4:].T)
    differences = found[fgk] - phoenix[:, [list(BANDS).index(band) for band in recipe.bands]]
    assert 0.005 < np.median(np.abs(differences)) < 0.04
    assert "Kurucz's" in photometry.sources_and_notes(recipe)[1][0]


def test_a_library_is_unpacked_once_and_a_damaged_copy_is_named(tmp_path, monkeypatch):
    labels = {"teff": [5000.0], "logg": [4.5], "feh": [0.0], "alpha": [0.4]}
    log_flux = np.log10(blackbody(5000))
    published = [bz2.compress(b"")]
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path))
    monkeypatch.setattr(sources.Source, "read", lambda *_: published.pop())
    monkeypatch.setattr(seds, "load_data_pickle", lambda _: (log_flux, labels, WAVELENGTH))
    read = seds.read_library.__wrapped__
    first, second = read("coelho"), read("coelho")
    np.testing.assert_equal(vars(second), vars(first))
    assert second.labels.tolist() == [[5000, 4.5, 0, 0.4]]
    (path,) = tmp_path.glob("sources/*")
    path.write_bytes(path.read_bytes().replace(first.log_flux[0, :2].tobytes(), bytes(8)))
    with pytest.raises(StarsweepError, match=r"coelho-\w+\.h5: cannot be read"):
        read("coelho")
