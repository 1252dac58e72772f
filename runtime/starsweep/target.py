"""A posterior as the samplers see it: a likelihood over standard normal numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.stars import StarModel
from starsweep.likelihood.term import Term
from starsweep.parameters import Parameters
from starsweep.proposals import Proposal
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

    def trial(self, points: Array) -> tuple[State, Array]:
        """The stars at points (n, dimensions), and ln(prior / proposal); -inf outside the models."""
        fixed = self.parameters.fixed
        state = self.model.state({name: np.full(len(points), fixed[name]) for name in fixed})
        log_weight, columns, used = np.zeros(len(points)), np.ascontiguousarray(points.T), 0
        # Stars off the tracks are NaN throughout, until the last line rules them out.
        with np.errstate(all="ignore"):
            for proposal in self.proposals:
                log_weight -= proposal.draw(columns[used : used + len(proposal.names)], state)
                used += len(proposal.names)
            log_weight += self.model.log_jacobian(state)
            for name, prior in self.parameters.priors.items():
                log_weight += prior.log_density(state[name], state)
            valid = np.isfinite(log_weight + state["teff" + self.model.suffixes[-1]])
            for term in self.terms:
                for domain, labels in term.domains(state):
                    valid &= domain.contains(labels)
        return state, np.where(valid, log_weight, -np.inf)

    def log_prior(self, points: Array) -> Array:
        return self.trial(points)[1]

    def log_likelihood(self, state: State) -> Array:
        """Of the data alone, for valid stars."""
        total = np.zeros(len(state["teff"]))
        for term in self.terms:
            total += self.shortcuts.get(term.name, term.log_likelihood)(state)
            if np.isnan(total).any():
                raise FloatingPointError(f"the likelihood of the {term.name} is NaN")
        return total

    def __call__(self, points: Array) -> Array:
        state, log_weight = self.trial(points)
        rows = np.flatnonzero(log_weight > -np.inf)
        if len(rows):
            log_weight[rows] += self.log_likelihood(state.take(rows))
        return log_weight
