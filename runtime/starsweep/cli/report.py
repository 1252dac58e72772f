"""What a command shows and saves of one fit."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from starsweep.flags import explain
from starsweep.posterior import Posterior
from starsweep.quantities import unit_of
from starsweep.results import write_results


def _decimals(low: float, high: float) -> int:
    """Enough to give the error two figures."""
    return max(0, 1 - math.floor(math.log10(max((high - low) / 2, 1e-8))))


def _table(posterior: Posterior, truth: Mapping[str, float]) -> Table:
    table = Table("quantity", box=box.SIMPLE_HEAD, title=Text(posterior.name))
    for heading in ("median", "-", "+", *["truth"] * bool(truth)):
        table.add_column(heading, justify="right")
    table.add_column("unit")
    for name in posterior.samples:
        low, median, high = posterior.quantiles(name)
        numbers = [median, median - low, high - median, *([truth[name]] if truth else [])]
        table.add_row(name, *(f"{x:.{_decimals(low, high)}f}" for x in numbers), unit_of(name))
    return table


def report(
    posterior: Posterior,
    out: Path | None,
    *,
    plots: bool,
    truth: Mapping[str, float] | None = None,
) -> None:
    """Save the fit into the folder `out`, if there is one, and print it."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if out:
        if (out / "posterior.h5").exists():  # An earlier fit's plots must not pass for this one's.
            for path in out.glob("*.png"):
                if re.fullmatch(r"spectrum(_\d+)?|sed|xp|kiel|corner", path.stem):
                    path.unlink()
        posterior.save(out / "posterior.h5")
        write_results([posterior.row()], out / "summary.csv", posterior.provenance)
    console.print(_table(posterior, truth or {}))
    console.print(
        f"ln Z = {posterior.log_z:.2f} +/- {posterior.log_z_error:.2f}, "
        f"{posterior.ess:.0f} effective samples, {posterior.cpu_seconds:.1f} CPU-seconds"
    )
    for note in posterior.notes:
        console.print(f"note: {note}")
    for flag in posterior.flags:
        console.print(f"flag: {flag} ({explain(flag)})")
    if out:
        if plots:
            posterior.plot(out)
        console.print(f"Wrote {out}")
