"""A Gaussian measurement of any quantity: a parallax, νmax, an angular diameter..."""

from dataclasses import dataclass

import numpy as np

from starsweep.arrays import Array
from starsweep.likelihood.term import Term, is_improbable, log_gaussian_norm
from starsweep.state import State


@dataclass(frozen=True)
class MeasurementTerm(Term):
    name: str
    value: float
    error: float

    def _chi_square(self, state: State) -> Array:
        return np.square((state[self.name] - self.value) / self.error)

    def log_likelihood(self, state: State) -> Array:
        return log_gaussian_norm(self.error) - 0.5 * self._chi_square(state)

    def fits_poorly(self, best: State) -> bool:
        return is_improbable(self._chi_square(best)[0], 1)
