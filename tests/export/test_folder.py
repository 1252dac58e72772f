"""Writing a model set over an older one."""

import shutil

import h5py
import pytest

from starsweep.errors import StarsweepError
from starsweep.models.calibration import ErrorCard
from starsweep.models.manifest import Manifest
from starsweep.models.model_set import SHIPPED, ModelSet
from starsweep_export.folder import install, require_destination, store
from starsweep_export.parts import Base, assemble


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def newer(tmp_path):
    """The manifest and folder of a set that differs from the shipped one in its tracks."""
    source = shutil.copytree(SHIPPED, tmp_path / "newer")
    (source / "tracks.h5").write_text("other tracks")
    manifest = Manifest.load(source)
    tracks = manifest.tracks.model_copy(update={"file": store(source / "tracks.h5")})
    return manifest.model_copy(update={"tracks": tracks}), source


@pytest.fixture
def folder(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    (folder / "notes.txt").write_text("mine")
    return folder


def test_a_new_set_replaces_the_old_and_keeps_the_user_s_files(newer, folder):
    before, old = contents(folder), Manifest.load(folder)
    install(*newer, folder)
    assert Manifest.load(folder) == newer[0]
    assert before.keys() ^ contents(folder).keys() == {
        old.tracks.file.name,
        newer[0].tracks.file.name,
    }


def test_a_calibration_is_kept_for_the_parts_that_are_the_same(newer, folder, capsys):
    old, (changed, source) = ModelSet(folder), newer
    before, measured = contents(folder), old.calibration
    assemble("default", {"tracks": old.manifest.tracks}, source, folder, Base(folder))
    assert contents(folder).keys() == before.keys()
    assert capsys.readouterr().err == ""

    name, card = next(iter(changed.spectra.items()))
    card = card.model_copy(update={"window": (5100, 5400)})
    parts = {"spectra": {"5100-5400": card}}
    assemble("default", parts, source, folder, Base(folder, keep_windows=True))
    assert f"5100-5400 Å takes the place of {name} Å" in (error := capsys.readouterr().err)
    assert "Dropping the calibration of the spectra:" in error
    assert list(ModelSet(folder).spectra) == ["5100-5400", *list(changed.spectra)[1:]]
    kept = ModelSet(folder).calibration
    assert (kept.pixels, kept.card.feh) == ({}, ErrorCard().feh)
    assert (kept.card.bands, kept.card.tracks) == (measured.card.bands, measured.card.tracks)


@pytest.mark.parametrize("keep_errors", [False, True])
def test_new_tracks_lose_only_their_own_errors(newer, folder, keep_errors):
    old, source = ModelSet(folder), newer[1]
    measured = old.calibration
    path = shutil.copyfile(folder / old.manifest.tracks.file.name, source / "tracks.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["note"] = "another table"
    tracks = old.manifest.tracks.model_copy(update={"file": store(path)})
    assemble("new", {"tracks": tracks}, source, folder, Base(folder, keep_errors=keep_errors))
    kept = ModelSet(folder).calibration
    expected = measured.card.tracks if keep_errors else ErrorCard().tracks
    assert kept.card == measured.card.model_copy(update={"tracks": expected})
    assert kept.pixels.keys() == measured.pixels.keys()


def test_a_damaged_calibration_is_dropped(newer, folder, capsys):
    (folder / Manifest.load(folder).calibration.name).write_text("cut short")
    assert assemble("default", {}, newer[1], folder, Base(folder)).calibration is None
    assert "damaged" in capsys.readouterr().err


def test_a_full_disk_leaves_the_old_set_as_it_was(newer, folder, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    before = contents(folder)
    monkeypatch.setattr(Manifest, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        install(*newer, folder)
    assert contents(folder) == before


def test_another_program_s_manifest_is_never_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(StarsweepError, match="move that file away"):
        require_destination(tmp_path)


def test_a_file_is_no_destination(tmp_path):
    (tmp_path / "models").touch()
    with pytest.raises(StarsweepError, match="models: not a folder"):
        require_destination(tmp_path / "models" / "new")
