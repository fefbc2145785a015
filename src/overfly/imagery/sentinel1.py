"""Sentinel-1 products, as a .SAFE folder or its zip.

Each measurement file carries its own control points, so the manifest, which may name any path,
is never followed.
"""

import re
import zipfile
from pathlib import Path

from overfly.core.errors import InputError

MANIFEST = "manifest.safe"
# Like polarisations first: they are what the detector has seen most.
POLARISATIONS = ("VV", "HH", "VH", "HV")
_MEASUREMENT = re.compile(r"(?:^|/)measurement/(?:[^/.][^/]*-)?([vh]{2})(?:-[^/]*)?\.tiff?$", re.I)


def is_product(path: Path) -> bool:
    """Whether a folder or zip holds Sentinel-1 measurements, or is named as if it did."""
    return bool(re.fullmatch(r"S1\w+(\.SAFE)?\.zip", path.name, re.I) or _measurements(path))


def find_measurement(
    path: Path, name: str, polarisation: str | None
) -> tuple[Path | str, str, dict[str, str]]:
    """The location, name and tags under which to open one polarisation of a GRD product."""
    members = _measurements(path)
    if not members:
        raise InputError(f"{name} is truncated or holds no measurement. Download it again.")
    if any(len(files) > 1 or "-slc-" in files[0].lower() for files in members.values()):
        raise InputError(
            f"{name} is not a single GRD product. Give a GRD product, or one of the TIFF files "
            "in its measurement folder."
        )
    held = [entry for entry in POLARISATIONS if entry in members]
    chosen = (polarisation or held[0]).upper()
    if chosen not in held:
        raise InputError(f"{name} has no band {polarisation}. Use --bands {' or '.join(held)}.")
    member = members[chosen][0]
    location = path / member if path.is_dir() else f"/vsizip/{{{path}}}/{member}"
    return location, name, {"MISSION": "Sentinel-1", "POLARISATION": chosen}


def _measurements(path: Path) -> dict[str, list[str]]:
    """Member files by polarisation."""
    if path.is_dir():
        names = [f"measurement/{file.name}" for file in path.glob("measurement/*")]
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
        except (zipfile.BadZipFile, OSError):
            names = []
    members: dict[str, list[str]] = {}
    for member in names:
        if (match := _MEASUREMENT.search(member)) and ".." not in member:
            members.setdefault(match[1].upper(), []).append(member)
    return members
