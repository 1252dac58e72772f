"""The `starsweep` command.

Every subcommand is a function named in the `starsweep.commands` entry points, so the runtime never
imports the toolkit. Their modules import heavy libraries only when a command runs.
"""

import atexit
import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from starsweep.errors import StarsweepError


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"starsweep {version('starsweep')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Stellar parameters from spectra, photometry and parallaxes."""


def build_app(command: str = "") -> typer.Typer:
    """The application with only `command` loaded, or with all if there is none of that name."""
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    every = entry_points(group="starsweep.commands")
    for entry in every.select(name=command) or every:
        app.command(entry.name)(entry.load())
    return app


@contextmanager
def _passing_font_cache() -> Iterator[None]:
    """Keep matplotlib out of the user's home. Its own fonts are quick to list each time."""
    with ExitStack() as stack:
        if not os.environ.get("MPLCONFIGDIR"):
            with suppress(OSError):  # With nowhere to write, commands that draw nothing still run.
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="starsweep-"))
                for name, value in {"MPLCONFIGDIR": folder, "MPL_IGNORE_SYSTEM_FONTS": "1"}.items():
                    os.environ[name] = value
                    stack.callback(os.environ.pop, name, None)
        yield


def _skip_last_collection() -> None:
    """Python would search every library for garbage as it exits.

    PyTorch's Triton needs that search, or it prints a page about objects that it has leaked.
    """
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        atexit.register(_skip_last_collection)
    try:
        with _passing_font_cache():
            build_app(*arguments[:1])(arguments, prog_name="starsweep")
    except (StarsweepError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        typer.echo(f"error: {' '.join(cause.splitlines())}", err=True)
        sys.exit(1)
