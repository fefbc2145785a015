"""One module for each layout, with `label_files(path)` and `read(path)`."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal, get_args

from overfly.core.errors import InputError

# In the order in which they are tried: the more particular first.
Layout = Literal[
    "citynav",
    "recon1m",
    "fit-rs",
    "rsvqa",
    "captions",
    "coco",
    "jsonl",
    "voc",
    "vhr10",
    "dota",
    "yolo",
    "folders",
]


def reader_for(path: Path, layout: Layout | None = None) -> ModuleType:
    """The reader of a named layout, or of the first that the files fit."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    layouts = [layout] if layout else get_args(Layout)
    for name in layouts:
        reader = import_module(f"{__name__}.{name.replace('-', '_')}")
        if reader.label_files(path):
            return reader
    raise InputError(
        f"Found no labels in {path}. Expected the layout {', '.join(layouts)}; "
        "docs/datasets.md describes each."
    )
