"""Files of model atmospheres, told apart by their content."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.readers.formats import existing, naming
from starsweep.wavelengths import Medium
from starsweep_grids.atmosphere_formats.atlas import read_atlas
from starsweep_grids.atmosphere_formats.marcs import read_marcs
from starsweep_grids.atmosphere_formats.records import Model
from starsweep_grids.text_rows import open_rows

# The row that marks the start of a model.
ATLAS, MARCS = re.compile(r"\s*TEFF\s*[\d.]+\s*GRAVITY"), re.compile(r"\s*[\d.]+\s+Teff \[K\]")
READERS: dict[re.Pattern[str], Callable[[str], Model]] = {ATLAS: read_atlas, MARCS: read_marcs}
_TITLE_ROWS = 5
_MOST_ROWS = 5000  # of one model


def _marker(path: Path) -> re.Pattern[str] | None:
    with open_rows(path) as rows:
        start = list(islice(rows, _TITLE_ROWS))
    return next((marker for marker in READERS if any(map(marker.match, start))), None)


def model_texts(rows: Iterator[str], marker: re.Pattern[str]) -> Iterator[str]:
    """A file may hold many models, as Kurucz's grids do."""
    model: list[str] = []
    for row in rows:
        if marker.match(row):
            if model:
                yield "".join(model)
            model = [row]
        elif model:
            model.append(row)
            if len(model) > _MOST_ROWS:
                raise StarsweepError(f"a model has over {_MOST_ROWS:,} lines")
    yield "".join(model)


def read_models(path: Path) -> list[Model]:
    """Every model of an ATLAS or MARCS file, which may be gzipped."""
    models: list[Model] = []
    with naming(path := existing(path)), open_rows(path) as rows:
        if not (marker := _marker(path)):
            raise StarsweepError("not an ATLAS or MARCS model atmosphere")
        for number, text in enumerate(model_texts(rows, marker), start=1):
            with naming(f"model {number}"):
                models.append(READERS[marker](text))
    return models


def describe_atmospheres(path: Path, _medium: Medium | None) -> list[tuple[str, str]]:
    """(label, text) pairs for `starsweep inspect`, or none if the file is of another kind."""
    try:
        if not _marker(path):
            return []
    except StarsweepError, OSError, EOFError:
        return []  # Other readers take longer rows, and name any damage.
    models = read_models(path)

    def span(values: object, form: str) -> str:
        low, high = (format(end(np.asarray(values)), form) for end in (np.min, np.max))
        return low if low == high else f"{low} to {high}"

    teff, logg, feh, afe = np.array([model.labels for model in models]).T
    shapes = sorted({"spherical" if model.is_spherical else "plane-parallel" for model in models})
    return [
        ("kind", f"model atmospheres ({models[0].layout}, {' and '.join(shapes)})"),
        ("models", f"{len(models):,}, of {span([len(m.depth) for m in models], 'd')} layers"),
        ("teff", span(teff, ".0f") + " K"),
        ("logg", span(logg, ".2f")),
        ("feh", span(feh + 0, ".2f")),
        ("afe", span(afe + 0, ".2f")),
        ("Rosseland depth", span(np.hstack([model.depth for model in models]), ".2g")),
        ("temperature", span(np.hstack([model.columns[1] for model in models]), ".0f") + " K"),
    ]
