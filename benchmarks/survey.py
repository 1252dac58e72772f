"""Measure `starsweep survey`: python benchmarks/survey.py {speed,memory,start,mock} [--stars N]

speed   two workers against one, and the overhead outside the fits
memory  the peak with N stars against that with a tenth of them
start   how soon a huge catalogue's first star is fitted, against only reading it
mock    a mock survey in which every twentieth row is broken

Run it on a quiet Linux machine. It needs psutil, which comes with the dask extra.
"""

import argparse
import csv
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from starsweep.results import read_results

STARSWEEP = str(Path(sys.executable).with_name("starsweep"))
Row = dict[str, str]


@dataclass
class Cost:
    wall: float = 0.0  # seconds
    cpu: float = 0.0  # seconds, of the command and its workers
    own_peak: float = 0.0  # MB
    worker_peak: float = 0.0  # MB, of the largest


def peak_of(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))


def measure(*command: object, until: Callable[[], bool] | None = None, **options: object) -> Cost:
    """Run a command to its end, or interrupt it as soon as `until` is true."""
    cost, started, before = Cost(), time.monotonic(), os.times()
    with psutil.Popen(list(map(str, command)), **options) as process:
        while process.poll() is None:
            with suppress(OSError, psutil.Error):
                cost.own_peak = max(cost.own_peak, peak_of(process.pid))
                for child in process.children():
                    cost.worker_peak = max(cost.worker_peak, peak_of(child.pid))
            if until and until():
                process.send_signal(signal.SIGINT)
                break
            time.sleep(0.1)
        else:
            if process.returncode or until:
                sys.exit(f"{command} ended too soon")
        cost.wall = time.monotonic() - started
    after = os.times()
    cost.cpu = sum(after[2:4]) - sum(before[2:4])
    return cost


def survey(catalogue: Path, name: str, *arguments: object, **options: object) -> Cost:
    out = catalogue.with_name(name)
    return measure(STARSWEEP, "survey", catalogue, "--out", out, *arguments, **options)


