"""From what a user names to an open raster: files, folders, products, URLs and arrays."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from overfly.core.errors import InputError
from overfly.imagery import sentinel1
from overfly.imagery.pictures import from_image, open_picture
from overfly.imagery.raster import Raster, Values, from_array

Source = str | os.PathLike[str] | Values | Image.Image

FORMATS = "GeoTIFF, JPEG 2000, NITF, PNG, WebP, JPEG, BMP or a Sentinel-1 .SAFE folder or zip"
SUFFIXES = frozenset(
    ".tif .tiff .gtiff .btf .jp2 .j2k .ntf .nitf .nsf .png .webp .jpg .jpeg .bmp".split()  # noqa: SIM905
)
_URL = re.compile(r"(s3|gs|az|https?)://", re.IGNORECASE)
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM....\0\0\0\0",
    "GDAL": rb"II[*+]\0|MM\0[*+]|\0\0\0\x0cjP  |\xff\x4f\xff\x51|NITF|NSIF",
    "zip": rb"PK\x03\x04",
}


def is_url(source: object) -> bool:
    """Only a string can be a URL: a `Path` always means a local file."""
    return isinstance(source, str) and bool(_URL.match(source))


def list_images(paths: Iterable[str | os.PathLike[str]]) -> list[Path | str]:
    """Replace each folder by the images in and below it, sorted. URLs stay strings.

    Other entries are kept unchecked, so that a bad one fails alone, when it is opened.
    """
    images: list[Path | str] = []
    for entry in paths:
        if is_url(entry):
            images.append(str(entry))
        elif os.path.isdir(entry) and not sentinel1.is_product(Path(entry)):  # noqa: PTH112
            found = sorted(_walk(Path(entry)))
            if not found:
                raise InputError(f"The folder {entry} holds no images. Overfly reads {FORMATS}.")
            images += found
        else:
            images.append(Path(entry))
    return list(dict.fromkeys(images))


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        for name in [*folders, *files]:
            path, is_folder = Path(folder, name), name in folders
            hidden = name.startswith(".") or name == "__MACOSX"
            product = (is_folder or path.suffix.lower() == ".zip") and sentinel1.is_product(path)
            if is_folder and (hidden or product):
                folders.remove(name)
            if not hidden and (product or (not is_folder and path.suffix.lower() in SUFFIXES)):
                yield path


def open_raster(source: Source, name: str | None = None, polarisation: str | None = None) -> Raster:
    """Open any source. A file's format is told by its first bytes, whatever it is called."""
    if isinstance(source, np.ndarray):
        return from_array(source, name or "array")
    if isinstance(source, Image.Image):
        return from_image(source, name or Path(getattr(source, "filename", "") or "image").name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A {type(source).__name__} is not an image. Give a path, an array or a PIL image."
        )
    if is_url(source):
        return _open_gdal(str(source), name or str(source).split("?")[0].rsplit("/", 1)[-1])
    try:
        return _open_file(Path(source), name or Path(source).absolute().name, polarisation)
    except FileNotFoundError as error:
        raise InputError(f"{source} does not exist. Check the path.") from error
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}. Check the path.") from error


def _open_file(path: Path, name: str, polarisation: str | None) -> Raster:
    path = path.absolute()
    if path.name.lower() == sentinel1.MANIFEST and path.is_file():
        path = path.parent
    kind = "folder" if path.is_dir() else _sniff(path)
    if kind in ("folder", "zip") and sentinel1.is_product(path):
        return _open_gdal(*sentinel1.find_measurement(path, name, polarisation))
    if kind == "folder":
        raise InputError(f"{name} is a folder. Give one image in it.")
    if kind == "zip":
        raise InputError(f"{name} is not a whole Sentinel-1 product. Unzip it and give its images.")
    if kind is None:
        raise InputError(f"{name} is not an image that Overfly reads. Give {FORMATS}.")
    picture = (
        None if kind == "GDAL" or _has_georeferencing(path) else open_picture(path, kind, name)
    )
    return picture or _open_gdal(path, name)


def _sniff(path: Path) -> str | None:
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        return None
    with path.open("rb") as file:
        start = file.read(16)
    return next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, start, re.S)), None)


def _has_georeferencing(path: Path) -> bool:
    """Whether a picture has a world file, or GDAL's side-car with more than statistics."""
    stem, suffix, notes = path.with_suffix(""), path.suffix.lower(), Path(f"{path}.aux.xml")
    endings = [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"]
    if any(Path(f"{stem}{case}").exists() for end in endings for case in (end, end.upper())):
        return True
    return notes.is_file() and bool(
        re.search(rb"<(GeoTransform|GCP|Geodata)|RPC", notes.read_bytes())
    )


def _open_gdal(location: Path | str, name: str, tags: dict[str, str] | None = None) -> Raster:
    from overfly.imagery.gdal import GdalRaster

    return GdalRaster(location, name, tags)
