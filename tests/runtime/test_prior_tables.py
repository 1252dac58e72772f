"""Settings files know each prior by its class."""

from dataclasses import dataclass

import starsweep as ss
from starsweep.priors.distributions import Prior
from starsweep.priors.tables import as_prior, as_table, shipped_kinds


def test_the_names_that_users_have_stored_stay():
    kinds = "fixed uniform log_uniform gaussian cauchy tabulated function kroupa slow_rotation"
    for kind in f"{kinds} galaxy typical_alpha typical_dust dust_map".split():
        name = kind.title().replace("_", "")
        assert shipped_kinds()[kind] is getattr(ss, name)
        assert name in ss.__all__


def test_a_users_class_needs_no_list_and_hides_no_shipped_one():
    @dataclass(frozen=True)
    class Sloping(Prior):
        slope: float
        support = (0.0, 1.0)

        def _log_density(self, x, star):
            return self.slope * x

    class Uniform(Sloping):
        pass

    assert as_prior({"kind": "sloping", "slope": 2}) == Sloping(2)
    assert as_table(Sloping(2)) == {"kind": Sloping.__qualname__, "slope": 2}
    assert as_prior({"kind": "uniform", "low": 0, "high": 1}) == ss.Uniform(0, 1)
    assert as_table(Uniform(2))["kind"] == Uniform.__qualname__
