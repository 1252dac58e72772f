"""Time the readers against astropy on the same files: python benchmarks/readers.py [ROWS]"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from astropy.table import Table

from starsweep.bands import BANDS
from starsweep.readers import read_catalogue

PIXELS = 3000
# A child's ru_maxrss starts from its parent's, so the peak is read from Linux's own record.
REPORT = """
import pathlib, re, time
status = pathlib.Path("/proc/self/status")
peak = re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else "nan"
print(time.process_time(), peak)
"""


def in_fresh_process(script: str) -> tuple[float, float]:
    """CPU seconds and peak MB."""
    output = subprocess.check_output([sys.executable, "-c", script + REPORT], text=True)
    seconds, kilobytes = map(float, output.split())
    return seconds, kilobytes / 1024


def compare(label: str, ours: str, theirs: str) -> None:
    seconds, memory = in_fresh_process(f"from starsweep.readers import *\n{ours}")
    baseline, their_memory = in_fresh_process(f"from astropy.table import Table\n{theirs}")
    print(
        f"{label}: {seconds:.2f} s, {memory:.0f} MB; "
        f"astropy's times {seconds / baseline:.2f} and {memory / their_memory:.2f}"
    )


def best_of_many(call: Callable[[], object]) -> float:
    times = []
    for _ in range(30):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def write_catalogues(folder: Path, rows: int) -> None:
    """30 columns: an ID, a spectrum, a position, a parallax and 12 bands with errors."""
    random, block = np.random.default_rng(0), min(rows, 10_000)
    table = Table({"source_id": random.integers(10**18, 6 * 10**18, block)})
    table["spectrum"] = [f"spectra/{star}.fits" for star in table["source_id"]]
    table["ra"], table["dec"] = random.uniform(0, 90, (2, block))
    for name in ("parallax", *list(BANDS)[3:15]):
        table[name] = random.uniform(5, 15, block).round(6)
        table[f"{name}_error"] = random.uniform(0.01, 0.05, block).round(6)
    table.write(folder / "stars.csv")
    header, _, body = (folder / "stars.csv").read_text().partition("\n")
    (folder / "stars.csv").write_text(f"{header}\n{body * (rows // block)}")
    table.convert_unicode_to_bytestring()
    table[np.arange(rows) % block].write(folder / "stars.fits")


def time_one_star(folder: Path) -> None:
    flux = np.random.default_rng(0).normal(1, 0.01, PIXELS)
    table = Table({"wave": np.linspace(5100, 5400, PIXELS), "flux": flux, "err": flux / 100})
    for name in ("star.fits", "star.csv"):
        table.write(folder / name)
        row = f"spectrum,resolution,medium,2MASS_J\n{name},32000,air,9\n"
        (folder / "one.csv").write_text(row)
        catalogue = read_catalogue(folder / "one.csv")
        seconds = best_of_many(lambda stars=catalogue: stars.entry(0).star())
        baseline = best_of_many(partial(Table.read, folder / name))
        print(
            f"a row with {name}: {seconds * 1e3:.1f} ms; astropy's times {seconds / baseline:.2f}"
        )
    spectrum, bands = str(folder / "star.fits"), str(folder / "bands.csv")
    Path(bands).write_text("band,magnitude,error\n2MASS_J,9,0.02\n")
    compare(
        "a new process, a spectrum and photometry",
        f"read_spectrum({spectrum!r}, resolution=3e4, medium='air'); read_photometry({bands!r})",
        f"Table.read({spectrum!r}); Table.read({bands!r})",
    )


def main(rows: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        time_one_star(Path(name))
        write_catalogues(Path(name), rows)
        for file in ("stars.csv", "stars.fits"):
            path = str(Path(name, file))
            ours = f"stars = read_catalogue({path!r}); stars.names; stars.entry(-1)"
            compare(f"{rows:,} rows of {file}", ours, f"Table.read({path!r})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
