"""The public names, which `import starsweep` offers."""

from starsweep.errors import StarsweepError
from starsweep.fitting import fit
from starsweep.likelihood.term import Term
from starsweep.mocks.sample import mock
from starsweep.models.model_set import ModelSet
from starsweep.posterior import Posterior
from starsweep.priors.tables import shipped_kinds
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
    "ContinuousXp",
    "ModelError",
    "ModelSet",
    "Posterior",
    "SampledXp",
    "Settings",
    "Spectrum",
    "Star",
    "StarsweepError",
    "SurveyResults",
    "Term",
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
_PRIORS = {kind.__name__: kind for kind in shipped_kinds().values()}
globals().update(_PRIORS)
__all__.extend(sorted(_PRIORS))
