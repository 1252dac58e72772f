"""A recipe's networks against the paper's, on the same grids and for the same CPU time.

Run `starsweep grid RECIPE` first. The paper's networks are those of recipes/paper.toml.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from common import print_table

from starsweep.models.checking import error_figures
from starsweep.models.model_set import SHIPPED
from starsweep_grids.recipe import Recipe
from starsweep_grids.stages import Stage, grid_stages
from starsweep_grids.subsets import Subset
from starsweep_train import photometry, spectra
from starsweep_train.stages import finished, photometry_stage, spectrum_stage

RECIPES = SHIPPED.parent / "recipes"
PROBES = (200, 600)  # steps, from which the time of any number follows


def run(stage: Stage, checkpoint: Path) -> float:
    started = time.process_time()
    stage.make(checkpoint)
    return time.process_time() - started


def steps_within(seconds: float, timed: Callable[[int], float]) -> int:
    timed(1)  # Imports and compilation are paid once.
    short, long = map(timed, PROBES)
    return PROBES[0] + round((seconds - short) / (long - short) * (PROBES[1] - PROBES[0]))


def residuals(part: str, grid: Path, training: Any, checkpoint: Path) -> torch.Tensor:
    if part == "photometry":
        labels, truth = photometry.PhotometryData(grid, training).rows(Subset.TEST)
        return photometry.PhotometryModule.load(checkpoint).network(labels) - truth
    labels, truth = spectra.SpectrumData(grid, training).rows(Subset.TEST)
    network = spectra.SpectrumModule.load(checkpoint).network
    return network(labels) @ network.basis - truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path, nargs="?", default=RECIPES / "default.toml")
    parser.add_argument("--only", default="spectra", choices=("spectra", "photometry"))
    parser.add_argument("--share", type=float, default=1.0, help="of the recipe's steps and infill")
    options = parser.parse_args()
    recipe, part = Recipe.read(options.recipe), options.only
    grid = next(iter(finished(grid_stages(recipe, [part]), "grid").values()))
    ours, papers = (
        getattr(x.training, part) for x in (recipe, Recipe.read(RECIPES / "paper.toml"))
    )
    cuts = {k: round(v * options.share) for k, v in ours if k in ("steps", "infill")}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder) / "network.ckpt"

        def timed(training: Any) -> float:
            if part == "photometry":
                return run(photometry_stage(training, grid), checkpoint)
            return run(spectrum_stage(recipe.window(), training, grid), checkpoint)

        def measure(title: str, training: Any) -> None:
            seconds = timed(training)
            with torch.no_grad():
                errors = error_figures(residuals(part, grid, training, checkpoint).abs().numpy())
            rows.append([title, training.steps, seconds, *errors.values()])

        measure("Starsweep's", ours.model_copy(update=cuts))
        steps = steps_within(rows[0][2], lambda n: timed(papers.model_copy(update={"steps": n})))
        measure("The paper's", papers.model_copy(update={"steps": steps}))
    rows.append(["Ratio", *(a / b for a, b in zip(rows[0][1:], rows[1][1:], strict=True))])
    headings = ("Network", "Steps", "CPU-s", "Median", "Mean", "99th percentile")
    print_table(headings, ([row[0], *(f"{x:.3g}" for x in row[1:])] for row in rows))


if __name__ == "__main__":
    main()
