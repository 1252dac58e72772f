"""A model set as a wheel, installed by pip and found by name."""

import base64
import csv
import hashlib
import shutil
import subprocess
import sys
import zipfile

import pytest

import starsweep as ss
from starsweep.models.installed import portable_path
from starsweep.models.model_set import SHIPPED, load_models
from starsweep.xp import models as xp
from starsweep_export.commands import package

SUN = {"teff": (5772, 50), "logg": (4.44, 0.1), "feh": (0, 0.1)}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = shutil.copytree(SHIPPED, tmp_path_factory.mktemp("wheel") / "models")
    (folder / "notes.txt").write_text("private")
    ss.ModelSet().manifest.model_copy(update={"name": "My Lines"}).save(folder)
    package(folder, folder.parent, version="2.1")
    shutil.rmtree(folder)
    return folder.parent / "starsweep_models_my_lines-2.1-py3-none-any.whl"


@pytest.fixture(scope="module")
def target(wheel):
    options = ["--quiet", "--no-index", "--target", wheel.parent / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, wheel], check=True)
    return wheel.parent / "site"


@pytest.fixture
def installed(target, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(target)
    monkeypatch.chdir(tmp_path)
    return target / "starsweep_models_my_lines"


def test_the_wheel_holds_the_set_alone_and_records_every_member(wheel):
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    record = members.pop(name := "starsweep_models_my_lines-2.1.dist-info/RECORD")
    *rows, last = csv.reader(record.decode().splitlines())
    assert (last, [row[0] for row in rows]) == ([name, "", ""], list(members))
    for member, digest, size in rows:
        found = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=")
        assert (found, int(size)) == (
            hashlib.sha256(members[member]).digest(),
            len(members[member]),
        )
    data = {name.partition("/")[2] for name in members if ".dist-info/" not in name}
    assert data == {path.name for path in SHIPPED.iterdir()}


def test_bp_rp_models_in_the_set_s_folder_go_with_it(tmp_path):
    for source in (SHIPPED, xp.SHIPPED):
        shutil.copytree(source, tmp_path / "models", dirs_exist_ok=True)
    package(tmp_path / "models", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as archive:
        archive.extractall(tmp_path)
    found = xp.xp_models_beside(tmp_path / "starsweep_models_default")
    assert not found.is_shipped
    found.verify()


def test_an_installed_set_is_found_by_name(installed, run):
    assert ss.ModelSet("my-lines").folder == load_models("My_Lines").folder == installed
    assert run("check", "my-lines")[0] == 0
    posterior = ss.fit(ss.Star(measurements=SUN), models="my-lines")
    assert posterior.provenance["models"] == {"name": "My Lines", "sha256": ss.ModelSet().hashes}


def test_a_survey_finds_it_too(installed, run, tmp_path):
    (tmp_path / "stars.csv").write_text(
        "name,teff,teff_error,logg,logg_error\nsun,5772,50,4.4,0.1\n"
    )
    options = ["--models", "my-lines", "--workers", 1]
    code, _, progress = run("survey", "stars.csv", "--out", "fits.ecsv", *options)
    assert (code, "Fitted 1 of 1" in progress) == (0, True)
    assert "My Lines" in (tmp_path / "fits.ecsv").read_text(encoding="utf-8")


def test_workers_are_told_its_name_and_not_its_path(installed, run):
    assert str(portable_path(installed)) == "my-lines"
    assert portable_path(SHIPPED) == SHIPPED.resolve()
    assert "My Lines" in run("inspect", "my-lines")[1]


def test_only_a_folder_that_holds_a_set_hides_an_installed_one(installed, tmp_path):
    (tmp_path / "my-lines").mkdir()
    assert load_models("my-lines").manifest.name == "My Lines"
    ss.ModelSet().manifest.save(tmp_path / "my-lines")
    assert load_models("my-lines").manifest.name == "default"


def test_an_unknown_name_gets_the_nearest(installed):
    with pytest.raises(ss.StarsweepError, match=r"no folder or installed .* mean 'my-lines'"):
        load_models("my-line")


def test_an_installed_set_is_not_calibrated_in_place(installed, run):
    code, _, errors = run("calibrate-errors", "references", "--models", "my-lines")
    assert (code, "my-lines: not a model set" in errors) == (1, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--name", "../up"], "cannot name a wheel"),
        (["--name", "Ångström"], "cannot name a wheel"),
        (["--name", ""], "cannot name a wheel"),
        (["--version", "latest"], "not a version"),
    ],
)
def test_a_bad_name_or_version_is_refused(run, tmp_path, options, cause):
    code, _, errors = run("package", SHIPPED, "--out", tmp_path, *options)
    assert (code, errors.count("\n"), cause in errors) == (1, 1, True)
    assert not list(tmp_path.iterdir())


def test_a_damaged_set_is_not_wrapped(run, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    next(folder.glob("tracks-*")).write_text("cut short")
    code, _, errors = run("package", folder, "--out", tmp_path / "dist")
    assert (code, "damaged" in errors, (tmp_path / "dist").exists()) == (1, True, False)
