import csv
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from astropy import units

import starsweep as ss
from starsweep.models.model_set import SHIPPED
from starsweep.surveys.journal import open_journal
from starsweep.surveys.page import summary_page
from starsweep.surveys.tally import Tally

QUICK = {"ess": 100, "live_points": 100}
HEADER = "name,teff,teff_error,logg,logg_error,feh,feh_error,spectrum,remark"
SUN = "4295806720000000123,5772,50,4.44,0.05,0,0.05,,a"
GIANT = "α <b>Boo</b>,4800,50,2.5,0.05,-0.5,0.05,,b"
TYPO = "<script>x</script>,57x2,50,4.44,0.05,0,0.05,,c"
ABSENT = "absent,5772,50,4.44,0.05,0,0.05,none.fits,d"
LINES = [TYPO, SUN, ABSENT, GIANT, SUN]


def write(folder, lines, header=HEADER):
    (folder / "stars.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    return folder / "stars.csv"


def survey(folder, **options):
    options = {"workers": 1, **QUICK} | options
    return ss.survey(folder / "stars.csv", folder / "out.ecsv", **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, lasting_crew):
    folder = tmp_path_factory.mktemp("survey")
    write(folder, LINES)
    with patch("starsweep.surveys.pools.Crew", lambda: lasting_crew):
        return survey(folder, keep_samples=True)


@pytest.fixture
def again(finished, tmp_path, warm_workers):
    """A copy of the finished survey."""
    for path in finished.path.parent.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    return tmp_path


def test_rows_follow_the_catalogue_and_explain_failures(finished):
    table = finished.table
    assert table["name"].tolist() == [line.split(",")[0] for line in LINES]
    assert table.colnames[:9] == [
        *("name", "status", "flags", "log_z", "log_z_error", "ess", "cpu_seconds"),
        *("teff", "teff_p16"),
    ]
    assert [status == "ok" for status in table["status"]] == [False, True, False, True, True]
    assert "line 2: teff is '57x2'" in table["status"][0]
    assert "none.fits: no such file" in table["status"][2]
    assert table["teff"].mask.tolist() == [True, False, True, False, False]
    assert table["distance"].mask.all()
    assert table["radius"].unit == units.solRad
    assert table["radius"][1] == pytest.approx(1, abs=0.1)


def test_a_row_is_the_single_fit_with_its_seed(finished):
    row = finished.table[3]
    measured = {"teff": (4800, 50), "logg": (2.5, 0.05), "feh": (-0.5, 0.05)}
    alone = ss.fit(ss.Star(measurements=measured), seed=row["seed"], **QUICK)
    assert (row["mass"], row["log_z"]) == (alone.quantiles("mass")[1], alone.log_z)
    assert np.array_equal(finished.posterior("α <b>Boo</b>")["age"], alone["age"])
    assert row["seed"] != finished.table["seed"][1]


def test_provenance(finished):
    made = finished.table.meta["provenance"]
    assert (made["seed"], made["settings"]["ess"]) == (0, 100)
    assert made["models"]["sha256"].items() >= ss.ModelSet().hashes.items()
    assert made["priors"]["mass_initial"][0]["kind"] == "kroupa"
    assert made["versions"]["numpy"] == [np.__version__]
    assert made["catalogue"]["unused_columns"] == ["remark"]


def test_samples_that_are_not_there(finished):
    assert finished.posterior(-1).name == "4295806720000000123"
    for star, cause in [("4295806720000000123", r"\[1, 4\]"), ("Vega", "no stars"), (0, "fitted")]:
        with pytest.raises(ss.StarsweepError, match=cause):
            finished.posterior(star)


def test_the_page_stands_alone_and_escapes_text(finished):
    page = finished.page.read_text(encoding="utf-8")
    assert "3 of 5 stars were fitted" in page
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
    assert "Columns not used: remark" in page
    assert page.count("src=") == page.count('src="data:image/png;base64,') == 1


def test_the_page_is_bounded_and_counts_like_failures_together():
    rows = [
        {"name": f"s{n}", "status": f"a.csv, line {n}: /data/{n}.fits: no such file"}
        for n in range(5000)
    ]
    causes = [f"a.csv, row 7: the error of 2MASS_Ks is negative (-0.{n})" for n in (1, 2)]
    rows += [{"name": "x", "status": cause} for cause in (*causes, "over the time limit of 600 s")]
    unplotted = dict.fromkeys(("teff", "logg", "feh", "afe"))
    rows += [{"status": "ok", "flags": "grid_edge:feh", "cpu_seconds": 1.0, **unplotted}]
    catalogue = {"file": "<i>.csv", "unused_columns": ["<u>"], "notes": ["<s>"]}
    page = summary_page(Tally.of(rows), {"catalogue": catalogue})
    assert "<td>5000</td><td>no such file</td>" in page
    assert "<td>1</td><td>grid_edge:feh</td><td>the posterior lies against" in page
    assert len(page) < 150_000
    assert not any(tag in page for tag in ("<i>", "<u>", "<s>"))
    assert "<td>2</td><td>the error of 2MASS_Ks is negative (…)</td>" in page
    assert "<td>1</td><td>over the time limit of 600 s</td>" in page


def test_rows_may_be_moved_added_and_mended(finished, again, capsys):
    write(again, [GIANT, TYPO.replace("57x2", "5700"), SUN, SUN, SUN.replace("123", "124")])
    results = survey(again)
    assert "3 of 5 stars are already fitted" in capsys.readouterr().err
    assert set(results.table["status"]) == {"ok"}
    assert results.table["cpu_seconds"][0] == finished.table["cpu_seconds"][3]
    assert results.posterior(0).name == "α <b>Boo</b>"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"ess": 200}, "ess was 100 and is now 200"),
        ({"priors": {"age": ss.Uniform(1, 5)}}, "priors.age"),
        ({"columns": {"feh": ""}}, r"the row of '4295806720000000123' \(and 2 more\) has changed"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_lost(finished, again, options, cause):
    with pytest.raises(ss.StarsweepError, match=cause):
        survey(again, **options)
    assert (again / "out.ecsv").read_bytes() == finished.path.read_bytes()
    with open_journal(again / "out.ecsv.journal") as journal:
        assert [row["name"] for row in journal] == finished.table["name"].tolist()


@pytest.mark.parametrize("giant", [[GIANT.replace("4800", "4801")], []])
def test_a_changed_or_missing_row_is_refused(again, giant):
    write(again, [TYPO, SUN, ABSENT, *giant, SUN])
    with pytest.raises(ss.StarsweepError, match="the row of 'α <b>Boo</b>' has changed or gone"):
        survey(again)


@pytest.fixture
def models(tmp_path):
    (folder := tmp_path / "models").mkdir()
    for path in SHIPPED.iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    return folder


def test_other_models_are_refused(again, models):
    manifest = json.loads((models / "manifest.json").read_text(encoding="utf-8"))
    manifest["photometry"]["file"]["sha256"] = "0" * 64
    (models / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ss.StarsweepError, match="as models changed"):
        survey(again, models=models)


def test_damaged_models_stop_the_survey_and_fail_no_star(tmp_path, models, warm_workers):
    write(tmp_path, [SUN])
    (models / ss.ModelSet(models).manifest.tracks.file.name).write_bytes(b"cut short")
    with pytest.raises(ss.StarsweepError, match=r"cannot work: .*tracks.*damaged"):
        survey(tmp_path, models=models)
    assert not (tmp_path / "out.ecsv").exists()


def test_a_second_survey_and_a_foreign_journal_are_refused(again):
    journal = again / "out.ecsv.journal"
    with open_journal(journal), pytest.raises(ss.StarsweepError, match="another survey is running"):
        survey(again)
    for pragma, cause in [("user_version = 2", "is newer"), ("application_id = 1", "not a survey")]:
        with closing(sqlite3.connect(journal)) as database:
            database.execute(f"PRAGMA {pragma}")
        with pytest.raises(ss.StarsweepError, match=cause):
            survey(again)
    journal.write_text("Dear diary. " * 100)
    with pytest.raises(ss.StarsweepError, match="not a survey's journal"):
        survey(again)
    assert journal.read_text().startswith("Dear diary")


def test_a_plain_script_with_its_own_prior(tmp_path):
    write(tmp_path, [SUN])
    script = f"""
import starsweep as ss
print("started")
for middle in (2, 3):
    prior = ss.Function(lambda age: -0.5 * ((age - middle) / 0.1) ** 2, 0.5, 13)
    try:
        done = ss.survey("stars.csv", "out.csv", priors={{"age": prior}}, quiet=True, **{QUICK})
        print(round(done.table["age"][0]))
    except ss.StarsweepError as error:
        print(error)
"""
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    started, age, refusal = done.stdout.decode().splitlines()
    assert (started, age, done.stderr) == ("started", "2", b"")
    assert "prior_functions.age changed" in refusal


def test_a_spectrum_that_changes_is_fitted_again(tmp_path, capsys, warm_workers):
    [mock] = ss.mock(1, snr=30, seed=1)
    spectrum, path = mock.star.spectra[0], tmp_path / "one.txt"
    write(tmp_path, ["one,one.txt"], "name,spectrum")

    def save(vrad):
        wavelength = spectrum.wavelength * (1 + vrad / 299_792.458)
        columns = np.column_stack([wavelength, spectrum.flux, spectrum.error])
        np.savetxt(path, columns, header="wavelength flux error")
        os.utime(path, (1e9 + vrad, 1e9 + vrad))

    save(0)
    with pytest.raises(ss.StarsweepError, match=r"no star could be fitted.*(air|resol)"):
        survey(tmp_path)
    # With nothing fitted yet, new settings are welcome.
    options = {"spectrum": {"medium": spectrum.medium, "resolution": 32_000}}
    before = survey(tmp_path, **options).table["vrad"][0]
    save(50)
    after = survey(tmp_path, **options).table["vrad"][0]
    assert "the spectra of 1 have changed" in capsys.readouterr().err
    assert after - before == pytest.approx(50, abs=1)
    path.unlink()
    assert survey(tmp_path, **options).table["vrad"][0] == after


def test_a_disk_that_fills_at_the_last_step_spoils_nothing(finished, again):
    resource, size = pytest.importorskip("resource"), finished.samples.stat().st_size // 2
    before = sorted(again.iterdir())
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            f"import starsweep as s; s.survey('stars.csv', 'out.ecsv', **{QUICK})",
        ],
        cwd=again,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    assert done.returncode == 1
    assert "StarsweepError: out.ecsv: the results cannot be written" in done.stderr
    assert [path for path in sorted(again.iterdir()) if not path.name.endswith("-wal")] == before
    assert (again / "out.ecsv.h5").read_bytes() == finished.samples.read_bytes()


