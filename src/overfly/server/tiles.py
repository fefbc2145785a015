"""A scene as map tiles. Level 0 is full detail, and each level above halves it."""

import io
import math

import numpy as np
from fastapi import HTTPException, Response
from PIL import Image

from overfly.imagery.resampling import View
from overfly.imagery.scene import Scene

TILE_PX = 512
_THUMBNAIL_PX = 128


def top_level(scene: Scene) -> int:
    """The level at which one tile holds the scene."""
    return max(math.ceil(math.log2(max(scene.size_px) / TILE_PX)), 0)


def tile(scene: Scene, level: int, column: int, row: int) -> Response:
    """Full detail is lossless. Nodata, and whatever is beyond the edge, is transparent."""
    side_px = TILE_PX * 2 ** min(max(level, 0), top_level(scene))
    x, y = column * side_px, row * side_px
    if not (
        0 <= level <= top_level(scene) and 0 <= x < scene.width_px and 0 <= y < scene.height_px
    ):
        raise HTTPException(404, "The image has no such tile.")
    return _encoded(scene.read((x, y, x + side_px, y + side_px), (TILE_PX, TILE_PX)), level == 0)


def thumbnail(scene: Scene) -> Response:
    """The whole scene, very small."""
    width, height = (math.ceil(side * _THUMBNAIL_PX / max(scene.size_px)) for side in scene.size_px)
    return _encoded(scene.read(None, (width, height)), lossless=False)


def _encoded(view: View, lossless: bool) -> Response:
    pixels, valid = view
    if valid is not None:
        pixels = np.dstack([pixels, valid * np.uint8(255)])
    picture, buffer = Image.fromarray(pixels), io.BytesIO()
    if np.array_equal(pixels[..., :2], pixels[..., 1:3]):
        picture = picture.convert("L" if valid is None else "LA")
    kind = "png" if lossless or valid is not None else "jpeg"
    picture.save(buffer, kind, quality=90, compress_level=1)
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(buffer.getvalue(), headers=headers, media_type=f"image/{kind}")
