import pytest

from starsweep.bands import BANDS, canonical_band


def test_every_band_is_its_own_name_in_any_letter_case():
    assert [canonical_band(band.upper()) for band in BANDS] == list(BANDS)


@pytest.mark.parametrize(
    ("band", "spellings"),
    {
        "GaiaDR3_G": "GaiaEDR3_G Gaia_G_EDR3 gaia_g phot_g_mean_mag",
        "GaiaDR2_G": "Gaia_G_DR2Rev GaiaMAW_G",
        "GaiaDR2_BP": "Gaia_BP_MAWf",
        "2MASS_Ks": "twomass_Ks 2mass_k ks_m k_m",
        "WISE_W1": "wise_w1 w1mpro W1mag",
        "PS_r": "ps1_r rMeanPSFMag",
        "SDSS_u": "sdss_u0 psfMag_u u_sdss",
        "Bessell_V": "Johnson_V",
        "Bessell_I": "Cousins_I",
        "Tycho_V": "VTmag",
    }.items(),
)
def test_common_spellings(band, spellings):
    assert {canonical_band(name) for name in spellings.split()} == {band}


@pytest.mark.parametrize("name", ["V", "vt", "Johnson_I", "My_Filter"])
def test_other_names_are_left_alone(name):
    assert canonical_band(name) == name


def test_sdss_and_johnson_keep_their_own_systems():
    assert [BANDS[canonical_band(name)].system for name in ("sdss_g", "Johnson_B")] == [
        "AB",
        "Vega",
    ]
