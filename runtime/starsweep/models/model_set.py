"""A folder of emulators and tracks, each loaded when it is first used."""

import copy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import starsweep_checkpoints
from starsweep.models.calibration import Calibration
from starsweep.models.emulators import PhotometryEmulator, SpectrumEmulator
from starsweep.models.installed import find_folder
from starsweep.models.manifest import Manifest
from starsweep.models.tracks import Tracks

SHIPPED = Path(starsweep_checkpoints.__file__).parent / "default"


class ModelSet:
    """The models in `folder`, or the installed set of that name; by default, the shipped ones."""

    def __init__(self, folder: str | Path = SHIPPED) -> None:
        self.folder = find_folder(folder)
        self.manifest = Manifest.load(self.folder)

    @cached_property
    def spectra(self) -> dict[str, SpectrumEmulator]:
        """The emulator of each window, by a name such as "5138-5362"."""
        cards = self.manifest.spectra
        return {name: SpectrumEmulator(card, self.folder) for name, card in cards.items()}

    @cached_property
    def photometry(self) -> PhotometryEmulator:
        """The emulator of bolometric corrections."""
        return PhotometryEmulator(self.manifest.photometry, self.folder)

    @cached_property
    def tracks(self) -> Tracks:
        """The table of evolutionary tracks."""
        return Tracks.load(self.manifest.tracks.file.verified_path(self.folder))

    @cached_property
    def calibration(self) -> Calibration:
        """Its errors on real stars; a cautious guess if they have not been measured."""
        file = self.manifest.calibration
        return Calibration.load(file.verified_path(self.folder)) if file else Calibration()

    @cached_property
    def calibrated_spectra(self) -> list[SpectrumEmulator]:
        errors = self.calibration.pixels
        return [
            emulator.corrected(errors[name]) if name in errors else emulator
            for name, emulator in self.spectra.items()
        ]

    def with_calibration(self, calibration: Calibration) -> Self:
        """The same models under another calibration, in memory only."""
        other = copy.copy(self)
        vars(other).pop("calibrated_spectra", None)
        other.calibration = calibration
        return other

    @property
    def hashes(self) -> dict[str, str]:
        """SHA-256 by file name, which says exactly what a result was fitted with."""
        cards = (*self.manifest.spectra.values(), self.manifest.photometry, self.manifest.tracks)
        files = [*(card.file for card in cards), *filter(None, [self.manifest.calibration])]
        return {file.name: file.sha256 for file in files}


@lru_cache(maxsize=4)
def _loaded(folder: Path, manifest_text: str) -> ModelSet:
    return ModelSet(folder)


def load_models(models: ModelSet | str | Path | None = None) -> ModelSet:
    """A model set by folder or name (None for the shipped one), loaded once unless it changes."""
    if isinstance(models, ModelSet):
        return models
    folder = SHIPPED if models is None else find_folder(models)
    return _loaded(folder.resolve(), Manifest.load(folder).model_dump_json())
