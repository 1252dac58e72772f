"""The default priors, and those of Cargile et al. (2020)."""

from typing import Literal

from starsweep.priors.distributions import Cauchy, Fixed, Gaussian, LogUniform, Prior, Uniform
from starsweep.priors.dust import DustMap, TypicalDust
from starsweep.priors.galaxy import FARTHEST, OLDEST, YOUNGEST, Galaxy
from starsweep.priors.stellar import Kroupa, SlowRotation, TypicalAlpha

Preset = Literal["default", "h3", "cluster", "mock"]

# A sampled quantity that is not named here is uniform over the models' range.
_DEFAULT: dict[str, Prior] = {
    "mass_initial": Kroupa(),
    "age": Uniform(YOUNGEST, OLDEST),
    "radius": LogUniform(0.05, 2000.0),
    "mass_ratio": Uniform(0.3, 1.0),
    "distance": Uniform(0.0, FARTHEST),
    "av": TypicalDust(),
    "rv": Fixed(3.1),
    "vrad": Uniform(-1000.0, 1000.0),
    "vbroad": Cauchy(0.0, 8.0, 0.0, 200.0),
}
_GALAXY: dict[str, Prior] = {
    "distance": Galaxy(),
    "age": Galaxy(),
    # The disc as it is near the Sun; stars that were picked for being rare must not be pulled in.
    # The halo's tail of metal-poor stars is far longer than a Gaussian's.
    "feh_initial": Galaxy(thin_feh=(-0.05, 0.2), strays=0.02, halo_strays=0.5),
}
_PAPER: dict[Preset, dict[str, Prior]] = {
    "h3": {"distance": Galaxy(), "age": Galaxy(youngest=4.0), "av": DustMap("sfd")},
    "cluster": {"distance": Uniform(0, 50_000), "age": Uniform(6, 14), "av": Uniform(0, 1.5)},
    "mock": {
        "distance": Uniform(1000, 50_000),
        "age": Uniform(4, 14),
        "av": Gaussian(0.1, 0.015, low=0),
    },
}


def preset_priors(preset: Preset, *, has_coordinates: bool) -> dict[str, Prior]:
    if preset != "default":
        return _DEFAULT | {"vbroad": SlowRotation()} | _PAPER[preset]
    return _DEFAULT | {"afe_initial": TypicalAlpha()} | (_GALAXY if has_coordinates else {})
