"""A user's own likelihood terms in a survey."""

import threading

import numpy as np
import pytest

import starsweep as ss

QUICK = {"ess": 100, "live_points": 100}


def transit(density, **more):
    """Its class is local, so like a notebook's it cannot be imported by a worker."""

    class Transit(ss.Term):
        name, quantities = "transit", ("mass", "radius")

        def log_likelihood(self, state):
            return -0.5 * (np.log(state["mass"] / state["radius"] ** 3 / density) / 0.05) ** 2

        def fits_poorly(self, best):
            return False

    vars(term := Transit()).update(more)
    return term


@pytest.fixture
def survey(tmp_path, warm_workers):
    path = tmp_path / "stars.csv"
    path.write_text("name,teff,teff_error\nhost,5772,50\n7,5772,50\n")
    return lambda terms: ss.survey(path, tmp_path / "out.csv", terms=terms, workers=1, **QUICK)


def test_each_star_is_fitted_with_its_own_terms(survey):
    table = survey({"host": transit(0.3), 7: [transit(1.0)]}).table
    assert list(table["mass"] / table["radius"] ** 3) == pytest.approx([0.3, 1], rel=0.15)
    assert table.meta["provenance"]["terms"] == ["transit"]
    star = ss.Star(measurements={"teff": (5772, 50)}, terms=[transit(0.3)])
    alone = ss.fit(star, seed=int(table["seed"][0]), **QUICK)
    assert alone.row()["radius"] == pytest.approx(table["radius"][0], rel=1e-8)


def test_a_survey_goes_on_only_with_the_same_terms(survey, capsys):
    survey({"host": transit(0.3)})
    survey({"host": transit(0.3)})
    assert "2 of 2 stars are already fitted" in capsys.readouterr().err
    for terms in ({"host": transit(0.301)}, {"host": transit(0.3), "7": transit(1)}, None):
        with pytest.raises(ss.StarsweepError, match="has changed or gone since its fit"):
            survey(terms)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ([transit(1)], "go by the star's name"),
        ({"Host": transit(1)}, "stars.csv has no star named 'Host'"),
        ({"host": 1.0}, "host: terms must be Term objects"),
        ({"host": transit(1, lock=threading.Lock())}, "host: a term cannot be sent"),
    ],
)
def test_bad_terms_are_refused_before_any_fit(survey, tmp_path, terms, cause):
    with pytest.raises(ss.StarsweepError, match=cause):
        survey(terms)
    assert not list(tmp_path.glob("out*"))
