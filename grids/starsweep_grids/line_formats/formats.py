"""The table of line-list formats. Telling them apart needs none of the extras."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from starsweep_grids.line_formats import kurucz, moog, turbospectrum, vald
from starsweep_grids.line_formats.records import Conventions, Line
from starsweep_grids.text_rows import open_rows

_SAMPLE = 40  # rows


class Format(NamedTuple):
    recognises: Callable[[list[str]], bool]  # from a file's first rows
    read: Callable[[Iterator[str], Conventions], Iterator[Line]]


# The first that recognises a file reads it, so the least distinctive comes last.
FORMATS = {
    "VALD": Format(vald.is_vald, vald.read_vald),
    "Turbospectrum": Format(turbospectrum.is_turbospectrum, turbospectrum.read_turbospectrum),
    "Kurucz": Format(kurucz.is_kurucz, kurucz.read_kurucz),
    "MOOG": Format(moog.is_moog, moog.read_moog),
}


def detect_format(path: Path) -> str | None:
    with open_rows(path) as rows:
        sample = list(islice(rows, _SAMPLE))
    return next((name for name, form in FORMATS.items() if form.recognises(sample)), None)
