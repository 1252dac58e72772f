"""Time fits against dynesty on the exact likelihood, at 750 live points and Δln Z = 0.01."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from common import half_width, parallel, print_table
from stars import varied_stars

import starsweep as ss

BASELINES = ("subgiant",)
COMMAND = str(Path(sys.executable).with_name("starsweep"))
# A child's ru_maxrss starts from its parent's, so a small parent of its own reports it.
PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"  # noqa: E501


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def fit_seconds(job: tuple[ss.Star, dict[str, object]]) -> float:
    return seconds(lambda: ss.fit(job[0], **job[1]).row())


def thrice(star: ss.Star, others: list[ss.Star]) -> ss.Star:
    spectra = [each.spectra[0] for each in (star, *others)]
    return ss.Star(spectra=spectra, photometry=star.photometry, measurements=star.measurements)


def workloads() -> Iterator[tuple[str, list[ss.Star], dict[str, object]]]:
    usual = list(varied_stars().values())
    yield "3,000 pixels, 12 bands, parallax", usual, {}
    yield "Photometry and parallax", list(varied_stars(snr=0).values()), {}
    yield "30,000 pixels", list(varied_stars(pixels=30_000).values()), {}
    yield "A free atmosphere", usual, {"tracks": False}
    epochs = zip(usual, *(varied_stars(seed=seed).values() for seed in (100, 101)), strict=True)
    yield "Three spectra", [thrice(first, others) for first, *others in epochs], {}
    yield "A binary, and the single star for its evidence", usual, {"binary": True}


def against_dynesty(star: ss.Star) -> list[object]:
    slow, quick = ss.fit(star, sampler="dynesty"), ss.fit(star)
    names = ("teff", "logg", "feh", "distance", "mass", "age")
    shift = max(
        abs(quick.quantiles(q)[1] - slow.quantiles(q)[1]) / half_width(slow, q) for q in names
    )
    return [slow.cpu_seconds, quick.cpu_seconds, shift, quick.log_z - slow.log_z, slow.log_z_error]


def command(*arguments: object) -> list[str]:
    """The best of three runs."""
    costs = []
    for _ in range(3):
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        peak = subprocess.check_output(
            [sys.executable, "-S", "-c", PEAK, COMMAND, *map(str, arguments)]
        )
        after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
        costs.append((wall, sum(after[:2]) - sum(before[:2]), int(peak) / 1024))
    return list(map(str.format, ("{:.2f}", "{:.2f}", "{:.0f}"), min(costs), strict=True))


def commands() -> None:
    star = varied_stars()["giant"]
    with tempfile.TemporaryDirectory() as name:
        folder, (spectrum,) = Path(name), star.spectra
        np.savetxt(
            folder / "s.txt",
            np.c_[spectrum.wavelength, spectrum.flux, spectrum.error],
            header="wave flux error",
        )
        (folder / "p.txt").write_text(
            "".join(f"{b} {m} {e}\n" for b, (m, e) in star.photometry.items())
        )
        fit = ["fit", "--spectrum", folder / "s.txt", "--resolution", 32_000, "--medium", "air"]
        fit += [
            "--photometry",
            folder / "p.txt",
            "--parallax",
            *star.measurements["parallax"],
            "--out",
            folder,
        ]
        rows = [
            ["--help", *command("--help")],
            ["fit --no-plots", *command(*fit, "--no-plots")],
            ["fit", *command(*fit)],
        ]
    print_table(("Command", "Seconds", "CPU-seconds", "MB"), rows)


def emulator() -> None:
    import torch

    from starsweep_train.networks import SpectrumNetwork

    torch.set_num_threads(1)
    shipped = next(iter(ss.ModelSet().spectra.values()))
    labels = {
        name: np.full(512, np.mean(ends)) for name, ends in shipped.card.domain.ranges.items()
    }
    network = SpectrumNetwork(
        len(labels), shipped.card.recipe["training"]["spectra"]["hidden"], *shipped.basis.shape
    )
    rows = torch.tensor(np.column_stack(list(labels.values())), dtype=torch.float32)
    ways = {
        "Coefficients": (lambda: shipped.coefficients(labels), lambda: network(rows)),
        "Full spectra": (lambda: shipped.flux(labels), lambda: network(rows) @ network.basis),
    }
    with torch.inference_mode():
        table = [
            [
                name,
                *(f"{min(seconds(way) for _ in range(30)) / len(rows) * 1e6:.2f}" for way in both),
            ]
            for name, both in ways.items()
        ]
    print_table(("µs a star, in batches of 512", "Runtime", "torch"), table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--no-baseline", action="store_true", help="skip dynesty, which takes minutes"
    )
    stars, baseline, rows = varied_stars(), 0.0, []
    ss.fit(stars["K dwarf"])  # loads the models, which a survey does once
    if not parser.parse_args().no_baseline:
        found = parallel(against_dynesty, [stars[name] for name in BASELINES], "dynesty", 2)
        forms = ("{:.0f}", "{:.2f}", "{:.2f}σ", "{:+.2f}", "{:.2f}")
        table = (
            [name, *map(str.format, forms, row, strict=True), f"{row[0] / row[1]:.0f}"]
            for name, row in zip(BASELINES, found, strict=True)
        )
        print_table(
            (
                "Star",
                "dynesty CPU-s",
                "Default",
                "Worst median",
                "Δ ln Z",
                "dynesty's error",
                "Ratio",
            ),
            table,
        )
        baseline = np.mean([row[0] for row in found])
    for title, each, settings in workloads():
        costs = parallel(fit_seconds, [(star, settings) for star in each], title, 2)
        rows.append([title, np.median(costs), max(costs)])
    table = (
        [
            title,
            f"{median:.2f}",
            f"{most:.2f}",
            f"{median / rows[0][1]:.1f}",
            f"1/{baseline / median:.0f}" if baseline else "",
        ]
        for title, median, most in rows
    )
    print_table(("Work", "Median CPU-s", "Most", "Over the first row", "Over dynesty"), table)
    commands()
    emulator()


if __name__ == "__main__":
    main()