def test_samples_of_an_earlier_survey_are_not_passed_off(again):
    (again / "out.ecsv.journal").unlink()
    write(again, [GIANT])
    with pytest.raises(ss.StarsweepError, match="no samples were kept"):
        survey(again).posterior(0)
    assert survey(again, keep_samples=True).posterior(0).name == "α <b>Boo</b>"


def test_a_star_that_crashes_hangs_or_raises_stops_no_other(tmp_path, warm_workers):
    """A prior misbehaves in a way that depends on the star's parallax."""
    parent = os.getpid()

    def treacherous(parallax):
        if os.getpid() != parent:
            print("chatter, which must not reach the pipe", flush=True)
            actions = {10: lambda: os._exit(7), 20: lambda: time.sleep(99), 30: lambda: {}["key"]}
            actions.get(round(float(np.median(parallax)), -1), list)()
        return np.zeros(len(parallax))

    lines = [f"star {p},5772,50,4.44,0.05,0,0.05,{p},0.01" for p in (10, 20, 30, 40)]
    write(tmp_path, lines, HEADER.replace("spectrum,remark", "parallax,parallax_error"))
    table = survey(tmp_path, workers=2, time_limit=3, priors={"parallax": treacherous}).table
    assert table["status"].tolist() == [
        "the worker died on it 3 times (exit code 7); is memory short?",
        "over the time limit of 3 s",
        "the fit failed: KeyError: 'key'",
        "ok",
    ]


