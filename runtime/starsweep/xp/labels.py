"""The labels of the BP/RP emulator."""

from typing import Any

import numpy as np

from starsweep.arrays import Array

LABELS = {"teff": "K", "logg": "", "feh": "", "afe": "", "av": "mag", "rv": ""}
ESTIMATED = ("teff", "logg", "feh", "av")
COORDINATES = (*ESTIMATED, "rv")
USUAL_RV = 3.1
G_BAND = "GaiaDR3_G"


def usual_alpha(feh: Array) -> Array:
    """[α/Fe] along the Galaxy's sequence, which BP/RP cannot tell from [Fe/H].

    It is the centre of `TypicalAlpha`, rounded so that its slope has no jumps.
    """
    return np.asarray(0.17 - 0.15 * np.tanh(2.5 * (feh + 0.5)))


def as_coordinate(name: str, value: Any) -> Any:
    """Fits move in ln Teff, and in the other labels as they are."""
    return np.log(value) if name == "teff" else value


def labels_at(points: Array) -> dict[str, Array]:
    """The labels of points (..., `COORDINATES`)."""
    log_teff, logg, feh, av, rv = np.moveaxis(points, -1, 0)
    return dict(zip(LABELS, (np.exp(log_teff), logg, feh, usual_alpha(feh), av, rv), strict=True))
