"""One look for the progress of all long work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Timer

from rich import progress
from rich.console import Console
from rich.markup import escape

_PATIENCE = 3.0  # seconds


def track[Item](items: Iterable[Item], title: str, total: int, done: int = 0) -> Iterator[Item]:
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


@contextmanager
def clock(title: str) -> Iterator[None]:
    """For work of unknown length: once it is slow, a terminal shows the time that has passed."""
    console = Console(stderr=True)
    columns = (progress.SpinnerColumn(), "{task.description}", progress.TimeElapsedColumn())
    bar = progress.Progress(*columns, console=console, transient=True)
    bar.add_task(escape(title), total=None)
    timer = Timer(_PATIENCE, bar.start if console.is_terminal else lambda: None)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
