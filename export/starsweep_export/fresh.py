"""New spectra and corrections from a model set's own recipe, for `starsweep check --fresh`."""

import hashlib
import tempfile
from pathlib import Path

from scipy.spatial import KDTree

from starsweep.errors import StarsweepError
from starsweep.files import open_hdf5
from starsweep.models.baseline import Baseline, Sample
from starsweep.models.manifest import FILE_NAME, EmulatorCard, SpectrumCard
from starsweep_export.recipe_files import recipe_table
from starsweep_grids import photometry, photometry_recipe, seds, spectra
from starsweep_grids.sampling import sobol_labels
from starsweep_grids.spectrum_recipe import SpectrumRecipe
from starsweep_grids.stages import all_cores

_SAME_ATMOSPHERE = 1e-2  # in K and dex: over float32's rounding, under the library's steps


def _unseen(seed: int, recipe_seed: int) -> int:
    """The user's seed as it stands could be the recipe's, and repeat the training labels."""
    return int.from_bytes(hashlib.sha256(f"fresh {seed} {recipe_seed}".encode()).digest()[:8])


def _spectra(recipe: SpectrumRecipe, count: int, seed: int) -> Sample:
    even = {"count": count, "seed": _unseen(seed, recipe.seed), "denser": ()}
    recipe = recipe.model_copy(update=even)
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary) / "spectra.h5"
        spectra.build_spectrum_grid(recipe, path, workers=all_cores())
        with open_hdf5(path, "spectrum grid", spectra.FORMAT_VERSION) as grid:
            sample = Sample(grid["labels"][:], grid["flux"][:])
    if not len(sample.labels):
        raise StarsweepError("no fresh spectrum had a sound atmosphere; ask for more of them")
    return sample


def _photometry(
    recipe: photometry_recipe.PhotometryRecipe, baseline: Baseline, seed: int
) -> Sample:
    """The stored atmospheres behind new dust: any other SED shaped the training rows."""
    library, atmosphere = seds.read_library("phoenix"), slice(len(seds.LABELS))
    distance, rows = KDTree(library.labels).query(baseline.labels[:, atmosphere])
    if distance.max() > _SAME_ATMOSPHERE:
        raise StarsweepError("the stored corrections are not of PHOENIX atmospheres")
    names = photometry_recipe.LABELS
    labels = sobol_labels(recipe.domain, names, len(rows), _unseen(seed, recipe.seed))
    labels[:, atmosphere] = library.labels[rows]
    av, rv = (labels[:, names.index(name)] for name in ("av", "rv"))
    photometer = photometry.Photometer(recipe.bands, library.wavelength, recipe.filters)
    return Sample(labels, photometer.corrections(library.log_flux[rows], av, rv))


def fresh_sample(
    card: EmulatorCard, baseline: Baseline, folder: Path, count: int, seed: int
) -> Sample:
    """`count` spectra, less those with faulty atmospheres; or as many corrections as are stored."""
    source = folder / FILE_NAME
    if isinstance(card, SpectrumCard):
        table = recipe_table(card, "spectra", folder)
        return _spectra(SpectrumRecipe.parse(table, source), count, seed)
    table = recipe_table(card, "photometry", folder)
    return _photometry(photometry_recipe.PhotometryRecipe.parse(table, source), baseline, seed)
