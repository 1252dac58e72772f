"""The ways to make a star: on tracks, as a free atmosphere, or as a binary."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.discrepancy import COLOURS, SPECTRUM, TRACKS, Discrepancy
from starsweep.models.model_set import ModelSet
from starsweep.priors.stellar import VELOCITY_DIFFERENCE
from starsweep.quantities import LABEL_ERRORS
from starsweep.state import Rule, State

SECONDARY = "_secondary"
Ranges = dict[str, tuple[float, float]]

# IAU 2015 nominal values, and the seismic ones of Huber et al. (2011), ApJ 743, 143.
SUN_TEFF, SUN_LOGG, SUN_BOLOMETRIC = 5772.0, 4.43807, 4.74
_SUN_NUMAX, _SUN_DELTA_NU = 3090.0, 135.1
_SUN_DIAMETER_AT_1_PC = 9.30093  # mas

_DERIVED: dict[str, Rule] = {
    "blend_teff": lambda s: s["colour_teff"],
    "parallax": lambda s: 1000 / s["distance"],
    "distance_modulus": lambda s: 5 * np.log10(s["distance"]) - 5,
    "angular_diameter": lambda s: _SUN_DIAMETER_AT_1_PC * s["radius"] / s["distance"],
    "numax": lambda s: _SUN_NUMAX * s["mass"] / s["radius"] ** 2 * np.sqrt(SUN_TEFF / s["teff"]),
    "delta_nu": lambda s: _SUN_DELTA_NU * np.sqrt(s["mass"] / s["radius"]) / s["radius"],
}
_ON_TRACKS = ("teff", "logg", "feh", "afe", "mass", "radius", "luminosity", "age", "age_per_eep")


def atmosphere(state: State, suffix: str) -> dict[str, Array]:
    """The surface labels of the primary (suffix "") or of the secondary."""
    return {name: state[name + suffix] for name in ("teff", "logg", "feh", "afe")}


class StarModel(ABC):
    """Says which quantities are sampled, and holds the rules that derive the others."""

    suffixes: tuple[str, ...] = ("",)  # of each shining component's quantities
    looks: tuple[str, ...] = ()  # what the data see, of all that the sampled quantities give

    def __init__(self, models: ModelSet, discrepancy: Discrepancy) -> None:
        self.models, self.discrepancy = models, discrepancy
        self._offsets = np.array([*map(discrepancy.offset, models.manifest.photometry.bands)], "f4")
        self.rules = _DERIVED | {"absolute_magnitudes": self._total_magnitudes}
        for suffix in self.suffixes:
            self.rules |= {
                "colour_teff" + suffix: partial(self._colour_teff, suffix=suffix),
                "own_magnitudes" + suffix: partial(self._own_magnitudes, suffix=suffix),
                "error_moments" + suffix: partial(self._error_moments, suffix=suffix),
                "seen_labels" + suffix: partial(self._seen_labels, suffix=suffix),
            }

    @property
    @abstractmethod
    def sampled(self) -> Ranges:
        """The sampled quantities, with the limits that the models set."""

    def state(self, values: Mapping[str, Array]) -> State:
        return State(values, self.rules)

    def log_jacobian(self, state: State) -> Array | float:
        """From the quantities that the priors are stated in to those that are sampled."""
        return 0.0

    def photometry_labels(self, state: State, suffix: str) -> dict[str, Array]:
        seen = {"teff": state["colour_teff" + suffix], "av": state["av"], "rv": state["rv"]}
        return atmosphere(state, suffix) | seen

    def _colour_teff(self, state: State, suffix: str) -> Array:
        teff, logg, feh, _ = atmosphere(state, suffix).values()
        mean, sigma = self.discrepancy.moments(COLOURS, teff, logg, feh)
        return np.asarray(teff * np.exp(mean + sigma * state["colour_error"]))

    def _error_moments(self, state: State, suffix: str) -> Array:
        """The mean and σ of the errors in the labels that a spectrum sees, shape (n, 2, 4)."""
        own = (state[name + suffix] for name in ("teff", "logg", "feh"))
        return np.array(self.discrepancy.moments(SPECTRUM, *own)).transpose(2, 0, 1)

    def _seen_labels(self, state: State, suffix: str) -> Array:
        """Teff, log g, [Fe/H] and [α/Fe] as a spectrum sees them, shape (n, 4)."""
        mean, sigma = state["error_moments" + suffix].transpose(1, 2, 0)
        seen = mean + sigma * (self.discrepancy.root @ [state[n] for n in LABEL_ERRORS.values()])
        teff, *others = atmosphere(state, suffix).values()
        seen[0] = teff * np.exp(seen[0])
        seen[1:] += others
        return np.asarray(seen.T)

    def _own_magnitudes(self, state: State, suffix: str) -> Array:
        """At 10 pc but behind the dust, shape (n, the models' bands)."""
        bolometric = SUN_BOLOMETRIC - 2.5 * np.log10(state["luminosity" + suffix])
        corrections = self.models.photometry.corrections(self.photometry_labels(state, suffix))
        return np.asarray(bolometric[:, None].astype(np.float32) - corrections + self._offsets)

    def _total_magnitudes(self, state: State) -> Array:
        total, *others = (state["own_magnitudes" + suffix] for suffix in self.suffixes)
        for other in others:
            total = total - 2.5 * np.log10(1 + 10 ** (0.4 * (total - other)))
        return total


class FreeStar(StarModel):
    """An atmosphere and a radius, with no tracks."""

    def __init__(self, models: ModelSet, discrepancy: Discrepancy) -> None:
        super().__init__(models, discrepancy)
        self.rules["mass"] = lambda s: 10 ** (s["logg"] - SUN_LOGG) * s["radius"] ** 2
        self.rules["luminosity"] = lambda s: (s["radius"] * (s["teff"] / SUN_TEFF) ** 2) ** 2

    @property
    def sampled(self) -> Ranges:
        ranges = self.models.manifest.photometry.domain.ranges
        return {name: ranges[name] for name in ("teff", "logg", "feh", "afe")}


class TrackStar(StarModel):
    """A star on the tracks, whose Teff may be off theirs at the same luminosity."""

    looks: tuple[str, ...] = ("teff", "luminosity")

    def __init__(self, models: ModelSet, discrepancy: Discrepancy) -> None:
        super().__init__(models, discrepancy)
        for suffix in self.suffixes:
            for name in _ON_TRACKS:
                self.rules[name + suffix] = partial(self._evolve, name=name, suffix=suffix)

    @property
    def sampled(self) -> Ranges:
        names = ("feh_initial", "afe_initial", "mass_initial", "eep")
        return {name: self.models.tracks.ranges[name] for name in names}

    def log_jacobian(self, state: State) -> Array:
        return np.log(state["age_per_eep"])

    def _evolve(self, state: State, name: str, suffix: str) -> Array:
        """Fill in all that the tracks give, and return one of them."""
        found = self.models.tracks.interpolate(
            state["mass_initial" + suffix],
            state["eep" + suffix],
            state["feh_initial"],
            state["afe_initial"],
        )
        teff = np.exp(np.log(10) * found["log_teff"])
        found["luminosity"] = np.exp(np.log(10) * found["log_luminosity"])
        logg = SUN_LOGG + np.log10(
            found["mass"] / found["luminosity"] * np.square(teff**2 / SUN_TEFF**2)
        )
        mean, sigma = self.discrepancy.moments(TRACKS, teff, logg, found["feh"])
        shift = mean + sigma * state["track_error"]
        found["teff"], found["logg"] = teff * np.exp(shift), logg + 4 / np.log(10) * shift
        found["radius"] = np.sqrt(found["luminosity"]) * (SUN_TEFF / found["teff"]) ** 2
        state.update({key + suffix: found[key] for key in _ON_TRACKS})
        return found[name]


def _secondary_velocity(state: State, tag: str) -> Array:
    return state["vrad" + tag] + state["vrad_difference" + tag]


def _secondary_share(state: State) -> Array:
    """Of the two stars' luminosity."""
    return 1 / (1 + state["luminosity"] / state["luminosity" + SECONDARY])


def _blend_teff(state: State) -> Array:
    """Roughly that of the one star whose colours are those of the two."""
    first, second = state["colour_teff"], state["colour_teff" + SECONDARY]
    return first + state["secondary_share"] * (second - first)


class BinaryStar(TrackStar):
    """Two unresolved stars of one age and composition."""

    suffixes = ("", SECONDARY)
    looks = (*TrackStar.looks, "luminosity" + SECONDARY)

    def __init__(self, models: ModelSet, discrepancy: Discrepancy, tags: Iterable[str]) -> None:
        """`tags` end the names of each spectrum's velocities."""
        super().__init__(models, discrepancy)
        self._tags = list(tags)
        for tag in self._tags:
            self.rules["vrad" + tag + SECONDARY] = partial(_secondary_velocity, tag=tag)
        self.rules |= {"secondary_share": _secondary_share, "blend_teff": _blend_teff}
        self.rules["mass_initial" + SECONDARY] = lambda s: s["mass_ratio"] * s["mass_initial"]
        self.rules["eep" + SECONDARY] = self._secondary_eep

    @property
    def sampled(self) -> Ranges:
        apart = {"vrad_difference" + tag: VELOCITY_DIFFERENCE.support for tag in self._tags}
        return super().sampled | {"mass_ratio": (0.0, 1.0)} | apart

    def _secondary_eep(self, state: State) -> Array:
        tracks, mass = self.models.tracks, state["mass_initial" + SECONDARY]
        eep = tracks.eep_at_age(mass, state["age"], state["feh_initial"], state["afe_initial"])
        # A companion that is still contracting is taken at its zero-age main sequence.
        return np.maximum(eep, tracks.ranges["eep"][0])
