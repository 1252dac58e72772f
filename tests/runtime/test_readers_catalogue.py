import pickle

import numpy as np
import pytest
from astropy import units as u
from astropy.table import MaskedColumn, Table

from starsweep.errors import StarsweepError
from starsweep.readers import SpectrumOptions, read_catalogue

IDS = [5853498713190525697, 4472832130942575873]


def read(folder, text, **options):
    (folder / "stars.csv").write_text(text, encoding="utf-8")
    return read_catalogue(folder / "stars.csv", **options)


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "fits", "fits.gz", "vot", "parquet", "hdf5"])
def test_the_gaia_archive_in_every_format(tmp_path, suffix):
    table = Table({"source_id": IDS, "ra": [217.39, 269.45], "dec": [-62.68, 4.74]})
    table["parallax"] = MaskedColumn([768.07, 1], mask=[0, 1], unit="mas")
    table["parallax_error"] = [0.05, 0.04]
    table["phot_g_mean_mag"] = np.float32([8.98, 8.19])
    table["phot_g_mean_flux_over_error"] = [1085.736, 542.868]
    table["l"], table["b"] = [313.9, 31.0], [-1.9, 14.1]
    how = {"hdf5": {"path": "stars", "serialize_meta": True}, "vot": {"format": "votable"}}
    table.write(tmp_path / f"stars.{suffix}", **how.get(suffix, {}))
    catalogue = read_catalogue(tmp_path / f"stars.{suffix}")
    first, second = (pickle.loads(pickle.dumps(catalogue.entry(i))).star() for i in range(2))
    assert catalogue.names == [first.name, second.name] == list(map(str, IDS))
    assert catalogue.unused_columns == ("l", "b")
    assert first.photometry == {"GaiaDR3_G": pytest.approx((8.98, 0.001))}
    assert (first.measurements, second.measurements) == ({"parallax": (768.07, 0.05)}, {})
    assert second.coordinates == (269.45, 4.74)


def test_common_spellings(tmp_path):
    catalogue = read(
        tmp_path,
        "Star;RAJ2000;DEJ2000;Plx;e_Plx;[Fe/H];e_[Fe/H];log(g);log(g) err;Teff (K);teff_err;"
        "j_m;j_cmsig;w1mpro;w1sigmpro;BTmag;e_BTmag;vt\n"
        "α Cen, A;01 01 00;-00 30 00;5;1;-0.5;0.1;4.4;0.2;5772;50;9;0.03;8;0.02;-999;-999;1.1\n",
    )
    star = catalogue.entry(0).star()
    assert (star.name, star.coordinates) == ("α Cen, A", pytest.approx((15.25, -0.5)))
    assert star.photometry == {"2MASS_J": (9, 0.03), "WISE_W1": (8, 0.02)}
    expected = {"teff": (5772, 50), "logg": (4.4, 0.2), "feh": (-0.5, 0.1), "parallax": (5, 1)}
    assert star.measurements == expected
    assert catalogue.unused_columns == ("vt",)


def test_vizier_with_its_units_and_extra_columns(tmp_path):
    rows = [
        "#RESOURCE=yCat\n",
        "_r,_RAJ2000,_DEJ2000,Name,RAJ2000,DEJ2000,VTmag,e_VTmag,Dist,e_Dist",
        'arcmin,deg,deg, ,"h:m:s","d:m:s",mag,mmag,kpc,kpc',
        "---,---,---,---,---,---,---,---,---,---",
        "0.1,15.25,-0.5,HD 1 ,01 01 00.0,-00 30 00,9.5, 20,2,0.1",
    ]
    catalogue = read(tmp_path, "\n".join(rows).replace(",", "\t"))
    star = catalogue.entry(0).star()
    assert (catalogue.names, star.coordinates) == (["HD 1"], pytest.approx((15.25, -0.5)))
    assert star.photometry == {"Tycho_V": pytest.approx((9.5, 0.02))}
    assert star.measurements == {"distance": (2000, 100)}


def test_symbols_in_names(tmp_path):
    star = read(tmp_path, "PS_g,± PS_g,Δν (µHz),σ_Δν\n9,0.1,4,0.2\n").entry(0).star()
    assert (star.photometry, star.measurements) == ({"PS_g": (9, 0.1)}, {"delta_nu": (4, 0.2)})


