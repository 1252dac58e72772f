"""A proposal may be poor, but it must draw from the density that it states."""

import numpy as np
import pytest
from scipy import stats

import starsweep as ss
from starsweep.fitting import pose
from starsweep.likelihood.reddening import ImpliedDust
from starsweep.models.model_set import load_models
from starsweep.priors.distributions import Cauchy
from starsweep.proposals import Blended, FromPrior
from starsweep.state import State

NORMAL = np.linspace(-4, 4, 4001)


def alike(**star):
    return State({name: np.full(len(NORMAL), float(x)) for name, x in star.items()}, {})


def drawn(proposal, state):
    """The values, the stated ln density, and the one that the change of variable implies."""
    stated = proposal.draw(NORMAL[None], state)
    values = state[proposal.names[0]]
    return values, stated, stats.norm.logpdf(NORMAL) - np.log(np.gradient(values, NORMAL))


@pytest.mark.parametrize("teff", [3500, 5800, 9000])
def test_extinctions_follow_their_density_inside_the_limits(simulate, teff):
    (problem,) = pose(simulate(snr=0)[0], load_models(), ss.Settings())
    dust = ImpliedDust(problem.photometry, load_models().photometry, (0.0, 3.0), 3.1)
    av, stated, implied = drawn(dust, alike(blend_teff=teff, feh=0, logg=4.4))
    assert 0 < av.min() < av.max() < 3
    np.testing.assert_allclose(stated[1:-1], implied[1:-1], atol=0.01)


@pytest.mark.parametrize("share", [0, 0.4])
def test_a_blended_peak_follows_its_density(share):
    peak = Blended("vrad", Cauchy(30, 0.1, 20, 45), 1.0)
    vrad, stated, implied = drawn(peak, alike(secondary_share=share))
    assert 20 < vrad.min() < vrad.max() < 45
    np.testing.assert_allclose(stated[1:-1], implied[1:-1], atol=0.01)


@pytest.mark.parametrize("prior", [ss.Gaussian(1, 2), ss.Gaussian(0, 1, -1, 3), ss.TypicalAlpha()])
def test_a_prior_that_is_its_own_proposal_cancels(prior):
    state = alike(feh=-0.6)
    values, stated, implied = drawn(FromPrior("x", prior), state)
    assert stated == 0
    np.testing.assert_allclose(prior.log_density(values, state)[1:-1], implied[1:-1], atol=0.01)


@pytest.mark.statistical
@pytest.mark.parametrize(
    "measured",
    [{"av": (0.1, 0.02), "feh": (-0.3, 0.05)}, {"av": (0.4, 0.05), "feh": (0.3, 0.1)}],
    ids=["right", "wrong"],
)
def test_drawing_near_a_measurement_changes_nothing(simulate, monkeypatch, measured):
    star = simulate(snr=0).star
    star = ss.Star(photometry=star.photometry, measurements=star.measurements | measured)
    informed = ss.fit(star)
    monkeypatch.setattr("starsweep.problem.Problem._from_measurement", lambda *_: None)
    blind = ss.fit(star)
    assert informed.log_z == pytest.approx(blind.log_z, abs=0.15)
    for name in ("teff", "feh", "av"):
        low, _, high = ends = blind.quantiles(name)
        assert informed.quantiles(name) == pytest.approx(ends, abs=0.12 * (high - low))
