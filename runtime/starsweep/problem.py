"""One star's fit, put together: its terms, parameters and proposals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.forward.stars import Ranges, StarModel
from starsweep.likelihood.measurement import MeasurementTerm
from starsweep.likelihood.photometry import PhotometryTerm
from starsweep.likelihood.reddening import ImpliedDust
from starsweep.likelihood.term import Term
from starsweep.likelihood.xp import XpTerm
from starsweep.observations import Observations
from starsweep.parameters import Parameters, as_measurement
from starsweep.priors.distributions import Cauchy, Distribution, Gaussian, Tabulated
from starsweep.proposals import Blended, Held, ImpliedDistance, Independent, Proposal
from starsweep.quantities import LABEL_ERRORS
from starsweep.spectroscopy.analysis import SpectralAnalysis
from starsweep.spectroscopy.faint_lines import FaintLines
from starsweep.spectroscopy.label_proposal import LabelErrorProposal
from starsweep.state import State
from starsweep.target import Target

_CLEAR_DISTANCE = 4.0  # S/N above which a parallax or distance points to a modulus
_TELLING_COLOURS = 0.3  # their scale in Av, over the range between the prior's quartiles
_BLEND_SCALE = 1.0  # km/s, by which a first fit of one star may miss a binary's velocities
_WINDOW_RIM, _RIM_WEIGHT = 0.05, 0.005
_SURFACE = {"feh_initial": "feh", "afe_initial": "afe"}


class Problem:
    def __init__(
        self,
        model: StarModel,
        parameters: Parameters,
        observations: Observations,
        analysis: SpectralAnalysis | None,
    ) -> None:
        self.model, self.parameters, self.analysis = model, parameters, analysis
        self.observations = observations
        self._measured = {
            name: given for name, given in observations.measurements.items() if parameters.has(name)
        }
        self.photometry = PhotometryTerm(model, observations.bands) if observations.bands else None
        self._spectra = analysis.terms(model) if analysis else []
        self.terms: list[Term] = [
            *(MeasurementTerm(name, *given) for name, given in self._measured.items()),
            *filter(None, [self.photometry]),
            *([XpTerm(model, observations.xp)] if observations.xp else []),
            *self._spectra,
            *observations.terms,
        ]
        names = [term.name for term in self.terms]
        if twice := [name for name in names if names.count(name) > 1]:
            raise StarsweepError(f"two of the star's observations are named '{twice[0]}'")
        # The first fit knows of one star, seen at the highest resolution that the prior allows.
        self._known_resolution = not any(name.startswith("resolution") for name in parameters.free)
        self._as_first_fit = len(model.suffixes) == 1 and self._known_resolution

    def _distance_clues(self) -> list[tuple[Callable[[State], Array | float], float]]:
        given = list(self._measured.items())
        priors = self.parameters.priors.items()
        given += [(name, firm) for name, prior in priors if (firm := as_measurement(prior))]
        clues: list[tuple[Callable[[State], Array | float], float]] = []
        if self.photometry:
            clues.append((self.photometry.best_modulus, self.photometry.modulus_weight))
        for name, (value, error) in given:
            if name in ("distance", "parallax") and value > _CLEAR_DISTANCE * error:
                modulus = 5 * np.log10(value if name == "distance" else 1000 / value) - 5
                weight = (np.log(10) / 5 * value / error) ** 2
                clues.append((partial(lambda _, fixed: fixed, fixed=modulus), weight))
        return clues

    @cached_property
    def _dust(self) -> ImpliedDust | None:
        """If the colours tell Av far better than anything else does."""
        free, fixed = self.parameters.free, self.parameters.fixed
        if not (self.photometry and "av" in free and "rv" in fixed) or "av" in self._measured:
            return None
        dust = ImpliedDust(self.photometry, self.model.models.photometry, free["av"], fixed["rv"])
        return dust if dust.scale < _TELLING_COLOURS * self._prior_width("av") else None

    def _prior_width(self, name: str) -> float:
        return float(np.ptp(self.parameters.spread(name).quantile(np.array([0.25, 0.75]))))

    def _from_measurement(self, name: str) -> Proposal | None:
        """Near a parameter's measured value, with tails in case that is wrong."""
        given, (low, high) = self._measured.get(name), self.parameters.free[name]
        if name in _SURFACE and self.model.models.tracks.surface_is_initial:
            given = given or self._measured.get(_SURFACE[name])
        if given and low <= given[0] <= high and 2 * given[1] < self._prior_width(name):
            return Independent(name, Cauchy(*given, low, high))
        return None

    def _joint_proposals(self) -> list[Proposal]:
        """Those that depend on the trial star."""
        free, found = self.parameters.free, list[Proposal]()
        found += filter(None, [self._dust])
        if "distance" in free and (clues := self._distance_clues()):
            found.append(ImpliedDistance(clues))
        has_errors = free.keys() >= set(LABEL_ERRORS.values())
        if self.analysis and self.analysis.is_clear and self._known_resolution and has_errors:
            stars = len(self.model.suffixes)
            found.append(LabelErrorProposal(self.analysis.fit, self.model.discrepancy, stars))
        return found

    def _target(self, windows: Ranges, last: Sequence[Proposal] = ()) -> Target:
        joint, informed = [*self._joint_proposals(), *last], {}
        if self.analysis:
            scale = 0.0 if self._known_resolution else _BLEND_SCALE
            informed = self.analysis.proposals(windows, least_scale=scale)

        def alone(name: str) -> Proposal:
            if name not in informed:
                return self._from_measurement(name) or self.parameters.blind_proposal(name)
            if len(self.model.suffixes) > 1 and isinstance(peak := informed[name], Cauchy):
                return Blended(name, peak, _BLEND_SCALE)
            return Independent(name, informed[name])

        taken = {name for proposal in joint for name in proposal.names}
        first = [alone(name) for name in self.parameters.free if name not in taken]
        return Target(self.model, self.parameters, [*first, *joint], self.terms)

    def prior_target(self) -> Target:
        """Blind to the data, so that it measures the whole prior inside the models."""
        parameters = self.parameters
        blind = {name: parameters.blind_proposal(name) for name in parameters.free}
        # The distance is the one parameter whose tabulated prior no model cuts short.
        if "distance" in blind and isinstance(prior := parameters.priors["distance"], Tabulated):
            blind["distance"] = Independent("distance", prior)
        return Target(self.model, parameters, list(blind.values()), self.terms)

    def exact_target(self) -> Target:
        return self._target(self.analysis.wide_windows() if self.analysis else {})

    def _spread(self, name: str, windows: Ranges) -> Distribution | None:
        """What is known of a velocity without its spectrum."""
        if name not in self.parameters.free:
            return None
        prior = Gaussian(*self._measured[name]) if name in self._measured else None
        return (prior or self.parameters.priors[name]).proposal(*windows[name])

    def quick_targets(self) -> tuple[Target, Target] | None:
        """One with shortcuts for the spectra, if any apply, and the exact one on its points."""
        if not (self.analysis and self._known_resolution and self.analysis.has_shortcuts):
            return None
        if not self._as_first_fit:
            return self._binary_targets(self.analysis)
        windows, shortcuts = self.analysis.narrow_windows(), {}
        held, drawn = list[Proposal](), list[Proposal]()
        for term in self._spectra:
            spread = self._spread("vrad" + term.tag, windows)
            shortcuts[term.name] = shortcut = self.analysis.shortcut(term, spread)
            if spread and isinstance(shortcut, FaintLines):
                held.append(Held("vrad" + term.tag, spread))
                drawn.append(shortcut)
        quick = replace(self._target(windows, held), shortcuts=shortcuts)
        return quick, self._target(windows, drawn)

    def _binary_targets(self, analysis: SpectralAnalysis) -> tuple[Target, Target] | None:
        pairs = zip(self._spectra, analysis.searches, strict=True)
        shortcuts = {
            term.name: analysis.binary_shortcut(term) for term, x in pairs if x.found_lines
        }
        exact = self.exact_target()
        return (replace(exact, shortcuts=shortcuts), exact) if shortcuts else None

    def overflows_windows(self, state: State, weights: Array) -> bool:
        """Whether the quick target's windows cut into the posterior. A binary's has none."""
        if not (self.analysis and self._as_first_fit):
            return False
        wide = self.analysis.wide_windows()
        for name, ends in self.analysis.narrow_windows().items():
            for end, limit in zip(ends, wide[name], strict=True):
                near = np.abs(state[name] - end) < _WINDOW_RIM * np.ptp(ends)
                if end != limit and weights[near].sum() > _RIM_WEIGHT:
                    return True
        return False
