"""Saturated Gaia and 2MASS magnitudes."""

import pytest

import starsweep as ss
from starsweep.fitting import pose
from starsweep.likelihood.saturation import desaturated
from starsweep.settings import Settings

BRIGHT = {"GaiaDR3_G": (3.300, 0.003), "GaiaDR3_BP": (3.800, 0.004), "2MASS_Ks": (1.79, 0.27)}


def test_a_bright_star_is_made_brighter_and_less_certain():
    found = desaturated(BRIGHT, 0.1)
    assert found.keys() == {"GaiaDR3_BP", "2MASS_Ks"}
    assert found["GaiaDR3_BP"] == pytest.approx((3.69, 0.055), abs=0.003)
    assert found["2MASS_Ks"] == pytest.approx((1.69, 0.27))


@pytest.mark.parametrize(
    ("band", "limit"), [("GaiaDR3_RP", 3.45), ("GaiaDR2_RP", 3.5), ("GaiaDR2_G", 6.5)]
)
def test_a_correction_fades_out_at_its_limit(band, limit):
    just_inside = desaturated({band: (limit - 1e-6, 0.01)}, 0.1)
    assert just_inside[band][0] == pytest.approx(limit, abs=0.02)
    assert not desaturated({band: (limit + 1e-6, 0.01)}, 0.1)


def test_a_faint_magnitude_with_a_wide_error_is_left_alone():
    assert not desaturated({"2MASS_Ks": (15.2, 0.2), "2MASS_J": (5.0, 0.02)}, 0.1)


def test_a_fit_says_what_it_corrected_and_can_be_told_not_to():
    def used(**settings):
        star = ss.Star(photometry=BRIGHT)
        return pose(star, ss.ModelSet(), Settings(**settings))[0].observations

    assert "corrected for saturation: GaiaDR3_BP" in used().notes[0]
    assert used().bands["GaiaDR3_BP"][0] < 3.7
    assert used(saturation=False).bands["GaiaDR3_BP"][0] == 3.8
