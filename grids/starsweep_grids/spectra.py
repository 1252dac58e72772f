"""A grid of spectra: synthesised or ready-made, then brought to the recipe's resolution."""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5
from starsweep.wavelengths import LIGHT_SPEED, convert_medium, instrument_sigma, log_grid
from starsweep_grids import shards, sources
from starsweep_grids.atmosphere_grids import PUBLISHED_GRIDS
from starsweep_grids.corrections import corrected, read_corrections
from starsweep_grids.linelists import (
    LineList,
    between,
    combined_lines,
    require_spanned,
    with_hydrogen,
)
from starsweep_grids.named_files import FileSet
from starsweep_grids.ready_made import ready_rows, require_filled
from starsweep_grids.spectrum_recipe import LABELS, SpectrumRecipe

FORMAT_VERSION = 1
SYNTHESIS_STEP = 1.0  # km/s
_CORE_RESOLUTION = 10_000  # Lower ones need flanks beyond the core of the synthesis.
_KERNEL_REACH, _MARGIN = 5.0, 4.0  # σ
_LINE_REACH = 8.0  # Å beyond the synthesis, for the wings of strong lines


def _span(recipe: SpectrumRecipe, resolution: float) -> tuple[float, float]:
    """The air wavelengths that a convolution to `resolution` needs."""
    first, last = convert_medium(np.array(recipe.window), recipe.medium, "air")
    sigma = float(instrument_sigma(min(resolution, _CORE_RESOLUTION)))
    margin = math.ceil(_MARGIN * sigma * last / LIGHT_SPEED)
    return first - margin, last + margin


def line_span(recipe: SpectrumRecipe) -> tuple[float, float]:
    """The air wavelengths that lines are taken from."""
    first, last = _span(recipe, recipe.resolution)
    return first - _LINE_REACH, last + _LINE_REACH


def synthesis_wavelength(recipe: SpectrumRecipe) -> Array:
    """Å in air. Those of any two resolutions are the same where they overlap."""
    start, (first, last) = _span(recipe, _CORE_RESOLUTION)[0], _span(recipe, recipe.resolution)
    below, above = (
        len(log_grid(first, start, SYNTHESIS_STEP)),
        log_grid(start, last, SYNTHESIS_STEP),
    )
    return np.append(start * np.exp(np.arange(1 - below, 0) * SYNTHESIS_STEP / LIGHT_SPEED), above)


def uncorrected_lines(recipe: SpectrumRecipe) -> LineList:
    first, last = _span(recipe, recipe.resolution)
    if "atoms" not in (kinds := set(recipe.published_lines)) and recipe.line_lists:
        require_spanned(recipe.line_lists, first, last)
    lines = combined_lines(*line_span(recipe), kinds, recipe.line_lists)
    if recipe.hydrogen:
        lines = with_hydrogen(lines, *line_span(recipe))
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


def models_key(recipe: SpectrumRecipe) -> str:
    """The atmospheres, and the elements that are labels."""
    if isinstance(choice := recipe.atmospheres, FileSet):
        name = choice.digest()
    else:
        name = (
            sources.ATMOSPHERES.sha256
            if choice == "c3k"
            else choice + PUBLISHED_GRIDS[choice].sha256
        )
    return " ".join([name, *recipe.labels[len(LABELS) :]])


def _pieces(recipe: SpectrumRecipe) -> list[shards.Piece]:
    """A core that every resolution shares, and any flanks that this one needs as well."""
    (lines, wavelength), models = synthesis_inputs(recipe), models_key(recipe)
    first, last = _span(recipe, _CORE_RESOLUTION)
    inside = np.isin(wavelength, log_grid(first, last, SYNTHESIS_STEP))
    core = between(lines, first - _LINE_REACH, last + _LINE_REACH)
    pieces = [shards.Piece(core if len(core) else lines, wavelength[inside], models)]
    if not inside.all():
        inner = (
            np.abs(lines["wavelength"] - (first + last) / 2) < (last - first) / 2 - 3 * _LINE_REACH
        )
        outer = lines[~inner | (lines["species"] == "H")]
        pieces.append(shards.Piece(outer if len(outer) else lines, wavelength[~inside], models))
    return pieces


def plan_synthesis(recipe: SpectrumRecipe) -> shards.Synthesis:
    size = shards.SIZE
    chunks = [each[i : i + size] for each in recipe.label_sets() for i in range(0, len(each), size)]
    return shards.Synthesis(_pieces(recipe), chunks, recipe.labels, recipe.atmosphere_source())


def degrade(flux: Array, wavelength: Array, recipe: SpectrumRecipe) -> Array:
    """Synthesised spectra (n, wavelengths) at the recipe's resolution, on its pixels."""
    sigma = float(instrument_sigma(recipe.resolution)) / SYNTHESIS_STEP
    smooth = gaussian_filter1d(flux.astype(float), sigma, mode="nearest", truncate=_KERNEL_REACH)
    pixels = convert_medium(recipe.wavelength(), recipe.medium, "air")
    return np.asarray(CubicSpline(wavelength, smooth, axis=-1)(pixels))


def _synthesised(
    recipe: SpectrumRecipe, workers: int, scheduler: str | None
) -> Iterator[shards.Rows]:
    synthesis, wavelength = plan_synthesis(recipe), synthesis_wavelength(recipe)
    synthesis.run(workers, scheduler)
    return (x._replace(flux=degrade(x.flux, wavelength, recipe)) for x in synthesis.rows())


def build_spectrum_grid(
    recipe: SpectrumRecipe, path: Path, *, workers: int, scheduler: str | None = None
) -> None:
    """Write `wavelength` (pixels,), `labels` (n, labels) and `flux` (n, pixels) to an HDF5 file.

    Unphysical models are left out, and listed in `rejected_labels` and `rejected_reasons`.
    """
    ready, pixels = recipe.grid, recipe.wavelength()
    blocks = ready_rows(recipe, ready) if ready else _synthesised(recipe, workers, scheduler)
    parts, faults = [], []
    with create_hdf5(path, "spectrum grid", FORMAT_VERSION) as grid:
        flux = grid.create_dataset(
            "flux", (0, len(pixels)), "f4", maxshape=(None, len(pixels)), chunks=(8, len(pixels))
        )
        for rows in blocks:
            parts.append(rows.labels)
            faults.extend(rows.faults)
            if len(rows.flux):
                flux.resize(len(flux) + len(rows.flux), axis=0)
                flux[-len(rows.flux) :] = rows.flux
        labels, kept = np.vstack(parts), np.array(faults) == ""
        for reason, count in Counter(filter(None, faults)).items():
            print(f"Left out {count} of {len(labels)} spectra: {reason}", file=sys.stderr)
        if ready:
            require_filled(labels[kept], recipe)
        grid.update(wavelength=pixels, labels=labels[kept], rejected_labels=labels[~kept])
        grid["rejected_reasons"] = np.array(faults, dtype=bytes)[~kept]
        grid.attrs.update(label_names=recipe.labels, recipe=recipe.model_dump_json())
