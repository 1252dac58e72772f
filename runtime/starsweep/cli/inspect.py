"""The `inspect` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from starsweep.cli import options


def inspect(
    file: Annotated[Path, typer.Argument(help="A file, or a model set's folder.")],
    resolution: options.Resolution = None,
    medium: options.Medium = None,
    config: options.Config = None,
    column: options.Columns = None,
) -> None:
    """Say what was understood of a file, and what a fit would still need."""
    from starsweep.readers.describe import describe

    settings = options.read_settings(config, resolution=resolution, medium=medium)
    lines = list(describe(file, settings.spectrum, options.column_map(column)))
    width = max(len(label) for label, _ in lines)
    for label, text in lines:
        typer.echo(_printable(f"{label:<{width}}  {text}"))


def _printable(line: str) -> str:
    """Text from a file cannot send codes to the terminal, or fail in its encoding."""
    line = "".join(character if character.isprintable() else " " for character in line)
    return line.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)
