import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import peak_widths

from starsweep.errors import StarsweepError
from starsweep.wavelengths import log_grid
from starsweep_grids import sources, spectra
from starsweep_grids.spectrum_recipe import LABELS, SpectrumRecipe

# It reaches the supergiants near 5300 K, some of whose atmospheres are unsound.
RANGES = {"teff": (5000, 5600), "logg": (0, 3), "feh": (-3, -1), "afe": (0, 0.4), "vmic": (1, 2)}


def recipe(**changes):
    table = {"window": (5182, 5185), "medium": "air", "resolution": 42_000, "count": 20}
    return SpectrumRecipe(**table | {"domain": {"ranges": RANGES}} | changes)


@pytest.mark.parametrize("resolution", [2000, 42_000, 100_000])
@pytest.mark.parametrize("centre", [4500, 8500])
def test_a_narrow_line_is_degraded_to_a_fwhm_of_wavelength_over_r(centre, resolution):
    wavelength = log_grid(centre - 30, centre + 30, spectra.SYNTHESIS_STEP)
    flux = np.ones((1, len(wavelength)))
    flux[0, wavelength.searchsorted(centre)] = 0
    chosen = recipe(window=(centre - 20, centre + 20), resolution=resolution)
    depth, pixels = 1 - spectra.degrade(flux, wavelength, chosen)[0], chosen.wavelength()
    mean = np.average(pixels, weights=depth)
    sigma = np.sqrt(np.average((pixels - mean) ** 2, weights=depth))
    assert 2.3548 * sigma == pytest.approx(centre / resolution, rel=0.01)
    assert np.trapezoid(depth, pixels) == pytest.approx(centre / 299_792, rel=0.01)
    assert peak_widths(depth, [depth.argmax()])[0][0] > 2.5, "pixels in a FWHM"


def test_a_vacuum_grid_has_mg_b_at_its_vacuum_wavelength():
    air = log_grid(5175, 5195, spectra.SYNTHESIS_STEP)
    flux = 1 - np.exp(-0.5 * ((air - 5183.604) / 0.05) ** 2)
    chosen = recipe(window=(5180, 5190), medium="vacuum")
    depth = 1 - spectra.degrade(flux[None], air, chosen)[0]
    assert np.average(chosen.wavelength(), weights=depth) == pytest.approx(5185.048, abs=0.002)


@given(count=st.integers(10, 300), seed=st.integers(0, 1000))
def test_labels_stay_in_the_domain_and_a_larger_count_only_appends(count, seed):
    domain = {"ranges": RANGES, "lowest_logg": [(5000, 0), (5600, 2)]}
    few, more = (recipe(domain=domain, count=n, seed=seed) for n in (count, 2 * count))
    assert np.array_equal(few.label_sets()[0], more.label_sets()[0][:count])
    assert more.domain.contains(dict(zip(LABELS, more.label_sets()[0].T, strict=True))).all()


@pytest.fixture(scope="module")
def inputs():
    return spectra.synthesis_inputs(recipe())


@pytest.fixture
def build(inputs, tmp_path, monkeypatch):
    """Build a grid with no shards in the cache, and give its arrays."""
    sources.ATMOSPHERES.path()
    (tmp_path / "sources").symlink_to(sources.cache_folder() / "sources")
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path))
    monkeypatch.setattr(spectra, "synthesis_inputs", lambda _: inputs)

    def build(chosen):
        spectra.build_spectrum_grid(chosen, tmp_path / "grid.h5", workers=1)
        with h5py.File(tmp_path / "grid.h5") as grid:
            return {name: column[:] for name, column in grid.items()}

    return build


@pytest.fixture
def no_processes(monkeypatch):
    """Starting them would take longer than these syntheses do."""
    monkeypatch.setattr(spectra, "ProcessPoolExecutor", lambda *_, **__: ThreadPoolExecutor(1))


def shards(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("shards/*/*.h5")}


def test_an_interrupted_grid_resumes_and_comes_out_the_same(build, no_processes, tmp_path):
    whole = build(recipe())
    (lost, _), (kept, written) = shards(tmp_path).items()
    lost.unlink()
    resumed = build(recipe())
    assert shards(tmp_path).keys() == {lost, kept}
    assert shards(tmp_path)[kept] == written
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)


def test_a_grid_grows_without_redoing_shards_but_other_labels_reuse_none(
    build, no_processes, tmp_path
):
    small, before = build(recipe(count=10)), shards(tmp_path)
    grown = build(recipe(count=20))
    assert before.items() < shards(tmp_path).items()
    assert np.array_equal(grown["flux"][: len(small["flux"])], small["flux"])
    build(recipe(count=10, seed=1))
    assert len(shards(tmp_path)) == 3


def test_unsound_models_are_left_out_and_reported(build, no_processes, capsys):
    grid = build(recipe())
    rejected = len(grid["rejected_labels"])
    assert 0 < rejected == len(grid["rejected_reasons"]) == 20 - len(grid["flux"])
    assert len(grid["labels"]) == len(grid["flux"])
    assert np.all((grid["flux"] > 0) & (grid["flux"] < 1.02))
    assert " of 20 spectra: column mass does not rise" in capsys.readouterr().err


class EndsItsProcess:
    """Stands in for a job whose process is killed."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_killed_worker_gets_one_line(build, monkeypatch, tmp_path):
    monkeypatch.setattr(spectra, "_synthesise_shard", EndsItsProcess())
    with pytest.raises(StarsweepError, match="finished spectra are kept"):
        build(recipe())
    assert not (tmp_path / "grid.h5").exists()
