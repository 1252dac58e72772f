"""A model set from new parts and those of an older set, whose calibration holds for the rest."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.models.calibration import MEASURED, Calibration
from starsweep.models.checking import check_models
from starsweep.models.installed import find_folder
from starsweep.models.manifest import FILE_NAME, Manifest, SpectrumCard, StoredFile
from starsweep.models.model_set import SHIPPED, ModelSet
from starsweep.wavelengths import convert_medium
from starsweep_export.folder import install, store


@dataclass(frozen=True)
class Base:
    """The set that gives the parts which are not built, and what to keep of it."""

    folder: Path
    keep_windows: bool = False  # those that no new window overlaps
    keep_errors: bool = False  # of its photometry and tracks, even if those are replaced


def find_base(given: str | None, out: Path, *, is_needed: bool) -> Path | None:
    """The folder of the named set, or else of the one in `out`, or else of the shipped one."""
    if given:
        Manifest.load(folder := find_folder(given))
        return folder
    if (out / FILE_NAME).exists():
        return out
    return SHIPPED if is_needed else None


def _overlap(first: SpectrumCard, second: SpectrumCard) -> bool:
    low, high = convert_medium(np.array(second.window), second.medium, first.medium)
    return bool(low < first.window[1] and high > first.window[0])


def merged_windows(
    old: Mapping[str, SpectrumCard], new: Mapping[str, SpectrumCard]
) -> dict[str, SpectrumCard]:
    """A new window takes the place of those that it overlaps, which a fit might prefer to it."""
    windows: dict[str, SpectrumCard] = {}
    for name, card in old.items():
        rivals = {key: each for key, each in new.items() if _overlap(card, each)}
        if rivals and name not in rivals:
            print(f"{', '.join(rivals)} Å takes the place of {name} Å", file=sys.stderr)
        windows |= rivals or {name: card}
    return windows | dict(new)


def _kept_calibration(new: Manifest, base: Base, folder: Path) -> StoredFile | None:
    """The older set's, in `folder`, with cautious errors for the parts that have changed."""
    models = ModelSet(base.folder)
    if (old := models.manifest).calibration is None:
        return None
    try:
        calibration = models.calibration
    except StarsweepError as error:
        print(f"Dropping the calibration ({error})", file=sys.stderr)
        return None
    graphs = {(name, card.file) for name, card in old.spectra.items()}
    same = {name for name, card in new.spectra.items() if (name, card.file) in graphs}
    changes = {
        "spectra": not same.issuperset(calibration.pixels or old.spectra),
        "photometry": new.photometry.file != old.photometry.file and not base.keep_errors,
        "tracks": new.tracks.file != old.tracks.file and not base.keep_errors,
    }
    lost = [part for part, changed in changes.items() if changed]
    if not lost:
        shutil.copyfile(base.folder / old.calibration.name, folder / old.calibration.name)
        return old.calibration
    advice = "run 'starsweep calibrate-errors'"
    print(f"Dropping the calibration of the {', '.join(lost)}: {advice}", file=sys.stderr)
    if len(lost) == len(MEASURED):
        return None
    pixels = {name: error for name, error in calibration.pixels.items() if name in same}
    Calibration(calibration.card.without(lost), pixels).save(path := folder / "calibration.h5")
    return store(path)


def assemble(
    name: str, parts: Mapping[str, Any], folder: Path, out: Path, base: Base | None
) -> Manifest:
    """Check a set and write it into `out`. `parts` are fields of its manifest, from `folder`."""
    fields = {**parts, "name": name, "made_by": version("starsweep")}
    if base is None:
        manifest = Manifest(**fields)
    else:
        old = Manifest.load(base.folder)
        if base.keep_windows:
            fields["spectra"] = merged_windows(old.spectra, parts.get("spectra", {}))
        manifest = old.model_copy(update=fields)
        calibration = _kept_calibration(manifest, base, folder)
        manifest = manifest.model_copy(update={"calibration": calibration})
        for file in manifest.files:
            if not (folder / file.name).exists():
                shutil.copyfile(file.verified_path(base.folder), folder / file.name)
    manifest.save(folder)
    for each in check_models(ModelSet(folder)):
        if each.failures:
            raise StarsweepError(f"the new {each.emulator} fails its check: {each.failures[0]}")
    install(manifest, folder, out)
    return manifest
