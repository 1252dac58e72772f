import gzip

import h5py
import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st

from starsweep.errors import StarsweepError
from starsweep.readers import read_spectra, read_spectrum

STATED = {"resolution": 30_000, "medium": "air"}
WAVE = 5100 + 0.25 * np.arange(40)
FLUX = 1 + 0.1 * np.sin(np.arange(40))
ERROR = FLUX / 50


def write(folder, *hdus):
    fits.HDUList(list(hdus)).writeto(folder / "star.fits", overwrite=True)
    return folder / "star.fits"


def assert_is_the_sample(spectrum):
    assert spectrum.wavelength == pytest.approx(WAVE, abs=1e-8)
    assert spectrum.flux == pytest.approx(FLUX)
    assert spectrum.error == pytest.approx(ERROR)


@pytest.mark.parametrize("suffix", ["fits", "ecsv", "hdf5", "vot", "parquet"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_tables_keep_their_units_in_every_format(tmp_path, suffix, pack):
    table = Table({"wave": WAVE * 1e-7 * u.mm, "flux": FLUX, "variance": ERROR**2})
    path = tmp_path / f"star.{suffix}"
    how = {"hdf5": {"path": "a/b", "serialize_meta": True}, "vot": {"format": "votable"}}
    table.write(path, **how.get(suffix, {}))
    path.write_bytes(pack(path.read_bytes()))
    assert_is_the_sample(read_spectrum(path, **STATED))


def test_hdf5_datasets_with_attributes(tmp_path):
    with h5py.File(tmp_path / "star.h5", "w") as file:
        file.update(wavelength=WAVE / 1e4, flux=[FLUX, 2 * FLUX], err=[ERROR, ERROR])
        file["wavelength"].attrs["unit"] = "micron"
        file.attrs.update(medium="vacuum", resolution=20_000)
    spectrum = read_spectrum(tmp_path / "star.h5", order=1)
    assert_is_the_sample(spectrum)
    assert (spectrum.medium, spectrum.resolution[0]) == ("vacuum", 20_000)


@pytest.mark.parametrize("kind", ["AWAV", "WAVE", "WAVE-LOG"])
def test_world_coordinates_agree_with_wcslib(tmp_path, kind):
    cards = {"CTYPE1": kind, "CUNIT1": "nm", "CRVAL1": 510.0, "CDELT1": 0.5, "CRPIX1": 7.0}
    header = fits.Header(cards)
    path = write(tmp_path, fits.PrimaryHDU(FLUX, header), fits.ImageHDU(ERROR**-2, name="IVAR"))
    spectrum = read_spectrum(path, resolution=1e4, medium=None if kind == "AWAV" else "air")
    assert spectrum.wavelength == pytest.approx(WCS(header).wcs_pix2world(range(40), 0)[0] * 1e10)
    assert spectrum.error == pytest.approx(ERROR)
    assert spectrum.medium == "air"


def test_an_image_has_its_own_axis_with_the_standard_defaults(tmp_path):
    sky = fits.Header({"CRVAL1": 83.2, "CD1_1": 1e-4, "CRPIX1": 512})
    own = fits.Header({"CRVAL1": 5100.25, "PC1_1": 0.25, "CRPIX1": 2})
    path = write(tmp_path, fits.PrimaryHDU(header=sky), fits.ImageHDU(FLUX, own))
    expected = WCS(own).wcs_pix2world(range(40), 0)[0]
    assert read_spectrum(path, **STATED).wavelength == pytest.approx(expected)


def test_images_of_one_name_are_chosen_by_number(tmp_path):
    header = fits.Header({"CRVAL1": 5100, "CDELT1": 0.25})
    parts = [("SCI", FLUX), ("VAR", ERROR**2), ("SCI", 2 * FLUX), ("VAR", FLUX)]
    path = write(tmp_path, fits.PrimaryHDU(), *(fits.ImageHDU(x, header, n) for n, x in parts))
    for places in ({}, {"flux": 1}):
        with pytest.raises(StarsweepError, match="2 images are named"):
            read_spectra(path, **places, **STATED)
    assert_is_the_sample(read_spectrum(path, flux=1, error=2, **STATED))


def test_hdf5_links_that_lead_back_are_not_followed(tmp_path):
    with h5py.File(tmp_path / "star.h5", "w") as file:
        file.update(wavelength=WAVE, flux=FLUX, err=ERROR, again=file["/"])
    assert_is_the_sample(read_spectrum(tmp_path / "star.h5", **STATED))


def test_a_text_cell_may_hold_a_long_spectrum(tmp_path):
    wavelength = np.geomspace(5100, 5400, 10_000)
    Table({"wave": [wavelength], "flux": [1 / wavelength]}).write(tmp_path / "star.ecsv")
    assert read_spectrum(tmp_path / "star.ecsv", **STATED).flux == pytest.approx(1 / wavelength)


def test_iraf_logarithmic_axis(tmp_path):
    header = fits.Header({"CRVAL1": 3.7, "CD1_1": 1e-4, "DC-FLAG": 1})
    spectrum = read_spectrum(write(tmp_path, fits.PrimaryHDU(FLUX, header)), **STATED)
    assert spectrum.wavelength == pytest.approx(10 ** (3.7 + 1e-4 * np.arange(40)))


def multispec(folder, *orders):
    text = "wtype=multispec " + " ".join(f'spec{i} = "{o}"' for i, o in enumerate(orders, 1))
    header = fits.Header({"CTYPE1": "MULTISPE", "CTYPE2": "MULTISPE", "WCSDIM": 2})
    header.update(WAT0_001="system=multispec", WAT1_001="wtype=multispec units=angstroms")
    for card, start in enumerate(range(0, len(text), 68), 1):
        header[f"WAT2_{card:03}"] = text[start : start + 68]
    return write(folder, fits.PrimaryHDU(np.tile(FLUX, (len(orders), 1)), header))


X = np.linspace(-1, 1, 40)
A, B = (1 - X) / 2, (1 + X) / 2
NONLINEAR = "1 1 2 5000 1 40 0 0 9 1 0"


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("1 1 0 5100 0.25 40 0.001 0 9", WAVE / 1.001),
        ("1 1 1 3.7 0.0001 40 0 0 9", 10 ** (3.7 + 1e-4 * np.arange(40))),
        (f"{NONLINEAR} 1 3 1 40 5100 50 2", 5100 + 50 * X + 2 * (2 * X**2 - 1)),
        (f"{NONLINEAR} 2 3 1 40 5100 50 2", 5100 + 50 * X + 3 * X**2 - 1),
        (
            f"{NONLINEAR} 3 1 1 40 800 810 825 830",
            800 * A**3
            + 810 * (1 + 3 * A * (1 + A * B))
            + 825 * (1 + 3 * B * (1 + A * B))
            + 830 * B**3,
        ),
        (f"{NONLINEAR} 4 1 1 40 5000 5100", 5000 * A + 5100 * B),
        (f"{NONLINEAR} 5 40 {' '.join(map(str, WAVE))}", WAVE),
    ],
)
def test_multispec_dispersion_functions(tmp_path, order, expected):
    path = multispec(tmp_path, "1 1 0 6000 1 40 0 0 9", order)
    assert read_spectra(path, **STATED)[1].wavelength == pytest.approx(expected, abs=1e-8)


