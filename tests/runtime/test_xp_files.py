"""BP/RP files as the Gaia archive gives them, and the `xp` command."""

import numpy as np
import pytest
from astropy import units
from astropy.table import Table

import starsweep as ss
from starsweep.results import read_results
from starsweep.xp.models import load_xp_models

IDS = [4295806720000000123 + count for count in range(3)]
WAVELENGTH = np.linspace(336, 1020, 343)
QUICK = {"method": "ilium", "workers": 1}


def planck(teff):
    """In W/m²/nm, at about G = 12."""
    flux = WAVELENGTH**-5 / np.expm1(1.4388e7 / (WAVELENGTH * teff))
    return 3e-16 * flux / flux[150]


@pytest.fixture(scope="module")
def archive(xp_baseline):
    """Three stars' coefficients."""
    table = Table({"source_id": IDS})
    for side in ("bp", "rp"):
        values = 1e-6 * xp_baseline[side][:3]
        size = values.shape[1]
        table[f"{side}_coefficients"] = values
        table[f"{side}_coefficient_errors"] = np.full(values.shape, 2.0)
        table[f"{side}_coefficient_correlations"] = np.full((3, size * (size - 1) // 2), 0.01)
    return table


def save(table, path):
    """The archive's CSV has each array as text, in brackets."""
    if path.suffix == ".csv":
        table = Table(
            {
                name: [str(tuple(cell.tolist())) for cell in cells] if cells.ndim > 1 else cells
                for name, cells in table.columns.items()
            }
        )
    table.write(path, format={".xml": "votable"}.get(path.suffix), overwrite=True)
    return path


@pytest.mark.parametrize("ending", ["csv", "ecsv", "fits", "xml"])
def test_every_format_gives_the_same_coefficients(archive, tmp_path, ending):
    path = save(archive, tmp_path / f"xp.{ending}")
    found = ss.read_xp(path, f"Gaia DR3 {IDS[1]}")
    assert found.release == "DR4"
    assert found.bp.values == pytest.approx(archive["bp_coefficients"][1])
    assert found.rp.correlations == pytest.approx(archive["rp_coefficient_correlations"][1])
    rows = ss.read_catalogue(path)
    assert (rows.names, rows.unused_columns) == (list(map(str, IDS)), ())
    with pytest.raises(ss.StarsweepError, match=f"xp.{ending}: it holds 3 stars"):
        ss.read_xp(path)
    with pytest.raises(ss.StarsweepError, match="has the source_id '5'"):
        ss.read_xp(path, 5)


def test_a_file_that_a_spreadsheet_has_saved_again(archive, tmp_path):
    lines = save(archive, path := tmp_path / "xp.csv").read_text().splitlines()
    path.write_text(",\n".join([*lines, ""]).replace(f"{IDS[1]},", f"{IDS[1]}.0,"))
    assert ss.read_xp(path, IDS[1]).bp.values == pytest.approx(archive["bp_coefficients"][1])


def test_correlations_are_in_the_archives_order():
    instrument, rng = load_xp_models().instrument, np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(55, 80)))
    errors = np.sqrt(np.diag(covariance))
    packed = [covariance[i, j] / errors[i] / errors[j] for j in range(55) for i in range(j)]
    bands = instrument.bands(ss.ContinuousXp(rp=ss.XpCoefficients(np.ones(55), errors, packed)))
    matrix = (
        instrument.arrays["DR3/rp/matrix"] / instrument.arrays["DR3/rp/share"].clip(0.9)[:, None]
    )[bands.valid]
    found = bands.covariance[np.ix_(bands.valid, bands.valid)]
    np.testing.assert_allclose(found, matrix @ covariance @ matrix.T, atol=1e-9 * found.max())


