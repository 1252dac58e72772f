"""The user's own files, as a recipe names them."""

import glob
import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PrivateAttr, field_serializer

from starsweep.bands import System
from starsweep.errors import StarsweepError
from starsweep.files import sha256
from starsweep.schema import Schema
from starsweep.wavelengths import Medium

_MOST_FILES = 200_000


def _by_content(path: Path) -> str:
    """Stages and cards depend on what the file holds, and not on where it lies."""
    return f"{path.name} sha256:{sha256(path)}"


NamedPath = Annotated[Path, PlainSerializer(_by_content, when_used="json")]


class NamedFile(Schema):
    file: NamedPath

    def located(self, folder: Path) -> Self:
        return self.model_copy(update={"file": folder / self.file.expanduser()})


@lru_cache(maxsize=_MOST_FILES)
def _hashed_once(path: Path, _size: int, _changed: int) -> str:
    return sha256(path)


class FileSet(Schema):
    """Files by name or by wildcard. There may be too many for a model set to carry."""

    files: Annotated[
        tuple[str, ...],
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
        Field(min_length=1),
    ]
    _folder: Path = PrivateAttr(Path())

    def located(self, folder: Path) -> Self:
        other = self.model_copy()
        other._folder = folder
        return other

    def paths(self) -> list[Path]:
        found: set[Path] = set()
        for name in self.files:
            pattern = Path(name).expanduser()
            if (self._folder / pattern).is_file():  # Its name may hold brackets.
                found.add(self._folder / pattern)
                continue
            names = glob.glob(str(pattern), root_dir=self._folder, recursive=True)  # noqa: PTH207
            if not (matches := [p for each in names if (p := self._folder / each).is_file()]):
                raise StarsweepError(f"{self._folder / pattern}: no file matches")
            found.update(matches)
        if len(found) > _MOST_FILES:
            raise StarsweepError(f"{self.files[0]}: over the limit of {_MOST_FILES:,} files")
        return sorted(found)

    def digest(self) -> str:
        """Of the files' names and contents."""
        stats = {path: path.stat() for path in self.paths()}
        parts = (f"{p.name} {_hashed_once(p, s.st_size, s.st_mtime_ns)}" for p, s in stats.items())
        return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()

    @field_serializer("files", when_used="json")
    def _by_content(self, _files: tuple[str, ...]) -> str:
        return f"{len(self.paths())} files, digest {self.digest()}"


class LineListFile(NamedFile):
    """`medium` and `isotopes_scaled` are for what the file does not say itself."""

    medium: Medium | None = None
    isotopes_scaled: bool | None = None


class FilterFile(NamedFile):
    """A curve of wavelength and response. `response` is per photon or per unit of energy."""

    system: System
    unit: Literal["Angstrom", "nm", "micron"] | None = None
    response: Literal["photon", "energy"] | None = None
