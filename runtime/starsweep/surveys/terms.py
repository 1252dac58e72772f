"""A user's own likelihood terms, for the stars of a survey."""

import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import cloudpickle
import numpy as np

from starsweep.errors import StarsweepError
from starsweep.likelihood.term import Term
from starsweep.readers import Catalogue
from starsweep.star import Star
from starsweep.state import State

TermsByName = Mapping[str, Term | Sequence[Term]]


def with_terms(catalogue: Catalogue, given: TermsByName | None) -> Catalogue:
    """Check them all before the first fit."""
    if given is None:
        return catalogue
    if not isinstance(given, Mapping):
        raise StarsweepError("a survey's terms go by the star's name, as {'18 Sco': [term]}")
    known, terms = set(catalogue.names), {}
    for key, own in given.items():
        if (name := str(key)) not in known:
            raise StarsweepError(f"terms: {catalogue.path.name} has no star named '{name}'")
        try:
            terms[name] = Star(terms=[own] if isinstance(own, Term) else own).terms
            cloudpickle.dumps(terms[name])
        except StarsweepError as error:
            raise StarsweepError(f"{name}: {error}") from error
        except (TypeError, pickle.PicklingError) as error:
            cause = f"a term cannot be sent to the workers ({error})"
            raise StarsweepError(f"{name}: {cause}") from error
    return replace(catalogue, terms=terms)


def behaviour(term: Term) -> list[str]:
    """Its names, and its values on a fixed grid, which tell whether its data or code changed."""
    sizes = np.geomspace(1e-2, 1e5, 150)
    grid = np.concatenate([-sizes, sizes])
    # Each quantity steps through the grid at its own rate, or their ratios would never vary.
    steps = np.arange(len(grid))
    values = {
        name: grid[steps * (6 * index + 1) % len(grid)]
        for index, name in enumerate(term.quantities)
    }
    found = [term.name, *term.quantities]
    with suppress(Exception), np.errstate(all="ignore"):  # it need only work on real stars
        found += [f"{value:.9g}" for value in term.log_likelihood(State(values, {}))]
    return found
