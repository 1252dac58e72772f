"""New spectra and corrections from a model set's own recipe, for `starsweep check --fresh`."""

import hashlib
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from starsweep.errors import StarsweepError
from starsweep.files import open_hdf5
from starsweep.models.baseline import Baseline, Sample
from starsweep.models.manifest import FILE_NAME, EmulatorCard, SpectrumCard
from starsweep.surveys.pools import usable_cores
from starsweep_export.recipe_files import recipe_table
from starsweep_grids import photometry, photometry_recipe, sources, spectra
from starsweep_grids.sampling import sobol_labels
from starsweep_grids.sed_choices import read_choice
from starsweep_grids.spectrum_recipe import SpectrumRecipe

_SAME_ATMOSPHERE = 1e-2  # in K and dex: over float32's rounding, under the library's steps


def _unseen(seed: int, recipe_seed: int) -> int:
    """The user's seed as it stands could be the recipe's, and repeat the training labels."""
    return int.from_bytes(hashlib.sha256(f"fresh {seed} {recipe_seed}".encode()).digest()[:8])


def _spectrum_recipe(card: SpectrumCard, folder: Path) -> SpectrumRecipe | None:
    table = card.recipe.get("spectra", {})
    if "import" in card.recipe or "grid" in table or isinstance(table.get("atmospheres"), dict):
        cause = "the model set does not hold their grid or atmospheres"
        print("No fresh spectra for {:g}–{:g} Å, as".format(*card.window), cause, file=sys.stderr)
        return None
    # Sets of Starsweep 0.1 had no published hydrogen lines, and their recipes do not say so.
    hydrogen = any(each.credit == sources.HYDROGEN_LINES.credit for each in card.sources)
    table = recipe_table(card, "spectra", folder) | {"hydrogen": hydrogen}
    return SpectrumRecipe.parse(table, folder / FILE_NAME)


def _spectra(recipe: SpectrumRecipe, count: int, seed: int) -> Sample:
    even = {"count": count, "seed": _unseen(seed, recipe.seed), "denser": ()}
    recipe = recipe.model_copy(update=even)
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary) / "spectra.h5"
        spectra.build_spectrum_grid(recipe, path, workers=usable_cores())
        with open_hdf5(path, "spectrum grid", spectra.FORMAT_VERSION) as grid:
            sample = Sample(grid["labels"][:], grid["flux"][:])
    if not len(sample.labels):
        raise StarsweepError("no fresh spectrum had a sound atmosphere; ask for more of them")
    return sample


def _photometry(
    recipe: photometry_recipe.PhotometryRecipe, baseline: Baseline, seed: int
) -> Sample:
    """The stored atmospheres behind new dust: any other SED shaped the training rows."""
    library = read_choice(recipe.seds)
    varied = np.flatnonzero(np.ptp(library.labels, axis=0))
    distance, rows = KDTree(library.labels[:, varied]).query(baseline.labels[:, varied])
    if distance.max() > _SAME_ATMOSPHERE:
        raise StarsweepError("the stored corrections are not of the recipe's atmospheres")
    names = photometry_recipe.LABELS
    labels = sobol_labels(recipe.domain, names, len(rows), _unseen(seed, recipe.seed))
    photometry.place_atmospheres(labels, library, rows)
    av, rv = (labels[:, names.index(name)] for name in ("av", "rv"))
    photometer = photometry.Photometer(
        recipe.bands, library.wavelength, recipe.filters, recipe.dust
    )
    return Sample(labels, photometer.corrections(library.log_flux[rows], av, rv))


def fresh_sample(
    card: EmulatorCard, baseline: Baseline, folder: Path, count: int, seed: int
) -> Sample | None:
    """`count` spectra, less those with faulty atmospheres; or as many corrections as are stored.

    None if they cannot be made: from the user's own grids or SEDs, or for an imported network.
    """
    source = folder / FILE_NAME
    if isinstance(card, SpectrumCard):
        recipe = _spectrum_recipe(card, folder)
        return _spectra(recipe, count, seed) if recipe else None
    if "import" in card.recipe or isinstance(card.recipe.get("photometry", {}).get("seds"), dict):
        print("No fresh photometry, as the model set does not hold its SEDs", file=sys.stderr)
        return None
    table = recipe_table(card, "photometry", folder)
    return _photometry(photometry_recipe.PhotometryRecipe.parse(table, source), baseline, seed)
