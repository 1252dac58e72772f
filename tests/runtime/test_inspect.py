import lzma
import re
import shutil

import h5py
import numpy as np
import pytest

from starsweep.files import create_hdf5, sha256
from starsweep.models.manifest import Manifest
from starsweep.models.model_set import SHIPPED


@pytest.fixture
def inspect(run, tmp_path):
    def inspect(text, *options):
        if isinstance(text, str):
            (tmp_path / "file.txt").write_text(text)
        code, output, errors = run(
            "inspect", tmp_path / "file.txt" if isinstance(text, str) else text, *options
        )
        assert (code, errors) == (0, "")
        return re.sub(" +", " ", output)

    return inspect


def test_a_spectrum_says_what_it_lacks(inspect):
    text = "1550 1 0.1\n1551 nan 0.1\n1552 1 0.1\n"
    output = inspect(text)
    for part in ("2 usable, 1 dropped", "S/N 10.0", "--medium", "--resolution", "wavelength_unit"):
        assert part in output
    assert "medium not stated" in output


def test_settings_and_options_complete_a_spectrum(inspect, tmp_path):
    (tmp_path / "s.toml").write_text('[spectrum]\nwavelength_unit = "nm"\nresolution = 100\n')
    output = inspect("1550 1\n1552 1\n", "--config", tmp_path / "s.toml", "--medium", "vacuum")
    assert "15500.000 to 15520.000 Å" in output
    assert "a fit needs nothing more" in output


def test_photometry(inspect):
    output = inspect("sdss_g 9.5 0.02\nmine 3\n")
    assert "SDSS_g 9.5 ± 0.02 (AB)" in output
    assert "a model set that has mine" in output


def test_an_option_that_contradicts_the_file_is_pointed_out(inspect):
    assert "the file says vacuum" in inspect("wave_vac flux\n5000 1\n", "--medium", "air")


def test_measurements_as_minesweeper_lists_them(inspect):
    output = inspect("parameter value err\nlog(g) 4.44 0.25\n[Ti/H] 0.05 0.25\n")
    assert "log(g) --measure logg=4.44,0.25\nnot recognised [Ti/H]" in output


def test_settings(inspect, tmp_path):
    (tmp_path / "s.toml").write_text('preset = "h3"\n')
    assert inspect(tmp_path / "s.toml") == "kind settings\npreset h3\n"


def test_a_catalogue_lists_unused_columns_and_bad_rows(inspect):
    output = inspect("name,V,seen\na\x1b[2J,5,1\nb,dim,2\n", "--column", "V=Bessell_V")
    for part in ("2 stars", "Bessell_V (from V)", "unused columns seen", "line 3: V is 'dim'"):
        assert part in output
    assert "\x1b" not in output


def test_starsweep_hdf5(inspect, tmp_path):
    with create_hdf5(tmp_path / "grid.h5", "spectrum grid", 3) as file:
        file["flux"] = [[1, 2]]
    assert inspect(tmp_path / "grid.h5") == (
        "kind Starsweep spectrum grid file\nformat version 3\nholds flux (1, 2)\n"
    )


def test_a_model_set_is_described_and_its_hashes_checked(inspect, run, tmp_path):
    (tmp_path / "a").write_text("weights")
    card = {"file": {"name": "a", "sha256": sha256(tmp_path / "a")}, "recipe": {}, "sources": []}
    emulator = card | {"labels": {"teff": "K"}, "domain": {"ranges": {"teff": (4000, 7000)}}}
    emulator["holdout"] = {"median": 0.001, "mean": 0.002, "p99": 0.01}
    window = {"window": (5100, 5400), "medium": "air", "resolution": 5e4}
    spectra = {"mgb": emulator | window | {"coefficient_file": card["file"]}}
    cards = {"spectra": spectra, "photometry": emulator | {"bands": {}}, "tracks": card}
    Manifest(name="mine", made_by="1", **cards).save(tmp_path)
    assert "5100 to 5400 Å in air, R = 50000\n labels teff 4000 to 7000" in inspect(tmp_path)
    (tmp_path / "a").write_text("weigh")
    code, _, errors = run("inspect", tmp_path)
    assert (code, "damaged" in errors) == (1, True)


def test_every_file_of_a_model_set_is_checked(run, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    (folder / Manifest.load(folder).calibration.name).write_text("cut short")
    assert "damaged" in run("inspect", folder)[2]


def test_networks_and_other_files_are_called_what_they_are(inspect, run, tmp_path):
    np.savez(tmp_path / "payne.npz", w_array_0=np.eye(2))
    with h5py.File(tmp_path / "smlp.h5", "w") as file:
        file["model/features.0.weight"] = np.eye(2)
    for name in ("payne.npz", "smlp.h5"):
        assert "starsweep import" in inspect(tmp_path / name)
    np.savez(tmp_path / "other.npz", wave=np.ones(2))
    assert "NumPy arrays" in run("inspect", tmp_path / "other.npz")[2]
    (tmp_path / "star.xz").write_bytes(lzma.compress(b"5100 1"))
    assert "not by gzip" in run("inspect", tmp_path / "star.xz")[2]


def test_every_real_file_is_understood(inspect, real_data):
    others = {"18Sco_phot.dat": "photometry", "other.dat": "measurements"}
    kinds = {p.name: inspect(p).split()[1] for p in (real_data / "formats/spectra").iterdir()}
    assert len(kinds) >= 12
    assert kinds == {name: others.get(name, "spectrum") for name in kinds}
