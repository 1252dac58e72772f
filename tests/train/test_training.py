"""Training, on made-up grids whose true values are known everywhere."""

import shutil
import tracemalloc

import numpy as np
import pytest
import torch

from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5
from starsweep.models.model_set import SHIPPED, ModelSet
from starsweep_grids.atmospheres import Atmosphere, UnphysicalModelError
from starsweep_grids.subsets import Subset, draw_subsets
from starsweep_grids.training_recipe import PhotometryTraining, SpectrumTraining
from starsweep_train import data, spectrum_data
from starsweep_train.photometry import PhotometryData, PhotometryModule, train_photometry
from starsweep_train.spectra import SpectrumModule, train_spectra
from starsweep_train.spectrum_data import SpectrumData

SPECTRA = SpectrumTraining(hidden=(24, 24), components=12, batch_size=64, steps=300)
PHOTOMETRY = PhotometryTraining(hidden=(16, 16), batch_size=64, steps=300)
PIXELS = np.linspace(-3, 3, 40)
ROWS = 200


def draw_labels(columns, seed=0):
    ranges = np.array([(4000, 7000), (1, 5), (-2, 0), (0, 0.4), (0.5, 3), (2.5, 4)])[:columns]
    return np.random.default_rng(seed).uniform(*ranges.T, (ROWS, columns))


def spectra(labels):
    teff, logg, feh, _, vmic = labels.T[:, :, None]
    profile = np.exp(-(PIXELS**2) / vmic) + 0.05 * logg / (1 + PIXELS**2)
    return np.exp(-(10 ** (feh / 2)) * (5000 / teff) ** 2 * profile)


def corrections(labels):
    teff, _, feh, _, av, rv = labels.T[:, :, None]
    return np.array([-3, 2]) * 5000 / teff + 0.1 * feh - av * np.array([1, 0.1]) * (0.7 + 1 / rv)


def spectrum_grid(path, labels, flux):
    with create_hdf5(path, "spectrum grid", 1) as grid:
        grid.update(labels=labels, flux=flux, wavelength=5000 + PIXELS)
        grid.attrs["label_names"] = ["teff", "logg", "feh", "afe", "vmic", "mg"][: labels.shape[1]]
    return path


def photometry_grid(path, labels, values):
    with create_hdf5(path, "photometry grid", 1) as grid:
        grid.update(labels=labels, corrections=values, subset=draw_subsets(len(labels), 0))
        grid.update(wavelength=[4800.0, 21_600], zero_point=[3631.0, 670])
        grid.attrs["bands"] = ["PS_g", "2MASS_Ks"]
    return path


def predict(module, labels):
    with torch.no_grad():
        return module.network(torch.tensor(labels, dtype=torch.float32)).numpy()


def test_a_spectrum_emulator_learns_in_spite_of_wild_rows(tmp_path, capsys):
    labels = draw_labels(5)
    flux = spectra(labels)
    flux[3, 7], flux[50], flux[51, 0], flux[52, 9], labels[53, 2] = np.nan, 4000, np.inf, -1, np.nan
    train_spectra(spectrum_grid(tmp_path / "grid.h5", labels, flux), SPECTRA, tmp_path / "s.ckpt")
    assert "Left out 5 of 200 rows" in capsys.readouterr().err
    module, fresh = SpectrumModule.load(tmp_path / "s.ckpt"), draw_labels(5, seed=1)
    errors = predict(module, fresh) @ module.network.basis.numpy() - spectra(fresh)
    assert np.abs(errors).mean() < 0.03 * spectra(fresh).std()
    assert {path.name for path in tmp_path.iterdir()} == {"grid.h5", "s.ckpt", "s-log.csv"}


def test_a_photometry_emulator_learns_in_spite_of_wild_rows(tmp_path, capsys):
    labels = draw_labels(6)
    values = corrections(labels)
    values[3, 0], values[4, 1], values[5, 0] = np.nan, 99.99, -999
    grid = photometry_grid(tmp_path / "grid.h5", labels, values)
    train_photometry(grid, PHOTOMETRY, tmp_path / "p.ckpt")
    assert "Left out 3 of 200 rows" in capsys.readouterr().err
    fresh = draw_labels(6, seed=1)
    errors = predict(PhotometryModule.load(tmp_path / "p.ckpt"), fresh) - corrections(fresh)
    assert np.abs(errors).mean() < 0.01


def test_a_grid_of_largely_wild_rows_is_refused(tmp_path):
    flux = spectra(draw_labels(5))
    flux[::3] = np.nan
    with pytest.raises(StarsweepError, match=r"grid\.h5: 67 of 200 rows are not finite"):
        SpectrumData(spectrum_grid(tmp_path / "grid.h5", draw_labels(5), flux), SPECTRA)


