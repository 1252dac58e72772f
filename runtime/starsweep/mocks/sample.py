"""A sample of mock stars, chosen by their data alone, so that a fit's ranks stay uniform."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from starsweep.arrays import Mask
from starsweep.errors import StarsweepError
from starsweep.forward.discrepancy import choose_discrepancy
from starsweep.forward.stars import TrackStar
from starsweep.mocks.observing import Telescope
from starsweep.mocks.population import draw_stars
from starsweep.models.model_set import ModelSet, load_models
from starsweep.quantities import QUANTITIES
from starsweep.settings import Settings
from starsweep.star import Star
from starsweep.state import State

MOST_MOCKS = 1_000_000
_TRIALS = 200_000
_FAINTEST = 17.5  # mag, the mean over the bands
_LUMINOUS = 2.0  # absolute magnitude
_END_OF_MAIN_SEQUENCE = 454  # EEP
_EVOLVED_SHARE = 1 / 3


class Mock(NamedTuple):
    star: Star
    truth: dict[str, float]


def track_star(models: ModelSet | str | Path | None = None, **settings: Any) -> TrackStar:
    """The star that a fit with these settings assumes."""
    loaded = load_models(models)
    return TrackStar(loaded, choose_discrepancy(loaded, Settings(**settings)))


def truth_of(state: State) -> dict[str, float]:
    """The quantities of a state of one star."""
    names = [name for name in QUANTITIES if name in state or name in state.rules]
    return {name: float(state[name][0]) for name in names}


def _detected(telescope: Telescope, rng: np.random.Generator) -> tuple[State, Mask]:
    """A batch of stars that are bright enough, and which of them look luminous."""
    assert isinstance(telescope.model, TrackStar)
    stars = telescope.measure(draw_stars(telescope.model, telescope.emulator, _TRIALS, rng), rng)
    stars = stars.take(stars["observed_magnitudes"].mean(axis=1) < _FAINTEST)
    limit = 100 * 10 ** ((_LUMINOUS - stars["observed_magnitudes"].mean(axis=1)) / 5)
    return stars, stars["observed_parallax"] < limit


def _luminous_share(telescope: Telescope) -> float:
    """How often to choose a star that looks luminous, judged from stars that are not used."""
    stars, luminous = _detected(telescope, np.random.default_rng(2**40))
    if luminous.all() or not luminous.any():
        raise StarsweepError("the models cover too few kinds of star for a mock sample")
    evolved = stars["eep"] > _END_OF_MAIN_SEQUENCE
    faint, bright = evolved[~luminous].mean(), evolved[luminous].mean()
    return float(np.clip((_EVOLVED_SHARE - faint) / max(bright - faint, 1e-9), 0, 1))


def _stream(telescope: Telescope, luminous: bool, rng: np.random.Generator) -> Iterator[State]:
    while True:
        stars, kinds = _detected(telescope, rng)
        for row in np.flatnonzero(kinds == luminous):
            yield stars.take(slice(row, row + 1))


def mock(
    count: int, *, snr: float = 30, seed: int = 0, models: ModelSet | str | Path | None = None
) -> Iterator[Mock]:
    """Stars from the default prior, a third of them evolved. `snr` 0 gives them no spectra."""
    if not 1 <= count <= MOST_MOCKS:
        raise StarsweepError(f"the number of mocks must be from 1 to {MOST_MOCKS:,}, not {count}")
    telescope = Telescope(track_star(models), snr)
    choices, noise, *draws = np.random.default_rng(seed).spawn(4)
    streams = [_stream(telescope, bool(kind), rng) for kind, rng in enumerate(draws)]
    share = _luminous_share(telescope)
    states = (next(streams[int(choices.random() < share)]) for _ in range(count))
    return (
        Mock(telescope.record(state, f"mock_{number:06d}", noise), truth_of(state))
        for number, state in enumerate(states, start=1)
    )
