"""Priors to and from the tables of a settings file."""

import math
from collections.abc import Mapping
from dataclasses import fields
from numbers import Real
from typing import Any

from pydantic import ImportString, TypeAdapter

from starsweep.errors import StarsweepError, suggestion
from starsweep.priors.distributions import (
    Cauchy,
    Fixed,
    Function,
    Gaussian,
    LogUniform,
    Prior,
    Tabulated,
    Uniform,
)
from starsweep.priors.dust import DustMap, TypicalDust
from starsweep.priors.galaxy import Galaxy
from starsweep.priors.stellar import Kroupa, SlowRotation, TypicalAlpha

KINDS: dict[str, Any] = {
    "fixed": Fixed,
    "uniform": Uniform,
    "log_uniform": LogUniform,
    "gaussian": Gaussian,
    "cauchy": Cauchy,
    "tabulated": Tabulated,
    "function": Function,
    "kroupa": Kroupa,
    "slow_rotation": SlowRotation,
    "galaxy": Galaxy,
    "typical_alpha": TypicalAlpha,
    "typical_dust": TypicalDust,
    "dust_map": DustMap,
}


def as_prior(given: Any) -> Prior:
    """A prior from itself, a number (fixed), a function, or a table with a `kind`."""
    if any(hasattr(part, "unit") for part in (given, *getattr(given, "__dict__", {}).values())):
        raise StarsweepError("give plain numbers, in the quantity's own unit")
    if isinstance(given, Prior):
        return given
    if isinstance(given, Real) and not isinstance(given, bool):
        return Fixed(float(given))
    if callable(given):
        return Function(given)
    if not isinstance(given, Mapping) or "kind" not in given:
        raise StarsweepError('give a number, or a table like {kind = "uniform", low = 1, high = 2}')
    table = dict(given)
    kind = str(table.pop("kind")).lower().replace("-", "_")
    if kind not in KINDS:
        raise StarsweepError(f"unknown kind of prior '{kind}'; {suggestion(kind, KINDS)}")
    known = [field.name for field in fields(KINDS[kind])]
    for key in table.keys() - known:
        raise StarsweepError(f"unknown key '{key}'; {suggestion(key, known)}")
    if "function" in table:
        table["function"] = TypeAdapter(ImportString).validate_python(table["function"])
    prior: Prior = TypeAdapter(KINDS[kind]).validate_python(table)
    return prior


def as_table(prior: Prior) -> dict[str, Any]:
    """The inverse of `as_prior`, fit for JSON. A function is recorded by its name."""
    kinds = [name for name, kind in KINDS.items() if type(prior) is kind]
    if not kinds:
        return {"kind": type(prior).__qualname__}
    table: dict[str, Any] = {"kind": kinds[0]}
    for field in fields(KINDS[kinds[0]]):
        value = getattr(prior, field.name)
        if callable(value):
            named = value if hasattr(value, "__qualname__") else type(value)
            table[field.name] = f"{named.__module__}:{named.__qualname__}"
        elif isinstance(value, Real):
            table |= {field.name: float(value)} if math.isfinite(value) else {}
        elif value is not None:
            table[field.name] = list(value) if isinstance(value, tuple) else str(value)
    return table
