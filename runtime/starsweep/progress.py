"""One look for the progress of all long work."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich import progress
from rich.console import Console
from rich.markup import escape

Item = TypeVar("Item")


def track(items: Iterable[Item], title: str, total: int, done: int = 0) -> Iterator[Item]:
    """Yield `items` under a bar on standard error. `done` of `total` were finished before."""
    console = Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(title), total=total, completed=done)
        for count, item in enumerate(items, start=done + 1):
            yield item
            bar.advance(task)
            # A log file cannot show a bar, so it gets a line every twentieth of the way.
            if not console.is_terminal and 20 * count // total > 20 * (count - 1) // total:
                left = bar.tasks[task].time_remaining
                console.out(f"{title}: {count}/{total}" + (f", {left:.0f} s left" if left else ""))