def test_a_multispec_function_that_overstates_its_size(tmp_path):
    with pytest.raises(StarsweepError, match="999999999 terms"):
        read_spectra(multispec(tmp_path, f"{NONLINEAR} 3 999999999 1 40 5000"), **STATED)


def test_several_orders_need_read_spectra_or_a_choice(tmp_path):
    images = [fits.PrimaryHDU(np.array([FLUX, 0 * FLUX, FLUX]))]
    images += [fits.ImageHDU(np.array(rows)) for rows in ([ERROR] * 3, [WAVE + 9, WAVE + 5, WAVE])]
    path, places = write(tmp_path, *images), {"wavelength": 2, "error": 1, **STATED}
    with pytest.raises(StarsweepError, match="set wavelength, flux and error"):
        read_spectra(path, **STATED)
    with pytest.raises(StarsweepError, match=r"2 orders .* read_spectra"):
        read_spectrum(path, **places)
    assert_is_the_sample(read_spectrum(path, order=3, **places))


def test_eso_phase_3(tmp_path):
    header = fits.Header({"SPEC_RES": 74_450.0, "SPECSYS": "TOPOCENT"})
    header["HIERARCH ESO QC VRAD BARYCOR"] = 29.9792458
    columns = {"WAVE": [WAVE / 10.001] * u.nm, "FLUX_REDUCED": [FLUX * 9], "ERR_REDUCED": [FLUX]}
    table = fits.BinTableHDU(Table(columns | {"FLUX": [FLUX], "ERR": [ERROR]}))
    table.header["TUCD1"] = "em.wl;obs.atmos"
    spectrum = read_spectrum(write(tmp_path, fits.PrimaryHDU(header=header), table))
    assert_is_the_sample(spectrum)
    assert (spectrum.medium, spectrum.frame) == ("air", "barycentric")
    assert spectrum.resolution[0] == 74_450


