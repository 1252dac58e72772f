"""A model set of imported parts, completed from another set."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.bands import unambiguous_band
from starsweep.errors import StarsweepError
from starsweep.models.manifest import BandCard, Card, Manifest
from starsweep.models.model_set import ModelSet
from starsweep_export.folder import require_destination, store
from starsweep_export.importers.photometry import import_photometry
from starsweep_export.importers.spectra import import_spectra
from starsweep_export.importers.spectral_files import Given
from starsweep_export.parts import Base, assemble
from starsweep_grids.filters import AB_ZERO_POINT
from starsweep_grids.tracks import TrackRecipe, build_track_table

_BAND = re.compile(r"(?a)(\w[\w.+-]{0,39})=(AB|Vega):(\d{3,6}(?:\.\d*)?)", re.IGNORECASE)


def _known_bands(base: ModelSet, described: Sequence[str]) -> dict[str, BandCard]:
    shipped = ModelSet().manifest.photometry.bands
    known = shipped | base.manifest.photometry.bands
    vega = sorted((b.wavelength, b.zero_point) for b in shipped.values() if b.system == "Vega")
    for text in described:
        if not (match := _BAND.fullmatch(text)):
            raise StarsweepError(
                f"--band {text}: give a name, AB or Vega, and Å, as in TESS=Vega:7450"
            )
        # A band's zero point only places its flux in the plots.
        wavelength, is_ab = float(match[3]), match[2].upper() == "AB"
        zero_point = AB_ZERO_POINT if is_ab else round(np.interp(wavelength, *np.transpose(vega)))
        known[unambiguous_band(match[1])] = BandCard(
            system="AB" if is_ab else "Vega", wavelength=wavelength, zero_point=zero_point
        )
    return known


def _import_tracks(recipe: TrackRecipe, folder: Path) -> Card:
    build_track_table(recipe, table := folder / "tracks.h5")
    recorded = {"tracks": recipe.model_dump(mode="json")}
    return Card(file=store(table), recipe=recorded, sources=(), notes=recipe.notes)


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
            parts["photometry"] = import_photometry(photometry, _known_bands(base, bands), folder)
        if tracks:
            parts["tracks"] = _import_tracks(tracks, folder)
        if not parts:
            raise StarsweepError("nothing to import: give --spectra, --photometry or --tracks")
        return assemble(name, parts, folder, out, Base(base.folder))