@pytest.mark.parametrize("rows", [0, 1, 4])
def test_a_grid_with_too_few_rows_is_refused(tmp_path, rows):
    labels = draw_labels(5)[:rows]
    with pytest.raises(StarsweepError, match=f"{rows} sound rows are too few"):
        SpectrumData(spectrum_grid(tmp_path / "grid.h5", labels, spectra(labels)), SPECTRA)


def test_a_grid_of_the_other_kind_is_refused(tmp_path):
    grid = spectrum_grid(tmp_path / "grid.h5", draw_labels(5), spectra(draw_labels(5)))
    with pytest.raises(StarsweepError, match="not a Starsweep photometry grid"):
        PhotometryData(grid, PHOTOMETRY)


def test_the_three_subsets_share_out_the_rows(tmp_path):
    grid = spectrum_grid(tmp_path / "grid.h5", draw_labels(5), spectra(draw_labels(5)))
    teffs = [set(SpectrumData(grid, SPECTRA).rows(subset)[0][:, 0].tolist()) for subset in Subset]
    assert list(map(len, teffs)) == [170, 10, 20]
    assert len(set.union(*teffs)) == ROWS


def test_the_weights_depend_on_the_seed_and_not_on_the_test_rows(tmp_path):
    labels = draw_labels(5)

    def weights(flux, seed):
        training = SPECTRA.model_copy(update={"steps": 5, "seed": seed})
        train_spectra(spectrum_grid(tmp_path / "g.h5", labels, flux), training, tmp_path / "s.ckpt")
        state = torch.load(tmp_path / "s.ckpt", weights_only=True)["state_dict"]
        return torch.cat([tensor.flatten() for tensor in state.values()])

    altered = spectra(labels)
    altered[draw_subsets(ROWS, 0) == Subset.TEST] = 0.5
    first = weights(spectra(labels), seed=0)
    assert torch.equal(first, weights(altered, seed=0))
    assert not torch.equal(first, weights(spectra(labels), seed=1))


def test_training_that_gives_nan_leaves_no_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(PhotometryModule, "loss", lambda _, residual: residual.mean() * np.nan)
    grid = photometry_grid(tmp_path / "grid.h5", draw_labels(6), corrections(draw_labels(6)))
    with pytest.raises(StarsweepError, match="training diverged"):
        train_photometry(grid, PHOTOMETRY.model_copy(update={"steps": 50}), tmp_path / "p.ckpt")
    assert {path.name for path in tmp_path.iterdir()} <= {"grid.h5", "p-log.csv"}


@pytest.mark.parametrize("kept", [0, 100, 5000, -100])
def test_a_checkpoint_that_is_cut_short_gets_one_line(tmp_path, kept):
    path = tmp_path / "p.ckpt"
    grid = photometry_grid(tmp_path / "grid.h5", draw_labels(6), corrections(draw_labels(6)))
    train_photometry(grid, PHOTOMETRY.model_copy(update={"steps": 1}), path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(StarsweepError, match=r"p\.ckpt: not a sound checkpoint"):
        PhotometryModule.load(path)


def emulated(path, labels):
    module = SpectrumModule.load(path)
    return predict(module, labels) @ module.network.basis.numpy()


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({}, 12),
        ({"components": 40}, 25),
        ({"direct": True, "activation": "relu", "optimiser": "adam", "infill": 0}, 25),
    ],
)
def test_the_stored_basis_is_a_mean_and_ordered_orthonormal_rows(tmp_path, settings, rows):
    labels = np.column_stack([draw_labels(5), draw_labels(5, seed=2)[:, 3]])
    flux = spectra(labels[:, :5]) ** (1 + labels[:, 5:])
    training = SPECTRA.model_copy(update=settings)
    train_spectra(spectrum_grid(tmp_path / "g.h5", labels, flux), training, tmp_path / "s.ckpt")
    module = SpectrumModule.load(tmp_path / "s.ckpt")
    coefficients, basis = predict(module, labels), module.network.basis.numpy()
    assert np.all(coefficients[:, 0] == 1)
    np.testing.assert_allclose(basis[1:] @ basis[1:].T, np.eye(rows - 1), atol=1e-5)
    assert np.all(np.diff(coefficients[:, 1:5].std(axis=0)) < 0)
    assert np.abs(coefficients @ basis - flux).mean() < 0.07 * flux.std()


