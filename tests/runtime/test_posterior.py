import h5py
import numpy as np
import pytest
from dynesty.utils import mean_and_cov

import starsweep as ss
from starsweep.posterior import weighted_quantiles


@pytest.fixture(scope="module")
def posterior(simulate):
    star = simulate().star
    star = ss.Star(name=r"$\bad{ [b]α", spectra=star.spectra, photometry=star.photometry)
    return ss.fit(star, priors={"age": ss.Uniform(1, 13)}, seed=4)


def test_weighted_quantiles_of_a_normal_distribution():
    x = np.linspace(-8, 8, 4001)
    np.testing.assert_allclose(weighted_quantiles(x, np.exp(-0.5 * x**2)), [-1, 0, 1], atol=1e-3)


def test_it_reloads_whole_with_its_provenance(posterior, tmp_path):
    posterior.save(tmp_path / "p.h5")
    loaded = ss.Posterior.load(tmp_path / "p.h5")
    assert loaded.row() == posterior.row()
    made = loaded.provenance
    assert made["priors"]["age"] == {"kind": "uniform", "low": 1, "high": 13}
    assert (made["seed"], made["models"]["sha256"]) == (4, ss.ModelSet().hashes)
    assert ss.Settings(**made["settings"]).priors == {"age": ss.Uniform(1, 13)}
    assert "starsweep" in made["versions"]


def test_a_newer_format_is_refused(posterior, tmp_path):
    posterior.save(tmp_path / "p.h5")
    with h5py.File(tmp_path / "p.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ss.StarsweepError, match="upgrade"):
        ss.Posterior.load(tmp_path / "p.h5")


def test_other_forms_keep_the_distribution(posterior):
    mean, sigma = (
        np.average(posterior["teff"], weights=posterior.weights),
        np.ptp(posterior.quantiles("teff")) / 2,
    )
    assert posterior.resample(2000)["teff"].mean() == pytest.approx(mean, abs=0.1 * sigma)
    table = posterior.to_table()
    assert table["teff"].unit == "K"
    assert np.average(table["teff"], weights=table["weight"]) == pytest.approx(mean)
    results = posterior.to_dynesty()
    assert mean_and_cov(results.samples, results.importance_weights())[0][0] == pytest.approx(mean)
    assert results.logz[-1] == pytest.approx(posterior.log_z)
    assert posterior.summary()["median"][0] == posterior.row()["teff"]


def test_plots_take_any_name_as_text(posterior, tmp_path):
    figures = posterior.plot(tmp_path)
    assert {path.stem for path in tmp_path.iterdir()} == {"spectrum", "sed", "kiel", "corner"}
    assert figures["kiel"].get_suptitle() == posterior.name


def test_a_quantity_that_was_not_fitted_is_named(posterior):
    with pytest.raises(ss.StarsweepError, match="'rv' was not fitted"):
        posterior["rv"]
