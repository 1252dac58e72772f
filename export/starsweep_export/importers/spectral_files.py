"""The spectral networks of MINESweeper, ThePayne and The Payne, told apart by their keys."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError, suggestion
from starsweep.quantities import FURTHER_LABELS
from starsweep.readers.names import key
from starsweep.schema import Schema
from starsweep.wavelengths import FWHM_PER_SIGMA, Medium
from starsweep_export.importers.networks import (
    Activation,
    Network,
    in_kelvin,
    read_network,
    torch_keys,
)
from starsweep_grids.foreign_files import numbers, open_foreign, open_npz, read_wavelengths

LABELS = ("teff", "logg", "feh", "afe", "vmic")
KNOWN_LABELS = (*LABELS, *FURTHER_LABELS)
_SPELLINGS = {key(name): name for name in KNOWN_LABELS} | {
    "alphafe": "afe",
    "alpha": "afe",
    "vturb": "vmic",
}
_WAVELENGTHS = (2000, 250_000)  # Å
_RESOLUTIONS = (100, 1_000_000)


class _Layout(NamedTuple):
    layers: list[tuple[str, str]]
    ends: tuple[str, str]
    activation: Activation


_LAYOUTS = {
    "YST": _Layout(
        [(f"w_array_{n}", f"b_array_{n}") for n in range(3)], ("x_min", "x_max"), "leaky"
    ),
    "LinNet": _Layout(torch_keys("lin", range(1, 7)), ("xmin", "xmax"), "sigmoid"),
    "SMLP": _Layout(torch_keys("features.", (0, 2, 4, 6)), ("xmin", "xmax"), "leaky"),
}


class Given(Schema):
    """What the user says of a network, which takes the place of what its file says."""

    wavelengths: Path | None = None
    medium: Medium | None = None
    resolution: float | None = None  # λ / FWHM
    labels: tuple[str, ...] | None = None


class SpectralNetwork(NamedTuple):
    layout: str
    network: Network
    inputs: list[str | float]  # for each, a label or the value at which it is held
    wavelength: Array  # rising, Å
    medium: Medium
    resolution: float  # λ / FWHM


def _layout(file: Any) -> str:
    keys = {*file, *(f"model/{name}" for name in file.get("model", ()))}
    weights = {name for name in keys if name.endswith(".weight") or name.startswith("w_array_")}
    for name, layout in _LAYOUTS.items():
        if weights == {weight for weight, _ in layout.layers}:
            return name
    listed = ", ".join(sorted(keys)[:40])
    raise StarsweepError(f"not a {', '.join(_LAYOUTS)} or The Payne network; its keys are {listed}")


def _input(name: str) -> str | float:
    try:
        return float(name)
    except ValueError:
        if key(name) not in _SPELLINGS:
            raise StarsweepError(
                f"'{name}' is neither a label nor a number to hold an input at: give --labels, and "
                + suggestion(name, KNOWN_LABELS)
            ) from None
        return _SPELLINGS[key(name)]


def _inputs(
    file: Any, network: Network, given: Given, is_named_by_layout: bool
) -> list[str | float]:
    count, names = len(network.low), given.labels
    if names is None and "label_i" in file:
        names = tuple(file["label_i"].asstr()[:])
    elif names is None and is_named_by_layout and count <= len(LABELS):
        names = LABELS[:count]
    if names is None or len(names) != count:
        raise StarsweepError(f"it has {count} inputs: name each, as in --labels {','.join(LABELS)}")
    inputs = [_input(name) for name in names]
    if missing := [name for name in LABELS[:3] if name not in inputs]:
        raise StarsweepError(f"none of its inputs is {missing[0]}, which a fit needs")
    for number, (each, low, high) in enumerate(zip(inputs, network.low, network.high, strict=True)):
        if isinstance(each, float) and not low - 1e-6 <= each <= high + 1e-6:
            raise StarsweepError(f"input {number + 1} covers {low:g} to {high:g}, not {each:g}")
    return inputs


def _wavelength(file: Any, given: Given, pixels: int) -> tuple[Array, Medium]:
    own = [name for name in ("wavelength", "wavelengths") if name in file]
    if given.wavelengths and given.medium:
        wavelength = read_wavelengths(given.wavelengths)
    elif own and not given.wavelengths:
        wavelength = numbers(file, own[0], (None,))
    else:
        raise StarsweepError("give its pixels as --wavelengths FILE, with --medium air or vacuum")
    if len(wavelength) != pixels:
        raise StarsweepError(f"it has {pixels} outputs, for {len(wavelength)} wavelengths")
    low, high = _WAVELENGTHS
    if (np.diff(wavelength) <= 0).any() or wavelength[0] < low or wavelength[-1] > high:
        raise StarsweepError(f"its wavelengths must rise, and be in Å from {low} to {high:,}")
    return wavelength, given.medium or "vacuum"


def _resolution(file: Any, given: Given) -> float:
    if given.resolution is None and "resolution" not in file:
        raise StarsweepError("it states no resolution: give --resolution, as λ / FWHM")
    found = given.resolution
    if found is None:
        found = numbers(file, "resolution").item() / FWHM_PER_SIGMA  # The file's is λ / σ.
    if not _RESOLUTIONS[0] <= found <= _RESOLUTIONS[1]:
        raise StarsweepError(
            "λ / FWHM is {:g}, and must be {:,} to {:,}".format(found, *_RESOLUTIONS)
        )
    return float(f"{found:.6g}")


def read_spectral_network(path: Path, given: Given) -> SpectralNetwork:
    is_payne = path.suffix.lower() == ".npz"
    with (open_npz if is_payne else open_foreign)(path) as file:
        layout = _layout(file)
        network = read_network(file, *_LAYOUTS[layout], shift=0.5)
        # The Payne's users choose their own labels, in any order.
        inputs = _inputs(file, network, given, not is_payne)
        return SpectralNetwork(
            "The Payne" if is_payne else layout,
            in_kelvin(network, [each == "teff" for each in inputs]),
            inputs,
            *_wavelength(file, given, len(network.layers[-1][1])),
            _resolution(file, given),
        )
