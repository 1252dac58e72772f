import os
import subprocess
import sys
from importlib.util import find_spec

import pytest


def test_a_fit_leaves_nothing_but_its_output(tmp_path):
    """Left alone, ONNX Runtime and matplotlib both write in the home."""
    folders = {name: tmp_path / name for name in ("HOME", "TMPDIR", "work")}
    for folder in folders.values():
        folder.mkdir()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MPL", "ORT_"))}
    command = "fit --measure teff=5772,50 --measure logg=4.44,0.05 --out out"
    done = subprocess.run(
        [sys.executable, "-c", "from starsweep.cli import main; main()", *command.split()],
        cwd=folders["work"],
        env=kept | {name: str(folder) for name, folder in folders.items()},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert (folders["work"] / "out" / "kiel.png").exists()
    assert list(tmp_path.glob("*/*")) == [folders["work"] / "out"]


def test_a_command_that_has_loaded_triton_exits_in_silence():
    """Training loads it, where PyTorch is built for CUDA."""
    if not find_spec("triton"):
        pytest.skip("this PyTorch has no Triton")
    script = "import triton; from starsweep.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_missing_dust_map_gets_one_line(tmp_path):
    """Left alone, dustmaps also warns that the home has no settings of its own."""
    if not find_spec("dustmaps"):
        pytest.skip("needs the dust extra")
    (tmp_path / "dust.toml").write_text('priors.av = { kind = "dust_map", path = "absent" }')
    command = "fit --measure teff=5772,50 --parallax 10 1 --position 10 20 --config dust.toml"
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            "from starsweep.cli import main; main()",
            *command.split(),
            "--out=a",
        ],
        cwd=tmp_path,
        env=os.environ | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "cannot read the sfd dust map" in done.stderr
