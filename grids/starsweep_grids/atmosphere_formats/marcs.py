"""MARCS models, plane-parallel or spherical, as in `.mod` files."""

import math

import numpy as np
from scipy import constants

from starsweep_grids.atmosphere_formats.records import Labels, Model, find, layer_table

_NUMBER = r"([+-]?\d[\d.E+-]*?)"


def _stated(header: str, name: str) -> float:
    return float(find(rf"\n\s*{_NUMBER}\s+{name}", header, f"its {name}")[1])


def read_marcs(text: str) -> Model:
    count = find(r"(\d+)\s+Number of depth points", text, "its number of depth points")
    header, layers = "\n" + text[: count.start()], int(count[1])
    pattern = r"([+-]?\d\.\d+)\s*([+-]?\d\.\d+)\s+Metallicity"
    feh, afe = map(float, find(pattern, header, "its metallicity").groups())
    logg = round(math.log10(_stated(header, "Surface gravity")), 3)
    rows = text[find(r"k\s+lgTauR\s+lgTau5", text, "its structure").start() :].splitlines()
    log_depth, temperature, electrons, gas = layer_table(rows, 1, layers, (1, 4, 5, 6))
    (mass,) = layer_table(rows, layers + 2, layers, (7,))
    electron_density = electrons / (constants.k / constants.erg * temperature)
    return Model(
        "MARCS",
        Labels(_stated(header, "Teff"), logg, feh, afe),
        10**log_depth,
        np.array([mass, temperature, gas, electron_density]),
        is_spherical="No mass for plane-parallel" not in header,
    )
