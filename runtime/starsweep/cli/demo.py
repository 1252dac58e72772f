"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import typer

from starsweep.files import require_folder

# A slightly metal-poor G dwarf.
_STAR = {"mass_initial": 0.95, "eep": 400, "feh_initial": -0.3, "afe_initial": 0.1}
_SEEN = {"distance": 450, "av": 0.15, "vrad": -42, "vbroad": 4, "vmic": 1.1}


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for the results and plots.")
    ] = None,
) -> None:
    """Fit a simulated star with the shipped models, and show the truth beside the result."""
    import numpy as np

    from starsweep.cli.report import report
    from starsweep.fitting import fit
    from starsweep.mocks.observing import Telescope
    from starsweep.mocks.sample import track_star, truth_of

    if out:
        require_folder(out)
    telescope = Telescope(track_star(), snr=50)
    star, state = telescope.observe(_STAR | _SEEN, np.random.default_rng(0), "A simulated star")
    report(fit(star), out, plots=True, truth=truth_of(state))
