import csv
import json
import tracemalloc

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from starsweep.errors import StarsweepError
from starsweep.results import read_results, write_results

every_format = pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".fits"])
PROVENANCE = {"seed": 3, "catalogue": "O'Neil & α.csv" * 30, "priors": {"age": {"low": 1e-5}}}
ROWS = [
    {"name": "4295806720000000123", "status": "no such file", "teff": None, "age": None},
    {"name": "0042", "status": "ok", "teff": np.float64(5772), "seed": 2**62 + 1, "vrad_2": -3.5},
    {"name": "7", "status": "ok", "teff": float("nan"), "cpu_seconds": np.float32(0.5)},
]


@every_format
def test_cells_units_and_provenance_come_back(tmp_path, suffix):
    write_results(ROWS, tmp_path / f"stars{suffix}", PROVENANCE)
    table = read_results(tmp_path / f"stars{suffix}")
    assert table.colnames == ["name", "status", "teff", "age", "seed", "vrad_2", "cpu_seconds"]
    assert table["name"].tolist() == ["4295806720000000123", "0042", "7"]
    assert table["teff"].tolist() == [None, 5772.0, None]
    assert table["age"].tolist() == [None] * 3
    assert table["seed"].tolist() == [None, 2**62 + 1, None]
    assert table["teff"].dtype.kind == table["age"].dtype.kind == "f"
    found = [table[name].unit for name in ("teff", "age", "vrad_2", "cpu_seconds", "seed")]
    assert found == [units.K, units.Gyr, units.km / units.s, units.s, None]
    assert table.meta == {"format_version": 1, "provenance": PROVENANCE}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".ecsv", ".fits"])
def test_astropy_alone_reads_them(tmp_path, suffix):
    write_results(ROWS, tmp_path / f"stars{suffix}", PROVENANCE)
    table = Table.read(tmp_path / f"stars{suffix}")
    assert table["name"][0] == "4295806720000000123"
    assert table["teff"].mask.tolist() == [True, False, True]
    assert table["teff"].unit == units.K


def test_fits_is_valid_and_ascii(tmp_path):
    write_results([{"name": "α Cen", "mass": 1.1}], tmp_path / "stars.fits", PROVENANCE)
    with fits.open(tmp_path / "stars.fits") as hdus:
        hdus.verify("exception")
        assert hdus[1].data["name"][0] == r"\u03b1 Cen"
        assert json.loads(hdus[1].header["PROVENAN"]) == PROVENANCE
    assert (tmp_path / "stars.fits").stat().st_size % 2880 == 0


def test_csv_is_plain_and_holds_no_formula(tmp_path):
    names = ["=1+1", "@x", "-2+3", "+45 1234", "HD 1"]
    write_results([{"name": name, "feh": -0.5} for name in names], tmp_path / "a.csv", PROVENANCE)
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=1+1", "'@x", "'-2+3", "+45 1234", "HD 1"]
    assert {row["feh"] for row in rows} == {"-0.5"}
    assert json.loads((tmp_path / "a.csv.json").read_text())["provenance"] == PROVENANCE


TEXT = st.text("aα星😀1 ,;\"'#=+-@\\&/", min_size=1, max_size=90).map(str.strip).filter(bool)


@every_format
@given(st.lists(st.tuples(TEXT, st.none() | st.floats(-1e30, 1e30)), min_size=1, max_size=4))
def test_any_name_and_number_come_back(tmp_path_factory, suffix, pairs):
    path = tmp_path_factory.mktemp("results") / f"stars{suffix}"
    write_results([{"name": name, "av": av} for name, av in pairs], path, {"all": pairs})
    table = read_results(path)
    assert table["name"].tolist() == [name for name, _ in pairs]
    given = np.array([av for _, av in pairs], dtype=float)
    np.testing.assert_allclose(np.ma.filled(table["av"], np.nan), given, rtol=1e-9)
    assert table.meta["provenance"] == {"all": [list(pair) for pair in pairs]}


@every_format
def test_line_breaks_in_a_name_lose_no_row(tmp_path, suffix):
    rows = [{"name": name, "av": 1.0} for name in ("a\n\n# b", "c\u2028d\x0ce", "f")]
    write_results(rows, tmp_path / f"stars{suffix}", PROVENANCE)
    names = read_results(tmp_path / f"stars{suffix}")["name"]
    assert [name.split() for name in names] == [["a", "#", "b"], ["c", "d", "e"], ["f"]]


class Many:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return ({"name": f"star {n}", "teff": n + 0.5} for n in range(self.count))


@every_format
def test_memory_does_not_grow_with_the_rows(tmp_path, suffix):
    path, peaks = tmp_path / f"stars{suffix}", []
    write_results(ROWS, path, {})
    for count in (2_000, 20_001):
        tracemalloc.start()
        write_results(Many(count), path, PROVENANCE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
    assert np.array_equal(read_results(path)["teff"], np.arange(20_001) + 0.5)


def test_refusals(tmp_path):
    with pytest.raises(StarsweepError, match=r"must end in \.csv"):
        write_results(ROWS, tmp_path / "stars.xlsx", {})
    with pytest.raises(TypeError, match="twice"):
        write_results(iter(ROWS), tmp_path / "stars.csv", {})
    Table({"a": [1]}).write(tmp_path / "other.fits")
    with pytest.raises(StarsweepError, match="not a table of Starsweep's results"):
        read_results(tmp_path / "other.fits")
    write_results(ROWS, path := tmp_path / "stars.ecsv", {})
    path.write_text(path.read_text().replace("format_version: 1", "format_version: 2"))
    with pytest.raises(StarsweepError, match="version 2 is newer"):
        read_results(path)
