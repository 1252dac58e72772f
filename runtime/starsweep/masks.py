"""Regions of a spectrum to leave out of a fit."""

from collections.abc import Sequence

import numpy as np

from starsweep.arrays import Array, Mask
from starsweep.errors import StarsweepError, suggestion
from starsweep.spectrum import Spectrum
from starsweep.values import floats
from starsweep.wavelengths import LIGHT_SPEED, Medium, convert_medium

# Å in air, at rest. A line is a region of no width.
_TELLURIC = (
    *((line, line) for line in (5577.34, 6300.30, 6363.78)),  # [O I] airglow
    (5880, 5990),  # H2O
    (6274, 6330),  # O2 γ
    (6465, 6580),  # H2O
    (6866, 7060),  # O2 B, H2O
    (7160, 7400),  # H2O
    (7592, 7720),  # O2 A
    (8120, 8380),  # H2O
    (8940, 9900),  # H2O
    (11_000, 11_650),  # H2O
    (12_600, 12_780),  # O2
    (13_200, 15_000),  # H2O
    (17_800, 20_250),  # H2O, CO2
    (20_450, 20_750),  # CO2
)
_INTERSTELLAR_LINES = (
    *(3933.66, 3968.47),  # Ca II
    *(4226.73, 4232.55, 4300.31),  # Ca I, CH+, CH
    *(5889.95, 5895.92),  # Na I
    *(7664.90, 7698.96),  # K I
)
_DIFFUSE_BANDS = (
    (5778.5, 5782.5),
    (5796.0, 5798.2),
    (6195.4, 6196.6),
    (6279.0, 6289.0),
    (6378.6, 6380.0),
    (6612.5, 6615.0),
    (8616.0, 8625.0),
    (15_263.0, 15_274.0),
)
# Each with a margin in km/s: for the Earth's orbit, and for that and the gas's own motion.
_NAMED = {
    "telluric": (_TELLURIC, 35.0),
    "interstellar": ((*((line, line) for line in _INTERSTELLAR_LINES), *_DIFFUSE_BANDS), 80.0),
}
MASK_NAMES = tuple(_NAMED)
# Cores that form in the chromosphere or out of LTE: Å in air, and half-widths in km/s.
_CORES = {
    **dict.fromkeys((3933.66, 3968.47), 80.0),  # Ca II H and K
    **dict.fromkeys((4101.73, 4340.46, 4861.32, 6562.80), 60.0),  # Hδ to Hα
    **dict.fromkeys((8498.02, 8542.09, 8662.14), 30.0),  # the Ca II triplet
}


def in_line_cores(rest: Array, medium: Medium, sigma: Array) -> Mask:
    """Which pixels see such a core. `rest` is in Å in the star's frame; `sigma` is in km/s."""
    centres = convert_medium(np.array(list(_CORES)), "air", medium)
    away = LIGHT_SPEED * np.abs(rest[:, None] / centres - 1)
    return np.asarray((away < np.array(list(_CORES.values())) + 2 * sigma[:, None]).any(axis=1))


def _named_regions(name: str, spectrum: Spectrum) -> Array:
    if name.lower() not in _NAMED:
        raise StarsweepError(f"unknown mask '{name}'; {suggestion(name, MASK_NAMES)}")
    regions, margin = _NAMED[name.lower()]
    widening = margin / LIGHT_SPEED + 1 / spectrum.resolution.min(initial=np.inf)
    widened = np.array(regions) * [1 - widening, 1 + widening]
    return convert_medium(widened, "air", spectrum.medium)


def _given_region(pair: Sequence[float]) -> Array:
    ends = [floats(end, "a mask", "Angstrom") for end in pair] if np.iterable(pair) else []
    if len(ends) != 2 or ends[0].ndim or ends[1].ndim or not ends[0] < ends[1]:
        raise StarsweepError(f"a mask is a name or (first, last) in Å, rising, not {pair}")
    return np.array([ends])


def apply_masks(spectrum: Spectrum, masks: Sequence[str | Sequence[float]]) -> Spectrum:
    """`spectrum` without the masked pixels; an order that is wholly masked is left with none.

    Each mask is one of `MASK_NAMES`, or (first, last) in Å in the spectrum's own medium.
    """
    keep = np.ones(spectrum.wavelength.shape, dtype=bool)
    for mask in [masks] if isinstance(masks, str) else masks:
        regions = _named_regions(mask, spectrum) if isinstance(mask, str) else _given_region(mask)
        for first, last in regions:
            keep &= (spectrum.wavelength < first) | (spectrum.wavelength > last)
    return spectrum if keep.all() else spectrum.select(keep)
