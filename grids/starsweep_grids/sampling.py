"""Labels that fill a domain."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from starsweep.arrays import Array
from starsweep.models.domain import Domain

# Metal-rich spectra have more structure to learn, and most stars are metal-rich.
_FEH_CROWDING = 1.6
# Most stars are little reddened.
_AV_CROWDING = 2.0


def sobol_labels(domain: Domain, names: Sequence[str], count: int, seed: int) -> Array:
    """Sobol points, shape (count, names), even in log Teff. A larger count only appends points."""
    points = qmc.Sobol(len(names), rng=seed).random_base2((count - 1).bit_length())[:count]
    unit = dict(zip(names, points.T, strict=True))
    unit["feh"] = 1 - unit["feh"] ** _FEH_CROWDING
    if "av" in unit:
        unit["av"] = unit["av"] ** _AV_CROWDING
    labels = {name: low + unit[name] * (high - low) for name, (low, high) in domain.ranges.items()}
    coolest, hottest = domain.ranges["teff"]
    labels["teff"] = coolest * (hottest / coolest) ** unit["teff"]
    lowest, highest = domain.logg_limits(labels["teff"])
    labels["logg"] = lowest + unit["logg"] * (highest - lowest)
    return np.column_stack([labels[name] for name in names])


def outline_teff(domain: Domain) -> Array:
    """Temperatures across the domain, close enough together to check its outline at."""
    return np.linspace(*domain.ranges["teff"], 500)


def trimmed(
    domain: Domain, lowest: Sequence[Sequence[float]], highest: Sequence[Sequence[float]]
) -> Domain:
    """The part of a domain between two lines, each given as its Teffs and its log gs."""
    corners = [teff for teff, _ in (*domain.lowest_logg, *domain.highest_logg)]
    ends = domain.ranges["teff"]
    teff = np.unique(np.clip([*ends, *corners, *lowest[0], *highest[0]], *ends))
    changes = {}
    for key, own, line, inner in zip(
        ("lowest_logg", "highest_logg"),
        domain.logg_limits(teff),
        (lowest, highest),
        (np.maximum, np.minimum),
        strict=True,
    ):
        if np.any((logg := inner(own, np.interp(teff, line[0], line[1]))) != own):
            changes[key] = tuple(zip(teff.tolist(), logg.tolist(), strict=True))
    return domain.model_copy(update=changes)


def require_inside(domain: Domain, outer: Domain, outer_has: str) -> None:
    """For a recipe's validator: the outline in log g lies within that of `outer`."""
    teff = outline_teff(domain)
    (low, high), (lowest, highest) = domain.logg_limits(teff), outer.logg_limits(teff)
    if np.any(outside := (low < lowest - 1e-9) | (high > highest + 1e-9)):
        first = outside.argmax()
        raise ValueError(
            f"at {teff[first]:.0f} K {outer_has} only log g {lowest[first]:.2f} to "
            f"{highest[first]:.2f}; narrow domain.ranges, lowest_logg or highest_logg"
        )


def require_ranges(domain: Domain, limits: dict[str, tuple[float, float]]) -> None:
    """For a recipe's validator: the domain has exactly these labels, within these limits."""
    if set(domain.ranges) != set(limits):
        raise ValueError(f"domain.ranges needs exactly these labels: {', '.join(limits)}")
    for name, (low, high) in limits.items():
        if domain.ranges[name][0] < low or domain.ranges[name][1] > high:
            raise ValueError(f"the range of {name} must lie within {low:g} to {high:g}")
    teff = outline_teff(domain)
    if np.any(crossed := np.greater(*domain.logg_limits(teff))):
        raise ValueError(f"at {teff[crossed][0]:.0f} K, lowest_logg is above highest_logg")
