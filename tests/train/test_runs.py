"""How a run is carried out: resuming, stopping early, devices and logs."""

import csv
import signal

import numpy as np
import pytest
import torch

from starsweep.errors import StarsweepError
from starsweep_grids.subsets import draw_subsets
from starsweep_grids.training_recipe import PhotometryTraining
from starsweep_train.algebra import linear, principal_directions
from starsweep_train.data import GridData
from starsweep_train.photometry import PhotometryModule
from starsweep_train.training import log_path, train

SETTINGS = {"hidden": (8,), "batch_size": 16, "steps": 83}


def untrained(data):
    module = PhotometryModule(bands=["PS_g", "PS_r"], **data.training.hyperparameters)
    module.network.adapt(*data.examples(0))
    return module


def run(path, noise=0.0, **settings):
    """Gives the weights and the rows of the log."""
    rng, training = np.random.default_rng(0), PhotometryTraining(**SETTINGS | settings)
    labels = rng.uniform(1, 3, (100, 6))
    values = np.sin(labels[:, :2]) - labels[:, 4:5] + rng.normal(0, noise, (100, 2))
    train(untrained, GridData(path, labels, values, draw_subsets(100, 0), training), training, path)
    with log_path(path).open() as file:
        rows = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
    return torch.nn.utils.parameters_to_vector(PhotometryModule.load(path).parameters()), rows


def crash(path, monkeypatch, step):
    def stop(module, *_):
        if module.global_step == step:
            raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(PhotometryModule, "on_train_batch_start", stop)
        run(path)


def test_a_resumed_run_ends_exactly_as_an_unbroken_one(tmp_path, monkeypatch, capsys):
    weights, rows = run(tmp_path / "whole" / "p.ckpt")
    assert [row["step"] for row in rows] == [*range(3, 83, 3), 83]
    path = tmp_path / "broken" / "p.ckpt"
    for step in (20, 82):
        crash(path, monkeypatch, step)
    assert not path.exists()
    resumed, resumed_rows = run(path)
    progress = capsys.readouterr().err
    assert "Resuming from step 18" in progress and "Resuming from step 81" in progress
    assert torch.equal(weights, resumed)
    assert [row | {"cpu_seconds": 0} for row in resumed_rows] == [
        row | {"cpu_seconds": 0} for row in rows
    ]
    assert {each.name for each in path.parent.iterdir()} == {"p.ckpt", "p-log.csv"}


def test_a_run_that_is_told_to_stop_fails_and_can_be_resumed(tmp_path, monkeypatch, capsys):
    def stop(module, *_):
        if module.global_step == 4:
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(StarsweepError, match="told to stop"):
        patch.setattr(PhotometryModule, "on_train_batch_start", stop)
        run(tmp_path / "p.ckpt", steps=6)
    assert len(run(tmp_path / "p.ckpt", steps=6)[1]) == 6
    assert "Resuming from step 5" in capsys.readouterr().err


def test_a_run_on_other_data_does_not_resume(tmp_path, monkeypatch, capsys):
    crash(tmp_path / "p.ckpt", monkeypatch, 10)
    run(tmp_path / "p.ckpt", noise=0.1)
    assert "Resuming" not in capsys.readouterr().err


def test_a_run_that_overfits_stops_early_with_its_best_weights(tmp_path, capsys):
    path = tmp_path / "p.ckpt"
    _, rows = run(path, noise=1.0, hidden=(32, 32), steps=800, patience=60, learning_rate=0.03)
    best = min(rows, key=lambda row: row["validation_loss"])
    assert rows[-1]["step"] == best["step"] + 60 < 800
    assert "Stopped early" in capsys.readouterr().err
    rng = np.random.default_rng(0)
    labels = rng.uniform(1, 3, (100, 6))
    values = np.sin(labels[:, :2]) - labels[:, 4:5] + rng.normal(0, 1.0, (100, 2))
    held = (torch.tensor(each[draw_subsets(100, 0) == 1]).float() for each in (labels, values))
    loss = PhotometryModule.load(path).training_step(tuple(held))
    assert loss.item() == pytest.approx(best["validation_loss"], rel=1e-5)


def test_two_processes_train_as_one_does(tmp_path):
    one, rows = run(tmp_path / "one.ckpt", optimiser="adam", steps=12)
    two, shared_rows = run(tmp_path / "two.ckpt", optimiser="adam", steps=12, devices=2)
    torch.testing.assert_close(two, one, atol=1e-4, rtol=0)
    # The log is the first process's, which saw only half of each batch.
    assert shared_rows[0]["training_loss"] != pytest.approx(rows[0]["training_loss"], rel=1e-3)


def test_devices_that_are_not_there_are_refused(tmp_path):
    with pytest.raises(StarsweepError, match="64 of the accelerator 'cuda', but torch finds"):
        run(tmp_path / "p.ckpt", accelerator="cuda", devices=64)


def test_how_a_run_is_carried_out_does_not_change_its_stage():
    other = PhotometryTraining(accelerator="cuda", devices=2, wandb="mine")
    assert other.model_dump(mode="json") == PhotometryTraining().model_dump(mode="json")


def test_wandb_gets_the_log_offline(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    _, rows = run(tmp_path / "p.ckpt", steps=4, wandb="my-emulators")
    wandb.teardown()
    (record,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert b"my-emulators" in record.read_bytes()
    for row in rows:
        assert repr(row["validation_loss"]).encode() in record.read_bytes()


def test_a_wide_layer_has_the_values_and_gradients_of_torchs_own():
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((300, 150), (130, 150), (130,))]
    found, wanted = linear(*inputs, training=True), torch.nn.functional.linear(*inputs)
    gradients = [torch.autograd.grad(each.tanh().sum(), inputs) for each in (found, wanted)]
    torch.testing.assert_close((found, gradients[0]), (wanted, gradients[1]), atol=2e-4, rtol=1e-4)


def test_principal_directions_are_the_singular_vectors():
    torch.manual_seed(0)
    rows = torch.randn(400, 90) * 0.8 ** torch.arange(90) @ torch.linalg.qr(torch.randn(90, 90)).Q
    overlap = principal_directions(rows, 12) @ torch.linalg.svd(rows).Vh[:12].T
    torch.testing.assert_close(overlap.abs(), torch.eye(12), atol=1e-3, rtol=0)
