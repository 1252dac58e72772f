"""Corrections to log gf and damping, by Gauss–Newton steps on the reference stars' spectra."""

import sys
from collections.abc import Sequence
from functools import partial

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.models.emulators import SpectrumEmulator
from starsweep.models.model_set import ModelSet
from starsweep.progress import track
from starsweep_grids import spectra
from starsweep_grids.calibration.comparison import Comparison
from starsweep_grids.calibration.equations import System
from starsweep_grids.calibration.pool import synthesis_pool
from starsweep_grids.calibration.references import Reference, spectral_groups
from starsweep_grids.calibration.responses import (
    find_transitions,
    line_response,
    values_of,
    with_values,
)
from starsweep_grids.corrections import Correction, corrected
from starsweep_grids.spectrum_recipe import SpectrumRecipe

_LONGEST_STEP = 0.6  # dex, over which a line's response is nearly linear
_REFITS = 2
_FITTED = "teff {:.0f}, logg {:z.2f}, feh {:z.2f}, afe {:z.2f}, vmic {:.2f}"


def matching_emulator(recipe: SpectrumRecipe, models: ModelSet) -> SpectrumEmulator:
    for emulator in models.spectra.values():
        card = emulator.card
        if (card.window, card.medium, card.resolution) == (
            recipe.window,
            recipe.medium,
            recipe.resolution,
        ):
            return emulator
    raise StarsweepError(
        f"{models.folder}: no emulator has the recipe's window, medium and resolution; "
        "build the recipe first (a small count will do), and give that set as --models"
    )


def calibrate_lines(
    recipe: SpectrumRecipe,
    references: Sequence[Reference],
    models: ModelSet,
    *,
    rounds: int,
    workers: int,
    first_guess: Sequence[Correction] = (),
) -> tuple[list[Correction], System]:
    """The corrections to the published lines, and the equations whose solution they are.

    A `first_guess`, which the models should have been built with, spares the early rounds.
    """
    if recipe.grid:
        raise StarsweepError(f"{recipe.name} Å is a ready-made grid, so it has no lines to correct")
    emulator = matching_emulator(recipe, models)
    groups = spectral_groups(references, emulator)
    if not groups:
        raise StarsweepError("no reference has a spectrum with known teff, logg and feh")
    stars = {name: Comparison(group, emulator) for name, group in groups.items()}
    published = spectra.uncorrected_lines(recipe)
    transitions = find_transitions(published)
    best = values = values_of(transitions, first_guess)
    for star in stars.values() if first_guess else ():
        star.settle()
    system = System({}, len(values))
    with synthesis_pool(workers) as pool:
        for number in range(1, rounds + 1):
            start = values = values.round(2)
            lines = corrected(published, with_values(transitions, start))
            respond = partial(line_response, recipe, lines, transitions)
            responses = pool.map(respond, [star.labels for star in stars.values()])
            progress = track(responses, f"Round {number} of {rounds}", len(stars))
            for star, response in zip(stars.values(), progress, strict=True):
                star.start(response, start)
            for _ in range(_REFITS):
                equations = {name: star.equations(values) for name, star in stars.items()}
                system = System(equations, len(values))
                best = system.solve()
                values = np.clip(best, start - _LONGEST_STEP, start + _LONGEST_STEP)
                for star in stars.values():
                    star.move(values)
    for name, star in stars.items():
        print(f"{name}: fitted as {_FITTED.format(*star.labels)}", file=sys.stderr)
    return with_values(transitions, best), system
