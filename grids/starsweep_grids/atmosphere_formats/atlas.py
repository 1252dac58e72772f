"""Kurucz's ATLAS9 and ATLAS12 models."""

import math
import re

import numpy as np
from scipy.integrate import cumulative_trapezoid

from starsweep.errors import StarsweepError
from starsweep_grids.atmosphere_formats.records import Labels, Model, find, layer_table

_SILICON, _NICKEL = 14, 28
# The file does not say which Sun its abundances are scaled from. Unlike iron, these two have
# stayed within 0.02 dex in the solar scales of 1989 to 2009.
_SOLAR_NICKEL, _SOLAR_SILICON_TO_NICKEL = -5.80, 1.29
_STEP = 0.05  # dex


def _abundance(header: str, number: int) -> float:
    """log10 of an element's share of all atoms, before the scale factor."""
    before, _, table = header.partition("ABUNDANCE TABLE")
    if table:
        pattern = rf"\b{number}[A-Za-z]+\s*(-\d+\.\d+)\s*(-?\d+\.\d+)"
        return sum(map(float, find(pattern, table, f"element {number}'s abundance").groups()))
    return float(find(rf"\s{number}\s*(-\d+\.\d+)", before, f"element {number}'s abundance")[1])


def _composition(header: str) -> tuple[float, float]:
    scale = re.search(r"ABUNDANCE SCALE\s*([\d.E+-]+)", header)
    if scale and float(scale[1]) <= 0:
        raise StarsweepError("its abundance scale is not positive")
    header = header[find("ABUNDANCE (SCALE|TABLE|CHANGE)", header, "its abundances").start() :]
    silicon, nickel = (_abundance(header, number) for number in (_SILICON, _NICKEL))
    metals = _STEP * round((nickel - _SOLAR_NICKEL) / _STEP)
    alpha = _STEP * round((silicon - nickel - _SOLAR_SILICON_TO_NICKEL) / _STEP)
    return round(metals + math.log10(float(scale[1]) if scale else 1), 2), round(alpha, 2)


def read_atlas(text: str) -> Model:
    deck = find(r"READ DECK6?\s*(\d+).*\n", text, "a table of layers (READ DECK6)")
    header = text[: deck.start()]
    teff, logg = find(r"TEFF\s*([\d.]+)\s*GRAVITY\s*(-?[\d.]+)", header, "Teff and log g").groups()
    table = layer_table(text[deck.end() :].splitlines(), 0, int(deck[1]), range(5))
    mass, opacity = table[0], table[4]
    depth = mass[0] * opacity[0] + cumulative_trapezoid(opacity, mass, initial=0)
    labels = Labels(float(teff), float(logg), *_composition(header))
    return Model("ATLAS", labels, np.asarray(depth), table[:4])
