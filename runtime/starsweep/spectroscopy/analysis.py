"""From a star's spectra to their likelihood terms, and to hints on where to sample."""

from collections.abc import Mapping

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.spectra import vbroad_of
from starsweep.forward.stars import Ranges, StarModel
from starsweep.likelihood.spectrum import SpectrumTerm
from starsweep.priors.distributions import Cauchy, Distribution, Tabulated
from starsweep.priors.stellar import VELOCITY_DIFFERENCE
from starsweep.spectroscopy.companion import Companion
from starsweep.spectroscopy.faint_lines import FaintLines
from starsweep.spectroscopy.first_fit import LABELS, VELOCITIES, VMIC, WIDTH, first_fit, labels_at
from starsweep.spectroscopy.near_peak import NearPeak
from starsweep.spectroscopy.pixels import Pixels
from starsweep.spectroscopy.velocity_search import VelocitySearch, search_velocity

_WINDOW = 7.0  # σ of the first fit
_BINARY_REACH = 100.0  # km/s: how far a blend's velocity may be from the primary's
_PLAUSIBLE = 160
_BLEND_REACH = 2.0  # line widths
_MAIN_SEQUENCE = ((3500, 5800, 7000), (4.9, 4.45, 4.2))  # Teff and log g


def _within(window: tuple[float, float], limits: tuple[float, float]) -> tuple[float, float]:
    """The part of a window inside the limits, or all of those if it has none."""
    low, high = max(window[0], limits[0]), min(window[1], limits[1])
    return (low, high) if low < high else limits


def _reach(search: VelocitySearch, limits: tuple[float, float]) -> tuple[float, float]:
    """All the velocities that may ever be tried."""
    if not search.found_lines:
        return limits
    half = max(_BINARY_REACH, 8 * search.line_width)
    return _within((search.best - half, search.best + half), limits)


