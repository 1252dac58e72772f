"""`starsweep fit`, `demo` and `mock`."""

import csv
import subprocess
import sys

import numpy as np
import pytest

import starsweep as ss


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_demo_recovers_its_star(run):
    code, output, _ = run("demo")
    rows = {words[0]: words[1:5] for words in map(str.split, output.splitlines()) if words}
    assert code == 0
    for name in ("teff", "logg", "feh", "mass", "age", "distance", "vrad"):
        median, below, above, truth = map(float, rows[name])
        assert median - 3 * below < truth < median + 3 * above


def test_a_mock_is_fitted_from_its_files(run, tmp_path):
    assert run("mock", "--n", 2, "--snr", 20, "--seed", 3, "--out", tmp_path)[0] == 0
    row, truth = (read_rows(tmp_path / name)[0] for name in ("catalogue.csv", "truth.csv"))
    bands = ss.read_catalogue(tmp_path / "catalogue.csv").entry(0).star().photometry
    (tmp_path / "bands.txt").write_text(
        "".join(f"{band} {m} {e}\n" for band, (m, e) in {**bands, "TESS": (9, 0.1)}.items())
    )
    (tmp_path / "fit.toml").write_text('[spectrum]\nmedium = "air"\nresolution = 5000\n')
    code, output, _ = run(
        *("fit", "--spectrum", tmp_path / row["spectrum"], "--resolution", row["resolution"]),
        *("--photometry", tmp_path / "bands.txt", "--config", tmp_path / "fit.toml"),
        *("--parallax", row["parallax"], row["parallax_error"], "--name", "=1+1"),
        *("--no-plots", "--out", tmp_path / "out"),
    )
    assert code == 0
    assert "the models lack them: TESS" in output
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"summary.csv", "summary.csv.json", "posterior.h5"}
    (found,) = read_rows(tmp_path / "out" / "summary.csv")
    assert (found["name"], found["status"], found["rv"]) == ("'=1+1", "ok", "")
    for name in ("teff", "distance", "vrad", "vbroad"):
        width = float(found[f"{name}_p84"]) - float(found[f"{name}_p16"])
        assert float(found[name]) == pytest.approx(float(truth[name]), abs=2 * width)


def test_mocks_do_not_replace_a_real_catalogue(run, tmp_path):
    (tmp_path / "catalogue.csv").write_text("name,teff\nVega,9600\n")
    code, _, error = run("mock", "--n", 1, "--out", tmp_path)
    assert (code, "not a mock" in error) == (1, True)
    assert "Vega" in (tmp_path / "catalogue.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--spectrum absent.fits", "absent.fits: no such file"),
        ("--spectrum red.txt --resolution 20000", "'air' or 'vacuum'"),
        ("--spectrum red.txt --resolution 20000 --medium air", "7400–7500 Å"),
        ("--measure teff=5000,50 --config typo.toml", "typo.toml: unknown key 'presett'"),
        ("--measure teff=5000", "NAME=VALUE,ERROR"),
        ("--measure teff=5000,50 --preset clster", "did you mean 'cluster'"),
        ("--measure teff=5000,50 --models .", "not a model set"),
        ("--parallax 3 0", "an error above 0"),
        ("", "nothing to fit"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    wavelength = np.linspace(7400, 7500, 200)
    np.savetxt("red.txt", np.c_[wavelength, 1 + 0.1 * np.sin(wavelength)], header="wave flux")
    (tmp_path / "typo.toml").write_text('presett = "h3"\n')
    code, _, error = run("fit", *arguments.split(), "--out", "out")
    assert (code, len(error.splitlines())) == (1, 1)
    assert cause in error
    assert not (tmp_path / "out").exists()


def test_a_fit_loads_none_of_the_toolkit(tmp_path):
    script = f"""
import contextlib, sys, starsweep as ss, starsweep.cli
with contextlib.suppress(SystemExit):
    starsweep.cli.main(["fit", "--parallax", "2", "0.1", "--no-plots", "--out", {str(tmp_path)!r}])
assert not {{"starsweep.surveys", "astropy"}}.intersection(sys.modules)
ss.fit
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (tmp_path / "summary.csv").exists()
    assert not {"torch", "starsweep_grids", "matplotlib", "dask"}.intersection(loaded)


def test_18_scorpii(run, real_data, tmp_path):
    folder = real_data / "formats" / "spectra"
    code, *_ = run(
        *("fit", "--spectrum", folder / "HARPS.Archive_18Sco_R32K.fits", "--resolution", 32_000),
        *("--medium", "air", "--photometry", folder / "18Sco_phot.dat"),
        *("--parallax", 70.737, 0.063, "--no-plots", "--out", tmp_path),
    )
    (row,) = read_rows(tmp_path / "summary.csv")
    assert (code, row["flags"]) == (0, "")
    known = {
        "teff": (5824, 150),
        "logg": (4.42, 0.15),
        "feh": (0.03, 0.15),
        "distance": (14.14, 0.14),
    }
    for name, (value, allowed) in known.items():
        assert float(row[name]) == pytest.approx(value, abs=allowed)
