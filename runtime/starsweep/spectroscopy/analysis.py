"""From a star's spectra to their likelihood terms, and to hints on where to sample."""

from collections.abc import Callable, Mapping

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.spectra import vbroad_of
from starsweep.forward.stars import Ranges, StarModel
from starsweep.likelihood.spectrum import SpectrumTerm
from starsweep.priors.distributions import Cauchy, Distribution, Tabulated
from starsweep.priors.stellar import VELOCITY_DIFFERENCE
from starsweep.spectroscopy.faint_lines import FaintLines
from starsweep.spectroscopy.first_fit import LABELS, VELOCITIES, VMIC, WIDTH, first_fit, labels_at
from starsweep.spectroscopy.near_peak import NearPeak
from starsweep.spectroscopy.pixels import Pixels
from starsweep.spectroscopy.velocity_search import VelocitySearch, search_velocity
from starsweep.state import State

_WINDOW = 7.0  # σ of the first fit
_BINARY_REACH = 100.0  # km/s: how far a blend's velocity may be from the primary's
_WEAK_PEAK = 400.0  # χ² gained, below which a peak may be far from Gaussian
_PLAUSIBLE = 160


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
        self, spectra: Mapping[str, Pixels], limits: Ranges, *, degree: int | None, binary: bool
    ) -> None:
        self._limits, self._tags = limits, list(spectra)
        self.searches = [search_velocity(spectra[t], *limits["vrad" + t]) for t in self._tags]
        self._reaches = [
            _reach(search, limits["vrad" + tag])
            for tag, search in zip(self._tags, self.searches, strict=True)
        ]
        margin = limits["vbroad"][1] + binary * VELOCITY_DIFFERENCE.high
        self._spectra = [
            pixels.covered(
                low - margin - 4 * pixels.sigma.max(), high + margin + 4 * pixels.sigma.max()
            )
            for pixels, (low, high) in zip(spectra.values(), self._reaches, strict=True)
        ]
        self.fit = first_fit(
            self._spectra, self.searches, highest_vbroad=limits["vbroad"][1], degree=degree
        )
        self.found_lines = any(search.found_lines for search in self.searches)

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
        if self.found_lines:
            windows["vbroad"] = _within(self._around(WIDTH, _WINDOW), windows["vbroad"])
        for index, (tag, search) in enumerate(zip(self._tags, self.searches, strict=True)):
            if search.found_lines:
                ends = self._around(VELOCITIES + index, _WINDOW)
                every = [*ends, *(search.credible if search.score.max() < _WEAK_PEAK else ())]
                windows["vrad" + tag] = _within((min(every), max(every)), windows["vrad" + tag])
        return windows

    def wide_windows(self) -> Ranges:
        names = ("vrad" + tag for tag in self._tags)
        return {"vbroad": self._limits["vbroad"], **dict(zip(names, self._reaches, strict=True))}

    def proposals(self, windows: Ranges, *, least_scale: float) -> dict[str, Distribution]:
        """For vmic and the velocities, unless fixed; none sharper than `least_scale` km/s."""
        ranges = {name: ends for name, ends in {**self._limits, **windows}.items() if np.ptp(ends)}
        places = {"vmic": VMIC, "vbroad": WIDTH} if self.found_lines else {}
        found: dict[str, Distribution] = {}
        for index, (tag, search) in enumerate(zip(self._tags, self.searches, strict=True)):
            if search.found_lines:
                places["vrad" + tag] = VELOCITIES + index
            elif "vrad" + tag in ranges:
                odds = np.exp(0.8 * (search.score - search.score.max()))
                table = Tabulated(search.velocities.tolist(), odds + 0.3 * odds.mean())
                found["vrad" + tag] = table.proposal(*ranges["vrad" + tag])
        for name in places.keys() & ranges.keys():
            low, high = self._around(places[name], 1.2)
            centre = float(np.clip(self._around(places[name], 0)[0], *ranges[name]))
            found[name] = Cauchy(centre, max((high - low) / 2, least_scale), *ranges[name])
        return found

    def _plausible(self, pixels: Pixels, found_lines: bool) -> Array:
        """Coefficients of the best fit, then of other spectra that the posterior may hold."""
        rng, domain = np.random.default_rng(0), pixels.emulator.card.domain
        if not found_lines:
            labels = {name: rng.uniform(*domain.ranges[name], _PLAUSIBLE) for name in LABELS}
            return pixels.emulator.coefficients(domain.clip(labels))
        root = np.linalg.cholesky(self.fit.covariance)
        steps = rng.standard_normal((_PLAUSIBLE, len(root))) @ root.T
        points = self.fit.point + np.linspace(0, 4, _PLAUSIBLE)[:, None] * steps
        return pixels.emulator.coefficients(domain.clip(labels_at(points)))

    def shortcuts(self, terms: list[SpectrumTerm]) -> dict[str, Callable[[State], Array]]:
        """Quick likelihoods of a single star, by term name, which hold in the narrow windows."""
        windows, vbroad = self.narrow_windows(), self._around(WIDTH, 0)[0]
        found: dict[str, Callable[[State], Array]] = {}
        for index, (term, search) in enumerate(zip(terms, self.searches, strict=True)):
            plausible = self._plausible(term.pixels, search.found_lines)
            vrad = float(self.fit.point[VELOCITIES + index])
            if search.found_lines:
                found[term.name] = NearPeak(
                    term,
                    plausible,
                    best=(vrad, vbroad),
                    vrad=windows["vrad" + term.tag],
                    vbroad=windows["vbroad"],
                )
            else:
                highest = windows["vbroad"][1]
                found[term.name] = FaintLines(term, plausible, vrad=vrad, highest_vbroad=highest)
        return found