def test_sdss_masks_pixels_but_not_for_flags_of_the_whole_fibre(tmp_path):
    columns = {"flux": FLUX, "loglam": np.log10(WAVE), "ivar": ERROR**-2, "wdisp": np.ones(40)}
    coadd = fits.BinTableHDU(Table(columns | {"and_mask": [2**22] + [4] * 39}), name="COADD")
    primary = fits.PrimaryHDU(header=fits.Header({"TELESCOP": "SDSS 2.5-M"}))
    spectrum = read_spectrum(write(tmp_path, primary, coadd))
    assert spectrum.wavelength == pytest.approx(WAVE[1:])
    assert spectrum.resolution == pytest.approx(299_792 / (2.35482 * 69.03), rel=1e-4)
    assert (spectrum.medium, spectrum.frame) == ("vacuum", "heliocentric")


@pytest.mark.parametrize("layout", ["image", "table"])
def test_lamost_low_resolution_in_both_layouts(tmp_path, layout):
    header = fits.Header({"TELESCOP": "LAMOST", "VACUUM": True, "HELIO": True})
    rows = np.array([FLUX, ERROR**-2, WAVE, 0 * FLUX, 0 * FLUX + 1])
    table = Table(list(rows[:, None]), names=["FLUX", "IVAR", "WAVELENGTH", "ANDMASK", "ORMASK"])
    hdus = {
        "image": [fits.PrimaryHDU(rows, header)],
        "table": [fits.PrimaryHDU(header=header), fits.BinTableHDU(table, name="COADD")],
    }
    spectrum = read_spectrum(write(tmp_path, *hdus[layout]))
    assert_is_the_sample(spectrum)
    assert (spectrum.medium, spectrum.resolution[0]) == ("vacuum", 1800)


def test_a_fits_ascii_table(tmp_path):
    arrays = {"wave": WAVE, "flux": FLUX, "error": ERROR}
    columns = [fits.Column(name, "D20.12", array=array) for name, array in arrays.items()]
    table = fits.TableHDU.from_columns([*columns, fits.Column("arm", "A4", array=["blue"] * 40)])
    assert_is_the_sample(read_spectrum(write(tmp_path, fits.PrimaryHDU(), table), **STATED))


@given(st.integers(0, 3 * 2880 - 1), st.binary(min_size=1, max_size=3))
def test_no_damage_to_a_fits_file_gives_another_kind_of_error(tmp_path_factory, place, damage):
    table = fits.BinTableHDU(Table({"wave": WAVE * u.AA, "flux": FLUX}))
    path = write(tmp_path_factory.getbasetemp(), fits.PrimaryHDU(), table)
    content = bytearray(path.read_bytes())
    content[place : place + len(damage)] = damage
    path.write_bytes(content)
    try:
        assert read_spectrum(path, **STATED).flux.size >= 38
    except StarsweepError as error:
        assert str(error).startswith(str(path))


def test_hires_errors_are_relative(tmp_path):
    counts = fits.PrimaryHDU(FLUX[None] * 1e4, fits.Header({"INSTRUME": "HIRES: Echelle"}))
    path = write(tmp_path, counts, fits.ImageHDU(np.full((1, 40), 0.01)), fits.ImageHDU(WAVE[None]))
    assert read_spectrum(path, **STATED).error == pytest.approx(FLUX * 100)


