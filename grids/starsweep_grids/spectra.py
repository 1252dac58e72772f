"""A grid of spectra: synthesised in resumable shards, then brought to the recipe's resolution."""

import hashlib
import math
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from threadpoolctl import threadpool_limits

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5, open_hdf5
from starsweep.progress import track
from starsweep.wavelengths import LIGHT_SPEED, convert_medium, instrument_sigma, log_grid
from starsweep_grids import sources
from starsweep_grids.atmospheres import UnphysicalModelError
from starsweep_grids.corrections import corrected, read_corrections
from starsweep_grids.linelists import LineList, combined_lines, require_spanned
from starsweep_grids.spectrum_recipe import LABELS, SpectrumRecipe

FORMAT_VERSION = 1
SOURCES = (sources.ATMOSPHERES, sources.ATOMIC_LINES, sources.MOLECULAR_LINES)
NOTES = (
    "Spectra are PySME's (Wehrhahn et al. 2023): LTE, plane-parallel and divided by the true "
    "continuum, with no rotation or macroturbulence.",
    "Solar abundances are those of Grevesse et al. (2007); α is O, Ne, Mg, Si, S, Ar, Ca and Ti.",
    "The lines are as published, but for the recipe's line_corrections. There are none of "
    "hydrogen and few of TiO, so spectra under about 4000 K are poor.",
)
SYNTHESIS_STEP = 1.0  # km/s
_PHYSICS_REVISION = 2  # Raise it when the synthesis changes, so that no old shard is reused.
_SHARD_SIZE = 10
_KERNEL_REACH = 5.0  # σ
_LINE_REACH = 8.0  # Å beyond the synthesis, for the wings of strong lines


def sources_and_notes(recipe: SpectrumRecipe) -> tuple[list[sources.Source], list[str]]:
    """For the card of an emulator that was made from `recipe`."""
    kinds = {"atoms": sources.ATOMIC_LINES, "molecules": sources.MOLECULAR_LINES}
    kinds = {kind: each for kind, each in kinds.items() if kind in recipe.published_lines}
    used = [sources.ATMOSPHERES, *kinds.values()]
    if len(used) == len(SOURCES) and not recipe.line_lists:
        return used, list(NOTES)
    lists = [f"the published {kind}" for kind in kinds] + [x.file.name for x in recipe.line_lists]
    return used, [*NOTES[:-1], f"The lines are those of {', then '.join(lists)}."]


def _span(recipe: SpectrumRecipe) -> tuple[float, float]:
    first, last = convert_medium(np.array(recipe.window), recipe.medium, "air")
    # Whole ångströms, so that most changes of resolution reuse the same shards.
    kernel = _KERNEL_REACH * float(instrument_sigma(recipe.resolution)) * last / LIGHT_SPEED
    margin = math.ceil(kernel + 0.5)
    return first - margin, last + margin


def synthesis_wavelength(recipe: SpectrumRecipe) -> Array:
    """Å in air."""
    return log_grid(*_span(recipe), SYNTHESIS_STEP)


def uncorrected_lines(recipe: SpectrumRecipe) -> LineList:
    first, last = _span(recipe)
    if "atoms" not in (kinds := set(recipe.published_lines)) and recipe.line_lists:
        require_spanned(recipe.line_lists, first, last)
    lines = combined_lines(first - _LINE_REACH, last + _LINE_REACH, kinds, recipe.line_lists)
    if not len(lines):
        raise StarsweepError(f"the line list has no lines near {first:.0f}–{last:.0f} Å")
    return lines


def synthesis_inputs(recipe: SpectrumRecipe) -> tuple[LineList, Array]:
    """The lines and the air wavelengths (Å) that a recipe is synthesised with."""
    corrections = read_corrections(recipe.line_corrections) if recipe.line_corrections else []
    lines, wavelength = uncorrected_lines(recipe), synthesis_wavelength(recipe)
    for each in corrections:
        if wavelength[0] < each.first <= each.last < wavelength[-1] and not len(each.rows(lines)):
            raise StarsweepError(
                f"{recipe.line_corrections}: the line list has no {each.species} {each.stage} "
                f"line of that level at {each.first:.3f} Å"
            )
    return corrected(lines, corrections), wavelength


def physics_key(lines: LineList, wavelength: Array) -> str:
    """A hash of all that a spectrum depends on, besides its labels."""
    physics = f"{_PHYSICS_REVISION} {version('pysme-astro')} {sources.ATMOSPHERES.sha256}"
    content = physics.encode() + lines.tobytes() + wavelength.round(6).tobytes()
    return hashlib.sha256(content).hexdigest()[:16]


