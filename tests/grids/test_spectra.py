import pickle
import re

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import peak_widths

from starsweep.errors import StarsweepError
from starsweep.surveys import crew
from starsweep.surveys.crew import Crew
from starsweep.wavelengths import log_grid
from starsweep_grids import linelists, sources, spectra
from starsweep_grids.spectrum_recipe import LABELS, SpectrumRecipe
from starsweep_grids.synthesis import Synthesiser

# It reaches the supergiants near 5300 K, which have no atmospheres.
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


@pytest.fixture(scope="module", autouse=True)
def lines_read_once():
    lines = linelists.published_lines(5160, 5210)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            linelists, "published_lines", lambda *span: linelists.between(lines, *span[:2])
        )
        yield


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Build a grid with no shards in the cache, and give its arrays."""
    sources.ATMOSPHERES.path()
    (tmp_path / "sources").symlink_to(sources.cache_folder() / "sources")
    monkeypatch.setenv("STARSWEEP_CACHE", str(tmp_path))

    def build(chosen, **options):
        spectra.build_spectrum_grid(chosen, tmp_path / "grid.h5", workers=1, **options)
        with h5py.File(tmp_path / "grid.h5") as grid:
            return {name: column[:] for name, column in grid.items()}

    return build


@pytest.fixture
def no_processes(monkeypatch):
    """Starting them would take longer than these syntheses do."""

    def here(_, job):
        return pickle.loads(job.plan).prepare()(pickle.loads(job.entry))

    monkeypatch.setattr(Crew, "fit", here)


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
    assert " of 20 spectra: C3K has no atmospheres" in capsys.readouterr().err
    covered, rows = recipe().covered_domain, (grid["labels"], grid["rejected_labels"])
    kept, lost = (covered.contains(dict(zip(LABELS, each.T, strict=True))) for each in rows)
    assert kept.all()
    assert not lost.any()


def test_a_new_resolution_reuses_the_synthesis_and_a_low_one_adds_only_its_edges(
    build, no_processes, tmp_path
):
    build(recipe(count=10))
    core = shards(tmp_path)
    build(recipe(count=10, resolution=10_000))
    assert shards(tmp_path) == core
    low = recipe(count=10, resolution=2000)
    grid = build(low)
    assert core.items() < shards(tmp_path).items()
    lines, wavelength = spectra.synthesis_inputs(low)
    whole = Synthesiser(lines, wavelength)(**dict(zip(LABELS, grid["labels"][0], strict=True)))
    assert grid["flux"][0] == pytest.approx(spectra.degrade(whole, wavelength, low), abs=1e-4)


def test_an_element_s_label_takes_the_place_of_alpha_for_that_element_alone():
    ranges = RANGES | {"mg_fe": (-0.5, 1), "ca_fe": (0, 1)}
    window = recipe(domain={"ranges": ranges})
    assert window.labels == (*LABELS, "ca_fe", "mg_fe")
    (piece,), (plain,) = (spectra.plan_synthesis(x).pieces for x in (window, recipe()))
    assert piece.key != plain.key
    synthesise = Synthesiser(piece.lines, piece.wavelength[::10])
    star = {"teff": 5500, "logg": 3, "feh": -2, "afe": 0.4, "vmic": 1}
    usual = synthesise(**star)
    assert np.array_equal(synthesise(**star, mg_fe=0.4), usual)
    assert np.sum(1 - synthesise(**star, mg_fe=0.8)) > 1.2 * np.sum(1 - usual)


def test_a_worker_that_keeps_dying_gets_one_line(build, monkeypatch, tmp_path):
    monkeypatch.setattr(Crew, "fit", lambda *_: "the worker died on it 3 times")
    with pytest.raises(StarsweepError, match=r"died on it.*Finished spectra are kept"):
        build(recipe())
    assert not (tmp_path / "grid.h5").exists()


def test_dask_workers_need_no_cache_and_give_the_same_spectra(build, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    window, elsewhere = recipe(count=10), tmp_path / "elsewhere"
    start = crew._Process.__init__

    def with_no_cache(process):
        with monkeypatch.context() as patch:
            patch.setenv("STARSWEEP_CACHE", str(elsewhere))
            start(process)

    monkeypatch.setattr(crew._Process, "__init__", with_no_cache)
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        grid = build(window, scheduler=cluster.scheduler_address)
    assert not elsewhere.exists()
    lines, wavelength = spectra.synthesis_inputs(window)
    flux = Synthesiser(lines, wavelength)(**dict(zip(LABELS, grid["labels"][0], strict=True)))
    assert grid["flux"][0] == pytest.approx(spectra.degrade(flux, wavelength, window), abs=1e-6)


def test_a_dry_run_counts_what_is_left_and_makes_nothing(build, no_processes, run, tmp_path):
    build(recipe(count=10))
    before = shards(tmp_path)
    ranges = ", ".join(f"{name} = {list(ends)}" for name, ends in RANGES.items())
    (path := tmp_path / "recipe.toml").write_text(
        '[spectra]\nwindow = [5182, 5185]\nmedium = "air"\nresolution = 42_000\ncount = 2010\n'
        f"domain.ranges = {{ {ranges} }}\n[training.spectra]\nhidden = [8]"
    )
    code, output, _ = run("build", path, "--dry-run", "--workers", 4)
    row = re.search(r"2,000 of 2,010 spectra to synthesise +\d+ (?:s|min) +([\d.]+) MB", output)
    assert (code, shards(tmp_path), (tmp_path / "stages").exists()) == (0, before, False)
    assert re.search(r"spectra.ckpt +[\d,]+ steps +\d+", output)
    (shard,) = before
    assert float(row[1]) * 1e6 == pytest.approx(200 * shard.stat().st_size, rel=0.15)
