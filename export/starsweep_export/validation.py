"""An emulator's errors on its test set, and the bias that they put on fitted labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from starsweep.arrays import Array
from starsweep.bands import usual_floor
from starsweep.models.baseline import Sample
from starsweep.models.emulators import Labels, PhotometryEmulator, SpectrumEmulator
from starsweep.models.manifest import EmulatorCard

SIGNAL_TO_NOISE = 100.0  # in each of the emulator's pixels
CONTINUUM_DEGREE = 3
PHOTOMETRIC_LABELS = ("teff", "av")
_STEP = 1e-3  # of a label's range
_MOST_ROWS = 2000


@dataclass(frozen=True)
class Validation:
    """`residuals` (n, columns) are emulated less true. `bias` and `noise` hold, for each fitted
    label, the shift of a fit to the true values and that fit's standard error, each (n,)."""

    card: EmulatorCard
    labels: dict[str, Array]
    values: Array
    residuals: Array
    bias: dict[str, Array]
    noise: dict[str, Array]


def _validate(
    card: EmulatorCard,
    emulate: Callable[[Labels], Array],
    test: Sample,
    fitted: Sequence[str],
    nuisances: Callable[[Array], Iterable[Array]],
    errors: Array | float,
) -> Validation:
    """The fits are linear about the truth, under priors as wide as the domain."""
    labels = dict(zip(card.labels, test.labels.T.astype(float), strict=True))
    model, count = emulate(labels), len(fitted)
    residuals = model - test.values
    widths = np.array([np.ptp(card.domain.ranges[name]) for name in fitted])
    shifts, noise = np.empty((2, count, len(model)))
    steps = _STEP * np.vstack([np.diag(widths), -np.diag(widths)])
    for row in range(len(model)):
        moved = {name: np.full(2 * count, values[row]) for name, values in labels.items()}
        moved |= {name: moved[name] + step for name, step in zip(fitted, steps.T, strict=True)}
        above, below = np.split(emulate(moved).astype(float), 2)
        design = np.vstack([(above - below) / (2 * _STEP), *nuisances(model[row])]) / errors
        covariance = np.linalg.inv(design @ design.T + np.diag(np.arange(len(design)) < count))
        shifts[:, row] = -widths * (covariance @ design @ (residuals[row] / errors))[:count]
        noise[:, row] = widths * np.sqrt(covariance.diagonal()[:count])
    by_name: list[dict[str, Array]] = [dict(zip(fitted, x, strict=True)) for x in (shifts, noise)]
    return Validation(card, labels, test.values, residuals, *by_name)


def _thinned(test: Sample) -> Sample:
    rows = np.sort(np.random.default_rng(0).permutation(len(test.labels))[:_MOST_ROWS])
    return Sample(test.labels[rows], test.values[rows])


def validate_spectra(emulator: SpectrumEmulator, test: Sample) -> Validation:
    """Every label is fitted, with a polynomial continuum."""
    pixels = np.linspace(-1, 1, len(emulator.wavelength))
    shapes = np.polynomial.legendre.legvander(pixels, min(CONTINUUM_DEGREE, len(pixels) - 1)).T
    card, error = emulator.card, 1 / SIGNAL_TO_NOISE
    return _validate(
        card, emulator.flux, _thinned(test), list(card.labels), lambda flux: shapes * flux, error
    )


def validate_photometry(emulator: PhotometryEmulator, test: Sample) -> Validation:
    """Teff and Av are fitted, with an offset for the distance. The errors are the bands' floors."""
    floors = np.array([usual_floor(band) for band in emulator.bands])
    offset = np.ones((1, len(floors)))
    return _validate(
        emulator.card,
        emulator.corrections,
        _thinned(test),
        PHOTOMETRIC_LABELS,
        lambda _: offset,
        floors,
    )
