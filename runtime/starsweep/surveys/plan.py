"""What all the stars of a survey share, and the fit of one of them."""

import hashlib
import io
import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.files import sha256
from starsweep.fitting import fit, versions
from starsweep.models.manifest import FILE_NAME
from starsweep.models.model_set import ModelSet, load_models
from starsweep.posterior import Posterior
from starsweep.priors.distributions import Function, Prior
from starsweep.priors.tables import shipped_kinds
from starsweep.quantities import QUANTITIES
from starsweep.readers import Entry
from starsweep.settings import Settings
from starsweep.xp.models import xp_models_beside

OK = "ok"
_LONGEST_REASON = 400
# Every row starts with these, so the order of the columns does not depend on which stars fail.
BLANK_ROW: dict[str, Any] = {
    **dict.fromkeys(("name", "status", "flags"), ""),
    **dict.fromkeys(("log_z", "log_z_error", "ess", "cpu_seconds")),
    **dict.fromkeys(name + end for name in QUANTITIES for end in ("", "_p16", "_p84")),
    **{"vrad_frame": "", "notes": "", "seed": None},
}

Stamps = dict[str, list[int]]  # file → its size and time of change


@dataclass(frozen=True)
class Outcome:
    """Of one star: its row and, if it was fitted, what it was fitted with."""

    row: dict[str, Any]
    priors: dict[str, Any] = field(default_factory=dict)
    spectra: Stamps = field(default_factory=dict)
    posterior: bytes | None = None  # the image of an HDF5 file


def checked_seed(seed: int) -> int:
    if seed < 0:
        raise StarsweepError(f"the seed must not be negative, but is {seed}")
    return int(seed)


def star_seed(seed: int, name: str) -> int:
    """From the survey's seed and the star's name, so that neither order nor workers matter."""
    return int.from_bytes(hashlib.sha256(json.dumps([seed, name]).encode()).digest()[:4])


def stamps(folder: Path, files: list[str]) -> Stamps:
    """Of those of the files that exist."""
    found = {}
    for file in files:
        with suppress(OSError, ValueError, RuntimeError):
            status = (folder / Path(file).expanduser()).stat()
            found[file] = [status.st_size, int(status.st_mtime)]
    return found


def describe_models(models: ModelSet, has_xp: bool) -> dict[str, Any]:
    hashes = models.hashes | {FILE_NAME: sha256(models.folder / FILE_NAME)}
    hashes |= xp_models_beside(models.folder).hashes if has_xp else {}
    return {"name": models.manifest.name, "sha256": hashes}


def _behaviour(prior: Prior) -> list[str]:
    """The density of a prior that is the user's own code, whose name says little about it."""
    low, high = prior.support
    sizes = np.geomspace(1e-2, 1e5, 300)
    values = np.concatenate([-sizes, sizes, np.linspace(max(low, -1e5), min(high, 1e5), 100)])
    with suppress(Exception), np.errstate(all="ignore"):  # it need only work on real stars
        return [f"{density:.6g}" for density in prior.log_density(values, {})]
    return []


def reason_for(error: Exception) -> str:
    is_foreseen = isinstance(error, StarsweepError)
    return str(error) if is_foreseen else f"the fit failed: {type(error).__name__}: {error}"


def _image(posterior: Posterior) -> bytes:
    import h5py

    with h5py.File(content := io.BytesIO(), "w") as file:
        posterior.write_to(file)
    return content.getvalue()


@dataclass(frozen=True)
class Plan:
    settings: Settings
    models_folder: Path | None  # or an installed set's name, or None for the shipped set
    models: dict[str, Any]  # from `describe_models`
    version: str
    seed: int
    keep_samples: bool
    has_xp: bool

    stars_a_job: ClassVar[int] = 1

    def identity(self) -> dict[str, Any]:
        """All that must be the same for results to belong together."""
        own_code = {
            name: hashlib.sha256(str(_behaviour(prior)).encode()).hexdigest()
            for name, prior in self.settings.priors.items()
            if type(prior) is Function or type(prior) not in shipped_kinds().values()
        }
        return {
            "settings": self.settings.model_dump(mode="json"),
            "prior_functions": own_code,
            "seed": self.seed,
            "models": self.models,
            "starsweep": self.version,
        }

    def _require_same(self, models: dict[str, Any], folder: Path) -> None:
        if (version := versions()["starsweep"]) != self.version:
            raise StarsweepError(f"it has Starsweep {version}, and the survey {self.version}")
        if models != self.models:
            raise StarsweepError(f"its models, in {folder}, are not the survey's")

    def prepare(self) -> Callable[[list[Entry]], list[Outcome]]:
        """In a worker: check and load the models, and give the function that fits a job's rows."""
        models = load_models(self.models_folder)
        self._require_same(describe_models(models, self.has_xp), models.folder)
        # A damaged file is the fault of the survey, and not of whichever star first needs it.
        _ = models.spectra, models.photometry, models.tracks, models.calibration
        if self.has_xp:
            xp_models_beside(models.folder).verify()
        return lambda entries: [self._outcome(models, entry) for entry in entries]

    def failure(self, name: str, reason: str) -> Outcome:
        reason = re.sub(r"\s+", " ", reason).strip().encode(errors="replace").decode()
        if len(reason) > _LONGEST_REASON:  # the cause comes last, after the files' names
            reason = f"{reason[:80]} ... {reason[85 - _LONGEST_REASON :]}"
        seed = star_seed(self.seed, name)
        return Outcome(BLANK_ROW | {"name": name, "status": reason, "seed": seed})

    def _outcome(self, models: ModelSet, entry: Entry) -> Outcome:
        try:
            return self._fitted(models, entry)
        except Exception as error:  # noqa: BLE001 - whatever it is, the other stars go on
            return self.failure(entry.name, reason_for(error))

    def _fitted(self, models: ModelSet, entry: Entry) -> Outcome:
        seed, spectra = star_seed(self.seed, entry.name), stamps(entry.folder, entry.files)
        posterior = fit(entry.star(), settings=self.settings, models=models, seed=seed)
        row = BLANK_ROW | posterior.row() | {"seed": seed}
        if lost := [name for name in ("log_z", *posterior.samples) if not math.isfinite(row[name])]:
            raise StarsweepError(f"the fit gave no finite {lost[0]}")
        image = _image(posterior) if self.keep_samples else None
        return Outcome(row, posterior.provenance["priors"], spectra, image)
