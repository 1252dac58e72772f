"""Text files as people save them, through the readers of spectra and photometry."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from starsweep.errors import StarsweepError
from starsweep.readers import read_catalogue, read_photometry, read_spectrum

ROWS = "5100.125,0.95,0.01\n5100.25,-0.5,0.02\n5100.5,1.02,0.015\n"
CLEAN = "wavelength,flux,error\n" + ROWS
SPACED = ROWS.replace(",", " ")
SAME = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "capitals and spaces": CLEAN.upper().replace(",", " , "),
    "title": "Spectrum of 18 Sco\nExported,2024\n\n" + CLEAN,
    "empty rows and column": CLEAN.replace("\n", ",\n,,,\n\n"),
    "typographic minus": CLEAN.replace("-", "−"),
    "units row": "wave,flux,err\nAngstrom,,\n" + ROWS,
    "units row below a comment": "wave,flux,err\n# units\n[Å],,\n---,---,---\n" + ROWS,
    "thousands": CLEAN.replace(",", "\t").replace("5100", "5,100"),
    "row numbers": ",wl,fl,err\n" + ROWS.replace("51", "0,51"),
    "error in another unit": "wave,flux [Jy],err [kJy]\n" + ROWS.replace("\n", "e-3\n"),
    "remarks in brackets": "wave,flux (normalised),err (1 sigma)\n" + ROWS,
    "no header": SPACED,
    "no header but a count": "3\n" + SPACED,
    "no header but a title": "HD 1 again, reduced twice\n" + SPACED,
    "commented header": "# made by hand\n# wave (Å) flux sigma\n" + SPACED,
    "commented prose": "# wavelength and flux\n" + SPACED,
    "spaces above tabs": "lambda flux e_flux\n" + ROWS.replace(",", "\t"),
    "remarks": SPACED.replace("\n", " # fine, really\n# more\n"),
    "Fortran": SPACED.replace("0.01\n", "1.0D-02\n"),
    "nm, reversed": "err flux wave_nm\n.015 1.02 510.05\n.02 -.5 510.025\n.01 .95 510.0125\n",
    "variance": "# wave var flux\n5100.125 1e-4 .95\n5100.25 4e-4 -.5\n5100.5 2.25e-4 1.02\n",
}


def read(folder, text, **options):
    (folder / "star.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_spectrum(folder / "star.txt", **{"resolution": 3e4, "medium": "air"} | options)


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_ordinary_form_gives_the_same_spectrum(tmp_path, form, pack):
    spectrum = read(tmp_path, pack(SAME[form].encode()))
    assert spectrum.wavelength == pytest.approx([5100.125, 5100.25, 5100.5], abs=1e-9)
    assert spectrum.flux.tolist() == [0.95, -0.5, 1.02]
    assert spectrum.error == pytest.approx([0.01, 0.02, 0.015])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("wave,flux\n", "no table with any rows"),
        ("<!DOCTYPE html><html>404", "web page"),
        (CLEAN.encode("utf-16"), "save text as UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
        (CLEAN + "5101,0.9", "line 5 has 2 cells, not 3"),
        (CLEAN.replace("-0.5", "low"), "line 3: flux is 'low'"),
        ("wave;flux\n5,100;1\n5,101;1\n", "line 2: wave is '5,100'.*decimal point"),
        ("wave,flux,flux\n" + ROWS, "same meaning"),
        ("p,q,r\n" + ROWS, "cannot tell the wavelength and flux among the columns p, q, r"),
        ("1 5100 0.9 0.1\n2 5101 0.8 0.1\n", "set wavelength, flux and error"),
        ("# Column 3: inverse variance\n" + SPACED, "set error_kind"),
        ("1550 0.9\n1551 0.8\n", "set wavelength_unit"),
        ("3.707 0.9\n3.708 0.8\n", "set wavelength_unit"),
        ("wave,flux,quality\n5100,1,1\n5101,1,1\n5102,1,0\n", "set mask_marks"),
        ("wave,flux,mask\n5100,1,1\n5101,1,1\n5102,1,0\n", "set mask_marks"),
    ],
)
def test_ambiguous_or_broken_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(StarsweepError, match=f"star.txt: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1 5100 0.5 4\n2 5101 0.8 4\n", {"wavelength": 2, "flux": 3, "error": 4}),
        ("z q p\n4 0.5 5100\n4 0.8 5101\n", {"wavelength": "p", "flux": "q", "error": "z"}),
        ("510 0.5 0.0625\n510.1 0.8 1\n", {"error_kind": "inverse_variance"}),
        ("0.51 0.5 16\n0.5101 0.8 1\n", {"error_kind": "variance"}),
        ("3.707570176 0.5 8\n", {"wavelength_unit": "log10", "error_kind": "relative"}),
        ("wave,flux,err,mask\n5000,1,1,0\n5100,0.5,4,1\n", {"mask_marks": "good"}),
        ("wave,flux,err (%)\n5100,0.5,800\n", {}),
        ("wave,flux,err,qual\n5000,1,1,8\n5100,0.5,4,0\n", {}),
    ],
)
def test_options_say_what_the_file_does_not(tmp_path, text, options):
    spectrum = read(tmp_path, text, **options)
    first = (spectrum.wavelength[0], spectrum.flux[0], spectrum.error[0])
    assert first == pytest.approx((5100, 0.5, 4))


@pytest.mark.parametrize(
    ("given", "medium", "wavelength"),
    [(None, "air", 5100), ("air", "air", 5100), ("vacuum", "vacuum", 5101.42)],
)
def test_of_two_wavelength_columns_the_one_in_the_medium_is_read(
    tmp_path, given, medium, wavelength
):
    spectrum = read(tmp_path, "WAVE,WAVE_AIR,FLUX\n5101.42,5100,1\n", medium=given)
    assert (spectrum.medium, spectrum.wavelength[0]) == (medium, wavelength)


def test_rows_below_a_long_fits_header(tmp_path):
    cards = "SIMPLE  =  T\n" + "OBJECT  = 'Sun' / name, of the source\n" * 300 + "END\n"
    rows = "".join(f"{5100 + row} 0.5\n" for row in range(200))
    assert read(tmp_path, cards + rows).wavelength.tolist() == list(range(5100, 5300))


def test_a_chosen_flux_does_not_take_the_error_of_another(tmp_path):
    text = "wave,flux,err,normalised\n5100,900,30,0.9\n"
    assert read(tmp_path, text).error.tolist() == [30]
    assert read(tmp_path, text, flux="normalised").error is None


def test_the_file_may_state_medium_and_resolution_and_the_user_overrides_it(tmp_path):
    text = "# medium = vacuum\n# resolution: 45000\n" + CLEAN
    stated = read(tmp_path, text, medium=None, resolution=None)
    assert (stated.medium, stated.resolution[0]) == ("vacuum", 45_000)
    overridden = read(tmp_path, text)
    assert (overridden.medium, overridden.resolution[0]) == ("air", 30_000)
    with pytest.raises(StarsweepError, match=r"star\.txt: give the medium"):
        read(tmp_path, CLEAN, medium=None)


@pytest.mark.parametrize(
    "text",
    [
        "filter phot err\n2MASS_J 4.667 0.26\n#\nTESS nan nan\nGaiaEDR3_G 5.3 nan\n",
        "2MASS_J 4.667 0.26\nGaiaDR3_G 5.3\nPS_g 99.99 0\n",
        "My star\n\nName;Magnitude;Error (1σ)\n2mass_j;4,667;0,26\ngaia_g;5,3;\n",
        "mag_err,mag,band\n0.26,4.667,2MASS J\n,5.3,Gaia G\n",
        "band,mag,err (mmag),system\n2MASS_J,4.667,260,Vega\nGaiaDR3_G,5.3,,\n",
        "PS_g -- --\n2MASS_J 4.667 0.26\nGaiaDR3_G 5.3 --\n",
        "band,Vega mag,flux_err,± mag\n2MASS_J,4.667,70,0.26\nGaiaDR3_G,5.3,9,\n",
        "name,j_m,j_msigcom,phot_g_mean_mag\n18 Sco,4.667,0.26,5.3\n",
    ],
)
def test_photometry_files(tmp_path, text):
    (tmp_path / "p.dat").write_text(text, encoding="utf-8")
    assert read_photometry(tmp_path / "p.dat") == {"2MASS_J": (4.667, 0.26), "GaiaDR3_G": (5.3, 0)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("V 5.5 0.1\n", "Bessell_V or Tycho_V"),
        ("PS_g 5.5 0.1\nPS_g 5.6 0.1\n", "twice"),
        ("band,mag,err\nPS_g,5,5,0,1\n", "line 2 has 5 cells"),
        ("band,mag,magsys\nPS_g,5,AB\nWISE_W1,7,AB\n", "WISE_W1 is in AB.*give Vega"),
        ("band,AB_mag\nWISE_W1,7\n", "give Vega"),
        ("band,value [Jy],err\nPS_g,5,0.1\n", "photometry is in magnitudes"),
        (SPACED, "does not start with a band's name"),
    ],
)
def test_bad_photometry_is_refused(tmp_path, text, message):
    (tmp_path / "p.dat").write_text(text)
    with pytest.raises(StarsweepError, match=f"p.dat: .*{message}"):
        read_photometry(tmp_path / "p.dat")


WORDS = ["wave", "flux", "band", "mag", "PS_g", "name", "5100.5", "1", "nan", "(1,2)", "# %ECSV"]


@given(st.lists(st.lists(st.sampled_from([*WORDS, *',,,;\t  "#']), max_size=6), max_size=6))
def test_no_text_gives_another_kind_of_error(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("\n".join(map("".join, lines)))
    for reader in (read_photometry, read_catalogue, read_spectrum):
        try:
            reader(path)
        except StarsweepError as error:
            assert str(error).startswith(str(path))
            assert "damaged?" not in str(error)
