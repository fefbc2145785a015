"""One colour per class, the same in every picture and map."""

import zlib

# Bright enough for dark sea, and apart for the colour-blind among the classes that meet.
_PALETTE = (
    "#ffc400", "#00e5ff", "#ff4081", "#76ff03", "#ff8a3d", "#b388ff",
    "#64ffda", "#ffff8d", "#82b1ff", "#ff8a80", "#ea80fc", "#ccff90",
)  # fmt: skip
_USUAL = (
    "ship", "vehicle", "person", "airplane", "storage tank", "bicycle", "harbor",
    "bridge", "tennis court", "baseball diamond", "basketball court", "ground track field",
)  # fmt: skip
INLAND = "#b0bec5"


def colour_of(label: str, inland: bool = False) -> str:
    """`#rrggbb`. Ships far inland are grey."""
    index = _USUAL.index(label) if label in _USUAL else zlib.crc32(label.encode())
    return INLAND if inland else _PALETTE[index % len(_PALETTE)]
