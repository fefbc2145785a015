"""Photos and chips, decoded whole by Pillow, which starts far sooner than GDAL."""

import re
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from overfly.core.errors import InputError
from overfly.imagery.camera import place_photo
from overfly.imagery.raster import ArrayRaster, Header, Values
from overfly.imagery.sampling import is_colourful

# Larger pictures are streamed by GDAL, unless they must be turned upright.
_WHOLE_PIXELS = 64 * 10**6
_TURNED_PIXELS = 256 * 10**6
_COLOURS = {"R": "red", "G": "green", "B": "blue", "A": "alpha"}
_KEPT_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "F")
# By EXIF orientation. `ImageOps.exif_transpose` also rewrites the EXIF, and fails on odd fields.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_XMP_FIELD = re.compile(r"""[<\s][\w-]+:(\w+)(?:\s*=\s*["']|>)([^"'<]{1,200})""")


def open_picture(path: Path, driver: str, name: str) -> ArrayRaster | None:
    """Decode a JPEG, PNG, WebP or BMP file; None if it is one to leave to GDAL."""
    try:
        with _open_header(path, driver) as image:
            upright = image.format != "JPEG" or _orientation(image) == 1
            too_large = image.width * image.height > (_WHOLE_PIXELS if upright else _TURNED_PIXELS)
            # Pillow keeps only the high byte of 16-bit colour.
            deep = image.mode != "I;16" and ";16" in str(image.tile[0].args if image.tile else "")
            return None if too_large or deep else from_image(image, name)
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{name} is truncated or damaged ({error}). Copy or export it again."
        ) from error


def _open_header(path: Path, driver: str) -> ImageFile.ImageFile:
    """`Image.open` would import every plug-in and apply its own, lower, limit on size."""
    if driver == "JPEG":
        from PIL.JpegImagePlugin import JpegImageFile

        return JpegImageFile(path)
    if driver == "PNG":
        from PIL.PngImagePlugin import PngImageFile

        return PngImageFile(path)
    if driver == "WEBP":
        from PIL.WebPImagePlugin import WebPImageFile

        return WebPImageFile(path)
    from PIL.BmpImagePlugin import BmpImageFile

    return BmpImageFile(path)


def from_image(image: Image.Image, name: str) -> ArrayRaster:
    """Wrap a Pillow image, upright, with the place that its EXIF and XMP give."""
    image.load()  # Pillow turns a TIFF upright as it loads it.
    tags, orientation, file_format = _read_tags(image), _orientation(image), image.format
    place = place_photo(tags, image.size, orientation)
    if orientation != 1:
        image = image.transpose(_UPRIGHT[orientation])
    if (readings := _thermal_readings(image)) is not None:
        values, file_format = readings, "radiometric JPEG"
        tags["SENSOR"] = "thermal"
    elif image.mode.startswith("I;16"):
        values = np.asarray(image).astype(np.uint16, copy=False)
    else:
        if image.mode not in _KEPT_MODES or "transparency" in image.info:
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        values = np.asarray(image)
    header = Header(
        name=name,
        format=file_format or "image",
        width_px=image.width,
        height_px=image.height,
        dtype=values.dtype,
        colours=tuple(
            _COLOURS.get(b, "gray") for b in ("L" if values.ndim == 2 else image.getbands())
        ),
        tags=tags,
    )
    return ArrayRaster(np.atleast_3d(values), header, place)


def _thermal_readings(image: Image.Image) -> Values | None:
    """The sensor's own values, which DJI stores beside a thermal picture, if that is in colour.

    Some of its palettes begin and end in the same red, so the picture alone is ambiguous.
    """
    stored = b"".join(body for marker, body in getattr(image, "applist", ()) if marker == "APP3")
    if len(stored) != 2 * image.width * image.height:
        return None
    colours = np.atleast_3d(np.asarray(image))[::16, ::16]
    if not is_colourful(colours.reshape(-1, colours.shape[-1])):
        return None
    return np.frombuffer(stored, "<u2").reshape(image.height, image.width)


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return next((known for known in _UPRIGHT if known == orientation), 1)


def _read_tags(image: Image.Image) -> dict[str, str]:
    """EXIF fields under GDAL's names for them, and XMP fields without their prefixes."""
    exif = image.getexif()
    fields = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    named = {ExifTags.TAGS.get(key): value for key, value in fields.items()}
    named |= {ExifTags.GPSTAGS.get(k): v for k, v in exif.get_ifd(ExifTags.IFD.GPSInfo).items()}
    tags = {
        f"EXIF_{key}": " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for key, value in named.items()
        if key and not isinstance(value, bytes)
    }
    xmp = image.info.get("xmp", b"")
    return tags | xmp_fields(xmp if isinstance(xmp, str) else xmp.decode(errors="replace"))


def xmp_fields(xmp: str) -> dict[str, str]:
    """The simple values of an XMP packet, whether written as attributes or as elements."""
    return {key: value.strip() for key, value in _XMP_FIELD.findall(xmp) if value.strip()}
