"""Writing a model set over an older one."""

import shutil

import pytest

from starsweep.errors import StarsweepError
from starsweep.models.manifest import Manifest
from starsweep.models.model_set import SHIPPED
from starsweep_export.folder import install, keep_calibration, require_destination, store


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


def test_a_calibration_is_kept_only_for_the_same_models(newer, folder, capsys):
    old, (changed, source) = Manifest.load(folder), newer
    (source / old.calibration.name).unlink()
    before, same = contents(folder), old.model_copy(update={"calibration": None})
    install(keep_calibration(same, source, folder), source, folder)
    assert (contents(folder), capsys.readouterr().err) == (before, "")

    changed = changed.model_copy(update={"calibration": None})
    assert keep_calibration(changed, source, folder).calibration is None
    assert "Dropping the calibration (the emulators or tracks" in capsys.readouterr().err

    (folder / old.calibration.name).write_text("cut short")
    assert keep_calibration(same, source, folder).calibration is None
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
