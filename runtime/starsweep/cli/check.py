"""The `check` command."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from starsweep.cli import options

if TYPE_CHECKING:
    from starsweep.models.checking import Measurement


def _record(each: Measurement) -> dict[str, Any]:
    errors = {name: value if math.isfinite(value) else None for name, value in each.errors.items()}
    limits = dict(each.limits) if each.limits else None
    about = {"emulator": each.emulator, "against": each.against, "rows": each.rows}
    return errors | about | {"limits": limits, "failures": each.failures}


def _report(name: str, measurements: list[Measurement]) -> dict[str, Any]:
    # Fresh measurements come after the stored ones, and take the headline where there are any.
    latest = {each.emulator: _record(each) for each in measurements}
    return {
        "spectrum": next((latest[key] for key in latest if key.startswith("spectrum")), None),
        "photometry": latest.get("photometry"),
        "xp": latest.get("BP/RP"),
        "models": name,
        "passed": not any(each.failures for each in measurements),
        "measurements": [_record(each) for each in measurements],
    }


def _measure(models: str | None, fresh: int, seed: int) -> tuple[str, list[Measurement]]:
    """A set's name and measurements. A folder may hold a model set, BP/RP models or both."""
    from starsweep.models import manifest
    from starsweep.models.checking import check_models, check_xp_models
    from starsweep.models.model_set import ModelSet
    from starsweep.xp import models as xp

    given = Path(models or "").expanduser()
    if models and (given / xp.FILE_NAME).exists() and not (given / manifest.FILE_NAME).exists():
        alone = xp.XpModels(given)
        return alone.manifest.name, [check_xp_models(alone)]
    model_set = ModelSet() if models is None else ModelSet(models)
    measurements = check_models(model_set, fresh=fresh, seed=seed)
    if ((folder := xp.SHIPPED if models is None else model_set.folder) / xp.FILE_NAME).exists():
        measurements.append(check_xp_models(xp.XpModels(folder)))
    return model_set.manifest.name, measurements


def _line(each: Measurement) -> str:
    limits = dict(each.limits or {})
    figures = (
        f"{name} {value:.4g}" + (f" (limit {limits[name]:.4g})" if limits else "")
        for name, value in each.errors.items()
    )
    verdict = "FAILED" if each.failures else "ok"
    return f"{verdict}: {each.emulator}, {each.rows} {each.against}: {', '.join(figures)}"


def check(
    models: Annotated[
        str | None,
        typer.Argument(
            help="A folder, or an installed set's name.", show_default="the shipped set"
        ),
    ] = None,
    fresh: Annotated[
        int,
        typer.Option(min=0, max=10_000, metavar="N", help="Also synthesise N new spectra."),
    ] = 0,
    seed: options.Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure a model set's errors in flux and magnitudes, and fail if they have grown."""
    name, measurements = _measure(models, fresh, seed)
    if as_json:
        typer.echo(json.dumps(_report(name, measurements), indent=1))
    else:
        typer.echo("\n".join(map(_line, measurements)))
    failures = [f"{each.emulator}: {failure}" for each in measurements for failure in each.failures]
    if failures:
        typer.echo("\n".join(f"regression: {failure}" for failure in failures), err=True)
        raise typer.Exit(1)
