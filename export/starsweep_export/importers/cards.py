"""What the cards of imported emulators share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import sha256
from starsweep.models.baseline import Sample
from starsweep.models.manifest import BaselineCard, Credit, Errors
from starsweep_export.baselines import write_baseline

NOTES = (
    "Imported. Its errors and references are against the original network, so they show that the "
    "conversion is faithful, and say nothing of how well that network was trained.",
    "The domain is the box of the original's scaling limits, whose corners it may never have seen.",
)
_ROUNDING = 1e-5  # What another machine's float32 may add; here that is all the error there is.
_TOLERANCE = 1e-3


def provenance(paths: Iterable[Path], credit: str, **settings: Any) -> dict[str, Any]:
    """A card's `recipe` and `sources`."""
    sources = tuple(Credit(source=path.name, sha256=sha256(path), credit=credit) for path in paths)
    return {"recipe": {"import": settings}, "sources": sources}


def references(
    original: Sample, found: Array, wavelength: Array, most_values: int, path: Path
) -> BaselineCard:
    """For `starsweep check`, from the original network's values and the graph's."""
    size = np.abs(found - original.values)
    if not size.max() < _TOLERANCE:
        raise StarsweepError(f"in single precision its values change by {size.max():.2g}")
    stored = Sample(original.labels, original.values.astype(np.float32))
    pooled = np.full(len(wavelength), True)
    card = write_baseline(stored, found - stored.values, wavelength, pooled, most_values, path)
    limits = Errors(**{name: 3 * limit + _ROUNDING for name, limit in card.limits})
    return card.model_copy(update={"limits": limits})
