"""Synthesis in shards of a few spectra. Each is named by its inputs, so finished ones are kept.

Workers get all that they need in their jobs and send their spectra back, so they share no disk.
"""

import hashlib
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5, open_hdf5
from starsweep.progress import track
from starsweep.surveys.pools import dask_pool, local_pool
from starsweep.surveys.worker import Job
from starsweep_grids import sources
from starsweep_grids.atmospheres import Atmosphere, Atmospheres, UnphysicalModelError
from starsweep_grids.linelists import LineList

SIZE = 10  # spectra
_FORMAT_VERSION = 1
_PHYSICS_REVISION = 3  # Raise it when the synthesis changes, so that no old shard is reused.
_LONGEST = 24 * 3600.0  # seconds for a shard

Star = tuple[dict[str, float], Atmosphere | str]  # its labels, and its atmosphere or its fault


class Rows(NamedTuple):
    """`flux` has a row for each of the `labels` whose fault is empty."""

    labels: Array
    flux: Array
    faults: list[str]


def physics_key(lines: LineList, wavelength: Array, models: str) -> str:
    """A hash of all that a spectrum depends on, besides the values of its labels."""
    physics = f"{_PHYSICS_REVISION} {version('pysme-astro')} {models}"
    content = physics.encode() + lines.tobytes() + wavelength.round(6).tobytes()
    return hashlib.sha256(content).hexdigest()[:16]


@contextmanager
def _elsewhere() -> Iterator[None]:
    """The engine leaves a log in the working folder."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


@dataclass(frozen=True)
class Piece:
    """Air wavelengths (Å) that are synthesised together. `models` names all the other physics."""

    lines: LineList
    wavelength: Array
    models: str

    @cached_property
    def key(self) -> str:
        return physics_key(self.lines, self.wavelength, self.models)

    def path(self, labels: Array) -> Path:
        name = hashlib.sha256(labels.round(6).tobytes()).hexdigest()[:16]
        return sources.cache_folder() / "shards" / self.key / f"{name}.h5"

    def prepare(self) -> Callable[[Sequence[Star]], tuple[Array, list[str]]]:
        """What a worker runs on each job. It gives flux (stars, wavelengths), and the faults."""
        from starsweep_grids.synthesis import Synthesiser

        with _elsewhere():
            synthesiser = Synthesiser(self.lines, self.wavelength)

        @_elsewhere()
        def synthesise(stars: Sequence[Star]) -> tuple[Array, list[str]]:
            flux = np.full((len(stars), len(self.wavelength)), np.nan, dtype=np.float32)
            faults = [""] * len(stars)
            for row, (labels, atmosphere) in enumerate(stars):
                try:
                    if isinstance(atmosphere, str):
                        raise UnphysicalModelError(atmosphere)
                    flux[row] = synthesiser(atmosphere, **labels)
                except UnphysicalModelError as fault:
                    faults[row] = str(fault)
            return flux, faults

        return synthesise


def stars(labels: Array, names: Sequence[str], atmospheres: Atmospheres) -> list[Star]:
    found: list[Star] = []
    with threadpool_limits(1):
        for row in labels.tolist():
            try:
                found.append((dict(zip(names, row, strict=True)), atmospheres(*row[:4])))
            except UnphysicalModelError as fault:
                found.append(({}, str(fault)))
    return found


@dataclass(frozen=True)
class Synthesis:
    """Every piece, for every chunk of labels (at most `SIZE`, names)."""

    pieces: list[Piece]
    chunks: list[Array]
    names: Sequence[str]
    atmospheres: Atmospheres

    def missing(self) -> list[tuple[Piece, Array]]:
        found = {p.path(chunk): (p, chunk) for p in self.pieces for chunk in self.chunks}
        return [job for path, job in found.items() if not path.exists()]

    def run(self, workers: int, scheduler: str | None = None) -> None:
        """On local processes, as the engine's state is global, or on a Dask cluster's."""
        if not (missing := self.missing()):
            return
        import pysme  # noqa: F401  (It sets up its folder, which the workers would race to do.)

        plans = {piece.key: pickle.dumps(piece) for piece in self.pieces}
        jobs = (
            Job(
                plans[piece.key], pickle.dumps(stars(chunk, self.names, self.atmospheres)), _LONGEST
            )
            for piece, chunk in missing
        )
        total = len(self.pieces) * len(self.chunks)
        with dask_pool(scheduler, _say) if scheduler else local_pool(workers) as pool:
            outcomes = pool.run(enumerate(jobs))
            for index, outcome in track(
                outcomes, "Synthesising shards", total, total - len(missing)
            ):
                if isinstance(outcome, str):
                    raise StarsweepError(
                        f"a shard of spectra failed: {outcome} Finished spectra are kept"
                    )
                piece, chunk = missing[index]
                with create_hdf5(piece.path(chunk), "spectrum shard", _FORMAT_VERSION) as file:
                    file.update(labels=chunk, flux=outcome[0], faults=outcome[1])

    def rows(self) -> Iterator[Rows]:
        """Of a finished synthesis, with the pieces joined in order of wavelength."""
        order = np.argsort(np.hstack([piece.wavelength for piece in self.pieces]))
        for chunk in self.chunks:
            parts, faults = [], [""] * len(chunk)
            for piece in self.pieces:
                with open_hdf5(piece.path(chunk), "spectrum shard", _FORMAT_VERSION) as shard:
                    parts.append(shard["flux"][:])
                    faults = [a or b for a, b in zip(faults, shard["faults"].asstr(), strict=True)]
            yield Rows(chunk, np.hstack(parts)[np.array(faults) == ""][:, order], faults)


def _say(text: str) -> None:
    print(text, file=sys.stderr)
