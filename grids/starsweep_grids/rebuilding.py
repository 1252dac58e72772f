"""Tracks from isochrones: the same stars, ordered by mass instead of by age."""

from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator

from starsweep.arrays import Array
from starsweep_grids.isochrones import EEPS, Isochrones

# Steps in ln(age) shorter than this are blurred by the rounding of the source's float32 masses.
_RESOLVED_STEP = 1e-5
SHORTEST_STEP = 1e-10
_INTERMEDIATE_AGE_EEP = 353
_TERMINAL_AGE_EEP = 454
# In ln(mass). The lightest star of an isochrone lies just above the lightest track.
_DWARF_REACH = 0.03
# A wider gap in ln(mass) between all of the isochrones' stars means that MIST has no track there.
_WIDEST_GAP = 0.2
UNIVERSE_AGE = 14


def rebuild_tracks(isochrones: Isochrones, feh_index: int, masses: Array) -> dict[str, Array]:
    """The columns of `Tracks` at one metallicity, each of shape (mass, EEP)."""
    stars = {name: column[feh_index] for name, column in isochrones.columns.items()}
    log_mass, wanted = np.log(stars["mass_initial"]), np.log(masses)
    known = np.dstack(
        [
            np.broadcast_to(np.log(isochrones.age)[:, None], log_mass.shape),
            stars["log_teff"],
            stars["log_luminosity"],
            stars["mass"] / stars["mass_initial"],
            np.log(np.fmax(stars["mass_per_eep"], 1e-14)) - log_mass,
        ]
    )
    table = np.stack(
        [_across_mass(log_mass[:, i], known[:, i], wanted, eep) for i, eep in enumerate(EEPS)], 1
    )
    distance = np.nanmin(np.abs(log_mass.ravel() - wanted[:, None]), axis=1)
    table[distance > _WIDEST_GAP / 2] = np.nan
    _complete(table)
    log_age, log_teff, log_luminosity, mass_share, log_rate = np.moveaxis(table, -1, 0)
    return {
        "age": _rising_ages(log_age, log_rate),
        "log_teff": log_teff,
        "log_luminosity": log_luminosity,
        "mass": np.minimum(mass_share, 1) * masses[:, None],
    }


def _across_mass(log_mass: Array, known: Array, wanted: Array, eep: float) -> Array:
    """The stars at one EEP, shape (age, column), moved to the `wanted` ln(mass); else NaN.

    The first column is ln(age). The last comes as ln(d ln(mass) / d EEP) at fixed age, and leaves
    as ln(d ln(age) / d EEP) at fixed mass.
    """
    _, order = np.unique(log_mass, return_index=True)
    order = order[np.isfinite(log_mass[order])]
    log_mass, known = log_mass[order], known[order]
    known[:, -1] += np.log(np.fmax(np.abs(np.gradient(known[:, 0], log_mass)), 1e-3))
    values = PchipInterpolator(log_mass, known, extrapolate=False)(wanted)
    if eep < _INTERMEDIATE_AGE_EEP:
        near = (wanted < log_mass[0]) & (wanted > log_mass[0] - _DWARF_REACH)
        slope = (known[2] - known[0]) / (log_mass[2] - log_mass[0])
        values[near] = known[0] + (wanted[near, None] - log_mass[0]) * slope
    return np.asarray(values)


def _complete(table: Array) -> None:
    """Fill in what lies outside the isochrones' ages; `table` has shape (mass, EEP, column)."""
    log_age = table[..., 0]
    never_reached = np.logical_and.accumulate(np.isnan(log_age[:, ::-1]), axis=1)[:, ::-1]
    evolved = ~never_reached[:, np.searchsorted(EEPS, _TERMINAL_AGE_EEP)]
    young = np.fmax.reduce(log_age, axis=1) < np.log(UNIVERSE_AGE)
    # These were not cut by the oldest isochrone: MIST could not evolve them further.
    failed = never_reached & (evolved & young)[:, None]
    indices = range(len(table))
    for neighbour, index in (*pairwise(reversed(indices)), *pairwise(indices)):
        follow(table[index], table[neighbour], EEPS)
        table[index, failed[index]] = np.nan


def follow(track: Array, neighbour: Array, eeps: Array) -> None:
    """Where a track is unknown, keep it parallel to its neighbour; both (EEP, column)."""
    offsets = track - neighbour
    shared, unknown = np.isfinite(offsets[:, 0]), np.isnan(track[:, 0])
    if shared.any():
        for column, offset in enumerate(offsets[shared].T):
            shift = np.interp(eeps[unknown], eeps[shared], offset)
            track[unknown, column] = neighbour[unknown, column] + shift


def _rising_ages(log_age: Array, log_rate: Array) -> Array:
    """Ages that rise strictly, from ln(age) and ln(d ln(age) / d EEP), each (mass, EEP)."""
    steps = np.diff(np.maximum.accumulate(log_age, axis=-1))
    # The source's rates are central differences. Their harmonic mean gives the step between them
    # both where they are alike and where one is swollen by a long step on its far side.
    short = 2 / (np.exp(-log_rate[:, 1:]) + np.exp(-log_rate[:, :-1]))
    steps = np.where(steps < _RESOLVED_STEP, short.clip(SHORTEST_STEP, _RESOLVED_STEP), steps)
    return np.asarray(np.exp(np.concatenate([log_age[:, :1], steps], axis=-1).cumsum(axis=-1)))