def test_sampled_flux_in_any_unit_or_order_gives_one_result(tmp_path):
    flux, magnitude = planck(5000), {"GaiaDR3_G": 12.3}
    watts = Table({"wavelength": WAVELENGTH, "flux": flux})
    ergs = Table(
        {
            "Wave": WAVELENGTH[::-1] * 10 * units.AA,
            "FLUX": flux[::-1] * 100 * units.Unit("erg / (s cm2 AA)"),
        }
    )
    unstated = Table({"wavelength": WAVELENGTH, "flux": 1e19 * flux})
    files = [save(each, tmp_path / name) for each, name in ((watts, "a.csv"), (ergs, "b.fits"))]
    stars = [ss.Star(xp=each, photometry=magnitude) for each in (*files, unstated)]
    stars.append(ss.Star(xp=watts, photometry={"GaiaDR3_G": 13.5}))
    table = ss.fit_xp(stars, method="ilium")
    assert table["chi_square"].tolist() == pytest.approx([table["chi_square"][0]] * 4, rel=1e-3)
    assert ["poor_fit:photometry" in flags for flags in table["flags"]] == [0, 0, 0, 1]


def test_several_sampled_stars_may_follow_each_other_in_one_table(tmp_path):
    columns = {"source_id": np.repeat(IDS[:2], 343), "wavelength": np.tile(WAVELENGTH, 2)}
    table = Table(columns | {"flux": np.append(planck(4000), planck(6000))})
    rows = ss.read_catalogue(save(table, tmp_path / "long.csv"))
    assert rows.names == list(map(str, IDS[:2]))
    assert rows.entry(1).star().xp.flux / planck(6000) == pytest.approx(1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,teff\na,5000\n", "holds no BP/RP spectrum"),
        ('source_id,bp_coefficients\n1,"(1, 2, 3)"\n', "BP has 3 coefficients, but DR3 has 55"),
        ('source_id,bp_coefficients\n1,"(1, x, 3)"\n', "'x', which is not a number"),
        ("source_id,bp_coefficients,rp_coefficients\n1,,\n", "neither BP nor RP"),
        ('source_id,flux\n1,"(1, 2, 3)"\n', "have no wavelengths"),
        ("wavelength,flux\n400,0\n402,0\n", "no usable flux"),
        ("wavelength,flux\n400,1e-15\n400,1e-15\n", "fewer than two different wavelengths"),
        ("<html>503</html>", "web page"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "bad.csv").write_text(content)
    with pytest.raises(ss.StarsweepError, match=f"bad.csv.*{cause}"):
        ss.read_xp(path)


def test_the_command_runs_resumes_and_needs_no_toolkit(
    archive, tmp_path, run, monkeypatch, request
):
    (blocked := tmp_path / "blocked").mkdir()
    for name in ("torch", "sklearn", "gaiaxpy", "onnx", "starsweep_grids"):
        (blocked / f"{name}.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(blocked)  # for the workers, which do the fitting
    save(archive, tmp_path / "xp.fits")
    lines = [
        "name,source_id,xp,parallax,parallax_error",
        f"a,{IDS[2]},xp.fits,5,3",
        "b,7,xp.fits,,",
    ]
    (catalogue := tmp_path / "stars.csv").write_text("\n".join(lines))
    command = ("xp", catalogue, "--out", out := tmp_path / "out.csv", "--workers", 1, "--free-rv")
    assert run(*command, "--method", "best")[0] == 0
    first = read_results(out)
    star = ss.Star(name="a", xp=ss.read_xp(archive, IDS[2]), parallax=(5, 3))
    expected = ss.fit_xp(star, method="best", priors={"rv": ss.Uniform(2.3, 5.5)})[0]
    for name in ("teff", "rv_p84", "distance", "teff_svm"):
        assert first[name][0] == pytest.approx(expected[name])
    assert "source_id '7'" in first["status"][1]
    assert first.meta["provenance"]["method"] == "best"

    request.getfixturevalue("warm_workers")
    catalogue.write_text("\n".join([lines[0], f"b,{IDS[0]},xp.fits,,", lines[1]]))
    assert "1 of 2 stars are already fitted" in run(*command, "--method", "best")[2]
    again = read_results(out)
    assert again["status"].tolist() == ["ok", "ok"]
    assert again["cpu_seconds"][1] == first["cpu_seconds"][0]
    code, _, error = run(*command, "--method", "ilium")
    assert (code, 'method was "best"' in error) == (1, True)


def test_a_shared_file_is_matched_by_source_id_on_a_cluster(archive, tmp_path):
    distributed = pytest.importorskip("distributed")
    spectra, out = save(archive, tmp_path / "xp.csv"), tmp_path / "out.fits"
    (catalogue := tmp_path / "ids.csv").write_text(f"source_id,ra,dec\n{IDS[2]},1,1\n9,1,1\n")
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False}
    with distributed.LocalCluster(**options, dashboard_address=None) as cluster:
        table = ss.survey_xp(catalogue, out, xp=spectra, method="ilium", scheduler=cluster).table
    expected = ss.fit_xp(ss.Star(name=IDS[2], xp=spectra), method="ilium")
    assert table["teff"][0] == pytest.approx(expected["teff"][0])
    assert "source_id '9'" in table["status"][1]
    changed = archive.copy()
    changed["rp_coefficients"] *= 1.1
    with pytest.raises(ss.StarsweepError, match="has changed or gone"):
        ss.survey_xp(catalogue, out, xp=save(changed, spectra), **QUICK)
    with pytest.raises(ss.StarsweepError, match="would replace the spectra"):
        ss.survey_xp(catalogue, spectra, xp=spectra, **QUICK)


def test_the_command_refuses_in_plain_words(tmp_path, run):
    (catalogue := tmp_path / "stars.csv").write_text("name,teff,teff_error\na,5000,50\n")
    command = ("xp", catalogue, "--out", tmp_path / "out.csv")
    assert "no BP/RP spectra" in run(*command)[2]
    assert "ilium" in run(*command, "--method", "illium")[2]
    assert "default or mock" in run(*command, "--preset", "h3")[2]
    assert "xp-manifest.json" in run(*command, "--models", tmp_path)[2]
    assert list(tmp_path.iterdir()) == [catalogue]


def test_inspect_knows_spectra_and_models(archive, tmp_path, run):
    assert (
        "DR4 coefficients of BP and RP, with cov"
        in run("inspect", save(archive, tmp_path / "a.xml"))[1]
    )
    assert "measured on real stars" in run("inspect", load_xp_models().folder)[1]


@pytest.mark.statistical
def test_fit_and_survey_take_it(archive, xp_baseline, tmp_path, run, warm_workers):
    spectra = save(archive, tmp_path / "xp.fits")
    (config := tmp_path / "quick.toml").write_text(
        "ess = 100\nlive_points = 200\nmodel_error = false"
    )
    (catalogue := tmp_path / "stars.csv").write_text(f"source_id,xp\n{IDS[0]},xp.fits\n")
    row = ss.survey(catalogue, tmp_path / "out.csv", settings=config, workers=1).table[0]
    assert row["teff"] == pytest.approx(xp_baseline["teff"][0], rel=0.05)
    options = ("--name", IDS[0], "--config", config, "--seed", row["seed"], "--no-plots")
    assert run("fit", "--xp", spectra, *options, "--out", tmp_path / "fit")[0] == 0
    assert read_results(tmp_path / "fit/summary.csv")["teff"][0] == row["teff"]
    assert "xp" in ss.Posterior.load(tmp_path / "fit/posterior.h5").plot()


def test_every_real_archive_file_is_read(real_data):
    found = {}
    for path in sorted((real_data / "xp/archive_formats").iterdir()):
        rows = ss.read_catalogue(path)
        table = ss.fit_xp([rows.entry(i).star() for i in range(len(rows))], method="ilium")
        assert set(table["status"]) == {"ok"}, path.name
        assert all(name.isdigit() for name in table["name"]), path.name
        found[path.name] = table
    for kind in ("XP_CONTINUOUS_RAW.", "XP_SAMPLED_RAW"):
        first, *others = (table["teff"] for name, table in found.items() if kind in name)
        assert all(np.allclose(each, first, rtol=0.002) for each in others)
    assert "partial_xp:bp" in " ".join(found["XP_CONTINUOUS_RAW_with_missing_BP.csv"]["flags"])


def test_real_coefficients_with_no_correlations(real_data):
    rows = ss.read_catalogue(real_data / "xp/xp_coeffs_2000_unlabelled.fits")
    table = ss.fit_xp([rows.entry(index).star() for index in range(256)], method="ilium")
    assert set(table["status"]) == {"ok"}
    assert np.mean(["poor_fit" in flags for flags in table["flags"]]) < 0.05
