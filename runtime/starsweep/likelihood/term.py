"""What a kind of observation must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from starsweep.arrays import Array
from starsweep.models.domain import Domain
from starsweep.state import State

View = dict[str, Array]
Call = tuple[Domain, dict[str, Array], str]

_FALSE_ALARM = 1e-4


def log_gaussian_norm(sigma: Array | float) -> float:
    return float(-np.sum(np.log(np.sqrt(2 * np.pi) * sigma)))


def is_improbable(chi_square: float, count: int) -> bool:
    return bool(chdtrc(count, chi_square) < _FALSE_ALARM)


class Term(ABC):
    """One observation's likelihood. It sees only states that are inside its domains.

    `name` is what flags call it. A term that is given to a `Star` lists in `quantities` what it
    depends on, so that the fit has them and reports them.
    """

    name: str
    quantities: tuple[str, ...] = ()

    @abstractmethod
    def log_likelihood(self, state: State) -> Array:
        """Normalised, shape (n,)."""

    @abstractmethod
    def fits_poorly(self, best: State) -> bool:
        """Whether the best star (a state of one row) fails to explain the observation."""

    def domains(self, state: State) -> Iterator[Call]:
        """For each call of an emulator: its domain, the labels passed, and the star's suffix."""
        yield from ()

    def note(self) -> str:
        """What the user should know of how the observation was used."""
        return ""

    def view(self, best: State) -> View:
        """The data beside the best model, for plots."""
        return {}
