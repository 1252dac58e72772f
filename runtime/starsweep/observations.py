"""A star's data as the models can use them, with a note of all that is changed or left out."""

import math
from dataclasses import dataclass, field

from starsweep.errors import StarsweepError, suggestion
from starsweep.forward.stars import StarModel
from starsweep.likelihood.outliers import widened_errors
from starsweep.masks import apply_masks
from starsweep.parameters import highest_resolution
from starsweep.settings import Settings
from starsweep.spectroscopy.pixels import NoOverlapError, Pixels, prepare_pixels
from starsweep.star import Star


@dataclass
class Observations:
    """Spectra are keyed by tag ("", "_2", ...). Errors include their floors."""

    spectra: dict[str, Pixels] = field(default_factory=dict)
    bands: dict[str, tuple[float, float]] = field(default_factory=dict)
    measurements: dict[str, tuple[float, float]] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _add_spectra(found: Observations, star: Star, model: StarModel, settings: Settings) -> None:
    refusals = []
    for spectrum in star.spectra:
        tag = f"_{len(found.spectra) + 1}" if found.spectra else ""
        try:
            found.spectra[tag] = prepare_pixels(
                apply_masks(spectrum, settings.masks),
                model.discrepancy.emulators,
                highest_resolution(settings, tag),
            )
        except NoOverlapError as refusal:
            refusals.append(refusal)
    if refusals and not found.spectra:
        raise refusals[0]
    if refusals:
        found.notes.append(
            f"{len(refusals)} of {len(star.spectra)} spectra are outside the models' range"
        )


def _add_bands(found: Observations, star: Star, model: StarModel, settings: Settings) -> None:
    models, known = model.models, model.models.manifest.photometry.bands
    for band in settings.floors.keys() - known.keys():
        raise StarsweepError(f"floors: the models have no band '{band}'; {suggestion(band, known)}")
    for band, (magnitude, error) in star.photometry.items():
        if band in known:
            found.bands[band] = (magnitude, math.hypot(error, model.discrepancy.floor(band)))
    if lacking := ", ".join(band for band in star.photometry if band not in known):
        if not (found.bands or star.spectra or star.measurements):
            raise StarsweepError(f"{star.name}: the models have none of its bands ({lacking})")
        found.notes.append(f"left out, as the models lack them: {lacking}")
    if found.bands and settings.outlier_sigma != "none":
        for band, error in widened_errors(
            models.photometry, found.bands, settings.outlier_sigma
        ).items():
            found.bands[band] = (found.bands[band][0], error)
            found.flags.append(f"rejected_band:{band}")


def gather(star: Star, model: StarModel, settings: Settings) -> Observations:
    found = Observations(measurements=dict(star.measurements))
    _add_spectra(found, star, model, settings)
    _add_bands(found, star, model, settings)
    if "parallax" in found.measurements:
        value, error = found.measurements["parallax"]
        value += settings.parallax_offset
        floors = (settings.parallax_floor, settings.relative_distance_floor * value)
        found.measurements["parallax"] = (value, math.hypot(error, *floors))
    return found
