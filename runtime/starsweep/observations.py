"""A star's data as the models can use them, with a note of all that is changed or left out."""

import math
from dataclasses import dataclass, field

from starsweep.errors import StarsweepError, suggestion
from starsweep.forward.stars import StarModel
from starsweep.likelihood.outliers import widened_errors
from starsweep.likelihood.saturation import desaturated
from starsweep.likelihood.term import Term
from starsweep.likelihood.xp import FittedXp
from starsweep.masks import apply_masks
from starsweep.models.emulators import SpectrumEmulator
from starsweep.parameters import highest_resolution
from starsweep.settings import Settings
from starsweep.spectroscopy.pixels import Pixels, usable_pixels
from starsweep.star import Star
from starsweep.xp.labels import G_BAND
from starsweep.xp.models import xp_models_beside

_XP_MAGNITUDE_ERROR = 0.02


@dataclass
class Observations:
    """Spectra are keyed by tag ("", "_2", ...). Errors include their floors."""

    spectra: dict[str, Pixels] = field(default_factory=dict)
    bands: dict[str, tuple[float, float]] = field(default_factory=dict)
    measurements: dict[str, tuple[float, float]] = field(default_factory=dict)
    xp: FittedXp | None = None
    terms: tuple[Term, ...] = ()
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _tag(place: int) -> str:
    return f"_{place + 1}" if place else ""


def _add_spectra(found: Observations, star: Star, model: StarModel, settings: Settings) -> None:
    def fitted_by(emulators: list[SpectrumEmulator]) -> list[Pixels]:
        return usable_pixels(
            [apply_masks(spectrum, settings.masks) for spectrum in star.spectra],
            emulators,
            lambda place: highest_resolution(settings, _tag(place)),
        )

    usable = fitted_by(emulators := model.discrepancy.emulators)
    # All spectra share one set of label errors, and a calibration's hold for its own windows only.
    calibrated = [each for each in emulators if each.error_shape is not None]
    others = [each.emulator.card.window for each in usable if each.emulator not in calibrated]
    if 0 < len(others) < len(usable):
        usable = fitted_by(calibrated)
        note = "{:g}–{:g} Å is left out, as the models are calibrated only elsewhere"
        found.notes += [note.format(*window) for window in dict.fromkeys(others)]
    found.spectra = {_tag(place): pixels for place, pixels in enumerate(usable)}
    if lost := len(star.spectra) - len({id(each) for pixels in usable for each in pixels.spectra}):
        found.notes.append(f"{lost} of {len(star.spectra)} spectra are outside the models' range")
    if len(usable) > 1:
        found.notes += [f"vrad{tag} is of {x.spectra[0].name}" for tag, x in found.spectra.items()]


def _add_bands(found: Observations, star: Star, model: StarModel, settings: Settings) -> None:
    models, known = model.models, model.models.manifest.photometry.bands
    for band in settings.floors.keys() - known.keys():
        raise StarsweepError(f"floors: the models have no band '{band}'; {suggestion(band, known)}")
    spelling = {band.lower(): band for band in known}
    given = {spelling.get(band.lower(), band): value for band, value in star.photometry.items()}
    if settings.saturation and settings.uses_model_error:
        cured = desaturated(given, model.discrepancy.card.wing_fits)
        given |= cured
        found.notes += [f"corrected for saturation: {', '.join(cured)}"] if cured else []
    for band, (magnitude, error) in given.items():
        if band in known:
            found.bands[band] = (magnitude, math.hypot(error, model.discrepancy.floor(band)))
    if lacking := ", ".join(band for band in given if band not in known):
        if not (found.bands or star.spectra or star.measured or star.xp):
            raise StarsweepError(f"{star.name}: the models have none of its bands ({lacking})")
        found.notes.append(f"left out, as the models lack them: {lacking}")
    if found.bands and settings.outlier_sigma != "none":
        is_free = "rv" in settings.priors or "rv" in star.measured
        widened = widened_errors(
            models.photometry, found.bands, settings.outlier_sigma, any_rv=is_free
        )
        for band, error in widened.items():
            found.bands[band] = (found.bands[band][0], error)
            found.flags.append(f"rejected_band:{band}")


def _add_xp(found: Observations, star: Star, model: StarModel, settings: Settings) -> None:
    if star.xp is None:
        return
    models = xp_models_beside(model.models.folder)
    found.xp = FittedXp.of(star, models, settings)
    found.flags += models.instrument.partial_flags(found.xp.fit.comparison.spectra.valid[0])
    gaia = [band for band in found.bands if band.startswith("Gaia")]
    if repeated := [band for band in gaia if not band.endswith("_G")]:
        found.bands = {band: value for band, value in found.bands.items() if band not in repeated}
        found.notes.append(
            f"left out, as the BP/RP spectrum has their light: {', '.join(repeated)}"
        )
    if gaia == repeated and G_BAND in model.models.manifest.photometry.bands:
        found.bands[G_BAND] = (found.xp.magnitude, _XP_MAGNITUDE_ERROR)
        found.notes.append(f"{G_BAND} is that of the BP/RP spectrum, {found.xp.magnitude:.2f}")
    if not found.bands:
        raise StarsweepError(f"a BP/RP spectrum needs models that have {G_BAND}, or a magnitude")


def gather(star: Star, model: StarModel, settings: Settings) -> Observations:
    found = Observations(measurements=dict(star.measurements), terms=star.terms)
    _add_spectra(found, star, model, settings)
    _add_bands(found, star, model, settings)
    _add_xp(found, star, model, settings)
    if "parallax" in found.measurements:
        found.measurements["parallax"] = settings.used_parallax(*found.measurements["parallax"])
    return found
