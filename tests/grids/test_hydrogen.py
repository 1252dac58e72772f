import numpy as np
import pytest

from starsweep.wavelengths import log_grid
from starsweep_grids import linelists, synthesis
from starsweep_grids.line_formats.records import DTYPE

METALS = [
    ("Ca", 2, 8662.141, 1.692, -0.723, 8.19, 291.275, 0, 0),
    ("Fe", 1, 8674.746, 2.832, -1.80, 8.0, -7.5, 0, 0),
    ("N", 1, 8680.282, 10.336, 0.36, 8.6, -7.6, 0, 0),
]


def test_windows_get_the_published_lines_that_reach_them():
    assert len(linelists.hydrogen_lines(5129, 5371)) == 0
    assert linelists.hydrogen_lines(6400, 6450)["wavelength"] == pytest.approx([6562.8], abs=0.02)
    paschen = linelists.hydrogen_lines(8460, 8700)["wavelength"]
    # Rydberg's formula for 13 → 3, in air.
    assert np.abs(paschen - 911.7526 / (1 / 9 - 1 / 169) / 1.000275).min() < 0.2


def test_a_list_s_own_hydrogen_line_is_not_counted_twice():
    own = np.array([("H", 1, 6562.5, 10.199, 0.6, 0, 0, 0, 0)], dtype=DTYPE)
    lines = linelists.with_hydrogen(own, 4800, 6600)
    assert lines["log_gf"].tolist() == [-0.02, 0.6]


@pytest.mark.parametrize(("teff", "tolerance"), [(5800, 0.001), (8500, 0.01)])
def test_a_blended_series_is_close_to_the_engine_s_own(teff, tolerance, monkeypatch):
    lines = linelists.with_hydrogen(np.array(METALS, dtype=DTYPE), 8650, 8690)
    lines, air = lines[lines["wavelength"] > 8540], log_grid(8650, 8690, 1.0)
    star = {"teff": teff, "logg": 4.2, "feh": 0, "afe": 0, "vmic": 2}
    blended = synthesis.Synthesiser(lines, air)(**star)[::3]
    monkeypatch.setattr(synthesis, "_MOST_EXACT_HYDROGEN", 100)
    exact = synthesis.Synthesiser(lines, air[::3])(**star)
    without = synthesis.Synthesiser(lines[lines["species"] != "H"], air[::3])(**star)
    assert np.abs(blended - exact).max() < tolerance < np.abs(without - exact).max() / 10
