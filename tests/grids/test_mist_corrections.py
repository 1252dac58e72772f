"""Against MIST's bolometric corrections, which come from other SEDs, filters and code.

Run with -s to print the figures that the docs quote.
"""

import io
from functools import cache

import h5py
import numpy as np
import pytest

from starsweep.bands import BANDS
from starsweep.models.model_set import load_models
from starsweep_grids import seds, sources
from starsweep_grids.photometry import Photometer
from starsweep_grids.photometry_recipe import PhotometryRecipe

BEYOND_G_TO_W2 = ("GALEX_FUV", "GALEX_NUV", "SDSS_u", "Bessell_U", "WISE_W3", "WISE_W4")
G_TO_W2 = [band for band in BANDS if band not in BEYOND_G_TO_W2]
MIST_NAMES = {
    f"Gaia{release}_{band}": f"Gaia_{band}_{suffix}"
    for release, suffix in (("DR2", "DR2Rev"), ("DR3", "EDR3"))
    for band in ("G", "BP", "RP")
}


@cache
def mist_table():
    """Labels and corrections by name. Every system has the same rows."""
    content = sources.MIST_CORRECTIONS.read("lachesis/Datafiles/BC_tables/bc_tables.h5")
    table = {}
    with h5py.File(io.BytesIO(content)) as file:
        for system in file.values():
            names = ["teff", "logg", "feh", "av", "rv", *system["band_names"].asstr()]
            table |= dict(zip(names, system["data"][:].reshape(-1, len(names)).T, strict=True))
    return table | {"afe": 0 * table["teff"]}


def mist(teff=(4000, 7000), logg=(1.5, 5), feh=(-2, 0.5), av=(0, 0)):
    table = mist_table()
    rows = PhotometryRecipe().domain.contains(table)
    for name, (low, high) in {"teff": teff, "logg": logg, "feh": feh, "av": av}.items():
        rows &= (table[name] >= low) & (table[name] <= high)
    corrections = np.array([table[MIST_NAMES.get(band, band)][rows] for band in BANDS]).T
    return {name: column[rows] for name, column in table.items()}, corrections


def by_band(differences):
    return dict(zip(BANDS, differences.T, strict=True))


def shipped_less_mist(**ranges):
    labels, expected = mist(**ranges)
    emulator = load_models().photometry
    assert emulator.bands == tuple(BANDS)
    return by_band(emulator.corrections(labels) - expected)


def library_less_mist():
    labels, expected = mist()
    library = seds.read_library("phoenix")
    index = {tuple(row): number for number, row in enumerate(library.labels)}
    rows = np.array([index.get(key, -1) for key in zip(*map(labels.get, seds.LABELS), strict=True)])
    shared = rows >= 0
    assert shared.sum() > 150
    photometer = Photometer(list(BANDS), library.wavelength)
    dust = labels["av"][shared], labels["rv"][shared]
    return by_band(photometer.corrections(library.log_flux[rows[shared]], *dust) - expected[shared])


@pytest.mark.parametrize("compare", [library_less_mist, shipped_less_mist])
def test_fgk_stars_agree_band_by_band(compare):
    differences = compare()
    sizes = {band: np.median(np.abs(each)) for band, each in differences.items()}
    for band, each in differences.items():
        print(f"{compare.__name__} {band:11} {np.median(each):+.3f}, absolute {sizes[band]:.3f}")
    assert {band: sizes[band] for band in G_TO_W2 if sizes[band] > 0.03} == {}
    assert {band for band in BEYOND_G_TO_W2 if sizes[band] > 0.05} <= {"GALEX_FUV", "GALEX_NUV"}


@pytest.mark.parametrize("teff", [(7250, 12_000), (13_000, 15_000)])
def test_hot_stars_agree(teff):
    differences = shipped_less_mist(teff=teff, feh=(-4, 0.5))
    worst = max(np.median(np.abs(differences[band])) for band in G_TO_W2)
    print(f"{teff} K: worst band {worst:.3f}")
    assert worst < 0.05


# At log g 0, PHOENIX's own spherical models differ from MIST's by up to 0.2 mag in B.
@pytest.mark.parametrize(("logg", "largest"), [((0.5, 5.5), 0.25), ((0, 0), 0.35)])
def test_no_star_between_the_library_nodes_is_far_off(logg, largest):
    # MIST's steps in Teff and [Fe/H] are not PHOENIX's.
    differences = shipped_less_mist(teff=(4500, 15_000), logg=logg, feh=(-4, 0.5))
    worst = max(np.abs(differences[band]).max() for band in G_TO_W2)
    print(f"log g {logg}: worst star and band {worst:.3f}")
    assert worst < largest


def test_extinction_agrees_as_far_as_the_two_dust_laws_do():
    clear, dusty = shipped_less_mist(), shipped_less_mist(av=(1, 1))
    worst = max(abs(np.median(dusty[band] - clear[band])) for band in G_TO_W2)
    print(f"Av = 1: worst band {worst:.3f}")
    assert worst < 0.06
