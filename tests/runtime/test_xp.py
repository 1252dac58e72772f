"""The BP/RP methods and the shipped models, on spectra whose labels are known."""

import numpy as np
import pytest
from scipy import stats

import starsweep as ss
from starsweep.xp.metropolis import Mixture, sample
from starsweep.xp.models import load_xp_models

LABELS = ("teff", "av", "feh", "logg")
MOCK = {"preset": "mock"}


def noisy(values, side, rng):
    """Coefficients whose bands have the simulations' noise."""
    instrument = load_xp_models().instrument
    own = instrument.is_bp == (side == "bp")
    matrix = (instrument.arrays[f"DR4/{side}/matrix"] * instrument.area[:, None])[own]
    variance = instrument.noise.simulated_variance(matrix @ values, instrument.wavelength[own])
    root = np.linalg.pinv(matrix) * np.sqrt(variance)
    errors = np.linalg.norm(root, axis=1)
    correlations = (root @ root.T / np.outer(errors, errors))[np.tril_indices(len(root), -1)]
    return ss.XpCoefficients(values + root @ rng.normal(size=own.sum()), errors, correlations)


@pytest.fixture(scope="module")
def truth(xp_baseline):
    modulus = 15 + xp_baseline["values"][:, -1] - xp_baseline["bolometric"]
    return xp_baseline | {"distance": 10 ** (1 + modulus / 5)}


@pytest.fixture(scope="module")
def stars(truth):
    rng, found = np.random.default_rng(1), []
    for index, distance in enumerate(truth["distance"]):
        sides = {side: noisy(1e-6 * truth[side][index], side, rng) for side in ("bp", "rp")}
        found.append(
            ss.Star(
                name=index,
                xp=ss.ContinuousXp(**sides, release="DR4", corrected=True),
                photometry={"GaiaDR3_G": (15, 0.003)},
                parallax=(rng.normal(1000 / distance, 0.02), 0.02),
            )
        )
    return found


@pytest.fixture(scope="module")
def dwarf(truth):
    """The index of a G dwarf with little dust."""
    is_like_the_sun = (np.abs(truth["teff"] - 5700) < 500) & (truth["logg"] > 4.2)
    return int(np.argmin(np.where(is_like_the_sun & (truth["feh"] > -1), truth["av"], np.inf)))


def changed(star, **changes):
    kept = {name: getattr(star, name) for name in ("name", "xp", "photometry", "measurements")}
    return ss.Star(**kept | changes)


def width(row, name):
    return (row[f"{name}_p84"] - row[f"{name}_p16"]) / 2


def test_the_emulator_follows_the_library(truth):
    errors = np.abs(load_xp_models().emulate(truth) - truth["values"])
    assert np.median(errors[:, :-1]) < 7e-4
    assert np.quantile(errors[:, :-1], 0.99) < 8e-3
    assert errors[:, -1].max() < 0.01


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("method", "limits"),
    [
        ("svm", (78, 0.078, 0.2, 0.1)),
        ("ilium", (73, 0.052, 0.11, 0.18)),
        ("aeneas-p", (39, 0.033, 0.085, 0.052)),
        ("aeneas-pq", (32, 0.027, 0.065, 0.027)),
    ],
)
def test_accuracy_and_errors_hold(stars, truth, method, limits):
    table = ss.fit_xp(stars[:192], method=method, **MOCK)
    assert set(table["status"]) == {"ok"}
    for name, limit in zip(LABELS, limits, strict=True):
        assert np.median(np.abs(table[name] - truth[name][:192])) < limit, name
    for name in (*LABELS, *["distance"] * (method == "aeneas-pq")):
        true = truth[name][:192]
        inside = (table[f"{name}_p16"] <= true) & (true <= table[f"{name}_p84"])
        assert 0.56 < inside.mean() < 0.8, name
    assert np.ma.getmaskarray(table["distance"]).all() == (method != "aeneas-pq")
    assert table["age"].mask.all()


def test_the_sampler_weighs_two_modes_that_its_guess_does_not():
    def target(points):
        parts = [stats.norm.logpdf(points - centre).sum(axis=-1) for centre in (0, 8)]
        return np.logaddexp(parts[0], parts[1] + np.log(1 / 3)), points

    means, roots = np.tile([[1.0, 1], [7, 7]], (20, 1, 1)), np.tile(2 * np.eye(2), (20, 2, 1, 1))
    found = sample(target, Mixture(np.full((20, 2), 0.5), means, roots), range(20), 5)[..., 0]
    assert np.mean(found > 4) == pytest.approx(0.25, abs=0.03)
    assert found[found < 4].std() == pytest.approx(1, abs=0.05)


