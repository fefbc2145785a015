"""A picture of a scene with its detections, a legend and, for a huge scene, close-ups."""

import io
import math
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from overfly.core import boxes
from overfly.core.arrays import Box, Floats
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.files import atomic_path
from overfly.core.words import counted
from overfly.exports.colours import colour_of
from overfly.imagery.scene import Scene

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")

_LEAST_SIDE_PX, _MOST_SIDE_PX = 900, 1800
_INK, _PAPER, _FAINT = "#10151c", "#f2f5f8", "#97a3b0"
_GAP_PX, _LINE_PX, _CLOSE_UP_PX = 12, 28, 168
# A box smaller than this in the picture is ringed instead.
_SPECK_PX = 7
# Past these numbers, tags and then rings would hide the picture.
_MOST_TAGS, _MOST_RINGS = 40, 1500


def check_format(path: Path) -> None:
    """Refuse a name that is not a picture's."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write a preview named {path.name}. End it in .png or .jpg.")


def write_preview(path: str | Path, scene: Scene, found: Detections) -> None:
    """Write the preview atomically, as PNG, JPEG or WebP."""
    check_format(Path(path))
    picture = preview(scene, found)
    with atomic_path(Path(path)) as scratch:
        picture.save(scratch, quality=90, compress_level=3)


def preview_jpeg(scene: Scene, found: Detections) -> bytes:
    """The preview, for a notebook."""
    buffer = io.BytesIO()
    preview(scene, found).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def preview(scene: Scene, found: Detections) -> Image.Image:
    """Draw a scene at a size that fits a screen, whatever its own."""
    zoom = np.clip(max(scene.size_px), _LEAST_SIDE_PX, _MOST_SIDE_PX) / max(scene.size_px)
    width, height = (max(round(side * zoom), 1) for side in scene.size_px)
    picture = Image.fromarray(scene.read(None, (width, height))[0])
    found = found[np.argsort(-found.scores, kind="stable")]
    xyxy = found.xyxy_px * zoom
    colours = [colour_of(*kind) for kind in _kinds(found)]
    _draw_boxes(picture, xyxy, colours)
    width = max(width, _LEAST_SIDE_PX // 2)
    panels = [picture]
    small = np.flatnonzero(boxes.sizes(xyxy).max(axis=1) < 3 * _SPECK_PX)
    if zoom < 0.5 and small.size:
        shown = small[: (width - _GAP_PX) // (_CLOSE_UP_PX + _GAP_PX)]
        _draw_tags(
            picture, xyxy[shown], [str(n + 1) for n in range(len(shown))], [_PAPER] * len(shown)
        )
        panels.append(_close_ups(scene, found[shown], width))
    elif len(found) <= _MOST_TAGS:
        _draw_tags(picture, xyxy, [f"{score:.2f}" for score in found.scores], colours)
    if scene.resolution_m and scene.place and scene.place.uncertainty_m(np.zeros((1, 2))) is None:
        _draw_scale_bar(picture, scene.resolution_m / zoom)
    return _stack([*panels, _legend(scene, found, width)], width)


def _kinds(found: Detections) -> list[tuple[str, bool]]:
    inland = np.zeros(len(found), bool) if found.inland is None else found.inland
    return list(zip(found.labels.tolist(), inland.tolist(), strict=True))


def _draw_boxes(picture: Image.Image, xyxy: Floats, colours: list[str]) -> None:
    """Lines go outside each box, over a dark edge, so that they show on any ground."""
    draw = ImageDraw.Draw(picture)
    specks = boxes.sizes(xyxy).max(axis=1) < _SPECK_PX
    crowded = len(xyxy) > _MOST_RINGS
    line_px = 1 if crowded else 2
    marks = list(zip(xyxy, boxes.centres(xyxy).tolist(), specks, colours, strict=True))[::-1]
    for edge_px in (1, 0):
        for box, centre, speck, colour in marks:
            ink, width = _INK if edge_px else colour, line_px + edge_px
            if speck and crowded:
                draw.circle(centre, 1 + edge_px, fill=ink)
            elif speck:
                draw.circle(centre, _SPECK_PX + edge_px, outline=ink, width=width)
            else:
                draw.rectangle(boxes.grown(box, width).tolist(), outline=ink, width=width)


def _draw_tags(picture: Image.Image, xyxy: Floats, texts: list[str], colours: list[str]) -> None:
    """Tag each box above or below, unless the tag would cover an object or a better tag."""
    draw, taken = ImageDraw.Draw(picture), np.zeros((0, 4))
    specks = boxes.sizes(xyxy).max(axis=1, keepdims=True) < _SPECK_PX
    marks = boxes.grown(xyxy, np.where(specks, _SPECK_PX, 2))
    for (x1, y1, _, y2), text, colour in zip(marks, texts, colours, strict=True):
        width, height = draw.textlength(text, _font(13)) + 8, 17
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
                draw.text(boxes.centres(tag).tolist(), text, _INK, _font(13), "mm")
                taken = np.vstack([taken, tag])
                break


def _draw_scale_bar(picture: Image.Image, metres_per_px: float) -> None:
    most_m = picture.width / 5 * metres_per_px
    power = 10.0 ** math.floor(math.log10(most_m))
    length_m = max(step * power for step in (1, 2, 5) if step * power <= most_m)
    text = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
    draw, left, bottom = ImageDraw.Draw(picture), _GAP_PX + 4, picture.height - _GAP_PX
    draw.rectangle((left, bottom - 5, left + length_m / metres_per_px, bottom), _PAPER, _INK)
    draw.text((left, bottom - 9), text, _PAPER, _font(15), "ld", stroke_width=2, stroke_fill=_INK)


def _close_ups(scene: Scene, found: Detections, width: int) -> Image.Image:
    """The best of the objects that are specks in the picture, each at full detail."""
    strip = Image.new("RGB", (width, _GAP_PX + _CLOSE_UP_PX + _LINE_PX), _INK)
    for index, (box, kind) in enumerate(zip(found.xyxy_px, _kinds(found), strict=True)):
        half_px = max(round(boxes.sizes(box).max()), 24)
        view: Box = tuple(boxes.grown(np.tile(boxes.centres(box).round(), 2), half_px))
        chip = Image.fromarray(scene.read(view, (_CLOSE_UP_PX, _CLOSE_UP_PX))[0])
        _draw_boxes(
            chip, (box[None] - view[:2] * 2) * _CLOSE_UP_PX / 2 / half_px, [colour_of(*kind)]
        )
        left = _GAP_PX + index * (_CLOSE_UP_PX + _GAP_PX)
        strip.paste(chip, (left, _GAP_PX))
        caption = f"{index + 1}   {kind[0]}  {found.scores[index]:.2f}"
        ImageDraw.Draw(strip).text((left, _GAP_PX + _CLOSE_UP_PX + 5), caption, _PAPER, _font(14))
    return strip


def _legend(scene: Scene, found: Detections, width: int) -> Image.Image:
    """Each class with its colour and count, then the image's name, on as many lines as needed."""
    entries: list[tuple[str, str | None]] = [
        (counted(count, label) + " far inland" * inland, colour_of(label, inland))
        for (label, inland), count in Counter(_kinds(found)).most_common()
    ]
    entries += [("No detections", None)] * (not entries) + [(scene.name, None)]
    legend = Image.new("RGB", (width, _LINE_PX * (len(entries) + 1)), _INK)
    draw, x, y = ImageDraw.Draw(legend), float(_GAP_PX), _GAP_PX + _LINE_PX // 3
    for text, colour in entries:
        indent = 22 if colour else 0
        length = indent + draw.textlength(text, _font(17))
        if x > _GAP_PX and x + length > width - _GAP_PX:
            x, y = _GAP_PX, y + _LINE_PX
        if colour:
            draw.rounded_rectangle((x, y - 7, x + 14, y + 7), 3, colour)
        draw.text((x + indent, y), text, _PAPER if colour else _FAINT, _font(17), "lm")
        x += length + 2 * _GAP_PX
    return legend.crop((0, 0, width, y + _GAP_PX + _LINE_PX // 3))


def _stack(panels: list[Image.Image], width: int) -> Image.Image:
    sheet, top = Image.new("RGB", (width, sum(panel.height for panel in panels)), _INK), 0
    for panel in panels:
        sheet.paste(panel, ((width - panel.width) // 2, top))
        top += panel.height
    return sheet


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size_px)
