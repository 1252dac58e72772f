"""What a survey's rows come to, gathered in one pass and in little memory."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from starsweep.results import Row
from starsweep.surveys.plan import OK

MOST_LISTED = 200
_PLOTTED = ("teff", "logg", "feh", "afe")
_PLACE = re.compile(r"^.*?, (line|row) \d+: (.*?[/\\].*?: )?")
_PARTICULARS = re.compile(r"(?<!\w)'[^']*'|(?<![\w.])[-+]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?(?!\w|-\d\b)")


@dataclass
class Tally:
    fitted: int = 0
    cpu_seconds: float = 0.0
    flags: Counter[str] = field(default_factory=Counter)
    # By the kind of failure, which is its cause without any number or quoted text.
    reasons: Counter[str] = field(default_factory=Counter)
    wordings: dict[str, str] = field(default_factory=dict)  # the whole cause, if all share it
    first_failures: list[tuple[str, str]] = field(default_factory=list)  # name, status
    # Of each fitted star: its medians, NaN if it has none, and whether it has any flag.
    medians: dict[str, array[float]] = field(
        default_factory=lambda: {name: array("f") for name in _PLOTTED}
    )
    flagged: bytearray = field(default_factory=bytearray)

    @property
    def failed(self) -> int:
        return self.reasons.total()

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        tally = cls()
        for row in rows:
            (tally._add_fit if row["status"] == OK else tally._add_failure)(row)
        return tally

    def _add_fit(self, row: Row) -> None:
        self.fitted += 1
        self.cpu_seconds += row["cpu_seconds"]
        self.flags.update(row["flags"].split())
        self.flagged.append(bool(row["flags"]))
        for name, values in self.medians.items():
            values.append(math.nan if row[name] is None else row[name])

    def _add_failure(self, row: Row) -> None:
        cause = _PLACE.sub("", row["status"]).removeprefix(f"{row['name']}: ")
        self.reasons[kind := _PARTICULARS.sub("…", cause)] += 1
        if self.wordings.setdefault(kind, cause) != cause:
            self.wordings[kind] = kind
        if len(self.first_failures) < MOST_LISTED:
            self.first_failures.append((row["name"], row["status"]))
