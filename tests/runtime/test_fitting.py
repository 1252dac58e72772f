"""Whole fits of simulated stars: every mode, and each kind of data and prior."""

import numpy as np
import pytest
from scipy import stats

import starsweep as ss
from starsweep.fitting import pose
from starsweep.forward.stars import BinaryStar
from starsweep.mocks.sample import track_star
from starsweep.settings import Settings

pytestmark = pytest.mark.statistical
LABELS = ("teff", "logg", "feh", "afe")


def changed(star, **changes):
    return ss.Star(
        **{k: getattr(star, k) for k in ("spectra", "photometry", "measurements")} | changes
    )


def respectrum(spectrum, **changes):
    keys = ("wavelength", "flux", "error", "resolution", "medium")
    return ss.Spectrum(**{key: getattr(spectrum, key) for key in keys} | changes)


def test_everything_together_recovers_the_star(simulate, pull):
    star, truth = simulate()
    posterior = ss.fit(star)
    assert max(pull(posterior, name, truth[name]) for name in posterior.samples) < 3
    assert posterior.ess >= 1000
    assert not posterior.flags


def test_the_same_seed_gives_the_same_result(simulate):
    star = simulate().star
    first, again, other = (ss.fit(star, seed=seed)["teff"] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("tracks", [True, False])
@pytest.mark.parametrize(
    "without", [{"spectra": []}, {"measurements": {}}, {"photometry": {}, "measurements": {}}]
)
def test_each_mode_recovers_what_it_can_and_leaves_the_rest_empty(simulate, pull, tracks, without):
    star, truth = simulate()
    posterior = ss.fit(changed(star, **without), tracks=tracks)
    assert max(pull(posterior, name, truth[name]) for name in LABELS) < 3
    row = posterior.row()
    has_distance = "spectra" in without or (tracks and "photometry" not in without)
    assert (row["distance"] is not None) == has_distance
    assert (row["age"] is not None) == tracks
    assert (row["vrad"] is None) == ("spectra" in without)
    assert row["rv"] is None


def test_with_no_data_the_posterior_is_the_prior():
    rng, model, count = np.random.default_rng(0), track_star(model_error=False), 1_500_000
    tracks = model.models.tracks
    mass = np.geomspace(0.08, 100, 100_000)
    odds = np.where(mass < 0.5, (mass / 0.5) ** -0.3, (mass / 0.5) ** -1.3)
    mass, age = rng.choice(mass, count, p=odds / odds.sum()), rng.uniform(0.01, 14, count)
    feh, afe = rng.uniform(-4, 0.5, count), rng.uniform(-0.2, 0.6, count)
    eep = tracks.eep_at_age(mass, age, feh, afe)
    drawn = {"mass_initial": mass, "eep": eep, "feh_initial": feh, "afe_initial": afe}
    stars = model.state(drawn | {"track_error": 0 * age}).take(np.isfinite(eep))
    stars["distance"] = rng.uniform(0, 300_000, len(stars["eep"]))

    settings = {"priors": {"afe_initial": ss.Uniform(-0.2, 0.6)}, "model_error": False}
    posterior = ss.fit(ss.Star(), ess=20_000, **settings)
    for name in ("mass_initial", "age", "feh_initial", "distance", "eep"):
        assert stats.ks_2samp(posterior.resample(5000)[name], stars[name]).pvalue > 0.002
    for first in (454, 631):
        share = posterior.weights[posterior["eep"] > first].sum()
        assert share == pytest.approx(np.mean(stars["eep"] > first), rel=0.15)
    assert posterior.log_z == pytest.approx(0, abs=3 * posterior.log_z_error)


def test_the_evidence_of_one_measurement_is_analytic():
    star = ss.Star(measurements={"distance": (700, 50)})
    posterior = ss.fit(star, priors={"distance": ss.Gaussian(600, 80)})
    expected = stats.norm(600, np.hypot(50, 80)).logpdf(700)
    assert posterior.log_z == pytest.approx(expected, abs=3 * posterior.log_z_error)
    assert posterior.log_z_error < 0.15


def test_dynesty_agrees_on_a_simulated_star(simulate, pull):
    star = simulate(snr=20, telescope={"pixels": 500, "window": (5160, 5190)}).star
    settings = {"preset": "mock", "priors": {"distance": ss.Uniform(0, 2000)}}
    quick, slow = (
        ss.fit(star, **settings),
        ss.fit(star, sampler="dynesty", live_points=100, **settings),
    )
    for name in (*LABELS, "distance", "mass", "age", "vrad"):
        assert pull(quick, name, slow.quantiles(name)[1]) < 0.5
        assert np.ptp(quick.quantiles(name)) == pytest.approx(np.ptp(slow.quantiles(name)), rel=0.3)
    assert quick.log_z == pytest.approx(slow.log_z, abs=3 * slow.log_z_error)


@pytest.mark.parametrize(
    "star", [{"snr": 30}, {"snr": 3, "feh_initial": -3.3, "mass_initial": 0.75}]
)
def test_the_shortcuts_change_nothing(simulate, pull, star):
    star = simulate(telescope={"pixels": 1500}, **star).star
    quick, exact = ss.fit(star), ss.fit(star, exact=True)
    assert "reduced" in quick.provenance["method"]
    assert "reduced" not in exact.provenance["method"]
    assert max(pull(quick, name, exact.quantiles(name)[1]) for name in (*LABELS, "vmic")) < 0.2
    assert quick.log_z == pytest.approx(exact.log_z, abs=0.3)


def test_seismic_values_give_a_giants_distance(simulate, pull):
    star, truth = simulate(snr=0, mass_initial=1.4, eep=540, distance=2000)
    shares = {"numax": 0.01, "delta_nu": 0.005, "teff": 0.01}
    measured = {name: (truth[name], share * truth[name]) for name, share in shares.items()}
    posterior = ss.fit(changed(star, measurements=measured))
    assert pull(posterior, "distance", 2000) < 2
    assert np.ptp(posterior.quantiles("distance")) < 0.08 * 2000


def test_rv_can_be_fitted(simulate, pull):
    posterior = ss.fit(simulate(av=3.0, rv=4.5).star, priors={"rv": ss.Uniform(2.3, 5.5)})
    assert pull(posterior, "rv", 4.5) < 3
    assert np.ptp(posterior.quantiles("rv")) < 0.8


def test_several_spectra_keep_their_own_velocities_and_continua(simulate, pull):
    star, truth = simulate(telescope={"window": (5160, 5250), "pixels": 1500})
    options = {"window": (5240, 5340), "pixels": 600, "resolution": 12_000}
    (other,) = simulate(seed=1, vrad=-75, telescope=options).star.spectra
    tilt = 1e-15 * (other.wavelength - 5100)
    other = respectrum(other, flux=other.flux * tilt, error=other.error * tilt)
    posterior = ss.fit(changed(star, spectra=[*star.spectra, other]))
    expected = {"vrad": 30, "vrad_2": -75, "feh": truth["feh"]}
    assert max(pull(posterior, *each) for each in expected.items()) < 3


def test_the_resolving_power_can_be_fitted(simulate, pull):
    star = simulate(snr=60, telescope={"resolution": 15_000, "pixels": 1200}).star
    star = changed(star, spectra=[respectrum(star.spectra[0], resolution=20_000)])
    posterior = ss.fit(star, priors={"resolution": ss.Uniform(10_000, 30_000), "vbroad": 4})
    assert pull(posterior, "resolution", 15_000) < 3
    assert np.ptp(posterior.quantiles("resolution")) < 1000


def test_a_mask_hides_a_false_feature(simulate):
    star = simulate().star
    (spectrum,) = star.spectra
    dip = np.where(np.abs(spectrum.wavelength - 5250) < 4, 0.5, 1)
    spoilt = changed(star, spectra=[respectrum(spectrum, flux=spectrum.flux * dip)])
    clean, masked = (ss.fit(each, masks=[(5245, 5255)]) for each in (star, spoilt))
    np.testing.assert_array_equal(clean["feh"], masked["feh"])


def test_a_binary_is_recovered_and_a_single_star_is_not_called_one(simulate, pull):
    single = track_star()
    options = {"model": BinaryStar(single.models, single.discrepancy, [""]), "parallax_error": 0.01}
    pair = simulate(40, telescope=options, mass_ratio=0.8, vrad_difference=25).star
    posterior = ss.fit(pair, binary=True)
    assert "binary" in posterior.flags
    expected = {"mass_ratio": 0.8, "vrad": 30, "vrad_secondary": 55, "mass_initial": 0.9}
    assert max(pull(posterior, *each) for each in expected.items()) < 3
    assert np.ptp(posterior.quantiles("mass_ratio")) < 0.1

    alone = ss.fit(simulate(40, telescope={"parallax_error": 0.01}).star, binary=True)
    assert "binary" not in alone.flags
    assert alone.row()["log_bayes_binary"] < 0.5
    assert "grid_edge:teff" not in alone.flags


def test_the_quick_likelihood_of_a_binary_is_the_exact_one_wherever_it_matters(simulate):
    star = simulate(40, mass_initial=1.0).star
    quick, exact = pose(star, ss.ModelSet(), Settings(binary=True))[1].quick_targets()
    single, rng = ss.fit(star, ess=200).resample(300), np.random.default_rng(0)
    names = [name for name in quick.parameters.free if name in single.samples]
    values = {name: np.zeros(300) for name in quick.parameters.free} | {"rv": np.full(300, 3.1)}
    values |= {name: single[name] for name in names}
    values |= {"mass_ratio": rng.uniform(0.5, 0.8, 300), "vrad_difference": rng.normal(0, 30, 300)}
    state = quick.model.state(values)
    rough, true = (each.log_likelihood(state) for each in (quick, exact))
    assert np.mean(rough != true) > 0.3
    assert np.all(np.abs(rough - true) < 3 + 0.1 * (true.max() - true))


def test_a_python_function_is_a_prior():
    star = ss.Star(measurements={"teff": (5500, 100), "logg": (4.5, 0.1)})
    written = ss.fit(star, priors={"feh": lambda feh: -0.5 * ((feh + 0.5) / 0.1) ** 2})
    np.testing.assert_allclose(written.quantiles("feh"), [-0.6, -0.5, -0.4], atol=0.03)


def test_a_prior_on_a_derived_quantity_takes_effect(simulate):
    star = changed(simulate(snr=0).star, measurements={})
    posterior = ss.fit(star, priors={"radius": ss.Uniform(2, 3)})
    assert 2 <= posterior["radius"].min() < posterior["radius"].max() <= 3


def test_mocks_follow_their_seed_and_a_third_are_evolved():
    mocks = list(ss.mock(300, snr=0, seed=5))
    assert np.mean([mock.truth["eep"] > 454 for mock in mocks]) == pytest.approx(1 / 3, abs=0.08)
    assert next(ss.mock(1, snr=0, seed=5)).truth == mocks[0].truth
    assert len(mocks[0].star.photometry) == 12


def test_the_orders_of_one_exposure_share_a_velocity(simulate, pull):
    star, truth = simulate(snr=8, mass_initial=0.75, feh_initial=-2.3, vrad=-180)
    (whole,) = star.spectra
    orders = []
    for number, start in enumerate(range(2750, -1, -250), start=1):
        part = whole.select((np.arange(3000) >= start) & (np.arange(3000) < start + 280))
        blaze = 10.0**number * (1.5 - np.linspace(-1, 1, len(part.flux)) ** 2)
        scaled = {"flux": part.flux * blaze, "error": part.error * blaze}
        orders.append(respectrum(part, exposure="one night", **scaled))
    posterior = ss.fit(changed(star, spectra=orders))
    assert "vrad_2" not in posterior.samples
    assert max(pull(posterior, name, truth[name]) for name in ("vrad", "feh")) < 3
    assert np.ptp(posterior.quantiles("vrad")) < 2
    assert len(posterior.plot()) == 4


def test_a_weak_spectrum_among_several_is_named(simulate):
    star = simulate().star
    faint = simulate(snr=0.05, seed=1).star.spectra
    assert "no_lines:spectrum_2" in ss.fit(changed(star, spectra=[*star.spectra, *faint])).flags


def test_a_wholly_masked_spectrum_is_left_out(simulate):
    star = simulate().star
    (whole,) = star.spectra
    halves = [whole.select(whole.wavelength < 5250), whole.select(whole.wavelength > 5250)]
    assert "1 of 2 spectra" in ss.fit(changed(star, spectra=halves), masks=[(5240, 5400)]).notes[0]
    with pytest.raises(ss.StarsweepError, match="every pixel is masked"):
        ss.fit(star, masks=[(5000, 5400)])


@pytest.mark.parametrize(
    "priors",
    [
        {"teff": ss.Uniform(5700, 5730), "logg": ss.Uniform(4.40, 4.42)},
        {"parallax": ss.Uniform(1.66, 1.67)},
    ],
)
def test_a_narrow_prior_on_derived_quantities_is_found(simulate, priors):
    posterior = ss.fit(changed(simulate(snr=0).star, measurements={}), priors=priors)
    assert posterior.ess >= 1000
    for name, prior in priors.items():
        assert prior.low <= posterior[name].min() < posterior[name].max() <= prior.high


def test_a_measured_rv_is_used(simulate):
    star = simulate(snr=0, av=3.0, rv=4.5).star
    posterior = ss.fit(changed(star, measurements=star.measurements | {"rv": (4.5, 0.1)}))
    assert posterior.quantiles("rv")[1] == pytest.approx(4.5, abs=0.1)
    assert not [flag for flag in posterior.flags if flag.startswith(("poor", "rejected"))]


def test_what_only_a_prior_says_is_left_empty(simulate):
    wide = {"distance": ss.Uniform(1, 1000), "av": ss.Uniform(0, 1), "age": 6.0}
    row = ss.fit(ss.Star(spectra=simulate().star.spectra), priors=wide).row()
    assert [row[name] for name in wide] == [None] * 3
    assert set(ss.fit(ss.Star(parallax=(5, 0.1))).samples) == {"distance", "parallax"}


class Reading(ss.Term):
    def __init__(self, quantity, value, error, name="reading"):
        self.name, self.quantities, self.normal = name, (quantity,), stats.norm(value, error)

    def log_likelihood(self, state):
        return self.normal.logpdf(state[self.quantities[0]])

    def fits_poorly(self, best):
        return True


def test_a_term_of_ones_own_acts_as_the_same_measurement_does():
    own = ss.fit(ss.Star(terms=[Reading("teff", 5000, 50)]))
    usual = ss.fit(ss.Star(measurements={"teff": (5000, 50)}))
    assert own.samples.keys() == usual.samples.keys()
    assert own.quantiles("teff") == pytest.approx(usual.quantiles("teff"), abs=8)
    assert own.log_z == pytest.approx(usual.log_z, abs=0.3)
    assert "poor_fit:reading" in own.flags


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ([len], "must be Term objects"),
        ([Reading("vrad", 0, 1)], "reading needs vrad"),
        ([Reading("teff", 5000, 50)] * 2, "are named 'reading'"),
    ],
)
def test_a_term_that_cannot_be_used_is_refused(terms, cause):
    with pytest.raises(ss.StarsweepError, match=cause):
        ss.fit(ss.Star(terms=terms))
