"""SEDs at any labels: a library, completed and continued so that nothing jumps."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import NdBSpline, make_interp_spline

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.domain import Domain
from starsweep_grids.seds import LABELS, Library

# Of the default: PHOENIX, with Kurucz's models above it.
COVERAGE = Domain(
    ranges={"teff": (3000, 15_000), "logg": (-1, 5.5), "feh": (-4, 0.5), "afe": (-0.2, 0.6)},
    lowest_logg=(
        *((3500, -1.0), (4000, -0.1), (4500, 0.0), (5500, 0.0), (6000, 1.0), (8200, 1.0)),
        *((9400, 2.0), (11_000, 2.0), (12_000, 2.5)),
    ),
)
PHOENIX_ENDS = 12_000.0  # K
HOT_TEFF = np.array([PHOENIX_ENDS, 12_500, 13_000, 14_000, 15_000])
NOTES = (
    "SEDs are PHOENIX's, normalised to σT⁴. Above 12,000 K they change with Teff as Kurucz's do, "
    "and above log g 5 as Kurucz's do at 5.",
    "No SED has log g below 0. From 0 to −1 the log flux goes on along the straight line through "
    "the models at log g 1 and 0.",
    "[α/Fe] is followed for 3500–8000 K and [Fe/H] −3 to 0. Elsewhere its effect is that of the "
    "nearest such model, fading to none between 8000 and 10,000 K.",
    "Beyond 5.4 µm (W3, W4) the SEDs are Engelke's (1992) continuum, with no lines or dust shell.",
)

_DEGREES = (1, 3, 3, 1)  # Steps in log g and [Fe/H] are too wide for straight lines.
_ALPHA_FADES_BY = 1.25  # times the hottest Teff at which the library varies [α/Fe]
_MOST_VALUES = 200_000_000
_LEAST_FILLED = 0.05


def _nodes(library: Library, domain: Domain) -> list[Array]:
    """The library's values of each label that span the domain, and one more to bend towards."""
    axes = []
    for name, column in zip(LABELS, library.labels.T, strict=True):
        nodes, (low, high) = np.unique(column), domain.ranges[name]
        spare = int(name in ("teff", "feh"))
        first = np.searchsorted(nodes, low, "right") - 1 - spare
        axes.append(nodes[max(first, 0) : np.searchsorted(nodes, high) + 1 + spare])
    return axes


def _tabulate(library: Library, axes: Sequence[Array]) -> Array:
    """log flux of shape (Teff, log g, [Fe/H], [α/Fe], pixels); NaN where there is no model."""
    shape = (*map(len, axes), len(library.wavelength))
    if math.prod(shape) > _MOST_VALUES or len(library.labels) < _LEAST_FILLED * math.prod(
        shape[:4]
    ):
        raise StarsweepError(
            f"the SEDs must lie on a lattice, at least {_LEAST_FILLED:.0%} full and of at most "
            f"{_MOST_VALUES:,} fluxes, but their labels and pixels span {shape}"
        )
    matches = [np.isclose(library.labels[:, [i]], axis) for i, axis in enumerate(axes)]
    rows = np.all([match.any(axis=1) for match in matches], axis=0)
    table = np.full(shape, np.nan, dtype=np.float32)
    table[tuple(match[rows].argmax(axis=1) for match in matches)] = library.log_flux[rows]
    return table


def _fill_lone_gaps(table: Array, axis: int, nodes: Array) -> None:
    """Put a gap on the line between its neighbours on an axis, bent as the models around it are."""
    table = np.moveaxis(table, axis, 0)
    known = np.pad(~np.isnan(table[..., 0]), 1)
    between = np.roll(known, 1, axis=0) & np.roll(known, -1, axis=0)

    def line(index: int, *others: int) -> Array:
        before, after = table[index - 1, *others], table[index + 1, *others]
        share = (nodes[index] - nodes[index - 1]) / (nodes[index + 1] - nodes[index - 1])
        return np.asarray(before + share * (after - before))

    # Pairs of opposite neighbours cancel any trend in the bend; lone ones are a last resort.
    steps, sound = np.eye(4, dtype=int)[1:], known & between
    for gap in np.argwhere(between & ~known):
        sides = [[tuple(p - 1) for p in (gap + s, gap - s) if sound[tuple(p)]] for s in steps]
        pairs = [side for side in sides if len(side) == 2] or filter(None, sides)
        bends = [np.mean([table[place] - line(*place) for place in side], axis=0) for side in pairs]
        table[tuple(gap - 1)] = line(*gap - 1) + (np.median(bends, axis=0) if bends else 0)


def _filled(table: Array, *axes: Array) -> Array:
    """Gaps interpolated along each leading axis in turn, with the last value held past an end."""
    table = table.copy()
    for number, axis in enumerate(axes):
        lines = np.moveaxis(table, number, -2)
        for index in np.ndindex(lines.shape[:-2]):
            line = lines[index]
            known = ~np.isnan(line[:, 0])
            if known.any() and not known.all():
                weights = [np.interp(axis[~known], axis[known], row) for row in np.eye(known.sum())]
                line[~known] = np.transpose(weights) @ line[known]
    return table


