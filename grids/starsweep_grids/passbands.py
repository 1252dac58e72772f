"""The curve of each band, as a response per photon."""

from typing import Any

import numpy as np

_SEDPY_NAMES = {
    **{f"GaiaDR2_{band}": f"gaia_{band.lower()}_dr2rev" for band in ("G", "BP", "RP")},
    **{f"GaiaDR3_{band}": f"gaia_{band.lower()}" for band in ("G", "BP", "RP")},
    **{f"2MASS_{band}": f"twomass_{band}" for band in ("J", "H", "Ks")},
    **{f"WISE_W{number}": f"wise_w{number}" for number in "1234"},
    **{f"PS_{band}": f"panstarrs_{band}" for band in "grizy"},
    **{f"SDSS_{band}": f"sdss_{band}0" for band in "ugriz"},
    # sedpy files Tycho's curves under the satellite's name.
    **{f"Tycho_{band}": f"hipparcos_{band}" for band in "BV"},
    **{f"GALEX_{band}": f"galex_{band}" for band in ("FUV", "NUV")},
}
# sedpy starts this curve at 500 Å, a misprint that lets in the ultraviolet of hot stars.
_TYCHO_B_STARTS = 3500.0  # Å

# Table 1 of Bessell & Murphy (2012, PASP 124, 140), which revises the 1990 curves that sedpy has:
# the first and last wavelength (Å), then evenly spaced responses in parts per thousand.
_JOHNSON_COUSINS = {
    "Bessell_U": "3000 4200  0 19 68 167 278 398 522 636 735 813 885 940 980 1000 1000 974 918 "
    "802 590 355 194 107 46 3 0",
    "Bessell_B": "3600 5600  0 31 137 584 947 1000 1000 957 895 802 682 577 474 369 278 198 125 "
    "78 36 8 0",
    "Bessell_V": "4700 7400  0 33 176 485 811 986 1000 955 865 750 656 545 434 334 249 180 124 "
    "75 41 22 14 11 8 6 4 2 1 0",
    "Bessell_R": "5500 9100  0 247 780 942 998 1000 974 940 901 859 814 760 713 662 605 551 497 "
    "446 399 350 301 257 215 177 144 116 89 66 51 39 30 21 14 8 6 3 0",
    "Bessell_I": "7000 9200  0 90 356 658 865 960 1000 998 985 973 970 958 932 904 860 810 734 "
    "590 392 203 70 8 0",
}


def load_curve(band: str) -> Any:
    """A sedpy `Filter`."""
    from sedpy.observate import Filter

    if band in _JOHNSON_COUSINS:
        first, last, *response = map(float, _JOHNSON_COUSINS[band].split())
        wavelength = np.linspace(first, last, len(response))
        return Filter(band, data=(wavelength, np.array(response) / 1000))
    curve = Filter(_SEDPY_NAMES[band])
    if band == "Tycho_B":
        return Filter(
            band, data=(np.maximum(curve.wavelength, _TYCHO_B_STARTS), curve.transmission)
        )
    return curve
