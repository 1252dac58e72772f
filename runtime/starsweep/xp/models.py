"""A folder of BP/RP models: its manifest, and each part, loaded when it is first used."""

import copy
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

import starsweep_checkpoints
from starsweep.arrays import Array
from starsweep.files import open_hdf5, sha256
from starsweep.models.domain import Domain
from starsweep.models.emulators import open_graph
from starsweep.models.manifest import BaseManifest, Credit, Errors, StoredFile
from starsweep.schema import Schema
from starsweep.xp.calibration import XpCalibration
from starsweep.xp.hr_diagram import HrDiagram
from starsweep.xp.instrument import Instrument
from starsweep.xp.labels import LABELS
from starsweep.xp.noise import Noise

FORMAT_VERSION = 1
FILE_NAME = "xp-manifest.json"
ERRORS_KIND, BASELINE_KIND = "BP/RP emulator errors", "BP/RP baseline"
SHIPPED = Path(starsweep_checkpoints.__file__).parent / "xp"
_ROWS_AT_ONCE = 1024  # more would not stay in the processor's cache


class SvmCard(Schema):
    """The graph takes `counts` (batch, bands) that sum to 1.

    It gives `estimates` and `errors` (batch, 4) of ln Teff, log g, [Fe/H] and Av, and `novelty`
    (batch,), which is over 1 for a spectrum unlike any that it was trained on.
    """

    file: StoredFile
    magnitude: float
    is_for_real_stars: bool
    noise: float  # the typical relative error of the total counts
    ranges: dict[str, tuple[float, float]]  # of the training stars
    search: dict[str, dict[str, float]]  # what the search chose for each label
    holdout: dict[str, float]  # mean absolute residuals


class XpManifest(BaseManifest):
    """`emulator` takes `labels` and gives `values` (batch, bands + 1).

    Those are ln of the e⁻/s in each band at G = 0, then the bolometric correction in G, extinction
    included. `holdout` is in ln flux, and `emulator_errors` has its covariances. `baseline` has
    stars straight from the SEDs, on which `starsweep check` holds the errors to `limits`.
    """

    FILE, KIND = FILE_NAME, "BP/RP model set"

    format_version: int = FORMAT_VERSION
    labels: dict[str, str]  # name → unit, in the order of the graph's columns
    domain: Domain
    holdout: Errors
    noise: Noise
    emulator: StoredFile
    emulator_errors: StoredFile
    instrument: StoredFile
    hr_diagram: StoredFile
    baseline: StoredFile
    limits: Errors | None = None
    calibration: StoredFile | None = None
    svms: tuple[SvmCard, ...] = ()
    recipe: dict[str, Any]
    sources: tuple[Credit, ...]
    notes: tuple[str, ...] = ()

    @property
    def files(self) -> set[StoredFile]:
        own = {value for _, value in self if isinstance(value, StoredFile)}
        return own | {card.file for card in self.svms}


class XpModels:
    """The BP/RP models in `folder`; by default, the shipped ones."""

    def __init__(self, folder: str | Path = SHIPPED) -> None:
        self.folder = Path(folder).expanduser()
        self.manifest = XpManifest.load(self.folder)
        self._svms: dict[StoredFile, Any] = {}

    @cached_property
    def instrument(self) -> Instrument:
        path = self.manifest.instrument.verified_path(self.folder)
        return Instrument.load(path, self.manifest.noise)

    @cached_property
    def hr_diagram(self) -> HrDiagram:
        return HrDiagram.load(self.manifest.hr_diagram.verified_path(self.folder))

    @cached_property
    def calibration(self) -> XpCalibration:
        if file := self.manifest.calibration:
            return XpCalibration.load(file.verified_path(self.folder))
        return XpCalibration.guessed(self.instrument.wavelength)

    @cached_property
    def emulator_errors(self) -> Array:
        """Covariances in ln flux, shape (`TEFF_NODES`, bands, bands)."""
        path = self.manifest.emulator_errors.verified_path(self.folder)
        with open_hdf5(path, ERRORS_KIND, FORMAT_VERSION) as file:
            return np.asarray(file["covariance"], float)

    @cached_property
    def _network(self) -> Any:
        return open_graph(self.manifest.emulator.verified_path(self.folder))

    def svm(self, card: SvmCard) -> Any:
        if card.file not in self._svms:
            self._svms[card.file] = open_graph(card.file.verified_path(self.folder))
        return self._svms[card.file]

    def emulate(self, labels: Mapping[str, Array]) -> Array:
        """The emulator's values, for labels of shape (n,). It does not check its domain."""
        rows = np.empty((len(labels["teff"]), len(LABELS)), np.float32)
        for column, name in enumerate(LABELS):
            rows[:, column] = labels[name]
        parts = [
            self._network.run(None, {"labels": rows[start : start + _ROWS_AT_ONCE]})[0]
            for start in range(0, max(len(rows), 1), _ROWS_AT_ONCE)
        ]
        return np.concatenate(parts) if parts[1:] else np.asarray(parts[0])

    def with_calibration(self, calibration: XpCalibration) -> Self:
        """The same models under another calibration, in memory only."""
        other = copy.copy(self)
        other.calibration = calibration
        return other

    def verify(self) -> None:
        self.manifest.verify(self.folder)

    @property
    def is_shipped(self) -> bool:
        return self.folder.resolve() == SHIPPED.resolve()

    @property
    def hashes(self) -> dict[str, str]:
        """The manifest's alone, since it holds those of all the rest."""
        return {FILE_NAME: sha256(self.folder / FILE_NAME)}

    @property
    def description(self) -> dict[str, Any]:
        """What a result records."""
        return {"name": self.manifest.name, "sha256": self.hashes}


@lru_cache(maxsize=4)
def _loaded(folder: Path, changed: int) -> XpModels:
    return XpModels(folder)


def load_xp_models(models: XpModels | str | Path | None = None) -> XpModels:
    """By folder (None for the shipped ones), loaded once unless they change."""
    if isinstance(models, XpModels):
        return models
    folder = (SHIPPED if models is None else Path(models).expanduser()).resolve()
    path = folder / FILE_NAME
    return _loaded(folder, path.stat().st_mtime_ns) if path.is_file() else XpModels(folder)


def xp_models_beside(model_set: Path) -> XpModels:
    """Those that a fit on tracks uses: the model set's own if it has any, else the shipped ones."""
    return load_xp_models(model_set if (model_set / FILE_NAME).is_file() else None)
