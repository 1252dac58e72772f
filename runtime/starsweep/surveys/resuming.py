"""Which saved results still hold, and which stars are left to fit."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.arrays import Indices
from starsweep.errors import StarsweepError
from starsweep.readers import Catalogue, Entry
from starsweep.surveys.journal import Journal, Saved
from starsweep.surveys.plan import Plan, stamps
from starsweep.surveys.terms import behaviour

_DONE, _STALE, _NEW, _FAILED = range(4)


def digest(entry: Entry) -> bytes:
    """Of what a row says, wherever it stands and whatever other columns there are."""
    cells = {key: (str(cell), entry.layout.factors.get(key)) for key, cell in entry.cells.items()}
    said = json.dumps(
        [entry.name, cells, entry.fault, *map(behaviour, entry.terms)], sort_keys=True
    )
    xp = entry.source_id.encode() + (entry.xp.content if entry.xp else b"")
    return hashlib.sha256(said.encode() + xp).digest()[:16]


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict) and name != "models":
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        is_short = len(str(old) + str(new)) < 50
        values = f" was {json.dumps(old)} and is now {json.dumps(new)}"
        yield name.removeprefix("settings.") + (values if is_short else " changed")


def _refusal(journal: Journal, cause: str) -> StarsweepError:
    return StarsweepError(
        f"{journal.path}: it holds the results of another survey, as {cause}; "
        "choose another output, or delete this file to start again"
    )


def _moves(journal: Journal, catalogue: Catalogue) -> dict[int, int]:
    """Where each fitted star is now. Rows may be added or moved, and failed ones mended."""
    fitted = defaultdict(list)
    for saved in journal.saved():
        if saved.ok:
            fitted[saved.digest].append(saved.position)
    moves = {}
    for position in range(len(catalogue)) if fitted else ():
        if old := fitted.get(digest(catalogue.entry(position))):
            moves[old.pop()] = position
    if missing := [position for positions in fitted.values() for position in positions]:
        others = f" (and {len(missing) - 1} more)" if missing[1:] else ""
        name = journal.name_at(min(missing))
        what = "the row or a term" if catalogue.terms else "the row"
        raise _refusal(journal, f"{what} of '{name}'{others} has changed or gone since its fit")
    return moves


def reconcile(journal: Journal, plan: Plan, catalogue: Catalogue, content: str | None) -> None:
    """Bring the journal into line with this run, or refuse.

    `content` is the hash of the catalogue's file, if it is known.
    """
    identity = json.loads(json.dumps(plan.identity()))
    changes = list(_differences(journal.fact("identity"), identity))
    # Another version has other settings too, but they are not the cause.
    changes = [each for each in changes if each.startswith("starsweep ")] or changes
    if changes and journal.has_fits():
        raise _refusal(journal, ", and ".join(changes[:3]))
    # No file's hash covers the terms, so with them every row is compared.
    source = [content, catalogue.layout.columns] if content and not catalogue.terms else None
    if changes or not source or journal.fact("source") != source:
        journal.rearrange(_moves(journal, catalogue), identity=identity, source=source)


def _state(saved: Saved, folder: Path, keep_samples: bool) -> int:
    if not saved.ok:
        return _FAILED
    now = stamps(folder, list(saved.spectra))
    if len(now) < len(saved.spectra):  # a spectrum has gone, so its result cannot be made again
        return _DONE
    if now != saved.spectra:
        return _STALE
    return _NEW if keep_samples and not saved.has_samples else _DONE


def stars_left(
    journal: Journal, plan: Plan, catalogue: Catalogue, say: Callable[[str], None]
) -> Indices:
    """The positions still to fit.

    Stars that failed come last, so that those that run out of time cannot use up one batch job
    after another.
    """
    states = np.full(len(catalogue), _NEW, np.int8)
    for saved in journal.saved():
        states[saved.position] = _state(saved, catalogue.path.parent, plan.keep_samples)
    if done := np.count_nonzero(states == _DONE):
        say(f"{done} of {len(catalogue)} stars are already fitted")
    if stale := np.count_nonzero(states == _STALE):
        say(f"note: the spectra of {stale} have changed in size or date, and are fitted again")
    return np.concatenate([np.flatnonzero(states == state) for state in (_STALE, _NEW, _FAILED)])
