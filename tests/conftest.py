import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """On small matrices and a busy machine, more threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real observations, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STARSWEEP_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("real observations are absent: set STARSWEEP_TEST_DATA to their folder")
    return folder


@pytest.fixture
def run(capsys):
    """Run the command in this process, giving its exit code, output and error output."""
    from starsweep.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def xp_baseline():
    """Stars of G = 0 that the BP/RP models never saw, straight from the library of SEDs."""
    import h5py

    from starsweep.xp.models import load_xp_models

    models = load_xp_models()
    with h5py.File(models.manifest.baseline.verified_path(models.folder)) as file:
        return {name: file[name][:].astype(float) for name in file}
