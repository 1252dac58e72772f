"""Corrections to log gf and damping, by Gauss–Newton steps on the reference stars' spectra."""

import sys
from collections.abc import Sequence
from functools import partial

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.models.emulators import SpectrumEmulator
from starsweep.models.model_set import ModelSet
from starsweep.progress import track
from starsweep.spectroscopy.first_fit import labels_at
from starsweep.spectroscopy.pixels import prepare_pixels
from starsweep_grids import spectra
from starsweep_grids.calibration.comparison import Comparison, known_labels
from starsweep_grids.calibration.equations import System
from starsweep_grids.calibration.references import Reference
from starsweep_grids.calibration.responses import find_transitions, line_response, with_values
from starsweep_grids.corrections import Correction, corrected
from starsweep_grids.spectrum_recipe import SpectrumRecipe

_LONGEST_STEP = 0.6  # dex, over which a line's response is nearly linear
_REFITS = 2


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


def spectral_references(
    references: Sequence[Reference], emulator: SpectrumEmulator
) -> list[Reference]:
    """Those with a spectrum, and with known labels that the emulator covers."""
    kept = []
    for each in references:
        if each.star.spectra and each.truth.keys() >= {"teff", "logg", "feh"}:
            if emulator.card.domain.contains(labels_at(known_labels(each.truth)[0][None]))[0]:
                kept.append(each)
            else:
                print(f"Left out {each.star.name}: outside the models", file=sys.stderr)
    if not kept:
        raise StarsweepError("no reference has a spectrum with known teff, logg and feh")
    return kept


def _comparisons(
    references: Sequence[Reference], emulator: SpectrumEmulator
) -> dict[str, Comparison]:
    groups: dict[str, list[Reference]] = {}
    for each in spectral_references(references, emulator):
        groups.setdefault(each.group, []).append(each)
    found = {}
    for name, members in groups.items():
        # A cluster's stars share their errors, so its first stands for all.
        same = [each for each in members if each.truth == members[0].truth]
        pixels = [prepare_pixels(one, [emulator]) for each in same for one in each.star.spectra]
        found[name] = Comparison(pixels, members[0].truth, emulator)
    return found


def calibrate_lines(
    recipe: SpectrumRecipe,
    references: Sequence[Reference],
    models: ModelSet,
    *,
    rounds: int,
    workers: int,
) -> tuple[list[Correction], System]:
    """The corrections to the published lines, and the equations whose solution they are."""
    stars = _comparisons(references, matching_emulator(recipe, models))
    published = spectra.uncorrected_lines(recipe)
    transitions = find_transitions(published)
    values = best = np.zeros(2 * len(transitions))
    system = System({}, len(values))
    with spectra.synthesis_pool(workers) as pool:
        for number in range(1, rounds + 1):
            start = values = values.round(2)
            lines = corrected(published, with_values(transitions, start))
            respond = partial(line_response, recipe, lines, transitions)
            responses = pool.map(respond, [star.labels for star in stars.values()])
            progress = track(responses, f"Round {number} of {rounds}", len(stars))
            for star, response in zip(stars.values(), progress, strict=True):
                star.start(response, start)
            for _ in range(_REFITS):
                groups = {name: star.equations(values) for name, star in stars.items()}
                system = System(groups, len(values))
                best = system.solve()
                values = np.clip(best, start - _LONGEST_STEP, start + _LONGEST_STEP)
                for star in stars.values():
                    star.move(values)
    for name, star in stars.items():
        print(f"{name}: fitted as " + ", ".join(f"{x:g}" for x in star.labels), file=sys.stderr)
    return with_values(transitions, best), system
