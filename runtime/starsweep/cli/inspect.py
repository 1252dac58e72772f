"""The `inspect` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from starsweep.errors import StarsweepError


def inspect(
    file: Annotated[Path, typer.Argument(help="A file, or a model set's folder.")],
    resolution: Annotated[float | None, typer.Option(help="R = wavelength / FWHM.")] = None,
    medium: Annotated[str | None, typer.Option(help="air or vacuum.")] = None,
    config: Annotated[
        Path | None, typer.Option(help="Settings whose [spectrum] table says how to read spectra.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=MEANING", help="What a catalogue's column holds; repeatable."),
    ] = None,
) -> None:
    """Say what was understood of a file, and what a fit would still need."""
    from starsweep.readers.describe import describe
    from starsweep.readers.options import SpectrumOptions
    from starsweep.schema import read_toml

    stored = read_toml(config).get("spectrum", {}) if config else {}
    options = SpectrumOptions.parse(stored, f"{config}: spectrum").model_dump()
    given = {"resolution": resolution, "medium": medium}
    options |= {name: value for name, value in given.items() if value is not None}
    columns = dict(map(_column_and_meaning, column or ()))
    lines = list(describe(file, SpectrumOptions.parse(options, "the options"), columns))
    width = max(len(label) for label, _ in lines)
    for label, text in lines:
        typer.echo(_printable(f"{label:<{width}}  {text}"))


def _column_and_meaning(given: str) -> tuple[str, str]:
    column, equals, meaning = given.rpartition("=")
    if not equals:
        raise StarsweepError(f"--column takes COLUMN=MEANING, as in Vmag=Bessell_V, not '{given}'")
    return column, meaning


def _printable(line: str) -> str:
    """Text from a file cannot send codes to the terminal, or fail in its encoding."""
    line = "".join(character if character.isprintable() else " " for character in line)
    return line.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)
