"""Varied simulated stars, for the benchmarks of speed and of agreement."""

from common import on_isochrone, simulate

import starsweep as ss

# Name: EEP, age (Gyr), [Fe/H], distance (pc), S/N.
_KINDS = {
    "K dwarf": (300, 6, 0.1, 300, 30),
    "G dwarf": (370, 7, -0.4, 800, 300),
    "halo dwarf": (330, 12, -2.2, 1500, 8),
    "F star": (400, 2, 0.0, 600, 100),
    "turn-off": (450, 8, -0.6, 2500, 10),
    "halo turn-off": (445, 11, -1.8, 6000, 3),
    "subgiant": (475, 5, 0.2, 1200, 50),
    "giant": (540, 7, -0.2, 3000, 20),
    "halo giant": (570, 12, -2.6, 20_000, 15),
    "faint giant": (520, 10, -1.2, 9000, 2),
    "clump": (660, 4, 0.0, 2000, 60),
    "horizontal branch": (670, 8, -1.3, 8000, 5),
}


def parameters(name: str) -> dict[str, float]:
    eep, age, feh, distance, _ = _KINDS[name]
    return on_isochrone(eep, age, feh, 0.3 if feh < -0.5 else 0.0) | {"distance": distance}


def varied_stars(**telescope: object) -> dict[str, ss.Star]:
    return {
        name: simulate(parameters(name), **{"snr": kind[-1], "seed": seed, **telescope}).star
        for seed, (name, kind) in enumerate(_KINDS.items())
    }
