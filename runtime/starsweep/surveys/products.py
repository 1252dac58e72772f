"""A finished survey's files: its table, its samples and its summary page."""

import io
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.files import atomic_path, create_hdf5, open_hdf5, require_file
from starsweep.posterior import Posterior
from starsweep.results import beside, read_results, write_results
from starsweep.surveys.journal import Journal
from starsweep.surveys.page import summary_page
from starsweep.surveys.tally import Tally

if TYPE_CHECKING:
    from astropy.table import Table

_SAMPLES_KIND, _SAMPLES_VERSION = "survey samples", 1
_PAGE, _SAMPLES = ".html", ".h5"


class SurveyResults:
    """The survey whose table of results is at `path`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        require_file(self.path)
        self.page, self.samples = beside(self.path, _PAGE), beside(self.path, _SAMPLES)

    def __repr__(self) -> str:
        return f"<SurveyResults in {self.path}>"

    @cached_property
    def table(self) -> Table:
        """A row for each of the catalogue's, in its order, with units and `meta["provenance"]`."""
        return read_results(self.path)

    def _position(self, star: int | str) -> int:
        if not isinstance(star, str):
            return star + len(self.table) if star < 0 else star
        rows = np.flatnonzero(self.table["name"] == star).tolist()
        if len(rows) != 1:
            advice = f"; give one of their indices, {rows[:10]}" if rows else ""
            raise StarsweepError(
                f"{self.path}: {len(rows) or 'no'} stars are named '{star}'{advice}"
            )
        return int(rows[0])

    def posterior(self, star: int | str) -> Posterior:
        """A star's samples, by its name or by its index in `table`."""
        # The file alone proves nothing: an earlier survey with this output may have left it.
        if not self.table.meta["provenance"].get("has_samples"):
            raise StarsweepError(f"{self.path}: no samples were kept; run it with --keep-samples")
        with open_hdf5(self.samples, _SAMPLES_KIND, _SAMPLES_VERSION) as file:
            if (key := str(self._position(star))) not in file:
                raise StarsweepError(
                    f"{self.samples}: it has no samples of {star!r}; was it fitted?"
                )
            return Posterior.read_from(file[key])


def _write_samples(journal: Journal, path: Path) -> None:
    import h5py

    with create_hdf5(path, _SAMPLES_KIND, _SAMPLES_VERSION) as file:
        for position, name, image in journal.posteriors():
            with h5py.File(io.BytesIO(image)) as star:
                file.copy(star, str(position))
            file[str(position)].attrs["name"] = name.replace("\0", "")


def write_products(journal: Journal, out: Path, provenance: dict[str, Any]) -> Tally:
    """The table comes last, so that whatever waits for it finds the rest."""
    tally = Tally.of(journal)
    page = summary_page(tally, provenance)
    try:
        if provenance["has_samples"]:
            _write_samples(journal, beside(out, _SAMPLES))
        with atomic_path(beside(out, _PAGE)) as temporary:
            temporary.write_text(page, encoding="utf-8", errors="replace")
        write_results(journal, out, provenance)
    except (OSError, RuntimeError) as error:  # h5py raises either
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number else str(error).partition(" (")[0]
        raise StarsweepError(
            f"{out}: the results cannot be written ({cause}); is the disk full? "
            "Every star is saved, so run the survey again"
        ) from error
    return tally
