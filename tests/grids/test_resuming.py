"""Real synthesis processes, whose parent is killed."""

import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import pytest

from starsweep_grids import sources

psutil = pytest.importorskip("psutil")

RECIPE = """
[spectra]
window = [5183, 5184]
medium = "air"
resolution = 30_000
count = 30
published_lines = []
hydrogen = false
line_lists = [{ file = "mine.moog", medium = "air" }]
domain.ranges = {teff = [5e3, 6e3], logg = [4, 5], feh = [-1, 0], afe = [0, 0.1], vmic = [1, 2]}
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_and_outlive(parent):
    """Kill it, with no chance to tidy up, and wait for all of its workers to end."""
    workers = psutil.Process(parent.pid).children(recursive=True)
    parent.kill()
    parent.communicate()
    assert workers
    until(lambda: not any(map(is_alive, workers)))


def test_a_killed_synthesis_leaves_no_workers_and_goes_on(run, tmp_path, monkeypatch):
    sources.ATMOSPHERES.path()
    (tmp_path / "sources").symlink_to(sources.cache_folder() / "sources")
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path))
    (tmp_path / "mine.moog").write_text("Mg b\n5183.604 12.0 2.717 -0.24\n")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    arguments = ["grid", tmp_path / "recipe.toml", "--only", "spectra", "--workers", "1"]

    def shards():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("shards/*/[!.]*.h5")}

    parent = subprocess.Popen(
        [Path(sys.executable).with_name("starsweep"), *arguments],
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    until(shards)
    kill_and_outlive(parent)
    before = shards()
    assert run(*arguments, "--out", tmp_path / "out")[0] == 0
    assert before.items() < shards().items()
    with h5py.File(tmp_path / "out" / "spectra.h5") as grid:
        assert len(grid["flux"]) == 30
        assert (grid["flux"][:].min(axis=1) < 0.6).all()


def test_the_workers_of_a_killed_calibration_end_too():
    program = (
        "from starsweep_grids.calibration.pool import synthesis_pool\n"
        "with synthesis_pool(1) as pool:\n"
        "    print(pool.submit(abs, 1).result(), flush=True)\n"
        "    input()"
    )
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    parent = subprocess.Popen([sys.executable, "-c", program], **pipes)
    assert parent.stdout.readline()
    parent.stdout.close()
    kill_and_outlive(parent)
