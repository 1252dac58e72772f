"""The one exception that Starsweep raises on purpose."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class StarsweepError(ValueError):
    """Bad input. The message is one line that names the cause, fit to show to a user."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: its nearest known name, or all of them."""
    by_lower = {name.lower(): name for name in known}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"did you mean '{by_lower[nearest[0]]}'?"
    return f"choose from {', '.join(by_lower.values())}"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise StarsweepError(
            f"this needs {error.name}, from the '{extra}' extra: "
            f"run pip install '.[{extra}]' in Starsweep's folder"
        ) from error