def test_a_result_is_repeatable_and_hardly_depends_on_its_batch(stars):
    together = ss.fit_xp(stars[:5], **MOCK)[3]
    alone, again, reseeded = (ss.fit_xp(stars[3], seed=seed, **MOCK)[0] for seed in (0, 0, 1))
    assert alone["teff"] == again["teff"] != reseeded["teff"]
    assert abs(alone["teff"] - together["teff"]) < 0.2 * width(alone, "teff")


def test_without_a_parallax_aeneas_uses_the_spectrum_alone(stars, dwarf, truth):
    star = stars[dwarf]
    bare = changed(star, measurements={})
    vague = changed(star, measurements={"parallax": (-0.2, 3.0)})
    no_g = changed(star, photometry={})
    table = ss.fit_xp([bare, vague, no_g], **MOCK)
    assert table["method"].tolist() == ["aeneas-p", "aeneas-pq", "aeneas-pq"]
    assert table["distance"].mask.tolist() == [True, False, False]
    assert table["distance"][1] == pytest.approx(truth["distance"][dwarf], rel=0.3)
    assert table["logg"][2] == pytest.approx(truth["logg"][dwarf], abs=0.1)


def test_priors_and_measurements_take_effect(stars, dwarf, truth):
    star, av = stars[dwarf], truth["av"][dwarf]
    for method in ("ilium", "aeneas-p"):
        options = {"method": method, **MOCK}
        free = ss.fit_xp(star, **options)[0]
        fixed = ss.fit_xp(star, priors={"av": ss.Fixed(av)}, **options)[0]
        measured = ss.fit_xp(changed(star, measurements={"av": (av, 0.005)}), **options)[0]
        assert fixed["av"] is np.ma.masked
        assert max(width(fixed, "teff"), width(measured, "teff")) < 0.6 * width(free, "teff")
    with pytest.raises(ss.StarsweepError, match="the models cover 3000 to 15000"):
        ss.fit_xp(star, priors={"teff": ss.Uniform(20_000, 30_000)})
    assert "age" in ss.fit_xp(star, priors={"age": ss.Uniform(1, 2)})["notes"][0]


def test_priors_are_never_overruled_in_silence(stars, dwarf, truth):
    near, far = stars[dwarf], stars[int(np.argmax(truth["distance"]))]
    priors = {"distance": ss.Uniform(3 * truth["distance"][dwarf], 1e6)}
    table = ss.fit_xp([near, far], priors=priors, **MOCK)
    assert table["status"].tolist() == ["no star of the models and priors fits it", "ok"]
    row = ss.fit_xp(near, method="ilium", priors=priors | {"teff": 14_000, "logg": 0}, **MOCK)[0]
    assert row["notes"] == "no use for the prior of distance in this fit"
    assert "grid_edge:logg" in row["flags"]


def test_priors_may_follow_each_stars_position(stars, dwarf):
    placed = [changed(stars[dwarf], coordinates=place) for place in ((10, 20), (200, -40), None)]
    table = ss.fit_xp(placed, priors={"distance": ss.Galaxy(), "feh": ss.Galaxy()}, **MOCK)
    usual = ss.fit_xp(stars[dwarf], **MOCK)[0]
    assert np.all(np.abs(table["feh"][:2] - usual["feh"]) < 0.5 * width(usual, "feh"))
    assert "needs the star's ra and dec" in table["status"][2]


def test_a_free_extinction_law_is_recovered(stars, truth):
    dusty = [stars[index] for index in np.flatnonzero(truth["av"] > 4)[:16]]
    table = ss.fit_xp(dusty, priors={"rv": ss.Uniform(2.3, 5.5)}, **MOCK)
    assert np.median(np.abs(table["rv"] - 3.1)) < 0.1
    assert np.median(np.abs(table["rv"] - 3.1) / width(table, "rv")) < 1.5


