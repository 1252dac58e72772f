"""A model set of imported parts, completed from another set."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError
from starsweep.models.manifest import Manifest
from starsweep.models.model_set import ModelSet
from starsweep_export.cards import tracks_card
from starsweep_export.folder import require_destination
from starsweep_export.importers.bands import known_bands
from starsweep_export.importers.photometry import import_photometry
from starsweep_export.importers.spectra import import_spectra
from starsweep_export.importers.spectral_files import Given
from starsweep_export.parts import Base, assemble
from starsweep_grids.tracks import TrackRecipe, build_track_table


def import_model_set(
    out: Path,
    *,
    name: str,
    base: ModelSet,
    spectra: Path | None = None,
    given: Given | None = None,
    photometry: Sequence[Path] = (),
    bands: Sequence[str] = (),
    tracks: TrackRecipe | None = None,
) -> Manifest:
    """Write a model set into `out`. Parts that are not given are those of `base`."""
    require_destination(out)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        parts: dict[str, Any] = {}
        if spectra:
            parts["spectra"] = import_spectra(spectra, given or Given(), folder)
        if photometry:
            parts["photometry"] = import_photometry(photometry, known_bands(base, bands), folder)
        if tracks:
            build_track_table(tracks, table := folder / "tracks.h5")
            parts["tracks"] = tracks_card(tracks, table)
        if not parts:
            raise StarsweepError("nothing to import: give --spectra, --photometry or --tracks")
        return assemble(name, parts, folder, out, Base(base.folder))
