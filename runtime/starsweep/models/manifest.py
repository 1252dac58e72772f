"""A model set's manifest.json: a card for each emulator and for the tracks."""

import json
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from starsweep.bands import System
from starsweep.errors import StarsweepError
from starsweep.files import atomic_path, require_file, require_version, sha256
from starsweep.models.domain import Domain
from starsweep.schema import Schema
from starsweep.wavelengths import Medium

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"


class StoredFile(Schema):
    """A file in the model set's own folder."""

    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    sha256: str

    @classmethod
    def describe(cls, path: Path) -> Self:
        return cls(name=path.name, sha256=sha256(path))

    def verified_path(self, folder: Path) -> Path:
        path = folder / self.name
        require_file(path)
        if sha256(path) != self.sha256:
            raise StarsweepError(f"{path}: damaged, as its SHA-256 is not the one in the manifest")
        return path


class Credit(Schema):
    """Published data that a model was made from."""

    source: str
    sha256: str
    credit: str


class Errors(Schema):
    """Absolute errors on the test set, in normalised flux or magnitudes."""

    median: float
    mean: float
    p99: float


class BaselineCard(Schema):
    """References from the test set, and the errors on them past which `starsweep check` fails."""

    file: StoredFile
    limits: Errors


class Card(Schema):
    file: StoredFile
    recipe: dict[str, Any]
    sources: tuple[Credit, ...]
    notes: tuple[str, ...] = ()


class EmulatorCard(Card):
    """The graph takes `labels`, float32 of shape (batch, labels), in physical units."""

    labels: dict[str, str]  # name → unit, in the order of the graph's columns
    domain: Domain
    holdout: Errors
    baseline: BaselineCard | None = None
    recipe_files: tuple[StoredFile, ...] = ()  # copies of the files that `recipe` names


class SpectrumCard(EmulatorCard):
    """`file` gives `flux` (batch, pixels) = `coefficients` (batch, k) @ `basis` (k, pixels).

    It also gives `wavelength` (pixels,): Å, float64, even in ln λ. `coefficient_file` is the
    same network with `coefficients` as its only output, which spares a fit the product.
    """

    coefficient_file: StoredFile
    window: tuple[float, float]  # Å
    medium: Medium
    resolution: float  # λ / FWHM


class BandCard(Schema):
    system: System
    wavelength: float  # Å, effective
    zero_point: float  # Jy at magnitude 0


class PhotometryCard(EmulatorCard):
    """`file` gives `corrections` (batch, bands): bolometric corrections, extinction included."""

    bands: dict[str, BandCard]  # in the order of the graph's columns
    band_holdout: dict[str, Errors] = Field(default_factory=dict)


class BaseManifest(Schema):
    """The JSON file that lists a folder of models, with the hash of each of its files."""

    FILE: ClassVar[str]
    KIND: ClassVar[str]  # of folder, for messages

    format_version: int  # Its default is the newest that can be read.
    name: str
    made_by: str  # Starsweep's version

    @property
    @abstractmethod
    def files(self) -> set[StoredFile]:
        """Every file of the folder but the manifest."""

    def verify(self, folder: Path) -> None:
        for file in self.files:
            file.verified_path(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (path := folder / cls.FILE).is_file():
            raise StarsweepError(f"{folder}: not a {cls.KIND}, as it has no {cls.FILE}")
        try:
            content = json.loads(path.read_bytes())
            version = int(content["format_version"])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise StarsweepError(f"{path}: not a {cls.KIND}'s manifest ({error})") from error
        require_version(path, version, cls.model_fields["format_version"].default)
        return cls.parse(content, path)

    def save(self, folder: Path) -> None:
        with atomic_path(folder / self.FILE) as temporary:
            temporary.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


class Manifest(BaseManifest):
    FILE, KIND = FILE_NAME, "model set"

    format_version: int = FORMAT_VERSION
    spectra: dict[str, SpectrumCard]
    photometry: PhotometryCard
    tracks: Card
    calibration: StoredFile | None = None

    @property
    def model_files(self) -> set[StoredFile]:
        """The emulators and tracks, which are what a calibration was measured for."""
        spectra = self.spectra.values()
        files = {card.file for card in (*spectra, self.photometry, self.tracks)}
        return files | {card.coefficient_file for card in spectra}

    @property
    def files(self) -> set[StoredFile]:
        files = self.model_files | ({self.calibration} if self.calibration else set())
        for card in (*self.spectra.values(), self.photometry):
            files.update(card.recipe_files, [card.baseline.file] if card.baseline else [])
        return files
