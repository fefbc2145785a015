"""What users may pass as one image or as several."""

import os
from collections.abc import Sequence
from typing import Any

from overfly.imagery.scene import Scene
from overfly.imagery.sources import Source, list_images

Image = Source | Scene
Images = Image | Sequence[Image]


def each_image(images: Images) -> list[Image]:
    """The images, unopened, with each folder replaced by those in it."""
    entries: Sequence[Any] = images if isinstance(images, list | tuple) else [images]
    return [
        image
        for entry in entries
        for image in (list_images([entry]) if isinstance(entry, str | os.PathLike) else [entry])
    ]
