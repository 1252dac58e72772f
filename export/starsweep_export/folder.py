"""Writing into a model set's folder, which may hold an older set and the user's own files.

Files are named by their content, so new ones never overwrite old ones, and the set changes at
the one moment when its manifest is replaced.
"""

import re
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from starsweep.errors import StarsweepError
from starsweep.files import atomic_path, require_folder, sha256
from starsweep.models.calibration import Calibration
from starsweep.models.manifest import FILE_NAME, Manifest, StoredFile
from starsweep.xp.models import XpManifest

REPORT_PAGE, REPORT_TITLE = Path("report") / "index.html", "Validation of"


def store(path: Path) -> StoredFile:
    """Rename a newly made file by its content."""
    return StoredFile.describe(path.rename(path.with_stem(f"{path.stem}-{sha256(path)[:12]}")))


def _present(folder: Path) -> Manifest | None:
    if not (folder / FILE_NAME).exists():
        return None
    try:
        return Manifest.load(folder)
    except StarsweepError as error:
        raise StarsweepError(f"{error}; move that file away or choose another folder") from error


def require_destination(folder: Path) -> None:
    """Refuse a folder that cannot be written to, or whose manifest is not a model set's."""
    require_folder(folder)
    _present(folder)


def remove_report(folder: Path) -> bool:
    """The validation report's page and the files that it links to. Gives whether there was one."""
    page = folder / REPORT_PAGE
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    if f"<title>{REPORT_TITLE} " not in text:
        return False
    for name in [*re.findall(r'(?:src|href)="([\w.-]+\.(?:png|csv))"', text), page.name]:
        page.with_name(name).unlink(missing_ok=True)
    with suppress(OSError):  # It may hold the user's own files too.
        page.parent.rmdir()
    return True


def _emulators(manifest: Manifest) -> set[StoredFile]:
    return {card.file for card in (*manifest.spectra.values(), manifest.photometry)}


def install(manifest: Manifest, source: Path, folder: Path) -> None:
    present = _present(folder)
    switch(manifest, present.files if present else set(), source, folder)
    if present and _emulators(present) - _emulators(manifest) and remove_report(folder):
        print("Removed the validation report of the older emulators", file=sys.stderr)


def switch(
    manifest: Manifest | XpManifest, old: set[StoredFile], source: Path, folder: Path
) -> None:
    """Copy a set's files from `source`, switch to its manifest, and remove the older set's."""
    new = manifest.files
    added = [folder / file.name for file in new if not (folder / file.name).exists()]
    try:
        for file in new:
            with atomic_path(folder / file.name) as temporary:
                shutil.copyfile(source / file.name, temporary)
        manifest.save(folder)
    except OSError:
        for path in added:
            path.unlink(missing_ok=True)
        raise
    for file in old - new:
        path = folder / file.name
        if path.is_file() and sha256(path) == file.sha256:
            path.unlink()


def install_calibration(calibration: Calibration, folder: Path) -> None:
    manifest = Manifest.load(folder)
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(temporary)
        for file in manifest.files:
            shutil.copyfile(folder / file.name, source / file.name)
        calibration.save(path := source / "calibration.h5")
        install(manifest.model_copy(update={"calibration": store(path)}), source, folder)
