"""The bands of imported networks: what is known or stated of them, and whether that can be."""

import re
from collections.abc import Sequence

import numpy as np

from starsweep.bands import unambiguous_band
from starsweep.errors import StarsweepError
from starsweep.models.manifest import BandCard
from starsweep.models.model_set import ModelSet, load_models
from starsweep_export.importers.networks import Network
from starsweep_grids.filters import AB_ZERO_POINT
from starsweep_grids.photometry_recipe import LABELS

_BAND = re.compile(r"(?a)(\w[\w.+-]{0,39})=(AB|Vega):(\d{3,6}(?:\.\d*)?)", re.IGNORECASE)
_SUN = (5772, 4.44, 0, 0, 0, 3.1)  # in the order of `LABELS`
_SMOOTH_FROM = 6000.0  # Å; the Sun's AB magnitude changes slowly beyond it
_ALIKE = 0.15  # mag, by which SEDs and the widths of bands can differ there


def _vega_zero_point(wavelength: float) -> float:
    """Jy, between those of the shipped bands."""
    bands = load_models().manifest.photometry.bands.values()
    points = sorted((band.wavelength, band.zero_point) for band in bands if band.system == "Vega")
    return float(np.exp(np.interp(np.log(wavelength), *np.log(points).T)))


def known_bands(base: ModelSet, described: Sequence[str]) -> dict[str, BandCard]:
    """The shipped ones, those of `base`, and those `described` as in TESS=Vega:7450."""
    known = load_models().manifest.photometry.bands | base.manifest.photometry.bands
    for text in described:
        if not (match := _BAND.fullmatch(text)) or not (wavelength := float(match[3])):
            raise StarsweepError(
                f"--band {text}: give a name, AB or Vega, and Å, as in TESS=Vega:7450"
            )
        # A band's zero point only places its flux in the plots.
        is_ab = match[2].upper() == "AB"
        zero_point = AB_ZERO_POINT if is_ab else round(_vega_zero_point(wavelength))
        known[unambiguous_band(match[1])] = BandCard(
            system="AB" if is_ab else "Vega", wavelength=wavelength, zero_point=zero_point
        )
    return known


def require_system(band: str, card: BandCard, network: Network) -> None:
    """Refuse a network whose Sun-like star is plainly in the other magnitude system.

    The shipped emulator says what such a star should be. In the blue, the systems are too alike.
    """
    emulator, count = load_models().photometry, len(network.low)
    star = np.array([_SUN], dtype=float)
    star[:, :count] = star[:, :count].clip(network.low, network.high)
    labels = dict(zip(LABELS, star.T, strict=True))
    if card.wavelength < _SMOOTH_FROM or not emulator.card.domain.contains(labels).all():
        return
    shipped = [emulator.card.bands[name] for name in emulator.bands]
    waves, zero_points = np.array([(each.wavelength, each.zero_point) for each in shipped]).T
    in_ab = emulator.corrections(labels)[0] + 2.5 * np.log10(zero_points / AB_ZERO_POINT)
    order = waves.argsort()
    expected = np.interp(np.log(card.wavelength), np.log(waves[order]), in_ab[order])
    miss = network(star[:, :count]).item() - expected
    vega = 2.5 * np.log10(AB_ZERO_POINT / _vega_zero_point(card.wavelength))
    misses = {"AB": abs(miss), "Vega": abs(miss - vega)}
    other = "Vega" if card.system == "AB" else "AB"
    if misses[other] < _ALIKE and misses[card.system] > 2 * _ALIKE:
        raise StarsweepError(
            f"its corrections look like {other}'s, and are {misses[card.system]:.2f} mag from "
            f"{card.system}'s: give --band {band}={other}:{card.wavelength:.0f}, and {other} "
            "magnitudes in fits"
        )
