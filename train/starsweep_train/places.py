"""Where infill goes, and the features by which two places count as alike."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import torch
from torch import Tensor

from starsweep.arrays import Array, Mask
from starsweep.models.domain import Domain
from starsweep_grids.atmospheres import Atmosphere, Atmospheres, UnphysicalModelError

_ATMOSPHERE_LABELS = ("teff", "logg", "feh", "afe")
# First guesses, in standard deviations of the label.
_LENGTHS = {"teff": 4.0, "logg": 10.0, "feh": 8.0}
_OTHER_LENGTH = 24.0
_WRINKLE_LENGTH = 33.0  # dex
_MOST_WRINKLES = 32
_SPECTRA_PER_WRINKLE = 25
_WRINKLE_SAMPLE = 2000


def _cubic_terms(columns: Array) -> Array:
    padded = np.column_stack([np.ones(len(columns)), columns])
    triples = combinations_with_replacement(range(padded.shape[1]), 3)
    return np.column_stack([padded[:, triple].prod(axis=1) for triple in triples])


def _profile(atmosphere: Atmosphere, logg: float, layers: int) -> Array:
    """Shape (4 × layers,), in dex and roughly in proportion to the effect on a spectrum."""
    mass, temperature, pressure, electrons = np.log10(list(vars(atmosphere).values())[:4])
    rows = np.array([mass, 10 * temperature, pressure - mass - logg, electrons])
    return rows[:, np.minimum(np.arange(layers), len(mass) - 1)].ravel()


class Places:
    """Around a grid's labels (n, names), Teff first, and inside its domain.

    Model atmospheres are not smooth in their labels, and spectra follow their wrinkles. Those
    are cheap to compute anywhere, so they join the labels as features.
    """

    def __init__(
        self,
        labels: Array,
        names: Sequence[str],
        domain: Domain | None,
        atmospheres: Atmospheres | None,
        seed: int,
    ) -> None:
        self._labels, self._names, self._domain = labels.astype(float), list(names), domain
        self._rng = np.random.default_rng([seed, 0, 1])
        logs = np.column_stack([np.log(self._labels[:, 0]), self._labels[:, 1:]])
        self._centre, self._spread = logs.mean(axis=0), logs.std(axis=0)
        self._atmospheres = atmospheres
        count = min(_MOST_WRINKLES, len(labels) // _SPECTRA_PER_WRINKLE) if atmospheres else 0
        self._wrinkles = self._find_wrinkles(count) if count else None
        self.lengths = [_LENGTHS.get(name, _OTHER_LENGTH) for name in names]
        self.lengths += [_WRINKLE_LENGTH] * (len(self._wrinkles[1]) if self._wrinkles else 0)

    def _standard(self, labels: Array) -> Array:
        logs = np.column_stack([np.log(labels[:, 0]), labels[:, 1:]])
        return np.asarray((logs - self._centre) / np.where(self._spread > 0, self._spread, 1))

    def _clip(self, labels: Array) -> Array:
        if self._domain is None:
            return np.asarray(labels.clip(self._labels.min(axis=0), self._labels.max(axis=0)))
        clipped = self._domain.clip(dict(zip(self._names, labels.T, strict=True)))
        return np.column_stack([clipped[name] for name in self._names])

    def draw(self, count: int) -> Array:
        """Labels (count, names), scattered by half the grid's spacing, so as dense as it is."""
        rows, columns = self._labels.shape
        reach = np.sqrt(3) * self._spread * rows ** (-1 / columns)
        steps = self._rng.normal(0, reach, (count, columns))
        labels = self._labels[self._rng.integers(rows, size=count)]
        labels[:, 0] *= np.exp(steps[:, 0])
        labels[:, 1:] += steps[:, 1:]
        # Half of those that leave the domain stay on its edge, where a network is at its worst.
        edge = self._clip(labels)
        return self._clip(edge + (edge - labels) * self._rng.integers(2, size=(count, 1)))

    def _profiles(self, labels: Array) -> tuple[Array, Array, Mask]:
        """The terms of a smooth fit and the profiles, for the rows that have an atmosphere."""
        assert self._atmospheres
        columns = [self._names.index(name) for name in _ATMOSPHERE_LABELS]
        layers = len(self._atmospheres(*self._labels[0, columns]).temperature)
        profiles = np.full((len(labels), 4 * layers), np.nan)
        for row, values in enumerate(labels[:, columns]):
            try:
                profiles[row] = _profile(self._atmospheres(*values), values[1], layers)
            except UnphysicalModelError:
                continue
        sound = np.isfinite(profiles).all(axis=1)
        return _cubic_terms(self._standard(labels[sound])[:, columns]), profiles[sound], sound

    def _find_wrinkles(self, count: int) -> tuple[Array, Array]:
        """A cubic fit to the profiles, and the main patterns (count, layers) of what it leaves."""
        terms, profiles, _ = self._profiles(self.draw(min(_WRINKLE_SAMPLE, 4 * len(self._labels))))
        smooth = np.linalg.lstsq(terms, profiles)[0]
        return smooth, np.linalg.svd(profiles - terms @ smooth, full_matrices=False).Vh[:count]

    def features(self, labels: Array) -> tuple[Tensor, Mask]:
        """Shape (rows, lengths) in float64, and which rows those are: some have no atmosphere."""
        labels = labels.astype(float)
        if self._wrinkles is None:
            return torch.as_tensor(self._standard(labels)), np.full(len(labels), True)
        (smooth, patterns), (terms, profiles, sound) = self._wrinkles, self._profiles(labels)
        wrinkles = (profiles - terms @ smooth) @ patterns.T
        return torch.as_tensor(np.hstack([self._standard(labels[sound]), wrinkles])), sound
