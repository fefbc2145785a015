"""What previews are drawn with."""

import math
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from overfly.core import boxes
from overfly.core.arrays import Floats
from overfly.core.errors import InputError
from overfly.core.files import atomic_path

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
INK, PAPER, FAINT = "#10151c", "#f2f5f8", "#97a3b0"
GAP_PX = 12
# A box smaller than this in the picture is ringed instead, until rings would hide the picture.
SPECK_PX = 7
_MOST_RINGS = 1500


def check_format(path: Path) -> None:
    """Refuse a name that is not a picture's."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write a preview named {path.name}. End it in .png or .jpg.")


def save_picture(path: str | Path, picture: Image.Image) -> None:
    """Write a picture atomically, as PNG, JPEG or WebP."""
    check_format(Path(path))
    with atomic_path(Path(path)) as scratch:
        picture.save(scratch, quality=90, compress_level=3)


def draw_boxes(picture: Image.Image, xyxy: Floats, colours: list[str]) -> None:
    """Lines go outside each box, over a dark edge, so that they show on any ground."""
    draw = ImageDraw.Draw(picture)
    specks = boxes.sizes(xyxy).max(axis=1) < SPECK_PX
    crowded = len(xyxy) > _MOST_RINGS
    line_px = 1 if crowded else 2
    marks = list(zip(xyxy, boxes.centres(xyxy).tolist(), specks, colours, strict=True))[::-1]
    for edge_px in (1, 0):
        for box, centre, speck, colour in marks:
            ink, width = INK if edge_px else colour, line_px + edge_px
            if speck and crowded:
                draw.circle(centre, 1 + edge_px, fill=ink)
            elif speck:
                draw.circle(centre, SPECK_PX + edge_px, outline=ink, width=width)
            else:
                draw.rectangle(boxes.grown(box, width).tolist(), outline=ink, width=width)


def draw_tags(picture: Image.Image, xyxy: Floats, texts: list[str], colours: list[str]) -> None:
    """Tag each box above or below, unless the tag would cover an object or a better tag."""
    draw, taken = ImageDraw.Draw(picture), np.zeros((0, 4))
    specks = boxes.sizes(xyxy).max(axis=1, keepdims=True) < SPECK_PX
    marks = boxes.grown(xyxy, np.where(specks, SPECK_PX, 2))
    for (x1, y1, _, y2), text, colour in zip(marks, texts, colours, strict=True):
        width, height = draw.textlength(text, font(13)) + 8, 17
        left = min(max(x1, 0), picture.width - width)
        for top in (y1 - height, y2, max(y1, 0)):
            tag = np.array([left, top, left + width, top + height])
            hides = boxes.intersections(tag, marks) > boxes.areas(marks) / 6
            if (
                0 <= top <= picture.height - height
                and not hides.any()
                and not boxes.intersections(tag, taken).any()
            ):
                draw.rectangle(tag.tolist(), fill=colour)
                draw.text(boxes.centres(tag).tolist(), text, INK, font(13), "mm")
                taken = np.vstack([taken, tag])
                break


def draw_scale_bar(picture: Image.Image, metres_per_px: float) -> None:
    """A bar of a round length, at the bottom left."""
    most_m = picture.width / 5 * metres_per_px
    power = 10.0 ** math.floor(math.log10(most_m))
    length_m = max(step * power for step in (1, 2, 5) if step * power <= most_m)
    text = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
    draw, left, bottom = ImageDraw.Draw(picture), GAP_PX + 4, picture.height - GAP_PX
    draw.rectangle((left, bottom - 5, left + length_m / metres_per_px, bottom), PAPER, INK)
    draw.text((left, bottom - 9), text, PAPER, font(15), "ld", stroke_width=2, stroke_fill=INK)


def stack(panels: list[Image.Image], width: int) -> Image.Image:
    """Panels one under another, centred."""
    sheet, top = Image.new("RGB", (width, sum(panel.height for panel in panels)), INK), 0
    for panel in panels:
        sheet.paste(panel, ((width - panel.width) // 2, top))
        top += panel.height
    return sheet


@cache
def font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font, so that pictures are the same on every machine."""
    return ImageFont.load_default(size_px)
