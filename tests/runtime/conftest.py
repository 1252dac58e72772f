from types import SimpleNamespace

import numpy as np
import pytest

from starsweep.mocks.observing import Telescope
from starsweep.mocks.sample import Mock, track_star, truth_of
from starsweep.surveys import pools

DWARF = {
    **{"mass_initial": 0.9, "eep": 370, "feh_initial": -0.3, "afe_initial": 0.1},
    **{"distance": 600, "av": 0.1, "vrad": 30, "vbroad": 4, "vmic": 1.2},
}


@pytest.fixture(scope="session")
def simulate():
    """A G dwarf's data and truth, with any parameters changed. `seed=None` adds no noise."""

    def simulate(snr=30, seed=0, telescope=(), **changes):
        rng = None if seed is None else np.random.default_rng(seed)
        options = {"model": track_star(), "snr": snr, **dict(telescope)}
        star, state = Telescope(**options).observe(DWARF | changes, rng)
        return Mock(star, truth_of(state))

    return simulate


@pytest.fixture(scope="session")
def pull():
    """How many of a posterior's σ its median is from a value."""

    def pull(posterior, name, value):
        low, median, high = posterior.quantiles(name)
        return abs(median - value) / ((high - low) / 2)

    return pull


@pytest.fixture(scope="session")
def lasting_crew():
    """Real worker processes that outlive a survey, as a Dask worker's do. Each is slow to start."""
    crew = pools.Crew()
    yield SimpleNamespace(fit=crew.fit, close=lambda: None)
    crew.close()


@pytest.fixture
def warm_workers(lasting_crew, monkeypatch):
    monkeypatch.setattr(pools, "Crew", lambda: lasting_crew)