def test_minesweeper_spellings(tmp_path):
    header = "starname,GAIAEDR3_PARALLAX,GAIAEDR3_PARALLAX_ERROR,TMASS_K,TMASS_K_ERR,UNWISE_W1\n"
    star = read(tmp_path, header + "a,0.5,0.5,9,0.1,8\n").entry(0).star()
    assert star.photometry == {"2MASS_Ks": (9, 0.1), "WISE_W1": (8, 0)}
    assert star.measurements == {"parallax": (0.5, 0.5)}


@pytest.mark.parametrize("first", ["a", "K", "mag", "#NAME?", "HD 1 #2", "007", "1e3", "=1+1"])
@pytest.mark.parametrize("suffix", ["csv", "ecsv", "fits"])
def test_no_name_loses_its_row(tmp_path, first, suffix):
    path = tmp_path / f"stars.{suffix}"
    Table({"name": [first, "b"], "spectrum": ["a.fits", "b.fits"]}).write(path)
    assert read_catalogue(path).names == [first, "b"]


def test_gaia_dr2_and_flux_errors(tmp_path):
    header = "designation,phot_bp_mean_mag,phot_bp_mean_flux,phot_bp_mean_flux_error\n"
    star = read(tmp_path, header + "Gaia DR2 12,10,2000,20\n").entry(0).star()
    assert star.photometry == {"GaiaDR2_BP": pytest.approx((10, 0.01085736))}
    assert read(tmp_path, header + "Gaia DR3 12,10,2000,20\n").notes == ()
    assert "taken as DR3" in read(tmp_path, header + "mine,10,2000,20\n").notes[0]


def test_units_are_converted(tmp_path):
    table = Table({"distance": [2] * u.kpc, "distance_error": [50] * u.pc, "age": [500] * u.Myr})
    table["age_error"] = [100]
    table.write(tmp_path / "stars.ecsv")
    star = read_catalogue(tmp_path / "stars.ecsv").entry(0).star()
    assert star.measurements == {"age": pytest.approx((0.5, 0.1)), "distance": (2000, 50)}
    assert star.name == "row 1"


def test_nines_are_empty_cells_unless_they_could_be_real(tmp_path):
    header = "RA (h),dec,vrad,vrad_err,feh,feh_err,plx,plx_err\n"
    catalogue = read(
        tmp_path, header + "1,-9.99,-99.9,1,-9.99,0.1,99.99,1\n,,-99,-99,,,9999,9999\n"
    )
    real, empty = (catalogue.entry(index).star() for index in (0, 1))
    assert real.coordinates == (15, -9.99)
    assert real.measurements == {"vrad": (-99.9, 1), "parallax": (99.99, 1)}
    assert empty.measurements == {}


def test_a_column_map_names_the_rest(tmp_path):
    columns = {"kic": "name", "Vmag": "johnson_v", "T": "teff", "dT": "teff_error", "K": ""}
    text = "kic,Vmag,e_Vmag,T,dT,K,mine\n007,9,0.1,5000,80,7,3\n"
    catalogue = read(tmp_path, text, columns=columns, bands=["mine"])
    star = catalogue.entry(0).star()
    assert (star.name, star.measurements) == ("007", {"teff": (5000, 80)})
    assert star.photometry == {"Bessell_V": (9, 0.1), "mine": (3, 0)}
    assert catalogue.unused_columns == ("K",)


