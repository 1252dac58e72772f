"""Model sets that were installed as wheels, and are found by name."""

import re
from importlib.metadata import entry_points
from pathlib import Path

from starsweep.errors import StarsweepError, suggestion
from starsweep.models.manifest import FILE_NAME

GROUP = "starsweep.models"


def normal_name(name: str) -> str:
    """As pip compares names: letter case and the kind of separator do not count."""
    return re.sub(r"[-_.\s]+", "-", name).lower()


def installed_sets() -> dict[str, Path]:
    """Folders by name. Nothing is imported, so no code of the wheel's is run."""
    return {
        normal_name(entry.name): Path(str(entry.dist.locate_file(entry.module)))
        for entry in entry_points(group=GROUP)
        if entry.dist
    }


def find_folder(models: str | Path) -> Path:
    """The folder of that path if it holds a model set, or else of the installed set so named."""
    folder = Path(models)
    if (folder / FILE_NAME).is_file():
        return folder
    installed = installed_sets()
    if found := installed.get(normal_name(str(models))):
        return found
    if not folder.exists():
        advice = f"; {suggestion(str(models), installed)}" if installed else ""
        raise StarsweepError(
            f"{models}: not a model set, as no folder or installed set has that name{advice}"
        )
    return folder


def portable_path(folder: Path) -> Path:
    """What `find_folder` takes on another machine: an installed set's name, or the whole path."""
    names = {each.resolve(): Path(name) for name, each in installed_sets().items()}
    return names.get(folder.resolve(), folder.resolve())
