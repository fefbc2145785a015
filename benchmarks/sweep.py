"""Each task and several awkward inputs, through the command, Python, HTTP and the page.

It needs no peer, but Chromium on PATH: `python -m benchmarks.sweep [WORDS OF A ROW]`.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio.shutil
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.doors import Browser, Command, Http, Python
from benchmarks.mosaic import harbour, write_mosaic
from benchmarks.serving import server
from benchmarks.timing import cache_bytecode, seconds
from overfly.imagery.simulate import write_harbour

TASKS = {
    "count": "how many ships are there?",
    "caption": "describe this image",
    "classify": "is this sea, farmland or a city?",
    "open question": "what is the weather like?",
    "relate": "how far is the largest ship from the smallest ship?",
    "decompose": "analyse the top left",
    "plan": "fly to the ship nearest to 200,300 from 210,330",
    "decide": "steps from 0,0,30,0,0,0 to 50,80,45,0,0,90",
}
FOLLOW_UPS = ["find the ships", "how long is the biggest?", "which is nearest to it?"]
_LARGE_PX, _PATCH_PX, _OBJECTS = 8000, 48, 20_000


class Work(NamedTuple):
    name: str
    images: list[Path]
    # With none, a search.
    messages: list[str]


def works(folder: Path) -> Iterator[Work]:
    tile = harbour(folder, colour=False)
    chip = [write_mosaic(folder / "chip.tif", tile[:, 300:812, 100:612], (512, 512), 10)]
    yield Work("A chip: detect", chip, [])
    for task, message in TASKS.items():
        yield Work(f"A chip: {task}", chip, [message])
    yield Work("A chat of thirty turns", chip, ([*FOLLOW_UPS, *TASKS.values()] * 3)[:30])
    yield Work("A thousand photos of 640 x 512 px", _photos(folder), [])
    size_px = _LARGE_PX, _LARGE_PX
    striped = write_mosaic(folder / "striped.tif", tile, size_px, 10, compress="deflate", zlevel=1)
    yield Work("A striped, compressed TIFF of 64 Mpx", [striped], [])
    jp2 = folder / "scene.jp2"
    rasterio.shutil.copy(striped, jp2, driver="JP2OpenJPEG", quality=10)
    yield Work("The same as JPEG 2000", [jp2], [])
    crowd = [_crowd(folder, tile)]
    yield Work("20,000 ships in 46 Mpx", crowd, [])
    asked = [*FOLLOW_UPS, TASKS["count"], TASKS["relate"], TASKS["decompose"], TASKS["plan"]]
    yield Work("The same, in a chat of seven turns", crowd, asked)


def _photos(folder: Path) -> list[Path]:
    (folder / "photos").mkdir()
    picture, rng = np.dstack(harbour(folder, colour=True)), np.random.default_rng(0)
    paths = [folder / "photos" / f"{number}.jpg" for number in range(1000)]
    for path, (top, left) in zip(paths, rng.integers(512, size=(1000, 2)), strict=True):
        Image.fromarray(picture[top : top + 512, left : left + 640, 1]).save(path)
    return paths


def _crowd(folder: Path, tile: np.ndarray) -> Path:
    """One ship and the sea around it, repeated."""
    ships = write_harbour(folder / "harbour.tif")
    ship = min(ships, key=lambda ship: abs(ship.length_m - 170))
    left, top = np.reshape(ship.xyxy_px, (2, 2)).mean(axis=0).astype(int) - _PATCH_PX // 2
    side_px = _PATCH_PX * round(_OBJECTS**0.5 + 0.5)
    patch = tile[:, top : top + _PATCH_PX, left : left + _PATCH_PX]
    return write_mosaic(folder / "crowd.tif", patch, (side_px, side_px), 10)


def main(only: str) -> None:
    with tempfile.TemporaryDirectory() as name, server() as (url, _), sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        doors = Command(), Python(), Http(url), Browser(page, url)
        print("| Work | Command | Python | HTTP | Page |\n|---|---|---|---|---|")
        for number, work in enumerate(works(Path(name))):
            for door in doors if number == 0 else ():
                door.talk(work.images[0], list(TASKS.values()))  # Loads every model.
            if only in work.name:
                cells = [_timed(door, work) for door in doors]
                print(f"| {work.name} | {' | '.join(cells)} |", flush=True)


def _timed(door: Command | Python | Http | Browser, work: Work) -> str:
    if isinstance(door, Browser) and len(work.images) > 1:
        return ""
    talk = partial(door.talk, work.images[0], work.messages)
    return f"{seconds(talk if work.messages else partial(door.search, work.images)):.2f} s"


if __name__ == "__main__":
    cache_bytecode()
    main(" ".join(sys.argv[1:]))
