import os
import subprocess
import sys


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