def test_infill_follows_the_wrinkles_of_the_atmospheres(tmp_path):
    def heating(teff):
        return 1 + 0.05 * np.sin(teff / 60)

    def atmosphere(teff, logg, feh, afe):
        if logg > 4.9:
            raise UnphysicalModelError
        depth = np.arange(1.0, 5)
        return Atmosphere(depth, depth * teff * heating(teff), depth * 10**logg, depth)

    def wrinkled(labels):
        return spectra(np.column_stack([labels[:, 0] * heating(labels[:, 0]), labels[:, 1:]]))

    labels = draw_labels(5)
    labels[:, 1] = labels[:, 1].clip(None, 4.8)
    labels[-1, 1] = 5.0
    grid = spectrum_grid(tmp_path / "g.h5", labels, wrinkled(labels))

    def error(atmospheres):
        grid_data = SpectrumData(grid, SPECTRA.model_copy(update={"infill": 500, "components": 30}))
        torch.manual_seed(0)
        with grid_data.prepared(tmp_path / "examples", None, atmospheres):
            drawn, targets = (each[170:].clone() for each in grid_data.examples(Subset.TRAINING))
        assert np.all(
            (drawn.numpy() > labels.min(0) - 0.01) & (drawn.numpy() < labels.max(0) + 0.01)
        )
        return np.abs((targets @ grid_data.basis).numpy() - wrinkled(drawn.numpy())).mean()

    assert error(atmosphere) < 0.3 * error(None)


def test_a_large_grid_is_never_in_memory_whole(tmp_path, monkeypatch, capsys):
    labels = np.vstack([draw_labels(5, seed) for seed in range(10)])
    flux = np.tile(spectra(labels), 100).astype(np.float32)
    with create_hdf5(grid := tmp_path / "g.h5", "spectrum grid", 1) as file:
        file.update(labels=labels, flux=flux, wavelength=np.arange(5000.0, 9000))
        file.attrs["label_names"] = list("tgfav")
    monkeypatch.setattr(spectrum_data, "MOST_VALUES", flux.size // 20)
    monkeypatch.setattr(data, "_BLOCK_VALUES", flux.size // 20)
    tracemalloc.start()
    grid_data = SpectrumData(grid, SPECTRA)
    with grid_data.prepared(tmp_path / "examples"):
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        drawn, targets = (each.clone() for each in grid_data.examples(Subset.TRAINING))
    assert held < flux.nbytes / 4
    assert len(drawn) == 1700 and "too large for infill" in capsys.readouterr().err
    assert np.abs((targets @ grid_data.basis)[:, :40].numpy() - spectra(drawn.numpy())).max() < 1e-3


def tuning(kind, card, **settings):
    table = next(iter(card.recipe["training"].values()))
    return kind(hidden=table["hidden"], steps=10, learning_rate=1e-4, **settings)


def test_fine_tuning_spectra_starts_from_the_shipped_emulator(tmp_path):
    emulator = next(iter(ModelSet().spectra.values()))

    def changed(labels):
        """Other pixels, and stronger lines."""
        return (
            emulator.flux(dict(zip(emulator.card.labels, labels.T, strict=True)))[:, 800:840] ** 1.1
        )

    labels, fresh = (np.vstack([draw_labels(5, n + s) for n in range(8)]) for s in (0, 10))
    grid, errors = spectrum_grid(tmp_path / "g.h5", labels, changed(labels)), {}
    for start in ("default", None):
        training = tuning(SpectrumTraining, emulator.card, start_from=start, infill=0)
        train_spectra(grid, training, tmp_path / "s.ckpt")
        errors[start] = np.abs(emulated(tmp_path / "s.ckpt", fresh) - changed(fresh)).mean()
    assert errors["default"] < min(0.001, 0.02 * errors[None])


def test_fine_tuning_photometry_starts_from_a_set_in_a_folder(tmp_path):
    emulator = ModelSet(shutil.copytree(SHIPPED, tmp_path / "old")).photometry

    def two_bands(labels):
        values = emulator.corrections(dict(zip(emulator.card.labels, labels.T, strict=True)))
        return values[:, [emulator.bands.index(band) for band in ("PS_g", "2MASS_Ks")]] + 0.1

    def stars(seeds):
        return np.vstack([draw_labels(6, seed) for seed in seeds]) * [1, 0.5, 1, 1, 1, 1] + [
            0,
            2,
            0,
            0,
            0,
            0,
        ]

    labels, fresh = stars(range(10)), stars([10])
    training = tuning(PhotometryTraining, emulator.card, start_from="old").located(tmp_path)
    grid = photometry_grid(tmp_path / "g.h5", labels, two_bands(labels))
    train_photometry(grid, training, tmp_path / "p.ckpt")
    errors = predict(PhotometryModule.load(tmp_path / "p.ckpt"), fresh) - two_bands(fresh)
    assert np.abs(errors).mean() < 0.002
    assert str(tmp_path) not in training.model_dump_json()


def test_a_start_that_is_missing_or_of_another_shape_is_refused(tmp_path):
    with pytest.raises(StarsweepError, match="nowhere: not a model set"):
        SpectrumTraining(start_from="nowhere").located(tmp_path)
    grid = spectrum_grid(tmp_path / "g.h5", draw_labels(5), spectra(draw_labels(5)))
    with pytest.raises(StarsweepError, match=r"to start from it, set hidden = \[\d+, "):
        train_spectra(grid, SPECTRA.model_copy(update={"start_from": "default"}), tmp_path / "s")
