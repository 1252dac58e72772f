"""How a star's spectrum changes with the strength and damping of each transition.

One synthesis changes many transitions that lie apart, and the change in flux at each pixel is
shared among them by their rough profiles. So a dozen syntheses serve thousands of lines.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array, Indices
from starsweep.files import create_hdf5, open_hdf5
from starsweep.wavelengths import convert_medium
from starsweep_grids import sources, spectra
from starsweep_grids.corrections import SAME_LEVEL, Correction, corrected
from starsweep_grids.linelists import LineList
from starsweep_grids.shards import physics_key
from starsweep_grids.species import is_atom
from starsweep_grids.spectrum_recipe import LABELS, SpectrumRecipe

_SPLITTING = 0.25  # Å: closer lines from one level are hyperfine or isotopic components
_STEP = 0.1  # dex
_FIELDS = ("log_gf", "damping")
_SYNTHESES = {"log_gf": 7, "damping": 2}
_LEAST_STRENGTH = {"log_gf": 0.01, "damping": 300.0}  # line-centre over continuous opacity
_LEAST_RESPONSE = 0.004  # flux a dex
_WING = 1e-4  # Å²: a typical damping parameter times the Doppler width squared, over √π


class Response(NamedTuple):
    """`flux` (pixels,), and its `slopes` (k, pixels) a dex of the parameters numbered `parameters`.

    Parameter 2i is transition i's log gf, and 2i + 1 its damping.
    """

    flux: Array
    slopes: Array
    parameters: Indices


def find_transitions(lines: LineList) -> list[Correction]:
    """Each molecule as one, then each atomic transition with all of its components."""
    is_molecule = np.array([not is_atom(name) for name in lines["species"]])
    first, last = lines["wavelength"][[0, -1]].tolist()
    molecules = sorted(set(lines[is_molecule][["species", "stage"]].tolist()))
    atoms: list[Correction] = []
    open_rows: dict[tuple[str, int], list[int]] = {}
    for species, stage, wavelength, level, *_ in lines[~is_molecule].tolist():
        rows = open_rows.setdefault((species, stage), [])
        rows[:] = [row for row in rows if wavelength - atoms[row].last < _SPLITTING]
        same = [row for row in rows if abs(atoms[row].excitation - level) <= SAME_LEVEL]
        if same:
            atoms[same[0]] = atoms[same[0]]._replace(last=wavelength)
        else:
            rows.append(len(atoms))
            atoms.append(Correction(species, stage, wavelength, wavelength, level))
    return [Correction(name, stage, first, last, np.nan) for name, stage in molecules] + atoms


def with_values(transitions: Sequence[Correction], values: Array) -> list[Correction]:
    """The transitions that these values of the parameters change, to a thousandth of a dex."""
    pairs = zip(transitions, values.reshape(-1, 2).round(3).tolist(), strict=True)
    return [each._replace(log_gf=gf, damping=wing) for each, (gf, wing) in pairs if gf or wing]


def values_of(transitions: Sequence[Correction], table: Sequence[Correction]) -> Array:
    """The inverse of `with_values`. A row that is not one of the transitions is passed over."""

    def key(each: Correction) -> tuple[str, int, str]:
        place = f"{each.first:.3f} {each.excitation:.3f}" if np.isfinite(each.excitation) else ""
        return each.species, each.stage, place

    given = {key(each): (each.log_gf, each.damping) for each in table}
    return np.ravel([given.get(key(each), (0.0, 0.0)) for each in transitions])


def synthesise(recipe: SpectrumRecipe, lines: LineList, labels: Array) -> tuple[Array, Array]:
    """Flux on the recipe's pixels, and each line's strength. Both are kept in the cache."""
    from starsweep_grids.synthesis import Synthesiser

    wavelength = spectra.synthesis_wavelength(recipe)
    physics = physics_key(lines, wavelength, spectra.models_key(recipe))
    key = hashlib.sha256(physics.encode() + labels.tobytes())
    path = sources.cache_folder() / "references" / f"{key.hexdigest()[:24]}.h5"
    if not path.exists():
        engine = Synthesiser(lines, wavelength)
        atmosphere = recipe.atmosphere_source()(*labels[:4])
        flux = engine(atmosphere, **dict(zip(LABELS, labels, strict=True)))
        with create_hdf5(path, "reference spectrum", 1) as file:
            file.update(flux=flux.astype("f4"), strength=engine.strength.astype("f4"))
    with open_hdf5(path, "reference spectrum", 1) as file:
        return spectra.degrade(file["flux"][:], wavelength, recipe), file["strength"][:]


def _shares(recipe: SpectrumRecipe, batch: Sequence[Correction], strength: Array) -> Array:
    """Each transition's share of the change at each pixel, shape (batch, pixels)."""
    pixels = convert_medium(recipe.wavelength(), recipe.medium, "air")
    first, last = np.array([(each.first, each.last) for each in batch]).T[..., None]
    width = pixels.mean() / recipe.resolution / 2
    away = np.square(pixels - np.clip(pixels, first, last))
    core = np.minimum(strength, 1)[:, None] * np.exp(-np.minimum(0.5 * away / width**2, 50))
    profile = core + np.minimum(_WING * strength[:, None] / (away + width**2), 1)
    return np.asarray(profile / profile.sum(axis=0))


def line_response(
    recipe: SpectrumRecipe, lines: LineList, transitions: Sequence[Correction], labels: Array
) -> Response:
    flux, line_strength = synthesise(recipe, lines, labels)
    members = [each.rows(lines) for each in transitions]
    strength = np.array([line_strength[rows].max() for rows in members])
    has_damping = np.array([lines["van_der_waals"][rows].any() for rows in members])
    atomic = np.isfinite([each.excitation for each in transitions])
    batches = [("log_gf", np.array([i])) for i in np.flatnonzero(~atomic & (strength > 0.02))]
    for field, usable in zip(_FIELDS, (atomic, atomic & has_damping), strict=True):
        chosen, count = (
            np.flatnonzero(usable & (strength > _LEAST_STRENGTH[field])),
            _SYNTHESES[field],
        )
        batches += [(field, chosen[start::count]) for start in range(min(count, len(chosen)))]
    slopes, parameters = [np.empty((0, len(flux)), "f4")], [np.empty(0, int)]
    for field, chosen in batches:
        steps = np.zeros((len(transitions), 2))
        steps[chosen, _FIELDS.index(field)] = _STEP
        batch = with_values(transitions, steps)
        change = (synthesise(recipe, corrected(lines, batch), labels)[0] - flux) / _STEP
        shared = change * _shares(recipe, batch, strength[chosen])
        seen = np.abs(shared).max(axis=1) > _LEAST_RESPONSE
        slopes.append(shared[seen].astype("f4"))
        parameters.append(2 * chosen[seen] + _FIELDS.index(field))
    return Response(flux, np.vstack(slopes), np.concatenate(parameters))
