"""LTE spectra from PySME's compiled engine (Wehrhahn et al. 2023, A&A 671, A171)."""

import warnings
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import periodictable
from pysme.abund import Abund
from pysme.atmosphere.atmosphere import Atmosphere as SmeAtmosphere
from pysme.linelist.linelist import LineList as SmeLineList
from pysme.sme_synth import SME_DLL
from scipy import constants

from starsweep.arrays import Array, Indices, Mask
from starsweep_grids.atmospheres import Atmosphere, UnphysicalModelError, c3k_atmosphere
from starsweep_grids.hydrogen import blend_hydrogen
from starsweep_grids.linelists import LineList
from starsweep_grids.species import hydrogen_levels

ALPHA_ELEMENTS = ("O", "Ne", "Mg", "Si", "S", "Ar", "Ca", "Ti")
_ANGLES = 3
_WEAKEST_LINE = 1e-4  # of the continuous opacity
# Lines of an LTE atmosphere that cools outwards absorb; a little excess is rounding.
_HIGHEST_FLUX = 1.02
_EVERYWHERE = slice(None)
_MOST_EXACT_HYDROGEN = 2  # lines
_COARSE_CONTINUUM = 20.0  # Å; the engine refines its grid where it must


def _abundances(feh: float, afe: float, elements: Mapping[str, float]) -> Abund:
    """`elements` are labels such as `mg_fe`, which take the place of [α/Fe] for their element."""
    pattern = Abund(pattern="grevesse2007").get_pattern("H=12")
    ratios = dict.fromkeys(ALPHA_ELEMENTS, afe)
    ratios |= {name.removesuffix("_fe").title(): ratio for name, ratio in elements.items()}
    enhanced = {element: pattern[element] + ratio for element, ratio in ratios.items()}
    return Abund(monh=feh, pattern=pattern | enhanced, type="H=12")


def _sme_atmosphere(atmosphere: Atmosphere, abundances: Abund) -> SmeAtmosphere:
    fractions = {e: n for e, n in abundances("n/nTot").items() if np.isfinite(n)}
    mean_mass = sum(periodictable.elements.symbol(e).mass * n for e, n in fractions.items())
    particles = atmosphere.gas_pressure / (constants.k / constants.erg * atmosphere.temperature)
    atoms = particles - atmosphere.electron_density
    return SmeAtmosphere(
        method="embedded",
        depth="RHOX",
        rhox=atmosphere.column_mass,
        temp=atmosphere.temperature,
        xne=atmosphere.electron_density,
        xna=atoms,
        rho=atoms * mean_mass * constants.atomic_mass / constants.gram,
    )


def _sme_lines(lines: LineList) -> SmeLineList:
    # For hydrogen the engine has its own profiles, and wants the levels in place of the damping.
    stark = lines["stark"].copy() if "stark" in (lines.dtype.names or ()) else np.zeros(len(lines))
    van_der_waals, hydrogen = lines["van_der_waals"].copy(), lines["species"] == "H"
    stark[hydrogen], van_der_waals[hydrogen] = hydrogen_levels(lines[hydrogen])
    columns = {
        "species": [f"{line['species']} {line['stage']}" for line in lines],
        "atom_number": 1.0,  # The engine identifies a line by its species.
        "ionization": lines["stage"],
        "wlcent": lines["wavelength"],
        "excit": lines["excitation"],
        "gflog": lines["log_gf"],
        "gamrad": lines["radiative"],
        "gamqst": stark,
        "gamvw": van_der_waals,
    }
    return SmeLineList(pd.DataFrame(columns), lineformat="short", medium="air")


class Synthesiser:
    """Normalised spectra on given air wavelengths (Å).

    The engine's state is global: only the newest Synthesiser of a process may be used.
    """

    strength: Array  # of each line in the latest star: its opacity over the continuum's, at most

    def __init__(self, lines: LineList, wavelength: Array) -> None:
        self._wavelength = wavelength
        self._line_span = (lines["wavelength"].min(), lines["wavelength"].max())
        self._hydrogen = lines["species"] == "H"
        self._series = lines["wavelength"][self._hydrogen]
        self._engine = SME_DLL()
        self._engine.InputLineList(_sme_lines(lines))
        nodes, weights = np.polynomial.legendre.leggauss(_ANGLES)
        self._mu = (nodes[::-1] + 1) / 2
        self._flux_weights = weights[::-1] * self._mu

    def __call__(
        self,
        atmosphere: Atmosphere | None = None,
        /,
        *,
        teff: float,
        logg: float,
        feh: float,
        afe: float,
        vmic: float,
        **elements: float,
    ) -> Array:
        """Flux over continuum, shape (wavelengths,). Raises `UnphysicalModelError`.

        The atmosphere is C3K's, unless one is given.
        """
        engine, abundances = self._engine, _abundances(feh, afe, elements)
        has_series = len(self._series) > _MOST_EXACT_HYDROGEN
        engine.SetContinuumOpacityGrid("adaptive", _COARSE_CONTINUUM if has_series else 1.0)
        engine.SetLineInfoMode(2)
        engine.SetAdaptiveTransferGridMode("batched")
        atmosphere = atmosphere or c3k_atmosphere(teff, logg, feh, afe)
        engine.InputModel(teff, logg, vmic, _sme_atmosphere(atmosphere, abundances))
        engine.InputAbund(abundances)
        with warnings.catch_warnings():
            # It warns when its electron densities differ from the atmosphere's, which is usual.
            warnings.simplefilter("ignore")
            engine.Ionization(0)
        engine.SetVWscale(1.0)
        engine.SetH2broad(True)
        first, last = self._wavelength[[0, -1]]
        engine.InputWaveRange(min(first, self._line_span[0]), max(last, self._line_span[1]))
        engine.Opacity()
        self.strength, self._reach = engine.ALMAXRange(accrt=_WEAKEST_LINE)
        seen = self.strength >= _WEAKEST_LINE
        flux = self._blended(seen) if has_series else self._flux(seen)
        if not np.all((flux > 0) & (flux <= _HIGHEST_FLUX)):
            raise UnphysicalModelError(f"normalised flux is not between 0 and {_HIGHEST_FLUX}")
        return flux

    def _flux(self, lines: Mask, where: Indices | slice = _EVERYWHERE) -> Array:
        self._engine.InputLinePrecomputedInfo(*self._reach.T, lines)
        _, _, line, continuum = self._engine.Transf(
            self._mu, self._wavelength[where], accrt=_WEAKEST_LINE
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray((self._flux_weights @ line) / (self._flux_weights @ continuum))

    def _blended(self, seen: Mask) -> Array:
        others = self._flux(seen & ~self._hydrogen)
        if not np.isfinite(others).all():
            return others
        return blend_hydrogen(
            self._wavelength,
            self._series,
            others,
            alone=partial(self._flux, self._hydrogen),
            together=partial(self._flux, seen),
        )
