"""The user's own files, as a recipe names them."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import PlainSerializer

from starsweep.bands import System
from starsweep.files import sha256
from starsweep.schema import Schema
from starsweep.wavelengths import Medium


def _by_content(path: Path) -> str:
    """Stages and cards depend on what the file holds, and not on where it lies."""
    return f"{path.name} sha256:{sha256(path)}"


NamedPath = Annotated[Path, PlainSerializer(_by_content, when_used="json")]


class NamedFile(Schema):
    file: NamedPath

    def located(self, folder: Path) -> Self:
        return self.model_copy(update={"file": folder / self.file.expanduser()})


class LineListFile(NamedFile):
    """`medium` and `isotopes_scaled` are for what the file does not say itself."""

    medium: Medium | None = None
    isotopes_scaled: bool | None = None


class FilterFile(NamedFile):
    """A curve of wavelength and response. `response` is per photon or per unit of energy."""

    system: System
    unit: Literal["Angstrom", "nm", "micron"] | None = None
    response: Literal["photon", "energy"] | None = None
