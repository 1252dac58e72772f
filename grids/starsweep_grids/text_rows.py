"""The rows of a text file that may be long, gzipped or of no known kind."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starsweep.errors import StarsweepError

_LONGEST_ROW = 10_000


class Rows(Iterator[str]):
    """The rows of a text that are not blank or comments. `number` is the latest one's, from 1."""

    def __init__(self, rows: Iterator[str]) -> None:
        self._rows, self.number = rows, 0

    def __next__(self) -> str:
        while True:
            row = next(self._rows)
            self.number += 1
            if len(row) >= _LONGEST_ROW:
                raise StarsweepError(f"line {self.number} has over {_LONGEST_ROW:,} characters")
            if row.lstrip()[:1] not in ("", "#"):
                return row


@contextmanager
def open_rows(path: Path) -> Iterator[Rows]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    # Only titles and references hold anything but ASCII.
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        yield Rows(iter(lambda: file.readline(_LONGEST_ROW), ""))