def test_the_command(finished, run, tmp_path):
    catalogue = write(tmp_path, [GIANT, SUN], HEADER.replace("teff,", "hot,", 1))
    (config := tmp_path / "quick.toml").write_text("ess = 100\nlive_points = 100")
    columns = ["--column", "hot=teff", "--column", "teff_error=teff_error"]
    out = tmp_path / "new" / "out.csv"
    code, _, said = run("survey", catalogue, "--out", out, "--config", config, *columns)
    assert code == 0
    assert "Columns not used: remark" in said
    assert "Fitting: 2/2" in said
    with out.open(encoding="utf-8") as file:
        masses = [float(row["mass"]) for row in csv.DictReader(file)]
    # In another order, on other workers.
    assert masses == pytest.approx(finished.table["mass"][[3, 1]].tolist(), rel=1e-9)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out out.xlsx", "must end in .csv"),
        ("--out stars.csv", "would replace the catalogue"),
        ("--out stars.csv/out.csv", "not a folder"),
        ("--out out.csv --workers 0", "workers must be from 1"),
        ("--out out.csv --time-limit nan", "time limit must be over 0"),
        ("--out out.csv --column teff", "COLUMN=MEANING"),
        ("--out out.csv --scheduler none.json", "none.json: no such file"),
    ],
)
def test_bad_options_get_one_line(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, [SUN])
    code, _, said = run("survey", "stars.csv", *arguments.split())
    assert code == 1
    assert cause in said.splitlines()[-1]
    assert (tmp_path / "stars.csv").read_text(encoding="utf-8").endswith(SUN)


def test_a_scheduler_that_does_not_answer(tmp_path):
    dask = pytest.importorskip("dask")
    write(tmp_path, [SUN])
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ss.StarsweepError, match="no Dask scheduler answers"):
            survey(tmp_path, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_scheduler_without_dask_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    write(tmp_path, [SUN])
    with pytest.raises(ss.StarsweepError, match="'dask' extra"):
        survey(tmp_path, scheduler=SimpleNamespace())