class SpectralAnalysis:
    """`spectra` are keyed by their tags; `limits` are the priors' on vmic, vbroad and each vrad."""

    def __init__(
        self,
        spectra: Mapping[str, Pixels],
        limits: Ranges,
        *,
        degree: int | None,
        binary: bool,
        line_cores: bool = False,
    ) -> None:
        self._limits, self._tags = limits, list(spectra)
        self.searches = [search_velocity(spectra[t], *limits["vrad" + t]) for t in self._tags]
        self._reaches = [
            _reach(search, limits["vrad" + tag])
            for tag, search in zip(self._tags, self.searches, strict=True)
        ]
        margin = limits["vbroad"][1] + binary * VELOCITY_DIFFERENCE.high
        self._spectra = []
        for pixels, (low, high) in zip(spectra.values(), self._reaches, strict=True):
            room = margin + 4 * float(pixels.sigma.max())
            self._spectra.append(pixels.covered(low - room, high + room))
        for index, search in enumerate(self.searches):
            if search.found_lines and not line_cores:
                self._spectra[index] = self._spectra[index].without_cores(search.best)
        self.fit = first_fit(
            self._spectra, self.searches, highest_vbroad=limits["vbroad"][1], degree=degree
        )
        self.found_lines = any(search.found_lines for search in self.searches)
        self.is_clear = any(search.is_clear for search in self.searches)

    @property
    def has_shortcuts(self) -> bool:
        """There is none for strong lines that match at several velocities, as a few lines can."""
        return all(search.found_lines or not search.is_strong for search in self.searches)

    def terms(self, star: StarModel) -> list[SpectrumTerm]:
        parts = zip(
            self._spectra, self.fit.spectrographs, self.fit.likelihoods, self._tags, strict=True
        )
        return [SpectrumTerm(star, *each) for each in parts]

    def _around(self, index: int, sigmas: float) -> tuple[float, float]:
        ends = self.fit.point[index] + sigmas * self.fit.sigma(index) * np.array([-1, 1])
        low, high = vbroad_of(np.minimum(ends, 10)) if index == WIDTH else ends
        return float(low), float(high)

    def narrow_windows(self) -> Ranges:
        """For the velocities: where a single star's posterior should lie, with room to spare."""
        windows = self.wide_windows()
        if self.is_clear:
            windows["vbroad"] = _within(self._around(WIDTH, _WINDOW), windows["vbroad"])
        for index, (tag, search) in enumerate(zip(self._tags, self.searches, strict=True)):
            if search.is_clear:
                ends = self._around(VELOCITIES + index, _WINDOW)
                windows["vrad" + tag] = _within(ends, windows["vrad" + tag])
        return windows

    def wide_windows(self) -> Ranges:
        names = ("vrad" + tag for tag in self._tags)
        return {"vbroad": self._limits["vbroad"], **dict(zip(names, self._reaches, strict=True))}

    def proposals(self, windows: Ranges, *, least_scale: float) -> dict[str, Distribution]:
        """For vmic and the velocities, unless fixed; none sharper than `least_scale` km/s."""
        ranges = {name: ends for name, ends in {**self._limits, **windows}.items() if np.ptp(ends)}
        places = {"vmic": VMIC, "vbroad": WIDTH} if self.is_clear else {}
        found: dict[str, Distribution] = {}
        for index, (tag, search) in enumerate(zip(self._tags, self.searches, strict=True)):
            if search.found_lines:
                places["vrad" + tag] = VELOCITIES + index
            elif "vrad" + tag in ranges:
                odds = np.exp(0.8 * (search.score - search.score.max()))
                table = Tabulated(search.velocities.tolist(), (odds + 0.3 * odds.mean()).tolist())
                found["vrad" + tag] = table.proposal(*ranges["vrad" + tag])
        for name in places.keys() & ranges.keys():
            low, high = self._around(places[name], 1.2)
            centre = float(np.clip(self._around(places[name], 0)[0], *ranges[name]))
            found[name] = Cauchy(centre, max((high - low) / 2, least_scale), *ranges[name])
        return found

    def _plausible(self, pixels: Pixels) -> Array:
        """Coefficients of the best fit, then of other spectra that the posterior may hold."""
        rng, domain = np.random.default_rng(0), pixels.emulator.card.domain
        if not self.found_lines:
            count, (coolest, hottest) = 10 * _PLAUSIBLE, domain.ranges["teff"]
            labels = {name: rng.uniform(*domain.ranges[name], count) for name in LABELS}
            # Cool stars have the most lines, and the most varied ones.
            labels["teff"] = 1 / rng.uniform(1 / hottest, 1 / coolest, count)
            return pixels.emulator.coefficients(domain.clip(labels))
        root = np.linalg.cholesky(self.fit.covariance)
        steps = rng.standard_normal((_PLAUSIBLE, len(root))) @ root.T
        points = self.fit.point + np.linspace(0, 4, _PLAUSIBLE)[:, None] * steps
        return pixels.emulator.coefficients(domain.clip(labels_at(points)))

    def shortcut(self, term: SpectrumTerm, spread: Distribution | None) -> NearPeak | FaintLines:
        """A quick likelihood of a single star, which holds in the narrow windows.

        `spread` holds the velocities that are possible; None if the velocity is fixed.
        """
        index, windows = self._tags.index(term.tag), self.narrow_windows()
        plausible, window = self._plausible(term.pixels), windows["vrad" + term.tag]
        vrad = float(np.clip(self.fit.point[VELOCITIES + index], *window))
        if self.searches[index].is_clear:
            best = (vrad, self._around(WIDTH, 0)[0])
            return NearPeak(term, plausible, best=best, vrad=window, vbroad=windows["vbroad"])
        score, highest = float(self.searches[index].score.max()), windows["vbroad"][1]
        return FaintLines(
            term, plausible, vrad=vrad, score=score, spread=spread, highest_vbroad=highest
        )

    def binary_shortcut(self, term: SpectrumTerm) -> Companion:
        """A quick likelihood of two stars, for a spectrum with a clear peak."""
        index, wide = self._tags.index(term.tag), self.wide_windows()
        vrad, vbroad = self.fit.point[VELOCITIES + index], self._around(WIDTH, 0)[0]
        half = _BLEND_REACH * self.searches[index].line_width
        points = np.tile(self.fit.point, (_PLAUSIBLE, 1))
        points[:, 0] = np.linspace(np.log(3500), max(points[0, 0], np.log(6500)), _PLAUSIBLE)
        points[:, 1] = np.interp(np.exp(points[:, 0]), *_MAIN_SEQUENCE)
        emulator = term.pixels.emulator
        return Companion(
            term,
            self._plausible(term.pixels),
            emulator.coefficients(emulator.card.domain.clip(labels_at(points))),
            best=(
                float(np.clip(vrad, *wide["vrad" + term.tag])),
                float(np.clip(vbroad, *wide["vbroad"])),
            ),
            vrad=_within((vrad - half, vrad + half), wide["vrad" + term.tag]),
            vbroad=_within((0, self._around(WIDTH, _WINDOW)[1] + half), wide["vbroad"]),
            reach=VELOCITY_DIFFERENCE.high + half,
        )
