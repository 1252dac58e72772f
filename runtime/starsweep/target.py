"""A posterior as the samplers see it: a likelihood over standard normal numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.stars import StarModel
from starsweep.likelihood.term import Term
from starsweep.parameters import Parameters
from starsweep.proposals import FromPrior, Proposal
from starsweep.samplers.mixture import Hint
from starsweep.samplers.samples import WALL
from starsweep.state import State


@dataclass(frozen=True)
class Target:
    """Priors, over the proposals' density, are part of that likelihood.

    So the sampler spreads its points over rare stars, such as giants, as evenly as over common
    ones. `shortcuts` stand in for the terms of the same name.
    """

    model: StarModel
    parameters: Parameters
    proposals: Sequence[Proposal]
    terms: Sequence[Term]
    shortcuts: Mapping[str, Callable[[State], Array]] = field(default_factory=dict)

    @property
    def dimensions(self) -> int:
        return len(self.parameters.free)

    @cached_property
    def _cancelled(self) -> set[str]:
        return {each.name for each in self.proposals if isinstance(each, FromPrior)}

    @property
    def hint(self) -> Hint:
        """The star's own parameters lead, and the rest follow from how it looks."""
        leading = sum(name in self.model.sampled for name in self.parameters.free)
        return Hint(leading, self._looks) if leading else Hint(self.dimensions)

    def _looks(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            state, _ = self._drawn(points)
            state.setdefault("track_error", np.zeros(len(points)))
            looks = np.log(np.array([state[name] for name in self.model.looks]))
        return np.where(np.isfinite(looks), looks, 0.0).reshape(-1, len(points)).T

    def _drawn(self, points: Array) -> tuple[State, Array]:
        """The parameters that these columns of a point give, and ln of the proposals' density."""
        fixed = self.parameters.fixed
        state = self.model.state({name: np.full(len(points), fixed[name]) for name in fixed})
        log_density, columns = np.zeros(len(points)), np.ascontiguousarray(points.T)
        for proposal in self.proposals:
            if len(columns):
                log_density += proposal.draw(columns[: len(proposal.names)], state)
                columns = columns[len(proposal.names) :]
        return state, log_density

    def trial(self, points: Array) -> tuple[State, Array]:
        """The stars at points (n, dimensions), and ln(prior / proposal); -inf outside models.

        A star outside a derived quantity's prior is behind the samplers' wall, by its miss.
        """
        # Stars off the tracks are NaN throughout, until the last line rules them out.
        with np.errstate(all="ignore"):
            state, log_density = self._drawn(points)
            log_weight, beyond = self.model.log_jacobian(state) - log_density, np.zeros(len(points))
            for name, prior in self.parameters.priors.items():
                if name in self._cancelled:
                    continue
                value = state[name]
                if name not in self.parameters.free:
                    value = np.clip(value, *prior.support)
                    beyond += np.abs(value - state[name]) / (
                        np.abs(value) + np.abs(state[name]) + 1e-3
                    )
                log_weight += prior.log_density(value, state)
            valid = np.isfinite(log_weight + state["teff" + self.model.suffixes[-1]])
            for term in self.terms:
                for domain, labels, _ in term.domains(state):
                    valid &= domain.contains(labels)
        log_weight = np.where(beyond > 0, WALL * (2 + beyond), log_weight)
        return state, np.where(valid, log_weight, -np.inf)

    def log_prior(self, points: Array) -> Array:
        return self.trial(points)[1]

    def log_likelihood(self, state: State) -> Array:
        """Of the data alone, for valid stars."""
        total = np.zeros(len(state["teff"]))
        for term in self.terms:
            # A trial star at a distance of zero is merely impossible.
            with np.errstate(divide="ignore", over="ignore"):
                total += self.shortcuts.get(term.name, term.log_likelihood)(state)
            if np.isnan(total).any():
                raise FloatingPointError(f"the likelihood of the {term.name} is NaN")
        return total

    def __call__(self, points: Array) -> Array:
        state, log_weight = self.trial(points)
        rows = np.flatnonzero(log_weight > WALL)
        if len(rows):
            log_weight[rows] += self.log_likelihood(state.take(rows))
        return log_weight
