"""Extinction curves from dust-extinction, at any Rv and wherever an SED has light."""

from typing import Any, Literal

import numpy as np
from scipy.interpolate import CubicSpline

from starsweep.arrays import Array

DustLaw = Literal["G23", "F19", "M14", "F04", "F99", "O94", "CCM89"]
RV_RANGE = (2.3, 5.6)  # of G23, within that of every other law
_WIDEST: DustLaw = "G23"
_AUTHORS = {
    "G23": "Gordon et al. (2023)",
    "F19": "Fitzpatrick et al. (2019)",
    "M14": "Maíz Apellániz et al. (2014)",
    "F04": "Fitzpatrick (2004)",
    "F99": "Fitzpatrick (1999)",
    "O94": "O'Donnell (1994)",
    "CCM89": "Cardelli, Clayton & Mathis (1989)",
}
_RV_NODES = 7


def _model(law: DustLaw) -> Any:
    from dust_extinction import parameter_averages

    return getattr(parameter_averages, law)


def reach(law: DustLaw = _WIDEST) -> tuple[float, float]:
    """The wavelengths (Å) that a law covers, a hair inside so that rounding cannot leave them."""
    least, most = _model(law).x_range
    return 1e4 / most * (1 + 1e-9), 1e4 / least * (1 - 1e-9)


def dust_note(law: DustLaw) -> str:
    """For a model card."""
    note = f"Dust follows {_AUTHORS[law]}, from dust-extinction, and reddens each SED before it is "
    if law == _WIDEST:
        return note + "integrated."
    first, last = reach(law)
    return note + (
        f"integrated. Outside its {first:.0f}–{last:.0f} Å the curve has the shape of "
        f"{_AUTHORS[_WIDEST]}, scaled to meet it."
    )


def _curve(law: DustLaw, rv: float, wavelength: Array) -> Array:
    from astropy import units

    lit, covered = (np.clip(wavelength, *reach(each)) * units.AA for each in (_WIDEST, law))
    widest = _model(_WIDEST)(Rv=rv)
    return np.asarray(_model(law)(Rv=rv)(covered) * widest(lit) / widest(covered))


class Extinction:
    """A law on fixed wavelengths (Å)."""

    def __init__(self, law: DustLaw, wavelength: Array) -> None:
        # Every law is linear in 1 / Rv, or very nearly.
        inverse = np.linspace(1 / RV_RANGE[1], 1 / RV_RANGE[0], _RV_NODES)
        self._curves = np.array(
            [_curve(law, rv, wavelength) for rv in np.clip(1 / inverse, *RV_RANGE)]
        )
        self._weights = CubicSpline(inverse, np.eye(_RV_NODES))

    def magnitudes(self, av: Array, rv: Array) -> Array:
        """Shape (n, pixels), for dust of shape (n,)."""
        return np.asarray(av[:, None] * self._weights(1 / rv) @ self._curves)
