"""Training, on made-up grids whose true values are known everywhere."""

import numpy as np
import pytest
import torch

from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5
from starsweep_grids.subsets import Subset, draw_subsets
from starsweep_grids.training_recipe import PhotometryTraining, SpectrumTraining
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
        grid.update(labels=labels, corrections=values, subset=draw_subsets(ROWS, 0))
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