def test_doubtful_columns_are_left_out_and_explained(tmp_path):
    catalogue = read(tmp_path, "id,PS_g,teff,RV,e_RV\n5.8535E+18,9,5000,3,1\nb,9,5000,-40,1\n")
    assert catalogue.entry(0).star().measurements == {}
    assert catalogue.unused_columns == ("teff", "RV", "e_RV")
    for cause in ("no teff_error", "a velocity", "rounded"):
        assert cause in " ".join(catalogue.notes)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("name,V\na,5\n", {}, "Bessell_V or Tycho_V"),
        ("name,PS_g,r,r_err\na,5,5,1\n", {}, "PS_r or SDSS_r"),
        ("name,gaia_g,GaiaDR3_G\na,5,6\n", {}, "both GaiaDR3_G"),
        ("name,PS_g [Jy]\na,5\n", {}, "magnitudes"),
        ("name,2MASS_J [ABmag]\na,5\n", {}, "give Vega"),
        ("name,colour\na,5\n", {}, "no column is a spectrum"),
        ("name,p\na,5\n", {"p": "paralax"}, "did you mean 'parallax'"),
        ("name,plax\na,5\n", {"plx": "parallax"}, "did you mean 'plax'"),
        ('name,PS_g\n"a,5\nb,6\n', {}, "line 2 has a stray quotation mark"),
    ],
)
def test_ambiguous_columns_are_refused_on_opening(tmp_path, text, columns, message):
    with pytest.raises(StarsweepError, match=f"stars.csv: .*{message}"):
        read(tmp_path, text, columns=columns)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bad,bright,1,1,", "PS_g is 'bright'"),
        ("bad,9,1,,", "parallax = 1 needs an error"),
        ("bad,9", "the row has 2 cells, not 5"),
        ("bad,9,5,1,1,x", "the row has 6 cells"),
        ("bad,9,1,1,gone.fits", "gone.fits: no such file"),
    ],
)
def test_a_bad_row_fails_alone(tmp_path, row, message):
    catalogue = read(tmp_path, f"name,PS_g,plx,plx_err,spectrum\na,8,1,1,\n{row}\nc,7,1,1,\n")
    assert catalogue.names == ["a", "bad", "c"]
    entry = catalogue.entry(1)
    with pytest.raises(StarsweepError, match=f"stars.csv, line 3: .*{message}"):
        entry.star()
    assert catalogue.entry(2).star().photometry == {"PS_g": (7, 0)}


def test_spectra_lie_beside_the_catalogue_and_rows_override_the_default(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a b.txt").write_text("5000 1\n5001 2\n")
    rows = "a,in/a b.txt,,\nb,in\\a b.txt; in/a b.txt,100;200, Vacuum\n"
    read(tmp_path, "name,spectrum,resolution,medium\n" + rows)
    monkeypatch.chdir(tmp_path)
    catalogue = read_catalogue("stars.csv", options=SpectrumOptions(resolution=50, medium="air"))
    monkeypatch.chdir(tmp_path / "in")
    found = [(s.resolution[0], s.medium) for i in (0, 1) for s in catalogue.entry(i).star().spectra]
    assert found == [(50, "air"), (100, "vacuum"), (200, "vacuum")]


def test_a_row_can_set_the_other_options(tmp_path):
    (tmp_path / "a.txt").write_text("1500 1 0.1\n1501 2 0.1\n")
    text = (
        "spectrum,resolution,medium,spectrum_wavelength_unit,spectrum_error\na.txt,50,air,nm,none"
    )
    (spectrum,) = read(tmp_path, text).entry(0).star().spectra
    assert (spectrum.wavelength[0], spectrum.error) == (15_000, None)


def test_a_setting_for_all_rows_yields_to_a_file_but_a_row_does_not(tmp_path):
    stated = "# medium = vacuum\n# resolution = 1800\n# frame = barycentric\n"
    (tmp_path / "a.txt").write_text(stated + "5000 1\n5001 2\n")
    options = SpectrumOptions(resolution=50, medium="air", frame="topocentric")
    catalogue = read(tmp_path, "spectrum,resolution\na.txt,\na.txt,2000\n", options=options)
    spectra = [catalogue.entry(index).star().spectra[0] for index in (0, 1)]
    found = [(s.resolution[0], s.medium, s.frame) for s in spectra]
    assert found == [(1800, "vacuum", "barycentric"), (2000, "vacuum", "barycentric")]


@pytest.mark.parametrize(
    "folder", ["benchmark", "m92", "extreme", "interferometric", "kepler", "m67", "xp_labelled"]
)
def test_every_cell_of_real_catalogues_agrees_with_astropy(real_data, folder):
    table = Table.read(real_data / folder / "catalogue.csv")
    catalogue = read_catalogue(real_data / folder / "catalogue.csv")
    assert catalogue.names == list(table["name"])
    assert set(catalogue.unused_columns) <= {"xp"}
    for index, row in enumerate(table):
        star = catalogue.entry(index).star()
        found = dict(zip(("ra", "dec"), star.coordinates or (), strict=False))
        for name, (value, error) in (star.photometry | star.measurements).items():
            found |= {name: value, f"{name}_error": error}
        for spectrum in star.spectra:
            found |= {"resolution": spectrum.resolution[0], "medium": spectrum.medium}
        cells = {name: row[name] for name in set(table.colnames) - {"name", "spectrum", "xp"}}
        assert {k: v for k, v in found.items() if v} == {k: v for k, v in cells.items() if v}
