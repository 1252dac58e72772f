"""Reference stars: folders that hold a catalogue.csv and a truth.csv."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from starsweep.errors import StarsweepError
from starsweep.readers import read_catalogue
from starsweep.star import Measurement, Star


class Reference(NamedTuple):
    """`truth` holds (value, error) by quantity. A `group` is left out of a calibration whole."""

    star: Star
    truth: dict[str, Measurement]
    group: str


def _read_folder(folder: Path) -> Iterator[Reference]:
    catalogue, known = (read_catalogue(folder / name) for name in ("catalogue.csv", "truth.csv"))
    rows = {name: index for index, name in enumerate(known.names)}
    grouping = next((name for name in ("group", "star") if name in known.table.columns), None)
    for index, name in enumerate(catalogue.names):
        if name not in rows:
            raise StarsweepError(f"{known.path}: no row for {name}")
        entry = known.entry(rows[name])
        group = known.table.row(rows[name], [grouping])[0] if grouping else ""
        truth = entry.layout.measurements(entry.cells)
        yield Reference(catalogue.entry(index).star(), truth, str(group) or name)


def read_references(folders: Iterable[Path], skip: Collection[str] = ()) -> list[Reference]:
    """Less those whose name or group is in `skip`."""
    every = [reference for folder in folders for reference in _read_folder(folder)]
    for name in set(skip).difference(*((each.star.name, each.group) for each in every)):
        raise StarsweepError(f"there is no reference star named '{name}' to skip")
    return [each for each in every if each.star.name not in skip and each.group not in skip]
