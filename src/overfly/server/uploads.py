"""Visitors' files on disk, under names of our own, for as long as they are needed."""

import io
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from fastapi import UploadFile

from overfly.core.errors import InputError
from overfly.imagery.sources import SUFFIXES
from overfly.server.settings import MAX_IMAGES

# Text files that place an image. Side-cars that GDAL would open as rasters are not among them.
SIDECARS = (".aux.xml", ".prj", ".wld", ".tfw", ".jgw", ".pgw", ".j2w", ".bpw", ".rpb")
_MOST_NAME_CHARACTERS = 200


class File(NamedTuple):
    """What a visitor sent. The name is only ever shown."""

    name: str
    content: BinaryIO

    @classmethod
    def of(cls, upload: UploadFile) -> Self:
        """A form's file, without the folders or control characters of its name."""
        name = (upload.filename or "").replace("\\", "/").rpartition("/")[2]
        name = "".join(filter(str.isprintable, name))[-_MOST_NAME_CHARACTERS:]
        return cls(name or "image", upload.file)

    @classmethod
    def holding(cls, name: str, content: bytes) -> Self:
        """Bytes that came inline."""
        return cls(name, io.BytesIO(content))

    @property
    def sidecar_suffix(self) -> str | None:
        """The ending that makes it a side-car, if it has one."""
        return next((end for end in SIDECARS if self.name.lower().endswith(end)), None)


class Uploads:
    """A private folder that goes when it is closed."""

    def __init__(self, root: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=root))
        self.size_bytes = 0

    def save(self, image: File, sidecars: Sequence[File] = (), stem: str = "image") -> Path:
        """Store an image beside nothing but its own side-cars."""
        suffix = Path(image.name).suffix.lower()
        path = Path(tempfile.mkdtemp(dir=self.folder), stem + suffix * (suffix in SUFFIXES))
        self._copy(image, path)
        for sidecar in sidecars:
            end = sidecar.sidecar_suffix
            self._copy(sidecar, path.with_name(f"{path.name if end == '.aux.xml' else stem}{end}"))
        return path

    def close(self) -> None:
        """Delete the files."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _copy(self, file: File, path: Path) -> None:
        file.content.seek(0)
        with path.open("wb") as target:
            shutil.copyfileobj(file.content, target)
            self.size_bytes += target.tell()


def with_sidecars(uploads: Iterable[UploadFile]) -> list[tuple[File, list[File]]]:
    """Each image of a form, with the side-cars that are named after it."""
    files = [File.of(upload) for upload in uploads]
    groups: list[tuple[File, list[File]]] = [(f, []) for f in files if not f.sidecar_suffix]
    for file in files:
        if end := file.sidecar_suffix:
            stem = file.name.lower().removesuffix(end)
            owners = [own for image, own in groups if stem in _stems(image)]
            if not owners:
                raise InputError(f"{file.name} only places an image. Send it with that image.")
            for own in owners:
                own.append(file)
    if len(groups) > MAX_IMAGES:
        raise InputError(f"Send at most {MAX_IMAGES} images at once, not {len(groups):,}.")
    return groups


def _stems(image: File) -> tuple[str, str]:
    return image.name.lower(), Path(image.name).stem.lower()
