"""`starsweep check` on the shipped set, and on copies damaged behind a matching hash."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from starsweep.files import sha256
from starsweep.models import checking
from starsweep.models.baseline import Baseline, Sample
from starsweep.models.model_set import SHIPPED, ModelSet
from starsweep.xp import models as xp

BASE_INSTALL = """
import sys
extras = "torch lightning onnx pysme sedpy dust_extinction periodictable platformdirs"
sys.modules.update(dict.fromkeys(extras.split()))
from starsweep.cli import main
main()
"""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "models")


def first_file(folder, stem):
    """Of those with this stem, the one that the manifest names first."""
    text = next(folder.glob("*manifest.json")).read_text(encoding="utf-8")
    return min(folder.glob(f"{stem}-*"), key=lambda path: text.index(path.name))


def damage(folder, stem, change, choose=lambda arrays: max(arrays, key=lambda a: a.size)):
    """Change one array of a graph in place, by default its largest, and mend the manifest."""
    path = first_file(folder, stem)
    model, before = onnx.load(path), sha256(path)
    arrays = [numpy_helper.to_array(each).copy() for each in model.graph.initializer]
    chosen = choose(arrays)
    change(chosen)
    (tensor,) = (t for t, a in zip(model.graph.initializer, arrays, strict=True) if a is chosen)
    tensor.CopyFrom(numpy_helper.from_array(chosen, tensor.name))
    onnx.save(model, path)
    manifest = next(folder.glob("*manifest.json"))
    manifest.write_bytes(manifest.read_bytes().replace(before.encode(), sha256(path).encode()))


def noise(share, seed=0):
    def change(weights):
        weights *= np.random.default_rng(seed).normal(1, share, weights.shape).astype(weights.dtype)

    return change


def square(arrays):
    return next(each for each in arrays if each.ndim == 2 and each.shape[0] == each.shape[1])


def test_the_shipped_set_passes_and_its_references_stand_for_the_test_sets(run):
    code, output, errors = run("check", "--json")
    report, manifest = json.loads(output), ModelSet().manifest
    assert (code, errors, report["passed"]) == (0, "", True)
    cards = {"spectrum": next(iter(manifest.spectra.values())), "photometry": manifest.photometry}
    for part, card in cards.items():
        for name, holdout in card.holdout:
            assert report[part][name] == pytest.approx(holdout, rel=0.15)
    assert sum(path.stat().st_size for path in SHIPPED.glob("baseline-*")) < 1e6


def test_the_figures_are_those_of_the_plain_graph(run):
    card = ModelSet().manifest.spectra["5138-5362"]
    baseline = Baseline.load(SHIPPED / card.baseline.file.name)
    graph = checking.open_graph(SHIPPED / card.file.name)
    size = np.abs(graph.run(["flux"], {"labels": baseline.labels})[0] - baseline.values)
    found = json.loads(run("check", "--json")[1])["spectrum"]
    expected = [np.median(size), size.mean(), np.quantile(size, 0.99)]
    assert [found[name] for name in ("median", "mean", "p99")] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("stem", "cause"),
    [
        ("coefficients", "spectrum .*the mean error has moved"),
        ("spectra", "differs by .* from that of its coefficients"),
        ("photometry", "photometry: the mean error has moved"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_layer_that_is_wrong_by_a_thousandth_fails(run, folder, stem, cause, seed):
    damage(folder, stem, noise(1e-3, seed), square)
    code, output, errors = run("check", folder)
    assert (code, output.count("FAILED")) == (1, 1)
    assert re.search(f"regression: .*{cause}", errors)


@pytest.mark.parametrize("stem", ["coefficients", "photometry"])
def test_rounding_as_on_another_machine_passes(run, folder, stem):
    damage(folder, stem, noise(2e-7), square)
    assert run("check", folder)[0] == 0


def test_bp_rp_models_are_checked_alone_or_in_a_set_s_folder(run, folder, tmp_path):
    own = shutil.copytree(xp.SHIPPED, tmp_path / "xp")
    report = json.loads(run("check", own, "--json")[1])
    assert (report["passed"], report["spectrum"], report["xp"]["rows"]) == (True, None, 256)
    assert report["xp"]["median"] == pytest.approx(xp.XpModels().manifest.holdout.median, rel=0.3)
    damage(own, "emulator", noise(1e-2), square)
    shutil.copytree(own, folder, dirs_exist_ok=True)
    for each in (own, folder):
        code, _, errors = run("check", each)
        assert (code, "regression: BP/RP: the median error" in errors) == (1, True)


def test_bp_rp_models_that_state_no_limits_are_held_to_their_test_set(run, tmp_path):
    path = shutil.copytree(xp.SHIPPED, tmp_path / "xp") / xp.FILE_NAME
    manifest = json.loads(path.read_bytes())
    del manifest["limits"]
    path.write_text(json.dumps(manifest))
    code, output, _ = run("check", path.parent, "--json")
    assert (code, json.loads(output)["xp"]["limits"]["p99"]) == (0, 2 * manifest["holdout"]["p99"])


def test_one_wrong_pixel_is_named(run, folder):
    def deepen(basis):
        basis[0, 1000] -= 0.002

    damage(folder, "spectra", deepen)
    emulator = ModelSet().spectra["5138-5362"]
    code, _, errors = run("check", folder)
    assert (code, errors.count("\n")) == (1, 1)
    assert (
        f"1 of {len(emulator.wavelength)} pixels, most at {emulator.wavelength[1000]:.2f}" in errors
    )


def test_shifted_wavelengths_fail(run, folder):
    def shift(wavelength):
        wavelength *= 1 + 0.1 / 299_792.458

    damage(folder, "spectra", shift, lambda arrays: next(a for a in arrays if a.dtype == float))
    code, _, errors = run("check", folder)
    assert (code, "the wavelengths of" in errors) == (1, True)


def test_a_nan_fails_and_leaves_the_json_valid(run, folder):
    damage(folder, "photometry", lambda weights: weights.put(0, np.nan), square)
    code, output, _ = run("check", folder, "--json")
    report = json.loads(output, parse_constant=pytest.fail)
    assert (code, report["passed"], report["photometry"]["mean"]) == (1, False, None)


@pytest.mark.parametrize("stem", ["baseline-spectra", "tracks", "calibration", "line_corrections"])
def test_any_damaged_file_is_named(run, folder, stem):
    path = first_file(folder, stem)
    path.write_bytes(path.read_bytes()[:-1])
    code, _, errors = run("check", folder)
    assert (code, errors.count("\n"), f"{path.name}: damaged" in errors) == (1, 1, True)


def test_a_set_with_no_references_does_not_pass(run, folder):
    manifest = ModelSet().manifest
    bare = manifest.photometry.model_copy(update={"baseline": None})
    manifest.model_copy(update={"photometry": bare}).save(folder)
    code, _, errors = run("check", folder)
    assert (code, "no references are stored for photometry" in errors) == (1, True)


@pytest.mark.parametrize(("drift", "code"), [(0, 0), (0.02, 1), (np.nan, 1)])
def test_fresh_values_that_have_drifted_fail(run, monkeypatch, drift, code):
    def drifted(checker, count, seed):
        rows = np.random.default_rng(seed).choice(len(checker.baseline.labels), count)
        return Sample(checker.baseline.labels[rows], checker.baseline.values[rows] + drift)

    monkeypatch.setattr(checking, "_fresh_sample", drifted)
    found, output, _ = run("check", "--fresh", 10, "--json")
    report = json.loads(output)
    assert (found, report["spectrum"]["against"], report["spectrum"]["rows"]) == (code, "fresh", 10)
    assert [len(each["failures"]) for each in report["measurements"]] == [0] * 3 + [code] * 3 + [0]


def test_a_base_install_can_check_and_is_told_what_fresh_needs():
    def check(*options):
        command = [sys.executable, "-c", BASE_INSTALL, "check", *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    stored, fresh = check(), check("--fresh", "1")
    assert (stored.returncode, stored.stdout.count("ok: ")) == (0, 4)
    assert (fresh.returncode, fresh.stderr.count("\n")) == (1, 1)
    assert "the 'grids' extra" in fresh.stderr
