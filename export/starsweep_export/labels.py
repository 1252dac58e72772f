"""What an emulator's card says of its labels."""

from collections.abc import Iterable

_UNITS = {
    "teff": "K",
    "logg": "log10(cm/s2)",
    "feh": "dex",
    "afe": "dex",
    "vmic": "km/s",
    "av": "mag",
    "rv": "",
    "vmacro": "km/s",
    "c12_c13": "",
}
# A fit has these labels even if an emulator does not, and its spectra then ignore them.
IGNORED_RANGES = {"afe": (-0.2, 0.6), "vmic": (0.3, 3.0)}


def with_units(labels: Iterable[str]) -> dict[str, str]:
    return {name: _UNITS.get(name, "dex") for name in labels}