def test_desi_gives_the_arms_of_one_target(tmp_path):
    fibres = fits.BinTableHDU(Table({"TARGETID": [7, 39627835576420141]}), name="FIBERMAP")
    hdus = [fits.PrimaryHDU(), fibres]
    profile = np.exp(-0.5 * (np.arange(-5, 6) / 1.2) ** 2)
    for arm in "BRZ":
        parts = {"WAVELENGTH": WAVE, "FLUX": [2 * FLUX, FLUX], "IVAR": [ERROR**-2] * 2}
        parts["MASK"] = np.array([[1] * 40, [arm == "Z"] + [0] * 39], dtype="u4")
        parts["RESOLUTION"] = np.broadcast_to(profile[:, None], (2, 11, 40))
        hdus += [fits.ImageHDU(np.array(data), name=f"{arm}_{n}") for n, data in parts.items()]
    with pytest.raises(StarsweepError, match=r"2 stars.*set target"):
        read_spectra(write(tmp_path, *hdus))
    blue, _, infrared = read_spectra(tmp_path / "star.fits", target=39627835576420141)
    assert_is_the_sample(blue)
    assert blue.resolution == pytest.approx(WAVE / (2.35482 * 1.2 * 0.25))
    assert (blue.medium, blue.frame, infrared.dropped) == ("vacuum", "barycentric", 1)


@pytest.mark.parametrize("structure", ["individual", "raw"])
def test_gaia_rvs(tmp_path, structure):
    flux = np.r_[np.nan, np.linspace(0.5, 1, 2400)]
    if structure == "raw":
        cell = f'"({", ".join(map(str, flux))})"'
        rows = "".join(f"{star},{cell},{cell},20\n" for star in (1, 2))
        (tmp_path / "rvs.csv").write_text("source_id,flux,flux_error,combined_transits\n" + rows)
    else:
        columns = {"source_id": [2] * 2401, "wavelength": np.round(846 + np.arange(2401) / 100, 2)}
        Table(columns | {"flux": flux, "flux_error": flux}).write(tmp_path / "rvs.csv")
    spectrum = read_spectrum(tmp_path / "rvs.csv", target=2)
    assert spectrum.wavelength[[0, -1]] == pytest.approx([8460.1, 8700])
    assert spectrum.error == pytest.approx(flux[1:])
    assert (spectrum.medium, spectrum.frame, spectrum.resolution[0]) == ("vacuum", "rest", 11_500)


@pytest.mark.parametrize("size", [100, 2880 + 200, 2 * 2880, 2 * 2880 + 100])
def test_a_fits_file_that_is_cut_short_is_refused(tmp_path, size):
    path = write(tmp_path, fits.PrimaryHDU(), fits.BinTableHDU(Table({"wave": WAVE, "flux": FLUX})))
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(StarsweepError, match=r"star\.fits: .*(cut short|damaged)"):
        read_spectra(path, **STATED)


def test_a_misspelt_option_is_refused(tmp_path):
    with pytest.raises(StarsweepError, match="did you mean 'resolution'"):
        read_spectra(write(tmp_path, fits.PrimaryHDU()), resolutoin=5)


SITE, POSITION = (-70.403, -24.6254, 2648), (336.156571, -72.2561)
SKY = SkyCoord(*POSITION, unit="deg")
# ESO's pipeline gives 3.487144 km/s for this exposure of ν Indi.
TIME, CORRECTION = "2002-07-09T10:29:07", 3.487144


