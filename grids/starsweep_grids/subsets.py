"""The division of a grid into rows to train on, to choose weights by, and to report errors on."""

import math
from enum import IntEnum

import numpy as np

from starsweep.arrays import Indices


class Subset(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


def draw_subsets(count: int, seed: int) -> Indices:
    """A `Subset` for each of `count` models: 5% to validate and 10% to test, at random."""
    test = math.ceil(count / 10)
    validation = min(math.ceil(count / 20), count - test)
    subsets = np.repeat(list(Subset), [count - validation - test, validation, test])
    return np.random.default_rng(seed).permutation(subsets)
