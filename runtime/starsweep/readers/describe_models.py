"""What Starsweep understands of a folder of models, as labelled lines."""

from collections.abc import Iterator
from pathlib import Path

from starsweep.models.installed import installed_sets, normal_name
from starsweep.models.manifest import EmulatorCard, Manifest
from starsweep.xp.models import XpManifest

Lines = Iterator[tuple[str, str]]


def describe_models(path: Path) -> Lines | None:
    """Of a folder, its manifest, or an installed set's name. None for anything else."""
    if not path.exists():
        path = installed_sets().get(normal_name(str(path)), path)
    is_only_xp = (path / XpManifest.FILE).is_file() and not (path / Manifest.FILE).exists()
    folder = path if path.is_dir() else path.parent
    if is_only_xp or path.name == XpManifest.FILE:
        return _xp_models(folder)
    return _model_set(folder) if path.is_dir() or path.name == Manifest.FILE else None


def _ranges(card: EmulatorCard | XpManifest) -> str:
    return ", ".join(f"{n} {low:g} to {high:g}" for n, (low, high) in card.domain.ranges.items())


def _model_set(folder: Path) -> Lines:
    manifest = Manifest.load(folder)
    manifest.verify(folder)
    yield "kind", f"model set '{manifest.name}', made by Starsweep {manifest.made_by}"
    yield "format version", str(manifest.format_version)
    for name, spectrum in manifest.spectra.items():
        window = "{:g} to {:g} Å".format(*spectrum.window)
        yield f"spectrum {name}", f"{window} in {spectrum.medium}, R = {spectrum.resolution:.0f}"
        yield from _emulator(spectrum)
    yield "photometry", ", ".join(manifest.photometry.bands) or "none"
    yield from _emulator(manifest.photometry)
    yield "tracks", manifest.tracks.file.name
    yield "files", "all match their hashes"


def _emulator(card: EmulatorCard) -> Lines:
    errors = card.holdout
    yield "  labels", _ranges(card)
    yield "  holdout error", f"median {errors.median:.2g}, 99th percentile {errors.p99:.2g}"


def _xp_models(folder: Path) -> Lines:
    manifest = XpManifest.load(folder)
    manifest.verify(folder)
    yield "kind", f"BP/RP models '{manifest.name}', made by Starsweep {manifest.made_by}"
    yield "labels", _ranges(manifest)
    yield "holdout error", ", ".join(f"{name} {value:.2g}" for name, value in manifest.holdout)
    yield "calibration", "measured on real stars" if manifest.calibration else "a guess"
    yield "SVMs", str(len(manifest.svms))
    yield "files", "all match their hashes"
