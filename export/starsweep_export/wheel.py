"""A model set as a wheel of data alone, in the PyPA's binary distribution format."""

import base64
import hashlib
import re
import zipfile
from pathlib import Path

from packaging.version import InvalidVersion, Version

from starsweep.errors import StarsweepError
from starsweep.files import atomic_path, require_folder
from starsweep.models.installed import GROUP, normal_name
from starsweep.models.manifest import FILE_NAME
from starsweep.models.model_set import ModelSet
from starsweep.xp import models as xp

_TAG = "py3-none-any"
_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?")


def wheel_name(name: str) -> str:
    """The name that a set is found by once it is installed."""
    if not _NAME.fullmatch(normal := normal_name(name)):
        raise StarsweepError(
            f"'{name}' cannot name a wheel: give --name up to 64 ASCII letters and digits, "
            "with any hyphens between them"
        )
    return normal


def _metadata(name: str, package: str, version: Version) -> dict[str, str]:
    return {
        "METADATA": (
            f"Metadata-Version: 2.1\nName: {normal_name(package)}\nVersion: {version}\n"
            f"Summary: The model set '{name}', for Starsweep\n"
        ),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: starsweep\nRoot-Is-Purelib: true\nTag: {_TAG}\n",
        "entry_points.txt": f"[{GROUP}]\n{name} = {package}\n",
    }


def _record_line(member: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{member},sha256={digest},{len(content)}\n"


def _paths(models: ModelSet) -> set[Path]:
    """With any BP/RP models in the set's folder, as a fit with the set uses those."""
    folder = models.folder
    manifests, files = {folder / FILE_NAME}, set(models.manifest.files)
    if (folder / xp.FILE_NAME).exists():
        manifests.add(folder / xp.FILE_NAME)
        files |= xp.XpManifest.load(folder).files
    return manifests | {file.verified_path(folder) for file in files}


def write_wheel(models: ModelSet, name: str, version: str, out: Path) -> Path:
    """Write it into the folder `out`, with only the files that its manifests name."""
    name = wheel_name(name)
    try:
        release = Version(version)
    except InvalidVersion as error:
        raise StarsweepError(f"'{version}' is not a version, as 1.0 or 2027.1 are") from error
    require_folder(out)
    package = f"starsweep_models_{name.replace('-', '_')}"
    info = f"{package}-{release}.dist-info"
    members = {f"{package}/{path.name}": path.read_bytes() for path in sorted(_paths(models))}
    for file, text in _metadata(name, package, release).items():
        members[f"{info}/{file}"] = text.encode()
    record = "".join(_record_line(*member) for member in members.items())
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    path = out / f"{package}-{release}-{_TAG}.whl"
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as wheel:
        for member, content in members.items():
            # Its date is fixed, so the same set gives the same wheel.
            entry = zipfile.ZipInfo(member)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path
