"""Line lists, atmospheres and synthesis, against what is known of the Sun and of line formation."""

from functools import cache

import numpy as np
import pytest

from starsweep.wavelengths import log_grid
from starsweep_grids import linelists, synthesis
from starsweep_grids.atmospheres import (
    Atmosphere,
    UnphysicalModelError,
    c3k_atmosphere,
    network_columns,
)

SUN = {"teff": 5772, "logg": 4.44, "feh": 0, "afe": 0, "vmic": 1}
AIR = log_grid(5163, 5187, 1.0)
MG_B = (5167.321, 5172.684, 5183.604)
IRON = 5166.282


@pytest.fixture(scope="module")
def synthesiser():
    return synthesis.Synthesiser(linelists.published_lines(5160, 5190), AIR)


@pytest.fixture(scope="module")
def star(synthesiser):
    """The spectrum of the Sun with some labels changed."""
    return cache(lambda **changes: synthesiser(**SUN | changes))


def width(flux, centre, reach):
    """Equivalent width, Å."""
    near = np.abs(AIR - centre) < reach
    return np.trapezoid(1 - flux[near], AIR[near])


def magnesium(flux):
    return width(flux, MG_B[2], 2)


def iron(flux):
    return width(flux, IRON, 0.2)


@pytest.mark.parametrize("line", MG_B)
def test_the_solar_mg_b_cores_are_dark_and_at_their_air_wavelengths(star, line):
    near = np.abs(AIR - line) < 0.12
    assert AIR[near][star()[near].argmin()] == pytest.approx(line, abs=0.02)
    assert 0.03 < star()[near].min() < 0.15


def test_solar_equivalent_widths_are_the_measured_ones(star):
    # Moore, Minnaert & Houtgast (1966).
    assert magnesium(star()) == pytest.approx(1.584, rel=0.15)
    assert iron(star()) == pytest.approx(0.115, rel=0.25)


def test_neutral_lines_weaken_with_temperature(star):
    for line in (magnesium, iron):
        assert line(star(teff=5000)) > 1.3 * line(star()) > 1.7 * line(star(teff=6500))


def test_mg_b_wings_measure_gravity(star):
    assert magnesium(star(logg=3)) < 0.7 * magnesium(star())


def test_alpha_strengthens_magnesium_more_than_iron(star):
    gain = {line: line(star(afe=0.4)) / line(star()) for line in (magnesium, iron)}
    assert gain[magnesium] > 1.2 > gain[iron]


def test_microturbulence_strengthens_saturated_lines_but_not_damped_ones(star):
    assert iron(star(vmic=2.5)) > 1.2 * iron(star())
    assert magnesium(star(vmic=2.5)) == pytest.approx(magnesium(star()), rel=0.05)


def test_weak_lines_grow_in_proportion_to_abundance(star):
    poor, richer = star(teff=6500, feh=-4), star(teff=6500, feh=-3.5)
    assert poor.max() == pytest.approx(1, abs=1e-4)
    assert width(richer, 5171.596, 0.2) / width(poor, 5171.596, 0.2) == pytest.approx(3.16, rel=0.1)


def test_the_solar_photosphere_has_its_known_pressure():
    sun = c3k_atmosphere(5772, 4.44, 0, 0)
    assert np.interp(5772, sun.temperature, sun.gas_pressure) == pytest.approx(9e4, rel=0.3)
    # Hydrostatic equilibrium, which ties two of the separate networks together.
    assert sun.gas_pressure[7:] == pytest.approx(10**4.44 * sun.column_mass[7:], rel=0.05)


@pytest.mark.parametrize("labels", [(5772, 4.44, 0, 0), (4600, 1.6, -2.5, 0.4), (6500, 4, 0, 0)])
def test_smoothing_and_thinning_hardly_change_a_spectrum(synthesiser, labels):
    named = dict(zip(("teff", "logg", "feh", "afe"), labels, strict=True), vmic=1.2)
    raw = Atmosphere(*10 ** network_columns(np.array([labels]))[0, :, :73])
    assert np.std(synthesiser(**named) - synthesiser(raw, **named)) < 0.002


def test_there_is_no_atmosphere_beyond_the_grid(star):
    with pytest.raises(UnphysicalModelError, match="C3K has no atmospheres"):
        star(teff=5300, logg=0.3)


def test_an_atmosphere_that_folds_over_is_rejected():
    rising = np.array([1.0, 2, 3])
    with pytest.raises(UnphysicalModelError, match="column mass"):
        Atmosphere(np.array([1.0, 3, 2]), rising, rising, rising)


@pytest.mark.parametrize("value", [np.nan, np.inf, 0, -1])
def test_an_atmosphere_with_an_impossible_value_is_rejected(value):
    sound = np.array([1.0, 2, 3])
    with pytest.raises(UnphysicalModelError, match="not positive"):
        Atmosphere(sound, np.array([4000, value, 6000]), sound, sound)


def test_a_spectrum_in_emission_is_rejected(star, monkeypatch):
    sun = c3k_atmosphere(5772, 4.44, 0, 0)
    heated = np.where(sun.column_mass < 0.2, 9000, sun.temperature)
    inverted = Atmosphere(**vars(sun) | {"temperature": heated})
    monkeypatch.setattr(synthesis, "c3k_atmosphere", lambda *labels: inverted)
    with pytest.raises(UnphysicalModelError, match="normalised flux"):
        star(teff=5773)