@pytest.mark.parametrize(
    ("cards", "options", "frame", "shift"),
    [
        ({}, {}, "unknown", 0),
        ({"SPECSYS": "TOPOCENT"}, {}, "topocentric", 0),
        ({"SPECSYS": "HELIOCEN"}, {"site": SITE}, "heliocentric", 0),
        ({}, {"barycentric_correction": -20}, "barycentric", -20),
        ({}, {"time": TIME, "site": SITE, "position": POSITION}, "barycentric", CORRECTION),
        (
            {},
            {"time": Time(TIME), "site": EarthLocation.from_geodetic(*SITE), "position": SKY},
            "barycentric",
            CORRECTION,
        ),
        (
            {"DATE-OBS": TIME, "RA": 335.1, "DEC": -72.5, "EQUINOX": 1950.0},
            {"frame": "topocentric", "site": SITE},
            "topocentric",
            0,
        ),
        (
            {"DATE-OBS": TIME, "RA": "22:24:37.5", "DEC": "-72:15:21.9"},
            {"frame": "topocentric", "site": SITE},
            "barycentric",
            CORRECTION,
        ),
    ],
)
def test_frames(tmp_path, cards, options, frame, shift):
    header = fits.Header({"CRVAL1": 5100, "CDELT1": 0.25, **cards})
    spectrum = read_spectrum(write(tmp_path, fits.PrimaryHDU(FLUX, header)), **STATED, **options)
    assert spectrum.frame == frame
    assert (spectrum.wavelength / WAVE - 1) * 299_792.458 == pytest.approx(shift, abs=0.01)


def test_a_correction_is_never_applied_twice_or_half_made(tmp_path):
    header = fits.Header({"CRVAL1": 5100, "CDELT1": 0.25, "SPECSYS": "BARYCENT"})
    path = write(tmp_path, fits.PrimaryHDU(FLUX, header))
    with pytest.raises(StarsweepError, match="already in the barycentric frame"):
        read_spectrum(path, barycentric_correction=5, **STATED)
    with pytest.raises(StarsweepError, match="also needs the site and position"):
        read_spectrum(path, frame="topocentric", time=52464.4, **STATED)


@pytest.mark.parametrize(
    ("name", "orders", "medium", "resolution", "frame", "snr"),
    [
        ("ADP_nuind_snr528_UVES_32.619g.fits", 1, "air", 74_450, "barycentric", 210),
        ("spec-0266-51602-0031.fits", 1, "vacuum", 2000, "heliocentric", 7.4),
        ("spec-58397-EG014118N254444M01_sp03-031.fits", 1, "vacuum", 1800, "heliocentric", 199),
        ("med-58625-TD192102N424113K01_sp12-076.fits.gz", 2, "vacuum", 7500, "heliocentric", 44.67),
    ],
)
def test_real_files_that_state_everything(real_data, name, orders, medium, resolution, frame, snr):
    spectra = read_spectra(real_data / "formats/spectra" / name)
    last = spectra[-1]
    assert (len(spectra), last.medium, last.frame) == (orders, medium, frame)
    assert np.median(last.resolution) == pytest.approx(resolution, rel=0.01)
    assert np.median(last.flux / last.error) == pytest.approx(snr, rel=0.01)


@pytest.mark.parametrize(
    ("name", "velocity"),
    [
        ("ATLAS.Sun_47000.txt.gz", 0),
        ("sun_harps_rv.fits", 0),
        ("HARPS.Archive_18Sco_R32K.fits", 0),
        ("HD122563.cfits", 0),
        ("hd122563red_multi.fits", -26),
        ("rj59.1923.fits", 5),
    ],
)
def test_real_files_have_magnesium_where_it_belongs(real_data, name, velocity):
    """The echelle files are as observed, and must come to their stars' catalogued velocities."""
    options = {"frame": "topocentric"} if velocity else {}
    options |= {"site": (-155.47, 19.83, 4160)} if name.startswith("rj") else {}
    spectra = read_spectra(real_data / "formats/spectra" / name, **options, **STATED)
    spectrum = min(spectra, key=lambda order: abs(np.median(order.wavelength) - 5183.6))
    near = np.abs(spectrum.wavelength - 5183.6) < 3
    core = spectrum.wavelength[near][np.argmin(spectrum.flux[near])]
    assert (core / 5183.604 - 1) * 299_792 == pytest.approx(velocity, abs=4)


def test_sdss_agrees_with_specutils(real_data):
    path = real_data / "formats/spectra/spec-0266-51602-0031.fits"
    ours = read_spectrum(path)
    theirs = read_spectrum(path, specutils_format="SDSS-III/IV spec", resolution=2000)
    assert ours.wavelength == pytest.approx(theirs.wavelength)
    assert ours.error == pytest.approx(theirs.error)
