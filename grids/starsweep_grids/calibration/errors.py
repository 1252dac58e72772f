"""A model set's calibration from reference stars, with any group of them left out."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.calibration import Calibration, ErrorCard, PixelError
from starsweep.models.model_set import ModelSet
from starsweep.progress import track
from starsweep_grids.calibration.comparison import Comparison
from starsweep_grids.calibration.equations import System
from starsweep_grids.calibration.label_errors import fit_label_errors, measure_misses
from starsweep_grids.calibration.pixel_errors import (
    Residuals,
    fit_pixel_error,
    pixel_scatter,
    with_change,
)
from starsweep_grids.calibration.references import Reference, spectral_groups
from starsweep_grids.calibration.star_errors import fit_star_errors, measure_pulls

_FEWEST_GROUPS = 4  # with spectra; fewer leave the cautious errors in place
# Stars of one catalogue share their systematic errors, and those of one cluster even more.
_MOST_FOR_A_SET, _MOST_FOR_A_CLUSTER = 25, 5
Groups = frozenset[str]


class ErrorFit:
    """`lines` are the equations of the models' line corrections, if the same stars set them.

    With those, each star's miss is measured as if the line list had never seen it.
    """

    def __init__(
        self, models: ModelSet, references: Sequence[Reference], lines: System | None = None
    ) -> None:
        self._models, self._references, self._lines = models, references, lines
        self._name, self._emulator = next(iter(models.spectra.items()))
        if lines and any(
            each.slopes.shape[1] != self._emulator.basis.shape[1] for each in lines.groups.values()
        ):
            raise StarsweepError("the line equations were made for other pixels than these models'")
        self._groups = spectral_groups(references, self._emulator)
        groups = track(self._groups.items(), "Residuals of spectra", len(self._groups))
        self._comparisons = {name: Comparison(group, self._emulator) for name, group in groups}
        self._residuals = {name: each.residuals() for name, each in self._comparisons.items()}
        plain = models.with_calibration(Calibration())
        stars = track(references, "Fitting", len(references))
        self._pulls = [measure_pulls(each, plain) for each in stars]
        self._line_values = cache((lines or System({}, 0)).solve)
        self._spectral = cache(self._fit_spectra)

    def _line_change(self, group: str, without: Groups) -> Array:
        """In a group's flux, had the lines been calibrated without some groups."""
        if not (self._lines and (without := without.intersection(self._lines.groups))):
            return np.zeros(self._emulator.basis.shape[1])
        # A group that set no equations responds as the one most like it.
        point, scales = self._comparisons[group].point, np.array([0.1, 1, 0.5, 1, 2])
        like = min(
            self._lines.groups.values(),
            key=lambda each: np.square((each.labels - point) / scales).sum(),
        )
        change = self._line_values(without) - self._line_values(frozenset())
        return np.asarray(change[like.parameters] @ like.slopes)

    def _residuals_without(self, without: Groups) -> list[Residuals]:
        return [
            each._replace(values=each.values - self._line_change(name, without))
            for name, each in self._residuals.items()
            if name not in without
        ]

    def _pixel_error(self, without: Groups, seen_by: str | None) -> PixelError:
        error = fit_pixel_error(self._emulator, self._residuals_without(without))
        return with_change(error, self._line_change(seen_by, without)) if seen_by else error

    def _fit_spectra(self, left_out: str | None) -> tuple[dict[str, object], dict[str, PixelError]]:
        without = frozenset(filter(None, [left_out]))
        names = [name for name in self._groups if name not in without]
        if len(names) < _FEWEST_GROUPS:
            return {}, {}
        misses = []
        for name in names:
            emulator = self._emulator.corrected(self._pixel_error(without | {name}, name))
            misses += measure_misses(self._groups[name], emulator)
        coolest = min(self._groups[name][0].truth["teff"][0] for name in names)
        scatter = pixel_scatter(self._residuals_without(without))
        card = fit_label_errors(misses) | {"coolest": coolest, "pixels": scatter}
        return card, {self._name: self._pixel_error(without, left_out)}

    def calibration(self, without: str | None = None) -> Calibration:
        """From all the references, or for scoring the group `without`, from all the others."""
        labels, pixels = self._spectral(without if without in self._groups else None)
        used = [
            pair
            for pair in zip(self._references, self._pulls, strict=True)
            if pair[0].group != without
        ]
        in_group = Counter(reference.group for reference, _ in used)
        in_set = Counter(reference.folder for reference, _ in used)
        weights = [
            min(
                (_MOST_FOR_A_CLUSTER if each.in_cluster else 1) / in_group[each.group],
                _MOST_FOR_A_SET / in_set[each.folder],
                1,
            )
            for each, _ in used
        ]
        stars = fit_star_errors([pulls for _, pulls in used], weights)
        return Calibration(
            ErrorCard.model_validate({**labels, **stars, "references": len(used)}), pixels
        )
