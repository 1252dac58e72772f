"""The public names, which `import starsweep` offers."""

from starsweep.errors import StarsweepError
from starsweep.fitting import fit
from starsweep.mocks.sample import mock
from starsweep.models.model_set import ModelSet
from starsweep.posterior import Posterior
from starsweep.priors.distributions import (
    Cauchy,
    Fixed,
    Function,
    Gaussian,
    LogUniform,
    Tabulated,
    Uniform,
)
from starsweep.priors.dust import DustMap, TypicalDust
from starsweep.priors.galaxy import Galaxy
from starsweep.priors.stellar import Kroupa, SlowRotation, TypicalAlpha
from starsweep.readers import read_catalogue, read_photometry, read_spectra, read_spectrum, read_xp
from starsweep.settings import ModelError, Settings
from starsweep.spectrum import Spectrum
from starsweep.star import Star
from starsweep.surveys.products import SurveyResults
from starsweep.surveys.running import survey
from starsweep.surveys.xp import fit_xp, survey_xp
from starsweep.xp.models import XpModels
from starsweep.xp.spectrum import ContinuousXp, SampledXp, XpCoefficients

__all__ = [
    "Cauchy",
    "ContinuousXp",
    "DustMap",
    "Fixed",
    "Function",
    "Galaxy",
    "Gaussian",
    "Kroupa",
    "LogUniform",
    "ModelError",
    "ModelSet",
    "Posterior",
    "SampledXp",
    "Settings",
    "SlowRotation",
    "Spectrum",
    "Star",
    "StarsweepError",
    "SurveyResults",
    "Tabulated",
    "TypicalAlpha",
    "TypicalDust",
    "Uniform",
    "XpCoefficients",
    "XpModels",
    "fit",
    "fit_xp",
    "mock",
    "read_catalogue",
    "read_photometry",
    "read_spectra",
    "read_spectrum",
    "read_xp",
    "survey",
    "survey_xp",
]
