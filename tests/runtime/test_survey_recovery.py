"""Real processes are killed in the middle of a survey, which must still end with the same rows."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import starsweep as ss
from starsweep.results import read_results
from starsweep.surveys.crew import Crew
from starsweep.surveys.journal import open_journal

psutil = pytest.importorskip("psutil")
resource = pytest.importorskip("resource")

STARS, HELD = 7, 5
PATIENCE = 60  # seconds
# The held star's parallax is 10. Its worker signs in, and waits while the file "hold" exists.
GATE = """
import numpy, os, pathlib, sys, time
def flat(parallax):
    folder = pathlib.Path(__file__).parent
    if sys.argv == ["-c"] and abs(numpy.median(parallax) - 10) < 1 and (folder / "hold").exists():
        (folder / f"{os.getpid()}.pid").touch()
        while (folder / "hold").exists():
            time.sleep(0.02)
    return numpy.zeros(len(parallax))
"""
SETTINGS = """
ess = 100
live_points = 100
priors.parallax = {kind = "function", function = "gate:flat"}
"""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Site:
    """A folder with a catalogue, and the programs that run in it."""

    def __init__(self, folder, crew):
        self.folder, self.crew, self.processes = folder, crew, []
        lines = ["name,teff,teff_error,logg,logg_error,feh,feh_error,parallax,parallax_error"]
        for n in range(STARS):
            teff, parallax = "bad" if n == 2 else 5500 + 40 * n, 10 if n == HELD else 30
            lines.append(f"star {n},{teff},50,4.4,0.1,0,0.1,{parallax},0.1")
        (folder / "stars.csv").write_text("\n".join(lines))
        (folder / "gate.py").write_text(GATE)
        (folder / "quick.toml").write_text(SETTINGS)

    def start(self, program, *arguments, **options):
        paths = os.pathsep.join(filter(None, [str(self.folder), os.environ.get("PYTHONPATH")]))
        with (log := self.folder / f"{len(self.processes)}.log").open("w") as stderr:
            process = subprocess.Popen(
                [Path(sys.executable).with_name(program), *arguments],
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": paths},
                stderr=stderr,
                **options,
            )
        process.said = log.read_text
        self.processes.append(process)
        return process

    def survey(self, *arguments, **options):
        shared = ["survey", "stars.csv", "--out", "out.fits", "--config", "quick.toml"]
        return self.start("starsweep", *shared, *arguments, **options)

    def held(self, *arguments, **options):
        """A survey in progress, and the process that is in the middle of the held star."""
        (self.folder / "hold").touch()
        command = self.survey(*arguments, **options)
        [signed] = until(lambda: list(self.folder.glob("*.pid")))
        return command, psutil.Process(int(signed.stem))

    def release(self):
        (self.folder / "hold").unlink(missing_ok=True)

    def survey_here(self):
        """The same survey, with no new command to start."""
        with (
            patch("sys.path", [str(self.folder), *sys.path]),
            patch("starsweep.surveys.pools.Crew", lambda: self.crew),
        ):
            files = (self.folder / name for name in ("stars.csv", "out.fits"))
            ss.survey(*files, settings=self.folder / "quick.toml", workers=1)
        return self.rows()

    def finish(self, command):
        assert command.wait(PATIENCE) == 0, command.said()
        return self.rows()

    def rows(self):
        """Without their timings."""
        table = read_results(self.folder / "out.fits")
        return {name: table[name].tolist() for name in table.colnames if name != "cpu_seconds"}

    def saved(self):
        with open_journal(self.folder / "out.fits.journal") as journal:
            return sum(star.ok for star in journal.saved())

    def close(self):
        self.release()
        for process in self.processes:
            with process:
                process.kill()


@pytest.fixture(scope="module")
def crew():
    """One worker for all the surveys that nothing disturbs. It can import the gate."""
    crew = Crew()
    yield SimpleNamespace(fit=crew.fit, close=lambda: None)
    crew.close()


@pytest.fixture
def site(tmp_path, crew):
    yield (site := Site(tmp_path, crew))
    site.close()


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, crew):
    rows = Site(tmp_path_factory.mktemp("undisturbed"), crew).survey_here()
    assert rows["status"].count("ok") == STARS - 1
    return rows


def test_killing_the_command(site, undisturbed, capsys):
    command, _ = site.held("--workers", "2")
    workers = psutil.Process(command.pid).children()
    assert len(workers) == 2
    until(lambda: "Fitting: 4/" in command.said())
    with pytest.raises(ss.StarsweepError, match="another survey is running"):
        site.survey_here()
    command.kill()
    until(lambda: all(map(has_ended, workers)))
    site.release()
    assert not (site.folder / "out.fits").exists()
    assert 3 <= (saved := site.saved()) < STARS - 1
    assert site.survey_here() == undisturbed
    assert f"{saved} of {STARS} stars are already fitted" in capsys.readouterr().err


def test_killing_a_local_worker(site, undisturbed):
    command, worker = site.held("--workers", "1")
    worker.kill()
    site.release()
    assert site.finish(command) == undisturbed


def test_ctrl_c_stops_at_once_and_blames_no_star(site):
    # A shell's background job, such as these tests may be, hands down an ignored SIGINT.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command, worker = site.held("--workers", "1", start_new_session=True, preexec_fn=heeding)
    until(lambda: f"Fitting: {HELD}/" in command.said())
    os.killpg(command.pid, signal.SIGINT)
    assert command.wait(PATIENCE) != 0
    assert command.said().strip().endswith("Stopped. Run the same command to go on.")
    assert "Traceback" not in command.said()
    assert has_ended(worker)
    assert site.saved() == HELD - 1


def test_a_full_disk(site, undisturbed):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (110_000, 110_000))

    command = site.survey("--workers", "1", preexec_fn=limit)
    assert command.wait(PATIENCE) == 1
    said = command.said()
    assert "is the disk full?" in said.splitlines()[-1]
    assert "Traceback" not in said
    assert 0 < site.saved() < STARS - 1
    assert site.survey_here() == undisturbed


def test_killing_a_dask_worker(site, undisturbed):
    pytest.importorskip("distributed")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    cluster = [*loopback, "--scheduler-file", "dask.json"]
    site.start("dask", "scheduler", "--port", "0", *cluster)
    one_thread = ["--nthreads", "1", "--no-nanny", "--local-directory", "."]
    workers = [site.start("dask", "worker", *one_thread, *cluster) for _ in range(2)]
    address = until(lambda: _address(site.folder / "dask.json"))
    command, fitter = site.held("--scheduler", address)
    [victim] = [worker for worker in workers if worker.pid == fitter.ppid()]
    victim.kill()
    until(lambda: has_ended(fitter))
    site.release()
    assert site.finish(command) == undisturbed
    workers.remove(victim)
    assert not psutil.Process(workers[0].pid).children()


def _address(path):
    try:
        return json.loads(path.read_text())["address"]
    except OSError, ValueError:
        return None
