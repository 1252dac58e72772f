"""dynesty (Speagle 2020, MNRAS 493, 3132), as a slow and independent reference."""

import sys

import dynesty
import numpy as np
from scipy.special import ndtri

from starsweep.samplers.samples import LogLikelihood, Samples


def dynesty_sample(
    log_likelihood: LogLikelihood,
    dimensions: int,
    rng: np.random.Generator,
    *,
    live: int = 750,
    dlogz: float = 0.01,
) -> Samples:
    """Static nested sampling by random walks, with the settings of Cargile et al. (2020)."""
    sampler = dynesty.NestedSampler(
        lambda point: float(log_likelihood(point[None])[0]),
        ndtri,
        dimensions,
        nlive=live,
        sample="rwalk",
        rstate=rng,
    )
    sampler.run_nested(dlogz=dlogz, print_progress=sys.stderr.isatty())
    results = sampler.results
    return Samples.from_log_weights(results.samples, results.logwt, float(results.logzerr[-1]))
