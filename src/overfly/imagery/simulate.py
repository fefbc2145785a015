"""A simulated Sentinel-1-like harbour scene with ships at known places. It is never trained on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from overfly.core.arrays import Box, Floats, Ints, Mask
from overfly.core.files import atomic_path

WIDTH_PX, HEIGHT_PX, PIXEL_M = 1536, 1024, 10.0
# On the Atlantic coast of France, which runs as the simulated one does, with the sea to the west.
_CRS, _TOP_LEFT_M = "EPSG:32630", (625_200.0, 4_900_000.0)
_SHIPS = 24
_LOOKS = 5
_SEA_DB, _CALM_DB, _LAND_DB, _NOISE_DB = -20.0, -23.0, -10.5, -26.0
# The digital number of a backscatter of 0 dB in a typical GRD product.
_CALIBRATION = 600
_SHAPE = (HEIGHT_PX, WIDTH_PX)


@dataclass(frozen=True)
class Ship:
    """A planted ship: the box around its hull, its centre and its length."""

    xyxy_px: Box
    lonlat: tuple[float, float]
    length_m: float


def write_harbour(path: Path, seed: int = 0) -> list[Ship]:
    """Write a 16-bit GeoTIFF of amplitudes, and return the ships in it."""
    import rasterio
    from rasterio.transform import Affine
    from rasterio.warp import transform

    rng = np.random.default_rng(seed)
    shore_px = _shore(rng)
    backscatter_db, solid = _ground(rng, shore_px)
    power = 10 ** (backscatter_db / 10)
    hulls = [_plant(rng, power, centre_px) for centre_px in _anchorages(rng, solid)]
    grid = Affine(PIXEL_M, 0, _TOP_LEFT_M[0], 0, -PIXEL_M, _TOP_LEFT_M[1])
    profile = {"width": WIDTH_PX, "height": HEIGHT_PX, "count": 1, "dtype": "uint16"}
    with (
        atomic_path(Path(path)) as scratch,
        rasterio.open(scratch, "w", driver="GTiff", crs=_CRS, transform=grid, **profile) as file,
    ):
        file.write(_radar_image(rng, power), 1)
        file.set_band_description(1, "VV")
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated SAR amplitude; not a real harbour")
    centres_px = np.array([np.reshape(box, (2, 2)).mean(0) for box, _ in hulls])
    lons, lats = transform(_CRS, "EPSG:4326", *(centres_px * (PIXEL_M, -PIXEL_M) + _TOP_LEFT_M).T)
    return [
        Ship(box, (lon, lat), length_m)
        for (box, length_m), lon, lat in zip(hulls, lons, lats, strict=True)
    ]


def _noise(rng: np.random.Generator, scale_px: float, octaves: int = 1) -> Floats:
    """A smooth random field of about unit spread, each octave half as large and as strong."""
    field = np.zeros(_SHAPE, np.float32)
    for octave in range(octaves):
        cells = np.ceil(np.divide(_SHAPE, scale_px / 2**octave)).astype(int) + 1
        coarse = Image.fromarray(rng.standard_normal(cells, np.float32))
        field += np.asarray(coarse.resize(_SHAPE[::-1], Image.Resampling.BICUBIC)) / 2**octave
    return field


def _shore(rng: np.random.Generator) -> Floats:
    """How far inland each pixel is, roughly; negative at sea. A bay lies at the middle."""
    y, x = np.ogrid[:HEIGHT_PX, :WIDTH_PX]
    bay_px = 170 * np.exp(-(((y - HEIGHT_PX / 2) / 170) ** 2))
    return (
        x
        - (1020 - 0.15 * (y - HEIGHT_PX / 2) + bay_px)
        + 30 * _noise(rng, 220)
        + 16 * _noise(rng, 60, 5)
    )


def _ground(rng: np.random.Generator, shore_px: Floats) -> tuple[Floats, Mask]:
    """Mean backscatter in dB, and where no ship can be."""
    port_px = (int(np.argmax(shore_px[HEIGHT_PX // 2] > 0)), HEIGHT_PX // 2)
    y, x = np.ogrid[:HEIGHT_PX, :WIDTH_PX]
    from_port_px = np.hypot(x - port_px[0], y - port_px[1])
    shelter = np.clip(1.3 - from_port_px / 260, 0, 1)
    sea_db = _SEA_DB + 0.8 * _noise(rng, 300, 5) + shelter * (_CALM_DB - _SEA_DB)
    town = from_port_px + 45 * _noise(rng, 70, 3) < 190
    land_db = np.where(town, _town(rng), _countryside(rng, shore_px))
    river_px = np.abs(y - port_px[1] + 0.5 * (x - port_px[0]) + 14 * _noise(rng, 70, 2) + 130)
    land = (shore_px > 0) & (river_px > 3.5)
    works = _port_works(port_px) & ~land
    backscatter_db = np.where(land, land_db, sea_db)
    backscatter_db[works] = rng.normal(-7, 2.5, works.sum())
    return backscatter_db, (shore_px > 0) | works


def _countryside(rng: np.random.Generator, shore_px: Floats) -> Floats:
    """Fields by the sea, and hills behind them whose near slopes face the radar."""
    fields_db = _blocks(rng, (34, 21), 0.35, 1.7) + _blocks(rng, (89, 55), 0.35, 0.8)
    slope = np.gradient(np.abs(_noise(rng, 130, 5)), axis=1)
    hilly = np.clip((shore_px + 60 * _noise(rng, 200) - 130) / 140, 0, 1)
    return (
        _LAND_DB + (1 - hilly) * fields_db + hilly * (0.5 + 4.5 * np.tanh(slope / slope.std() / 2))
    )


def _town(rng: np.random.Generator) -> Floats:
    return _LAND_DB + 3 + _blocks(rng, (9, 6), -0.3, 1.8) + _blocks(rng, (2, 2), -0.3, 2.6)


def _blocks(
    rng: np.random.Generator, size_px: tuple[int, int], turn_rad: float, spread_db: float
) -> Floats:
    """A turned, brick-like pattern with one random level for each block."""
    y, x = np.ogrid[:HEIGHT_PX, :WIDTH_PX]
    rows = ((y * np.cos(turn_rad) - x * np.sin(turn_rad)) // size_px[1]).astype(int) % 256
    along_px = x * np.cos(turn_rad) + y * np.sin(turn_rad) + rng.uniform(0, 99, 256)[rows]
    return rng.normal(0, spread_db, (256, 256))[rows, (along_px // size_px[0]).astype(int) % 256]


def _port_works(port_px: tuple[int, int]) -> Mask:
    """Quays and two breakwaters, each rooted well inland."""
    plan = Image.new("1", _SHAPE[::-1])
    draw = ImageDraw.Draw(plan)
    quays = [([(70, y), (-75, y + 12)], 24) for y in (-55, 0, 55)]
    north = [(-20, -250), (-150, -135), (-205, -30)]
    south = [(-60, 260), (-185, 140), (-210, 35)]
    for points, width_px in [*quays, (north, 4), (south, 4)]:
        line = [(port_px[0] + x, port_px[1] + y) for x, y in points]
        draw.line(line, fill=1, width=width_px, joint="curve")
    return np.asarray(plan)


def _anchorages(rng: np.random.Generator, solid: Mask) -> list[Floats]:
    """Places with room to swing, clear of the shore, the port works and each other."""
    centres_px: list[Floats] = []
    while len(centres_px) < _SHIPS:
        centre_px = rng.uniform((40, 40), (WIDTH_PX - 40, HEIGHT_PX - 40))
        x, y = centre_px.astype(int)
        apart = all(np.hypot(*(centre_px - other)) > 60 for other in centres_px)
        if apart and not solid[y - 35 : y + 35, x - 35 : x + 35].any():
            centres_px.append(centre_px)
    return centres_px


def _plant(rng: np.random.Generator, power: Floats, centre_px: Floats) -> tuple[Box, float]:
    """Add a merchant ship: a hull with a pointed bow, uneven cargo and a bright deckhouse aft."""
    length_m, heading_rad = rng.uniform(110, 340), rng.uniform(0, 2 * np.pi)
    half_length_px, half_beam_px = length_m / PIXEL_M / 2, length_m / 6 / PIXEL_M / 2
    left, top = centre_px.astype(int) - 24
    y, x = np.mgrid[top : top + 48, left : left + 48] + 0.5
    dx, dy = x - centre_px[0], y - centre_px[1]
    along = (dx * np.sin(heading_rad) - dy * np.cos(heading_rad)) / half_length_px
    across_px = np.abs(dx * np.cos(heading_rad) + dy * np.sin(heading_rad))
    hull = (np.abs(along) <= 1) & (across_px <= half_beam_px * np.minimum(1, 3.4 - 3 * along) + 0.3)
    deckhouse_db = 6 * np.exp(-(((along + 0.7) / 0.15) ** 2))
    hull_db = rng.uniform(-2, 4) + rng.normal(0, 3, hull.shape) + deckhouse_db
    power[top : top + 48, left : left + 48] += hull * 10 ** (hull_db / 10)
    xs, ys = x[hull], y[hull]
    box = (xs.min() - 0.5, ys.min() - 0.5, xs.max() + 0.5, ys.max() + 0.5)
    return (float(box[0]), float(box[1]), float(box[2]), float(box[3])), length_m


def _radar_image(rng: np.random.Generator, power: Floats) -> Ints:
    """Average several looks, each a field of random echoes seen through the radar's bandwidth."""
    amplitude = np.sqrt(power + 10 ** (_NOISE_DB / 10)).astype(np.float32)
    tapers = []
    for length in _SHAPE:
        band = np.fft.fftfreq(length) / 0.33
        tapers.append((np.abs(band) < 1) * (0.72 + 0.28 * np.cos(np.pi * band)))
    response = np.outer(*tapers).astype(np.float32)
    response /= np.sqrt(2 * np.mean(response**2))
    intensity = np.zeros(_SHAPE, np.float32)
    for _ in range(_LOOKS):
        echoes = rng.standard_normal((*_SHAPE, 2), np.float32).view(np.complex64)[..., 0]
        intensity += np.abs(np.fft.ifft2(np.fft.fft2(echoes * amplitude) * response)) ** 2
    return (np.sqrt(intensity / _LOOKS) * _CALIBRATION).clip(1, 65535).astype(np.uint16)