def make_mock(folder: Path, stars: int, snr: int = 30) -> list[Row]:
    measure(STARSWEEP, "mock", "--n", stars, "--snr", snr, "--seed", 1, "--out", folder)
    with (folder / "catalogue.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def speed(folder: Path, stars: int = 300) -> None:
    make_mock(folder, stars)
    walls, rows = [], []
    for workers in (1, 2):
        cost = survey(folder / "catalogue.csv", f"{workers}.fits", "--workers", workers)
        table = read_results(folder / f"{workers}.fits")
        fits = table["cpu_seconds"].sum()
        rows.append([table[name].tolist() for name in table.colnames if name != "cpu_seconds"])
        walls.append(cost.wall)
        print(
            f"{workers} worker(s): {cost.wall:.1f} s. Outside the fits, start-up included: "
            f"{1 - fits / cost.cpu:.1%} of CPU time, {1 - fits / workers / cost.wall:.1%} of wall"
        )
    print(f"Two workers are {walls[0] / walls[1]:.2f} times as fast as one")
    print(f"Their rows are the same: {rows[0] == rows[1]}")


def memory(folder: Path, stars: int = 10_000) -> None:
    """The cheapest real fits: measured labels, no tracks, and the fewest samples allowed."""
    (config := folder / "cheap.toml").write_text("tracks = false\ness = 100\nlive_points = 50")
    random, costs, outside = np.random.default_rng(0), [], []
    for count in (stars // 10, stars):
        labels = random.uniform((4800, 3.5, -1), (6200, 4.6, 0.2), (count, 3))
        lines = [f"{n},{t:.0f},200,{g:.2f},0.3,{m:.2f},0.3" for n, (t, g, m) in enumerate(labels)]
        header = "name,teff,teff_error,logg,logg_error,feh,feh_error"
        (catalogue := folder / f"{count}.csv").write_text("\n".join([header, *lines]))
        costs.append(cost := survey(catalogue, f"{count}.fits", "--config", config, "--workers", 1))
        table = read_results(folder / f"{count}.fits")
        fitted = np.sum(table["status"] == "ok")
        outside.append(cost.cpu - table["cpu_seconds"].sum())
        print(
            f"{fitted} of {count} fitted: {cost.own_peak:.0f} MB, worker {cost.worker_peak:.0f} MB"
        )
    own, worker = costs[1].own_peak / costs[0].own_peak, costs[1].worker_peak / costs[0].worker_peak
    print(f"Ten times the stars take {own:.2f} times the memory; in the worker, {worker:.2f}")
    each = (outside[1] - outside[0]) / (stars - stars // 10)
    print(f"Each further star costs {1000 * each:.1f} CPU-ms outside its fit")


def start(folder: Path, stars: int = 1_000_000) -> None:
    """The second row is broken, so its message shows that one worker has fitted the first."""
    mocks = make_mock(folder, 20)
    rests = [",".join(value for key, value in row.items() if key != "name") for row in mocks]
    with (catalogue := folder / "huge.csv").open("w") as file:
        print("name", *(key for key in mocks[0] if key != "name"), sep=",", file=file)
        for n in range(stars):
            print(4 * 10**18 + n, "cut short" if n == 1 else rests[n % 20], sep=",", file=file)
    reading = "import sys, starsweep.readers as r; r.read_catalogue(sys.argv[1])"
    baseline = measure(sys.executable, "-c", reading, catalogue)
    with (log := folder / "log").open("w") as stderr:
        cost = survey(
            catalogue,
            "huge.fits",
            "--workers=1",
            until=lambda: f"failed: {4 * 10**18 + 1}" in log.read_text(),
            stderr=stderr,
        )
    peak = cost.own_peak + cost.worker_peak
    print(
        f"{stars} rows of {len(mocks[0])} columns ({catalogue.stat().st_size / 2**20:.0f} MB): the "
        f"first star is saved after {cost.wall:.1f} s ({cost.cpu:.1f} CPU-s), in {peak:.0f} MB; "
        f"{cost.wall / baseline.wall:.2f} and {peak / baseline.own_peak:.2f} times only reading it"
    )


def break_row(row: Row, way: int, folder: Path) -> str:
    """Spoil a row or its spectrum, and give words that its status must then hold."""
    file = folder / row["spectrum"]
    ways: list[tuple[Callable[[], object], str]] = [
        (file.unlink, "no such file"),
        (lambda: file.write_bytes(file.read_bytes()[:9000]), "cut short"),
        (lambda: file.write_bytes(b""), "empty"),
        (lambda: file.write_text("<html>404</html>"), "web page"),
        (lambda: row.update(parallax="1.2.3"), "not a number"),
        (lambda: row.update(parallax_error="-0.1"), "needs an error above 0"),
        (lambda: row.update(medium="water"), "medium"),
        (lambda: row.update(resolution="-5"), "resolution"),
    ]
    spoil, words = ways[way % len(ways)]
    spoil()
    return words


def mock(folder: Path, stars: int = 2000) -> None:
    rows = make_mock(folder, stars)
    broken = {row["name"]: break_row(row, way, folder) for way, row in enumerate(rows[10::20])}
    with (catalogue := folder / "broken.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    cost, table = survey(catalogue, "results.fits"), read_results(folder / "results.fits")
    statuses = dict(zip(table["name"], table["status"], strict=True))
    explained = sum(words in statuses[name] for name, words in broken.items())
    sound = Counter(str(status) for name, status in statuses.items() if name not in broken)
    in_order = table["name"].tolist() == [row["name"] for row in rows]
    print(f"{len(table)} rows in {cost.wall:.0f} s; in the catalogue's order: {in_order}")
    print(f"{explained} of {len(broken)} broken stars are given their true cause")
    print(f"{sound.pop('ok', 0)} of {stars - len(broken)} sound stars are fitted", *sound, sep="\n")


def main() -> None:
    benchmarks = {function.__name__: function for function in (speed, memory, start, mock)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--stars", type=int, help="by default 300, 10000, 1000000 and 2000")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="a new folder to keep the files in"
    )
    given = parser.parse_args()
    if given.keep:
        given.keep.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks[given.benchmark](given.keep or Path(scratch), *filter(None, [given.stars]))


if __name__ == "__main__":
    main()