@contextmanager
def synthesis_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """Processes, as the engine's state is global."""
    # Fetched and set up here, once, so that the workers do not race to do it.
    sources.ATMOSPHERES.path()
    import pysme  # noqa: F401

    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), threadpool_limits, (1,)
    )
    try:
        yield pool
    except BrokenProcessPool as error:
        raise StarsweepError(
            "a synthesis process was ended, perhaps for lack of memory; finished spectra are "
            "kept, so run again, with fewer --workers"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def degrade(flux: Array, wavelength: Array, recipe: SpectrumRecipe) -> Array:
    """Synthesised spectra (n, wavelengths) at the recipe's resolution, on its pixels."""
    sigma = float(instrument_sigma(recipe.resolution)) / SYNTHESIS_STEP
    smooth = gaussian_filter1d(flux.astype(float), sigma, mode="nearest", truncate=_KERNEL_REACH)
    pixels = convert_medium(recipe.wavelength(), recipe.medium, "air")
    return np.asarray(CubicSpline(wavelength, smooth, axis=-1)(pixels))


def _synthesise_shard(path: Path, lines: LineList, wavelength: Array, labels: Array) -> None:
    from starsweep_grids.synthesis import Synthesiser

    synthesise = Synthesiser(lines, wavelength)
    flux = np.full((len(labels), len(wavelength)), np.nan, dtype=np.float32)
    faults = [""] * len(labels)
    for row, values in enumerate(labels):
        try:
            flux[row] = synthesise(**dict(zip(LABELS, values, strict=True)))
        except UnphysicalModelError as fault:
            faults[row] = str(fault)
    with create_hdf5(path, "spectrum shard", FORMAT_VERSION) as file:
        file.update(labels=labels, flux=flux, faults=faults)


def _synthesise(lines: LineList, wavelength: Array, sets: list[Array], workers: int) -> list[Path]:
    """The shard files for all labels. Each is named by its inputs, so finished ones are kept."""
    folder = sources.cache_folder() / "shards" / physics_key(lines, wavelength)
    chunks = [each[i : i + _SHARD_SIZE] for each in sets for i in range(0, len(each), _SHARD_SIZE)]
    shards = {
        folder / f"{hashlib.sha256(chunk.round(6).tobytes()).hexdigest()[:16]}.h5": chunk
        for chunk in chunks
    }
    missing = [path for path in shards if not path.exists()]
    with synthesis_pool(workers) as pool:
        jobs = [pool.submit(_synthesise_shard, p, lines, wavelength, shards[p]) for p in missing]
        finished = len(shards) - len(missing)
        for job in track(as_completed(jobs), "Synthesising shards", len(shards), finished):
            job.result()
    return list(shards)


def build_spectrum_grid(recipe: SpectrumRecipe, path: Path, *, workers: int) -> None:
    """Write `wavelength` (pixels,), `labels` (n, 5) and `flux` (n, pixels) to an HDF5 file.

    Unphysical models are left out, and listed in `rejected_labels` and `rejected_reasons`.
    """
    lines, wavelength = synthesis_inputs(recipe)
    sets, pixels = recipe.label_sets(), recipe.wavelength()
    shards, labels = _synthesise(lines, wavelength, sets, workers), np.vstack(sets)
    faults: list[str] = []
    with create_hdf5(path, "spectrum grid", FORMAT_VERSION) as grid:
        flux = grid.create_dataset(
            "flux", (0, len(pixels)), "f4", maxshape=(None, len(pixels)), chunks=(8, len(pixels))
        )
        for shard_path in shards:
            with open_hdf5(shard_path, "spectrum shard", FORMAT_VERSION) as shard:
                reasons = shard["faults"].asstr()[:]
                sound = shard["flux"][:][reasons == ""]
            faults.extend(reasons)
            if len(sound):
                flux.resize(len(flux) + len(sound), axis=0)
                flux[-len(sound) :] = degrade(sound, wavelength, recipe)
        kept = np.array(faults) == ""
        grid.update(wavelength=pixels, labels=labels[kept], rejected_labels=labels[~kept])
        grid["rejected_reasons"] = np.array(faults, dtype=bytes)[~kept]
        grid.attrs.update(label_names=LABELS, recipe=recipe.model_dump_json())
    for reason, count in Counter(filter(None, faults)).items():
        print(f"Left out {count} of {len(labels)} spectra: {reason}", file=sys.stderr)
