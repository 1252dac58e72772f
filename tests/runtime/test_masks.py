import numpy as np
import pytest

from starsweep.errors import StarsweepError
from starsweep.masks import apply_masks
from starsweep.spectrum import Spectrum


def flat(wavelength, medium="air"):
    return Spectrum(wavelength, np.ones(len(wavelength)), resolution=1e5, medium=medium)


def test_names_and_ranges_remove_their_pixels():
    spectrum = flat([3933.7, 5170, 5183, 5890, 6880, 7620, 8542])
    assert apply_masks(spectrum, ["Telluric"]).wavelength.tolist() == [3933.7, 5170, 5183, 8542]
    masked = apply_masks(spectrum, ["interstellar", (5180, 5190)])
    assert masked.wavelength.tolist() == [5170, 6880, 7620, 8542]
    assert (masked.dropped, masked.resolution.size, spectrum.dropped) == (3, 4, 0)


@pytest.mark.parametrize(("medium", "sodium_d1"), [("air", 5895.924), ("vacuum", 5897.558)])
def test_named_regions_follow_the_medium(medium, sodium_d1):
    wavelength = np.arange(5894, 5900, 0.01)
    kept = apply_masks(flat(wavelength, medium), ["interstellar"]).wavelength
    assert np.setdiff1d(wavelength, kept).mean() == pytest.approx(sodium_d1, abs=0.02)


def test_an_order_can_be_masked_whole():
    masked = apply_masks(flat([7600, 7610]), ["telluric", "interstellar"])
    assert (masked.flux.size, masked.dropped) == (0, 2)


@pytest.mark.parametrize(
    ("mask", "message"), [("teluric", "did you mean 'telluric'"), ((2, 1), "rising"), (5, "first")]
)
def test_bad_masks_are_refused(mask, message):
    with pytest.raises(StarsweepError, match=message):
        apply_masks(flat([5000]), [mask])
