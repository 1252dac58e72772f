"""The user's files that a recipe names. A model set carries them, so that it can be remade."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError
from starsweep.models.manifest import EmulatorCard, StoredFile
from starsweep.schema import Schema
from starsweep_export.folder import store

_BY_CONTENT = re.compile(r"(.*) sha256:([0-9a-f]{64})", re.DOTALL)  # as a card's recipe has them


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths(part)


def store_recipe_files(table: Schema, folder: Path) -> tuple[StoredFile, ...]:
    """Copy the files of a recipe's table into `folder`, each named for its key."""
    return tuple(
        store(shutil.copyfile(path, folder / (key + re.sub(r"[^\w.]", "", path.suffix))))
        for key, value in table.model_dump().items()
        for path in _paths(value)
    )


def recipe_table(card: EmulatorCard, name: str, folder: Path) -> Any:
    """A table of a card's recipe, with the paths of the set's own copies of its files."""
    copies = {file.sha256: file for file in card.recipe_files}

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: restored(part) for key, part in value.items()}
        if isinstance(value, list):
            return [restored(part) for part in value]
        if isinstance(value, str) and (named := _BY_CONTENT.fullmatch(value)):
            if named[2] not in copies:
                raise StarsweepError(f"{folder}: it has no copy of {named[1]}; export it again")
            return copies[named[2]].verified_path(folder)
        return value

    if name not in card.recipe:
        raise StarsweepError(f"{folder}: it has no recipe for its {name}")
    return restored(card.recipe[name])
