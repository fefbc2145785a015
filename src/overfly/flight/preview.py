"""A picture of a flight: a north-up map, and the heights along the way out."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageOps

from overfly.core import boxes
from overfly.core.arrays import Floats
from overfly.exports import drawing
from overfly.exports.drawing import FAINT, GAP_PX, INK, PAPER, font
from overfly.flight import track
from overfly.flight.plan import FlightPlan

_WIDTH_PX, _MAP_PX, _PROFILE_PX, _LEGEND_PX = 1000, 700, 230, 36
_ROUTE, _UNSEEN, _DANGER, _LANDMARK, _SURFACE = (
    "#00e5ff",
    "#ffc400",
    "#ff4081",
    "#76ff03",
    "#5d6b7a",
)
# Pixels between the points of the map that are really projected.
_MESH_PX = 10
_MOST_READ_PX, _CLOSE_UP_PX = 2000, 150


def write_preview(path: str | Path, plan: FlightPlan) -> None:
    """Write the preview atomically, as PNG, JPEG or WebP."""
    drawing.save_picture(path, preview(plan))


def preview(plan: FlightPlan) -> Image.Image:
    """The map, the height profile and a legend."""
    return drawing.stack([_Map(plan).picture(), _profile(plan), _legend(plan)], _WIDTH_PX)


class _Map:
    """The route with some room around it, on the image that shows the target."""

    def __init__(self, plan: FlightPlan) -> None:
        self.plan, self.size_px = plan, np.array([_WIDTH_PX, _MAP_PX])
        low_m, high_m = plan.track_m.min(axis=0), plan.track_m.max(axis=0)
        self.centre_m = (low_m + high_m) / 2
        self.metres_per_px = float(((1.3 * (high_m - low_m) + 40) / self.size_px).max())

    def to_px(self, xy_m: Floats) -> Floats:
        return (xy_m - self.centre_m) / self.metres_per_px * (1, -1) + self.size_px / 2

    def picture(self) -> Image.Image:
        picture = self._imagery()
        draw = ImageDraw.Draw(picture, "RGBA")
        for chart in self.plan.other_charts:
            corners_m = chart.to_m(boxes.corners(np.array([0.0, 0.0, *chart.size_px])))
            if np.isfinite(corners_m).all():
                draw.polygon(self.to_px(corners_m).ravel().tolist(), outline=f"{FAINT}90")
        self._draw_zones(picture)
        self._draw_close_up(picture)
        self._draw_route(draw)
        _label(draw, (_WIDTH_PX - GAP_PX, GAP_PX), "North is up", anchor="rt")
        if self.plan.airspace.frame:
            drawing.draw_scale_bar(picture, self.metres_per_px)
        return picture

    def _imagery(self) -> Image.Image:
        """Look up each pixel of the map in the image, whatever its projection."""
        mesh = np.meshgrid(*(np.arange(_MESH_PX / 2, side, _MESH_PX) for side in self.size_px))
        mesh_m = (np.dstack(mesh) - self.size_px / 2) * (1, -1) * self.metres_per_px + self.centre_m
        mesh_px = self.plan.chart.to_px(mesh_m.reshape(-1, 2)).reshape(mesh_m.shape)
        planes = (Image.fromarray(mesh_px[..., axis].astype(np.float32)) for axis in (0, 1))
        size = _WIDTH_PX, _MAP_PX
        source_px = np.dstack(
            [np.array(one.resize(size, Image.Resampling.BILINEAR)) for one in planes]
        )
        inside = ((source_px >= 0) & (source_px < self.plan.chart.size_px)).all(axis=-1)
        pixels = np.array(Image.new("RGB", size, INK))
        if inside.any():
            low, high = np.floor(source_px[inside].min(0)), np.floor(source_px[inside].max(0)) + 1
            # Read at the map's own scale, so that the scene does the resampling.
            zoom = min(np.sqrt(inside.sum() / np.prod(high - low)), _MOST_READ_PX / max(high - low))
            width, height = np.ceil((high - low) * zoom).astype(int).tolist()
            window, _ = self.plan.scene.read((*low, *high), (width, height))
            columns, rows = ((source_px[inside] - low) / (high - low) * (width, height)).T
            pixels[inside] = window[rows.astype(int) % height, columns.astype(int) % width]
        return Image.fromarray(pixels)

    def _draw_zones(self, picture: Image.Image) -> None:
        from rasterio.features import geometry_mask

        zones_px = shapely.transform(self.plan.airspace.avoid_m, self.to_px)
        if not zones_px.is_empty:
            shapes = list(shapely.buffer(shapely.get_parts(zones_px), 1.5))
            mask = geometry_mask(shapes, (_MAP_PX, _WIDTH_PX), (1, 0, 0, 0, 1, 0), invert=True)
            picture.paste(_DANGER, mask=Image.fromarray(mask * np.uint8(110)))

    def _draw_close_up(self, picture: Image.Image) -> None:
        """The target, for the pilot to judge, in the corner farthest from the route."""
        route = shapely.multipoints(self.to_px(np.vstack([self.plan.track_m, *self.plan.looks_m])))
        far_px = self.size_px - _CLOSE_UP_PX - GAP_PX
        corners_px = np.array([(GAP_PX, GAP_PX), (far_px[0], 3 * GAP_PX), far_px])
        gaps_px = shapely.distance(route, shapely.points(corners_px + _CLOSE_UP_PX / 2))
        for box in self.plan.target.xyxy_px:
            half_px = max(round(boxes.sizes(box).max()), 24)
            view = boxes.grown(np.tile(boxes.centres(box).round(), 2), half_px)
            chip = Image.fromarray(self.plan.scene.read(tuple(view), (_CLOSE_UP_PX,) * 2)[0])
            zoom = _CLOSE_UP_PX / 2 / half_px
            drawing.draw_boxes(chip, (box[None] - np.tile(view[:2], 2)) * zoom, [_LANDMARK])
            picture.paste(ImageOps.expand(chip, 1, PAPER), corners_px[gaps_px.argmax()].tolist())

    def _draw_route(self, draw: ImageDraw.ImageDraw) -> None:
        points_px = self.to_px(self.plan.track_m)
        draw.line(np.tile(points_px, (2 if len(points_px) < 2 else 1, 1)).ravel().tolist(), INK, 7)
        for looks_px, seen in zip(self.to_px(self.plan.looks_m), self.plan.seen, strict=True):
            changes = [0, *(np.flatnonzero(np.diff(seen)) + 1), len(seen) - 1]
            for first, last in pairwise(changes):
                colour = _ROUTE if seen[first] else _UNSEEN
                draw.line(looks_px[[first, last]].ravel().tolist(), colour, 3)
        for number, (name, xy_m) in enumerate(self.plan.stops):
            x, y = self.to_px(xy_m).tolist()
            draw.circle((x, y), 14, outline=_LANDMARK if number else PAPER, width=3)
            half_px = draw.textlength(name, font(15)) / 2 + GAP_PX
            _label(draw, (min(max(x, half_px), _WIDTH_PX - half_px), y - 28), name)
        _draw_numbers(draw, points_px, offset_px=(20, 14))


def _profile(plan: FlightPlan) -> Image.Image:
    """Heights above take-off against distance, with the ceiling and any surface."""
    picture = Image.new("RGB", (_WIDTH_PX, _PROFILE_PX), INK)
    draw, window = ImageDraw.Draw(picture), plan.path.window
    along_m = track.distances_m(window.xy_m)
    surface_m = np.zeros(len(along_m)) if window.surface_m is None else window.surface_m
    low_m, high_m = min(surface_m.min(), 0), window.top_m.max()
    left, top, right, bottom = 70, 24, _WIDTH_PX - 30, _PROFILE_PX - 34

    def to_px(distances_m: Floats, heights_m: Floats) -> Floats:
        x = left + distances_m / max(along_m[-1], 1) * (right - left)
        return np.column_stack(
            [x, bottom - (heights_m - low_m) / (high_m - low_m) * (bottom - top)]
        )

    for height_m in np.linspace(low_m, high_m, 5):
        y = to_px(np.zeros(1), np.array([height_m]))[0, 1]
        draw.line((left, y, right, y), "#232c38")
        draw.text((left - GAP_PX, y), f"{height_m:.0f} m", FAINT, font(13), "rm")
    for share in np.linspace(0, 1, 5):
        text = f"{share * along_m[-1]:,.0f} {'m' if plan.airspace.frame else 'px'}"
        draw.text((left + share * (right - left), bottom + 10), text, FAINT, font(13), "mt")
    if window.surface_m is not None:
        ground_px = to_px(along_m, surface_m).ravel().tolist()
        draw.polygon([left, bottom, *ground_px, right, bottom], _SURFACE)
    draw.line(to_px(along_m, window.top_m).ravel().tolist(), _DANGER, 2)
    points_px = to_px(track.distances_m(plan.track_m), plan.path.xyz_m[:, 2])
    draw.line([*to_px(np.zeros(1), np.zeros(1))[0], *points_px.ravel()], _ROUTE, 3)
    _draw_numbers(draw, points_px, offset_px=(12, -11))
    return picture


def _legend(plan: FlightPlan) -> Image.Image:
    entries = [(_ROUTE, "route, out and home")]
    entries += [(_UNSEEN, "in no image")] * bool(plan.unseen_legs)
    entries += [(_DANGER, "ceiling" if plan.airspace.avoid_m.is_empty else "ceiling, zones")]
    checked = plan.airspace.surface is not None
    entries += [
        (_SURFACE, "highest surface in the corridor")
        if checked
        else ("", "Obstacles were not checked")
    ]
    picture, x = Image.new("RGB", (_WIDTH_PX, _LEGEND_PX), INK), 70.0
    draw = ImageDraw.Draw(picture)
    for colour, text in entries:
        if colour:
            draw.rectangle((x, 10, x + 16, 16), colour)
        draw.text((x + 24, 13), text, PAPER, font(15), "lm")
        x += draw.textlength(text, font(15)) + 52
    return picture


def _draw_numbers(draw: ImageDraw.ImageDraw, points_px: Floats, offset_px: tuple[int, int]) -> None:
    """Dot every waypoint, and number those that are clear of the last number."""
    last_px = np.array([-np.inf, -np.inf])
    for number, point_px in enumerate(points_px, 1):
        draw.circle(point_px.tolist(), 4, PAPER, INK)
        if np.hypot(*(point_px - last_px)) > 20:
            _label(draw, tuple(point_px + offset_px), str(number), 13)
            last_px = point_px


def _label(
    draw: ImageDraw.ImageDraw,
    xy_px: tuple[float, float],
    text: str,
    size_px: int = 15,
    anchor: str = "mm",
) -> None:
    draw.text(xy_px, text, PAPER, font(size_px), anchor, stroke_width=2, stroke_fill=INK)