def _complete(table: Array, teff: Array, logg: Array, feh: Array, afe: Array) -> None:
    """Fill the gaps in place, by differences from a complete neighbour, which vary slowly."""
    for axis, nodes in ((0, -1 / teff), (1, logg), (0, -1 / teff), (3, afe)):
        _fill_lone_gaps(table, axis, nodes)
    known = ~np.isnan(table[..., 0])
    usual = known.sum(axis=(0, 1, 2)).argmax()
    fullest = known[..., usual].sum(axis=(0, 2)).argmax()
    base = table[:, :, :, usual]
    base[:, fullest] = _filled(base[:, fullest], -1 / teff, feh)
    for index in (*range(fullest - 1, -1, -1), *range(fullest + 1, len(logg))):
        neighbour = base[:, index + (1 if index < fullest else -1)]
        base[:, index] = neighbour + _filled(base[:, index] - neighbour, teff, feh)
    for index in np.delete(np.arange(table.shape[3]), usual):
        hottest = teff[known[..., index].any(axis=(1, 2))].max(initial=teff[0])
        fade = np.interp(teff, (hottest, _ALPHA_FADES_BY * hottest), (1, 0))[:, None, None, None]
        effect = np.nan_to_num(_filled(table[:, :, :, index] - base, teff, logg, feh))
        table[:, :, :, index] = base + fade.astype(np.float32) * effect


def _heating(hot: Library, axes: Sequence[Array], wavelength: Array) -> Array:
    """The change in log flux from the first of `HOT_TEFF` to each of the others."""
    logg = np.union1d(axes[1], hot.labels[:, 1])
    table = _tabulate(hot, (HOT_TEFF, logg, axes[2], np.zeros(1)))
    change = _filled(np.moveaxis(table[1:] - table[0], 0, 1), logg)[np.isin(logg, axes[1])]
    inside = np.clip(wavelength, *hot.wavelength[[0, -1]])
    resampled = make_interp_spline(hot.wavelength, change.swapaxes(0, 1), k=1, axis=-1)(inside)
    return np.asarray(resampled, dtype=np.float32)


def _to_lower_gravity(logg: Array, lowest: float) -> tuple[Array, Array]:
    """Nodes down to `lowest`, and the matrix that gives their log flux from that at `logg`."""
    added = np.arange(logg[0] - 0.5, lowest - 0.5, -0.5)[::-1]
    own = np.eye(len(logg))
    # Over a whole dex, since neighbouring giants scatter too much for one step to give a slope.
    far = min(2, len(logg) - 1)
    beyond = [own[0] + (own[far] - own[0]) * (g - logg[0]) / (logg[far] - logg[0]) for g in added]
    return np.r_[added, logg], np.array([*beyond, *own])


class SedTable:
    """Interpolation within `domain`. `hot` has the models at `HOT_TEFF` that continue PHOENIX."""

    def __init__(
        self, library: Library, hot: Library | None = None, domain: Domain = COVERAGE
    ) -> None:
        axes = _nodes(library, domain)
        table = _tabulate(library, axes)
        _complete(table, *axes)
        if hot is not None:
            table = np.concatenate([table, table[-1] + _heating(hot, axes, library.wavelength)])
            axes[0] = np.r_[axes[0], HOT_TEFF[1:]]
        if np.isnan(table[..., 0]).any():
            raise StarsweepError("the SEDs have gaps in the domain that no neighbour can fill")
        # As in Wien's law, log flux is nearly linear in 1 / Teff.
        axes[0] = -1 / axes[0]
        self._varied = [index for index, axis in enumerate(axes) if len(axis) > 1]
        knots, degrees = [], []
        for index in self._varied:
            nodes = axes[index]
            mixing: Array = np.eye(len(nodes))
            if LABELS[index] == "logg":
                nodes, mixing = _to_lower_gravity(nodes, domain.ranges["logg"][0])
            spline = make_interp_spline(nodes, mixing, min(_DEGREES[index], len(nodes) - 1))
            if spline.k > 1 or len(nodes) > len(axes[index]):
                moved = np.tensordot(spline.c.astype(np.float32), table, (1, index))
                table = np.moveaxis(moved, 0, index)
            knots.append(spline.t)
            degrees.append(spline.k)
        shape = (*(table.shape[index] for index in self._varied), -1)
        self._spline = NdBSpline(tuple(knots), table.reshape(shape), tuple(degrees))

    def log_flux(self, labels: Array) -> Array:
        """Shape (n, pixels), on the library's wavelengths, for labels (n, 4). The scale is free."""
        places = np.column_stack([-1 / labels[:, 0], labels[:, 1:]])
        return np.asarray(self._spline(places[:, self._varied]))
