"""Independent draws from the default prior."""

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.spectra import spectrum_labels
from starsweep.forward.stars import TrackStar
from starsweep.models.emulators import SpectrumEmulator
from starsweep.priors.distributions import Distribution, Fixed, Prior, Uniform
from starsweep.priors.dust import TypicalDust
from starsweep.priors.presets import preset_priors
from starsweep.priors.stellar import TypicalAlpha
from starsweep.state import State


def draw_stars(
    model: TrackStar, emulator: SpectrumEmulator | None, trials: int, rng: np.random.Generator
) -> State:
    """Those of `trials` stars that are alive and inside the models, `emulator` included."""
    tracks, dust = model.models.tracks, model.models.manifest.photometry.domain
    priors: dict[str, Prior] = {"feh_initial": Uniform(*tracks.ranges["feh_initial"])}
    if emulator:
        domain = emulator.card.domain
        priors |= {name: Uniform(*domain.ranges[name]) for name in ("vmic", *domain.further)}
    priors |= preset_priors("default", has_coordinates=False) | model.discrepancy.priors()
    del priors["radius"], priors["mass_ratio"]
    values: dict[str, Array] = {}
    for name, prior in priors.items():
        if isinstance(prior, Fixed):
            values[name] = np.full(trials, prior.value)
        elif isinstance(prior, TypicalDust | TypicalAlpha):
            values[name] = prior.quantile(rng.random(trials), values)
        else:
            assert isinstance(prior, Distribution)
            values[name] = prior.quantile(rng.random(trials))
    stars = model.state(values)
    stars["eep"] = tracks.eep_at_age(
        *(stars[name] for name in ("mass_initial", "age", "feh_initial", "afe_initial"))
    )
    stars = stars.take(np.isfinite(stars["eep"]))
    inside = dust.contains(model.photometry_labels(stars, ""))
    if emulator:
        inside &= emulator.card.domain.contains(spectrum_labels(stars))
    return stars.take(inside)
