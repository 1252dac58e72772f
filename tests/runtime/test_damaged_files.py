"""A damaged file gives a result or one short line that names it, and never a hang."""

import gzip
import random

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import starsweep as ss
from starsweep.results import read_results, write_results
from starsweep_export.importers.spectral_files import Given, read_spectral_network

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

TABLE = Table({"wave": 5200 + np.arange(30.0), "flux": np.linspace(0.5, 1, 30), "id": ["abc"] * 30})
NETWORK = {"x_min": [4000, 1, -2.0], "x_max": [6000, 5, 0.0], "resolution": [1e5]}
NETWORK |= {"wavelength": np.array([5200, 5201, 5202.0])}
NETWORK |= {f"w_array_{n}": np.eye(3) for n in range(3)}
NETWORK |= {f"b_array_{n}": np.ones(3) for n in range(3)}


def read(path):
    if path.stem == "network":
        return read_spectral_network(path, Given(labels=("teff", "logg", "feh")))
    if path.stem == "results":
        return read_results(path)
    return ss.read_spectrum(path, resolution=30_000, medium="air")


def write(path):
    if path.name == "network.npz":
        np.savez(path, **NETWORK)
    elif path.name == "network.h5":
        with h5py.File(path, "w") as file:
            file.update(NETWORK)
    elif path.stem == "results":
        write_results([{"name": "a", "teff": 5e3}], path, {"seed": 0})
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(write(path.with_suffix("")), mtime=0))
    else:
        TABLE.write(
            path, **{".h5": {"path": "table"}, ".vot": {"format": "votable"}}.get(path.suffix, {})
        )
    return path.read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        *(f"star.{x}" for x in ("fits", "h5", "parquet", "vot", "ecsv", "csv.gz")),
        "network.npz",
        "network.h5",
        "results.fits",
    ],
)
def test_cut_and_mutated_files(tmp_path, name):
    sound, rng, refused = write(path := tmp_path / name), random.Random(0), 0
    read(path)
    for trial in range(100):
        damaged = bytearray(sound if trial % 10 else sound[: rng.randrange(1, len(sound))])
        for _ in range(3):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            read(path)
        except ss.StarsweepError as error:
            refused += 1
            assert str(error).startswith(str(path)) and len(str(error)) < 1000
    assert refused >= 10


@pytest.mark.parametrize(
    ("keyword", "value", "cause"),
    [
        ("NAXIS", 10**11, "NAXIS = 100000000000"),
        ("TFIELDS", 10**11, "TFIELDS = 100000000000"),
        ("PCOUNT", -3500, "PCOUNT = -3500"),  # It leads back to its own header.
        ("TTYPE1", 7, "is it damaged"),
    ],
)
def test_impossible_fits_keywords(tmp_path, keyword, value, cause):
    sound = write(path := tmp_path / "star.fits")
    at = sound.rindex(f"{keyword:8}=".encode())
    path.write_bytes(sound[:at] + fits.Card(keyword, value).image.encode() + sound[at + 80 :])
    with pytest.raises(ss.StarsweepError, match=cause):
        read(path)


def test_a_votable_field_with_no_name(tmp_path):
    sound = write(path := tmp_path / "star.vot")
    path.write_bytes(sound.replace(b'ID="id"', b"").replace(b'name="id"', b""))
    with pytest.raises(ss.StarsweepError, match="is it damaged"):
        read(path)
