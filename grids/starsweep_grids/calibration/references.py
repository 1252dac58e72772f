"""Reference stars: folders that hold a catalogue.csv and a truth.csv."""

import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import erfa
import numpy as np
from scipy.spatial import KDTree

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.emulators import SpectrumEmulator
from starsweep.readers import read_catalogue
from starsweep.readers.formats import naming
from starsweep.spectroscopy.first_fit import labels_at
from starsweep.star import Measurement, Star

_SMALLEST_CLUSTER = 5
_SAME_STAR = 0.05  # degrees, which allows for proper motion
_LEAST_ERRORS = np.array([1e-3, 0.01, 0.01, 0.05, 0.3])


class Reference(NamedTuple):
    """`truth` holds (value, error) by quantity. A `group` is left out of a calibration whole.

    It is the rows of one `star`, or a cluster: a folder whose stars share one distance or age.
    """

    star: Star
    truth: dict[str, Measurement]
    group: str
    folder: Path
    in_cluster: bool


def _read_folder(folder: Path) -> Iterator[Reference]:
    catalogue, known = (read_catalogue(folder / name) for name in ("catalogue.csv", "truth.csv"))
    rows = {name: index for index, name in enumerate(known.names)}
    for name in set(catalogue.names).difference(rows):
        raise StarsweepError(f"{known.path}: no row for {name}")
    with naming(known.path):
        truths = [known.layout.measurements(known.entry(rows[n]).cells) for n in catalogue.names]
    shared = [{truth.get(name) for truth in truths} for name in ("distance", "age")]
    is_cluster = len(truths) >= _SMALLEST_CLUSTER and any(len(x) == 1 and all(x) for x in shared)
    for index, (name, truth) in enumerate(zip(catalogue.names, truths, strict=True)):
        star = (
            str(known.table.row(rows[name], ["star"])[0]) if "star" in known.table.columns else ""
        )
        group = folder.resolve().name if is_cluster else star or name
        yield Reference(catalogue.entry(index).star(), truth, group, folder, is_cluster)


def _joined(references: list[Reference]) -> list[Reference]:
    """A star that two folders hold under different names is still one group."""
    placed = [index for index, each in enumerate(references) if each.star.coordinates]
    angles = np.radians(np.array([references[i].star.coordinates for i in placed])).reshape(-1, 2)
    pairs = KDTree(erfa.s2c(*angles.T)).query_pairs(np.radians(_SAME_STAR))
    renamed = {
        second.group: first.group
        for first, second in (
            (references[placed[i]], references[placed[j]]) for i, j in sorted(pairs)
        )
        if first.folder != second.folder and not second.in_cluster
    }
    return [each._replace(group=renamed.get(each.group, each.group)) for each in references]


def read_references(folders: Iterable[Path], skip: Collection[str] = ()) -> list[Reference]:
    """Less those whose name or group is in `skip`."""
    every = _joined([reference for folder in folders for reference in _read_folder(folder)])
    for name in set(skip).difference(*((each.star.name, each.group) for each in every)):
        raise StarsweepError(f"there is no reference star named '{name}' to skip")
    return [each for each in every if each.star.name not in skip and each.group not in skip]


def known_labels(truth: dict[str, Measurement]) -> tuple[Array, Array]:
    """ln Teff, log g, [Fe/H], [α/Fe] and microturbulence, with their errors.

    Where the last two are not known, they are typical of such a star.
    """
    (teff, teff_error), logg, feh = (truth[name] for name in ("teff", "logg", "feh"))
    afe = truth.get("afe", (float(np.clip(-0.4 * feh[0], 0, 0.35)), 0.3))
    usual = 1 + 0.25 * max(4.4 - logg[0], 0) + 8e-4 * max(teff - 5800, 0)
    rows = [(np.log(teff), teff_error / teff), logg, feh, afe, truth.get("vmic", (usual, 0.4))]
    values, errors = np.array(rows).T
    return values, np.maximum(errors, _LEAST_ERRORS)


def spectral_groups(
    references: Iterable[Reference], emulator: SpectrumEmulator
) -> dict[str, list[Reference]]:
    """Those with a spectrum, and with known labels that the emulator covers."""
    groups: dict[str, list[Reference]] = {}
    for each in references:
        if each.star.spectra and each.truth.keys() >= {"teff", "logg", "feh"}:
            if emulator.card.domain.contains(labels_at(known_labels(each.truth)[0][None]))[0]:
                groups.setdefault(each.group, []).append(each)
            else:
                print(
                    f"Left out the spectrum of {each.star.name}: outside the models",
                    file=sys.stderr,
                )
    return groups
