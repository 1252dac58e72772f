"""A batch of trial stars."""

from collections.abc import Callable, Mapping

from starsweep.arrays import Array, Indices, Mask

Rule = Callable[["State"], Array]


class State(dict[str, Array]):
    """Quantities by name, each with a row per star. A missing one is worked out by its rule."""

    def __init__(self, values: Mapping[str, Array], rules: Mapping[str, Rule]) -> None:
        super().__init__(values)
        self.rules = rules

    def __missing__(self, name: str) -> Array:
        self[name] = self.rules[name](self)
        return self[name]

    def take(self, rows: Indices | Mask | slice) -> State:
        return State({name: values[rows] for name, values in self.items()}, self.rules)
