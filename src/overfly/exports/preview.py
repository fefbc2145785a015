"""A picture of a scene with its detections, a legend and, for a huge scene, close-ups."""

import io
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from overfly.core import boxes
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.core.words import counted
from overfly.exports.colours import colour_of
from overfly.exports.drawing import (
    FAINT,
    GAP_PX,
    INK,
    PAPER,
    SPECK_PX,
    draw_boxes,
    draw_scale_bar,
    draw_tags,
    font,
    save_picture,
    stack,
)
from overfly.imagery.scene import Scene

_LEAST_SIDE_PX, _MOST_SIDE_PX = 900, 1800
_LINE_PX, _CLOSE_UP_PX = 28, 168
# More tags than this would hide the picture.
_MOST_TAGS = 40


def write_preview(path: str | Path, scene: Scene, found: Detections) -> None:
    """Write the preview atomically, as PNG, JPEG or WebP."""
    save_picture(path, preview(scene, found))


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
    draw_boxes(picture, xyxy, colours)
    width = max(width, _LEAST_SIDE_PX // 2)
    panels = [picture]
    small = np.flatnonzero(boxes.sizes(xyxy).max(axis=1) < 3 * SPECK_PX)
    if zoom < 0.5 and small.size:
        shown = small[: (width - GAP_PX) // (_CLOSE_UP_PX + GAP_PX)]
        draw_tags(
            picture, xyxy[shown], [str(n + 1) for n in range(len(shown))], [PAPER] * len(shown)
        )
        panels.append(_close_ups(scene, found[shown], width))
    elif len(found) <= _MOST_TAGS:
        draw_tags(picture, xyxy, [f"{score:.2f}" for score in found.scores], colours)
    if scene.resolution_m and scene.place and scene.place.uncertainty_m(np.zeros((1, 2))) is None:
        draw_scale_bar(picture, scene.resolution_m / zoom)
    return stack([*panels, _legend(scene, found, width)], width)


def _kinds(found: Detections) -> list[tuple[str, bool]]:
    inland = np.zeros(len(found), bool) if found.inland is None else found.inland
    return list(zip(found.labels.tolist(), inland.tolist(), strict=True))


def _close_ups(scene: Scene, found: Detections, width: int) -> Image.Image:
    """The best of the objects that are specks in the picture, each at full detail."""
    strip = Image.new("RGB", (width, GAP_PX + _CLOSE_UP_PX + _LINE_PX), INK)
    for index, (box, kind) in enumerate(zip(found.xyxy_px, _kinds(found), strict=True)):
        half_px = max(round(boxes.sizes(box).max()), 24)
        view: Box = tuple(boxes.grown(np.tile(boxes.centres(box).round(), 2), half_px))
        chip = Image.fromarray(scene.read(view, (_CLOSE_UP_PX, _CLOSE_UP_PX))[0])
        draw_boxes(
            chip, (box[None] - view[:2] * 2) * _CLOSE_UP_PX / 2 / half_px, [colour_of(*kind)]
        )
        left = GAP_PX + index * (_CLOSE_UP_PX + GAP_PX)
        strip.paste(chip, (left, GAP_PX))
        caption = f"{index + 1}   {kind[0]}  {found.scores[index]:.2f}"
        ImageDraw.Draw(strip).text((left, GAP_PX + _CLOSE_UP_PX + 5), caption, PAPER, font(14))
    return strip


def _legend(scene: Scene, found: Detections, width: int) -> Image.Image:
    """Each class with its colour and count, then the image's name, on as many lines as needed."""
    entries: list[tuple[str, str | None]] = [
        (counted(count, label) + " far inland" * inland, colour_of(label, inland))
        for (label, inland), count in Counter(_kinds(found)).most_common()
    ]
    entries += [("No detections", None)] * (not entries) + [(scene.name, None)]
    legend = Image.new("RGB", (width, _LINE_PX * (len(entries) + 1)), INK)
    draw, x, y = ImageDraw.Draw(legend), float(GAP_PX), GAP_PX + _LINE_PX // 3
    for text, colour in entries:
        indent = 22 if colour else 0
        length = indent + draw.textlength(text, font(17))
        if x > GAP_PX and x + length > width - GAP_PX:
            x, y = GAP_PX, y + _LINE_PX
        if colour:
            draw.rounded_rectangle((x, y - 7, x + 14, y + 7), 3, colour)
        draw.text((x + indent, y), text, PAPER if colour else FAINT, font(17), "lm")
        x += length + 2 * GAP_PX
    return legend.crop((0, 0, width, y + GAP_PX + _LINE_PX // 3))
