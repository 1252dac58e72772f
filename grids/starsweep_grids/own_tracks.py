"""The user's tracks, each with its own points, gathered into one table."""

import math
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.tracks import equivalent_metallicity
from starsweep_grids.rebuilding import SHORTEST_STEP, UNIVERSE_AGE, follow
from starsweep_grids.track_formats import Track

LONE_FEH_REACH = 0.05  # dex either side, when there is only one metallicity
OLDEST = 20.0  # Gyr
_MOST_POINTS = 20_000_000
_COLUMNS = ("age", "log_teff", "log_luminosity", "mass", "feh", "afe")
Range = tuple[float, float]


def covering(nodes: Array, low: float, high: float) -> list[int]:
    """Indices of the fewest nodes that span a range, or as much of it as they can."""
    first, last = int(np.searchsorted(nodes, low, "right")) - 1, int(np.searchsorted(nodes, high))
    return list(range(max(first, 0), min(last + 1, len(nodes))))


def one_rotation(tracks: Sequence[Track], rotation: float | None) -> list[Track]:
    found = sorted({each.rotation for each in tracks})
    if not found:
        raise StarsweepError("the files hold no tracks")
    if rotation not in found and (rotation is not None or len(found) > 1):
        listed = " and ".join(f"{each:g}" for each in found)
        raise StarsweepError(f"the tracks have v/vcrit {listed}: choose one as their rotation")
    return [each for each in tracks if rotation in (None, each.rotation)]


def _distinct(tracks: Iterable[Track]) -> list[Track]:
    kept: dict[tuple[float, ...], Track] = {}
    for each in sorted(tracks, key=lambda each: each.interpolated):
        other = kept.get(labels := (each.feh, each.afe, each.mass))
        if other and other.interpolated == each.interpolated:
            raise StarsweepError(
                f"{other.source} and {each.source} have the same mass and composition"
            )
        kept[labels] = each
    return list(kept.values())


def _rising(eep: Array, log_age: Array) -> Array:
    """Rounded ages stand still for many points, then jump: this spreads each jump over them."""
    reached = np.maximum.accumulate(log_age)
    moved = np.diff(reached, prepend=-np.inf) > 0
    steps = np.maximum(np.diff(np.interp(eep, eep[moved], reached[moved])), SHORTEST_STEP)
    return np.asarray(np.cumsum(np.r_[log_age[0], steps]))


def _on_nodes(track: Track, eeps: Array, width: int) -> Array:
    """Shape (EEP, width). NaN after the track's last sound point, or all NaN if it starts late."""
    if not (np.diff(track.eep) > 0).all():
        raise StarsweepError(f"{track.source}: the {track.mass:g} M☉ track repeats an EEP")
    sound = np.isfinite(track.values[:, :width]).all(axis=1)
    eep, values = track.eep[sound], track.values[sound, :width]
    if len(eep) < 2 or eep[0] > eeps[0]:
        return np.full((len(eeps), width), np.nan)
    if not (2 < values[:, 1].min() <= values[:, 1].max() < 7 and values[:, 0].max() < 15):
        raise StarsweepError(f"{track.source}: its log Teff or its ages are not those of a star")
    values[:, 0] = _rising(eep, values[:, 0])
    return np.column_stack([np.interp(eeps, eep, column, right=np.nan) for column in values.T])


def _complete(table: Array, masses: Array, eeps: Array) -> float:
    """Fill one composition's (mass, EEP, column) in place. Gives the oldest age that is real."""
    present = np.flatnonzero(np.isfinite(table[:, 0, 0]))
    oldest = OLDEST
    # A track that stops for its great age would take the old stars of its heavier cell with it.
    for heavier, index in pairwise(present[::-1]):
        last = np.exp(np.nanmax(table[index, :, 0]))
        if (
            last > UNIVERSE_AGE
            and np.isnan(table[index, :, 0]).sum() > np.isnan(table[heavier, :, 0]).sum()
        ):
            follow(table[index], table[heavier], eeps)
            oldest = min(oldest, float(last))
    table[..., 0] = np.exp(table[..., 0])
    for lighter, heavier in pairwise(present):
        between = masses[lighter + 1 : heavier, None, None]
        share = (between - masses[lighter]) / (masses[heavier] - masses[lighter])
        table[lighter + 1 : heavier] = (1 - share) * table[lighter] + share * table[heavier]
    return float(oldest)