def test_best_flags_a_parallax_that_belongs_to_another_star(stars, dwarf):
    star = stars[dwarf]
    parallax = (star.measurements["parallax"][0] / 30, 0.001)
    sound, odd = ss.fit_xp(
        [star, changed(star, measurements={"parallax": parallax})], method="best", **MOCK
    )
    assert sound["flags"] == ""
    assert sound["teff_svm"] == pytest.approx(
        ss.fit_xp(star, method="svm", **MOCK)["teff"][0], abs=1
    )
    assert sound["logg"] == pytest.approx(ss.fit_xp(star, **MOCK)["logg"][0], abs=0.01)
    assert "disagreement:logg" in odd["flags"]


@pytest.mark.parametrize("method", ["svm", "ilium", "aeneas-pq"])
def test_what_is_no_star_gets_a_reason_or_a_flag(stars, method):
    wavelength, rng = np.linspace(336, 1020, 343), np.random.default_rng(0)
    emission = 1e-16 * (1 + 20 * np.exp(-0.5 * np.square((wavelength - 560) / 15)))
    spectra = [
        ss.SampledXp(wavelength, rng.normal(0, 1e-18, 343), np.full(343, 1e-17)),
        ss.SampledXp(wavelength, np.ones(343)),
        ss.SampledXp(wavelength[:20], emission[:20]),
        None,
        ss.SampledXp(wavelength, emission),
        stars[0].xp,
    ]
    table = ss.fit_xp([ss.Star(xp=each) for each in spectra], method=method)
    for status, cause in zip(
        table["status"], ["no significant", "unit", "covers only", "no BP"], strict=False
    ):
        assert cause in status
    assert table["teff"].mask.tolist() == [True] * 4 + [False] * 2
    assert "poor_fit:xp" in table["flags"][4]


def test_one_side_is_enough_but_for_the_svm(stars, dwarf, truth):
    red = ss.ContinuousXp(rp=stars[dwarf].xp.rp, release="DR4", corrected=True)
    star = changed(stars[dwarf], xp=red)
    row = ss.fit_xp(star, method="best", **MOCK)[0]
    assert "partial_xp:bp" in row["flags"]
    assert abs(row["teff"] - truth["teff"][dwarf]) < 3 * width(row, "teff")
    assert "needs all of BP and RP" in ss.fit_xp(star, method="svm")["status"][0]


def test_the_model_spectrum_is_returned(stars, dwarf, truth):
    table = ss.fit_xp(stars[dwarf], method="ilium", with_spectra=True, **MOCK)
    expected = 1e-6 * np.exp(truth["values"][dwarf, :-1])
    assert table["model_counts"][0] == pytest.approx(expected, rel=0.05)
    assert table["counts"][0] == pytest.approx(expected, abs=0.03 * expected.max())
    assert table["correlation_teff_av"][0] > 0.8


@pytest.mark.statistical
def test_it_is_one_more_observation_of_a_fit(stars, dwarf, truth, pull, tmp_path):
    colours = {"GaiaDR3_BP": (15.3, 0.01)}
    star = changed(stars[dwarf], photometry=colours)
    posterior = ss.fit(star, model_error=False, ess=300, priors={"av": ss.Uniform(0, 2)})
    for name in (*LABELS, "distance"):
        assert pull(posterior, name, truth[name][dwarf]) < 3.5, name
    assert np.ptp(posterior.quantiles("teff")) < 250
    assert "their light: GaiaDR3_BP" in posterior.notes[0]
    assert posterior.notes[1].endswith("15.00")
    assert "xp-manifest.json" in posterior.provenance["models"]["sha256"]
    posterior.save(tmp_path / "posterior.h5")
    view = ss.Posterior.load(tmp_path / "posterior.h5").views["xp"]
    assert np.median(np.abs(view["flux"] / view["model"] - 1)) < 0.01


def test_real_stars_of_known_labels(real_data):
    from astropy.table import Table

    rows = ss.read_catalogue(real_data / "xp_labelled/catalogue.csv")
    known = Table.read(real_data / "xp_labelled/truth.csv")
    table = ss.fit_xp([rows.entry(index).star() for index in range(len(rows))], method="best")
    is_rich = known["feh"] > -1
    assert np.abs(table["teff"] - known["teff"])[is_rich].max() < 100
    assert np.abs(table["feh"] - known["feh"])[is_rich].max() < 0.2
    assert table["feh"][~is_rich].max() < -1
    assert "poor_fit" not in "".join(table["flags"])
