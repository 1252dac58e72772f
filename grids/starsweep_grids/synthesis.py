"""LTE spectra from PySME's compiled engine (Wehrhahn et al. 2023, A&A 671, A171)."""

import warnings

import numpy as np
import pandas as pd
import periodictable
from pysme.abund import Abund
from pysme.atmosphere.atmosphere import Atmosphere as SmeAtmosphere
from pysme.linelist.linelist import LineList as SmeLineList
from pysme.sme_synth import SME_DLL
from scipy import constants

from starsweep.arrays import Array
from starsweep_grids.atmospheres import Atmosphere, UnphysicalModelError, c3k_atmosphere
from starsweep_grids.linelists import LineList
from starsweep_grids.species import hydrogen_levels

ALPHA_ELEMENTS = ("O", "Ne", "Mg", "Si", "S", "Ar", "Ca", "Ti")
_ANGLES = 3
_WEAKEST_LINE = 1e-4  # of the continuous opacity
# Lines of an LTE atmosphere that cools outwards absorb; a little excess is rounding.
_HIGHEST_FLUX = 1.02


def _abundances(feh: float, afe: float) -> Abund:
    pattern = Abund(pattern="grevesse2007").get_pattern("H=12")
    enhanced = {element: pattern[element] + afe for element in ALPHA_ELEMENTS}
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
        self._engine = SME_DLL()
        self._engine.InputLineList(_sme_lines(lines))
        nodes, weights = np.polynomial.legendre.leggauss(_ANGLES)
        self._mu = (nodes[::-1] + 1) / 2
        self._flux_weights = weights[::-1] * self._mu

    def __call__(self, *, teff: float, logg: float, feh: float, afe: float, vmic: float) -> Array:
        """Flux over continuum, shape (wavelengths,). Raises `UnphysicalModelError`."""
        engine, abundances = self._engine, _abundances(feh, afe)
        atmosphere = _sme_atmosphere(c3k_atmosphere(teff, logg, feh, afe), abundances)
        engine.SetContinuumOpacityGrid("adaptive")
        engine.SetLineInfoMode(2)
        engine.SetAdaptiveTransferGridMode("batched")
        engine.InputModel(teff, logg, vmic, atmosphere)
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
        strength, reach = engine.ALMAXRange(accrt=_WEAKEST_LINE)
        self.strength = strength
        engine.InputLinePrecomputedInfo(reach[:, 0], reach[:, 1], strength >= _WEAKEST_LINE)
        _, _, line, continuum = engine.Transf(self._mu, self._wavelength, accrt=_WEAKEST_LINE)
        with np.errstate(invalid="ignore", divide="ignore"):
            flux = (self._flux_weights @ line) / (self._flux_weights @ continuum)
        if not np.all((flux > 0) & (flux <= _HIGHEST_FLUX)):
            raise UnphysicalModelError(f"normalised flux is not between 0 and {_HIGHEST_FLUX}")
        return np.asarray(flux)