def _axes(tracks: Sequence[Track], mass: Range, feh: Range, eep: Range) -> dict[str, Array]:
    axes = {}
    for name, nodes, ends, fewest in (
        ("feh_initial", np.unique([each.feh for each in tracks]), feh, 1),
        ("afe_initial", np.unique([each.afe for each in tracks]), (-np.inf, np.inf), 1),
        ("mass_initial", np.unique([each.mass for each in tracks]), mass, 2),
        ("eep", np.unique(np.concatenate([each.eep for each in tracks])), eep, 2),
    ):
        axes[name] = nodes[covering(nodes, *ends)]
        if len(axes[name]) < fewest or ends[0] > nodes[-1] or ends[1] < nodes[0]:
            raise StarsweepError(
                f"the tracks have {len(nodes)} values of {name}, from {nodes[0]:g} to "
                f"{nodes[-1]:g}, which is too few to cover any of {ends[0]:g} to {ends[1]:g}"
            )
    if (points := math.prod(map(len, axes.values()))) > _MOST_POINTS:
        raise StarsweepError(
            f"the tracks' table would have {points:,} points, over the limit of {_MOST_POINTS:,}; "
            "narrow the range of mass or feh"
        )
    return axes


def _on_composition_axes(axes: dict[str, Array], table: Array) -> Array:
    """Do away with axes of one node, and add the initial abundances to the surface's drift."""
    if len(axes["feh_initial"]) == 1:
        axes["feh_initial"] = axes["feh_initial"] + np.array([-LONE_FEH_REACH, LONE_FEH_REACH])
        table = table.repeat(2, axis=0)
    if len(axes["afe_initial"]) == 1:
        axes["feh_initial"] = equivalent_metallicity(axes["feh_initial"], axes.pop("afe_initial"))
    if table.shape[-1] == len(_COLUMNS):
        table[..., 4] += axes["feh_initial"][:, None, None, None]
        table[..., 5] += axes.get("afe_initial", np.zeros(1))[:, None, None]
    return table if "afe_initial" in axes else table[:, 0]


def gather(
    tracks: Sequence[Track], *, mass: Range, feh: Range, eep: Range
) -> tuple[dict[str, Array], dict[str, Array], float]:
    """The arguments of `Tracks`: its axes, its columns and the oldest age."""
    tracks = _distinct(tracks)
    axes = _axes(tracks, mass, feh, eep)
    *labels, eeps = axes.values()
    width = min(each.values.shape[1] for each in tracks)
    table = np.full((*map(len, axes.values()), width), np.nan)
    places = [{node: index for index, node in enumerate(nodes)} for nodes in labels]
    unsound = []
    for each in tracks:
        place = tuple(map(dict.get, places, (each.feh, each.afe, each.mass), strict=True))
        if None not in place:
            table[place] = _on_nodes(each, eeps, width)
            unsound += [each] if np.isnan(table[place][1, 0]) else []
    if np.isnan(table[..., 1, 0]).all():
        raise StarsweepError(f"none of the tracks has sound points from EEP {eeps[0]:g} on")
    if unsound:
        print(
            f"{len(unsound)} tracks lack EEP {eeps[0]:g} or {eeps[1]:g}, as does that of "
            f"{unsound[0].mass:g} M☉ in {unsound[0].source}",
            file=sys.stderr,
        )
    oldest = min(_complete(table[each], labels[2], eeps) for each in np.ndindex(table.shape[:2]))
    table = _on_composition_axes(axes, table)
    return axes, dict(zip(_COLUMNS, np.moveaxis(table, -1, 0), strict=False)), oldest
