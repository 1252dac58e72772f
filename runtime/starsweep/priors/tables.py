"""Priors to and from the tables of a settings file."""

import math
import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from inspect import isabstract
from numbers import Real
from typing import Any

from pydantic import ImportString, TypeAdapter
from pydantic.alias_generators import to_snake

import starsweep.priors
from starsweep.errors import StarsweepError, suggestion
from starsweep.priors.distributions import Fixed, Function, Prior


def _defined(base: Any = Prior) -> Iterator[Any]:
    """The public dataclasses of priors so far, the older of two namesakes first."""
    for kind in base.__subclasses__():
        if not (isabstract(kind) or kind.__name__.startswith("_")) and is_dataclass(kind):
            yield kind
        yield from _defined(kind)


@cache
def shipped_kinds() -> dict[str, Any]:
    """The priors of this package, by their `kind`: `log_uniform` for `LogUniform`."""
    found = pkgutil.iter_modules(starsweep.priors.__path__, "starsweep.priors.")
    modules = [import_module(module.name).__name__ for module in found]
    return {to_snake(kind.__name__): kind for kind in _defined() if kind.__module__ in modules}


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
    kinds = {to_snake(each.__name__): each for each in _defined()} | shipped_kinds()
    name = str(table.pop("kind"))
    kind = name.lower().replace("-", "_")
    kind = kind if kind in kinds else to_snake(name)
    if kind not in kinds:
        raise StarsweepError(f"unknown kind of prior '{name}'; {suggestion(kind, kinds)}")
    known = [field.name for field in fields(kinds[kind])]
    for key in table.keys() - known:
        raise StarsweepError(f"unknown key '{key}'; {suggestion(key, known)}")
    if "function" in table:
        table["function"] = TypeAdapter(ImportString).validate_python(table["function"])
    prior: Prior = TypeAdapter(kinds[kind]).validate_python(table)
    return prior


def as_table(prior: Prior) -> dict[str, Any]:
    """The inverse of `as_prior`, fit for JSON. A function is recorded by its name."""
    kind: Any = type(prior)
    is_shipped = kind in shipped_kinds().values()
    table: dict[str, Any] = {"kind": to_snake(kind.__name__) if is_shipped else kind.__qualname__}
    for field in fields(kind) if is_dataclass(kind) else ():
        value = getattr(prior, field.name)
        if callable(value):
            named = value if hasattr(value, "__qualname__") else type(value)
            table[field.name] = f"{named.__module__}:{named.__qualname__}"
        elif isinstance(value, Real):
            table |= {field.name: float(value)} if math.isfinite(value) else {}
        # A user's class may hold anything, whose text need not be the same from run to run.
        elif value is not None and (is_shipped or isinstance(value, str)):
            table[field.name] = list(value) if isinstance(value, tuple) else str(value)
    return table
